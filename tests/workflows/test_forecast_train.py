"""Forecasters of the user's own design."""

import numpy as np
import pytest

from evonet.api.predictor import Predictor
from evonet.errors import InputError
from evonet.storage.file_names import BEST_MODEL_FILE
from tests.series import make_monthly_frame, make_panel_frame, make_shop_frame
from tests.workflows.frames import run_workflow


def train_forecaster(frame, **options):
    return run_workflow("train-forecast", frame, **{"target": "sales", "horizon": 6} | options)


def test_a_linear_design_is_the_least_squares_autoregression_of_the_differences():
    frame = make_shop_frame()[["date", "sales"]]
    result = train_forecaster(frame, net="linear", lags=2, difference=(1,), decay=1e-6, horizon=1)
    changes = np.diff(frame["sales"])
    coefficients = np.linalg.lstsq(np.column_stack([changes[1:-1], changes[:-2], np.ones(397)]), changes[2:])[
        0
    ]
    expected = frame["sales"].iloc[-1] + coefficients @ [changes[-1], changes[-2], 1]
    assert Predictor(result.models[BEST_MODEL_FILE]).forecast()["prediction"][0] == pytest.approx(
        expected, 1e-4
    )


def test_an_mlp_has_the_requested_layers_and_follows_the_season():
    frame = make_monthly_frame()
    design = {"layers": (5,), "activation": ("tanh",), "lags": 3, "difference": (12,), "transform": "log"}
    result = train_forecaster(frame[:126], net="mlp", epochs=30, **design)
    assert result.summary.best.description == "MLP 3-5-1 tanh (recursive, log, differenced by 12)"
    forecast = Predictor(result.models[BEST_MODEL_FILE]).forecast()
    np.testing.assert_allclose(forecast["prediction"], frame["sales"][126:], 0.08)


def test_a_design_trains_on_a_panel():
    options = {"series_column": ("store", "product"), "strategy": "direct"}
    summary = train_forecaster(make_panel_frame(4), net="linear", lags=24, **options).summary
    assert summary.best.test_loss < summary.details["seasonal_naive"]["test_loss"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--lags 12"),
        ({"lags": 500}, "500 periods back"),
        ({"lags": 3, "difference": (4, 12)}, "one season"),
        ({"lags": 3, "epochs": 5}, "does not go with linear"),
    ],
)
def test_an_invalid_design_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        train_forecaster(make_monthly_frame(), net="linear", **options)
