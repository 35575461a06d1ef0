"""Searches for a forecaster, and forecasts from the saved models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evonet.api.predictor import Predictor
from evonet.engine.callbacks import RunCallback
from evonet.errors import InputError
from evonet.model.file import load_model, save_model, serialize_model
from evonet.storage.file_names import BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE, HOLDOUT_MODEL_FILE
from evonet.workflows.runner import resume_run
from tests.series import make_class_frame, make_monthly_frame, make_shop_frame, search_forecaster


@pytest.fixture(scope="module")
def monthly_result():
    return search_forecaster(make_monthly_frame()[:120], "sales", 12)


@pytest.fixture(scope="module")
def shop_result():
    return search_forecaster(make_shop_frame()[:393], "sales", 7, known=("price", "offer"), nets="linear")


def test_a_seasonal_series_is_forecast_in_its_own_units_and_dates(monthly_result):
    actual = make_monthly_frame()[120:]
    for name in BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE:
        forecast = Predictor(monthly_result.models[name]).forecast()
        assert list(forecast) == ["date", "prediction", "lower", "upper"]
        assert forecast["date"].tolist() == actual["date"].tolist()
        np.testing.assert_allclose(forecast["prediction"], actual["sales"], 0.08)
        assert (np.diff(forecast["upper"] - forecast["lower"]) > 0).all()
    assert monthly_result.summary.beats_baseline


def test_the_naive_losses_are_computed_independently(monthly_result):
    y = make_monthly_frame()["sales"].to_numpy()[:120]
    details = monthly_result.summary.details
    pairs = [
        (origin, period) for origin in range(101, 119) for period in range(origin + 1, min(origin + 13, 120))
    ]
    naive, seasonal = np.array(
        [(y[period] - y[origin], y[period] - y[period - 12]) for origin, period in pairs]
    ).T
    assert details["naive"]["test_loss"] == pytest.approx(np.sqrt((naive**2).mean()), 1e-5)
    assert details["seasonal_naive"]["test_loss"] == pytest.approx(np.sqrt((seasonal**2).mean()), 1e-5)


def test_changing_the_test_window_changes_no_choice(monthly_result):
    frame = make_monthly_frame()[:120]
    frame.loc[102:, "sales"] = np.random.default_rng(0).normal(-500, 300, 18)
    changed = search_forecaster(frame, "sales", 12)
    assert changed.trial_results == monthly_result.trial_results
    original, modified = (result.models[HOLDOUT_MODEL_FILE] for result in (monthly_result, changed))
    assert serialize_model(replace(modified, schema=original.schema)) == serialize_model(original)
    assert changed.summary.best.test_loss > 10 * monthly_result.summary.best.test_loss


def test_a_history_continues_from_its_own_end_in_any_order(monthly_result, tmp_path):
    save_model(monthly_result.models[ENSEMBLE_MODEL_FILE], tmp_path / "model.evonet")
    model = Predictor(load_model(tmp_path / "model.evonet"))
    frame = make_monthly_frame(144)
    pd.testing.assert_frame_equal(
        model.forecast(frame[:120]), Predictor(monthly_result.models[ENSEMBLE_MODEL_FILE]).forecast()
    )
    forecast = model.forecast(frame[60:132].drop(125)[::-1])
    assert forecast["date"].tolist() == frame["date"][132:].tolist()
    np.testing.assert_allclose(forecast["prediction"], frame["sales"][132:], 0.12)
    assert "no value in 1 period" in forecast.attrs["notes"][0]


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (make_monthly_frame()[:1], "history is too short"),
        (make_monthly_frame()[:0], "history is too short"),
        (make_monthly_frame()[::3], "runs monthly"),
        (make_shop_frame(), "fall in one period"),
        (make_monthly_frame()[["date"]], "needs the column 'sales'"),
        (pd.concat([make_monthly_frame()] * 2), "repeated timestamps"),
    ],
)
def test_an_invalid_history_is_rejected(monthly_result, history, message):
    with pytest.raises(InputError, match=message):
        Predictor(monthly_result.models[ENSEMBLE_MODEL_FILE]).forecast(history)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_gets_the_naive_forecast(seed):
    values = 50 + np.random.default_rng(seed).normal(size=300).cumsum()
    frame = pd.DataFrame({"day": pd.bdate_range("2020-01-01", periods=300), "rate": values})
    result = search_forecaster(frame, "rate", 5, trials=30, nets="linear")
    forecast = Predictor(result.models[BEST_MODEL_FILE]).forecast()
    assert forecast["prediction"].tolist() == [values[-1]] * 5
    assert forecast["day"].tolist() == pd.bdate_range("2020-01-01", periods=305)[300:].tolist()
    assert result.summary.best.test_loss == result.summary.details["naive"]["test_loss"]
    assert any(
        diagnostic.warning and "No network beat the naive" in diagnostic.text
        for diagnostic in result.summary.notes
    )


def test_known_columns_are_read_at_the_forecast_time_and_others_only_before(shop_result):
    frame = make_shop_frame()
    model = Predictor(shop_result.models[BEST_MODEL_FILE])
    history = frame[:393]
    future = frame[393:].assign(sales=np.nan)
    assert "lag 2" in shop_result.summary.details["lags"]["visits"]
    forecast = model.forecast(history, future)
    np.testing.assert_allclose(forecast["prediction"][:2], frame["sales"][393:395], atol=4)
    for equivalent in (
        model.forecast(pd.concat([history, future.assign(visits=1e6)])),
        model.forecast(None, future[["offer", "price"]]),
        model.forecast(None, frame[::-1]),
    ):
        pd.testing.assert_frame_equal(equivalent, forecast)
    repriced = model.forecast(history, future.assign(price=future["price"] + 1))
    np.testing.assert_allclose(repriced["prediction"] - forecast["prediction"], -5, atol=1)
    with pytest.raises(InputError, match=r"next 7 values of 'price', 'offer'.*2021-02-02"):
        model.forecast(history, future[:5])
    undeclared = search_forecaster(history, "sales", 7, nets="linear")
    assert undeclared.summary.best.test_loss > 2 * shop_result.summary.best.test_loss


def test_the_training_table_may_end_with_the_known_future(shop_result):
    frame = make_shop_frame()
    frame.loc[393:, "sales"] = np.nan
    result = search_forecaster(frame, "sales", 7, known=("price", "offer"), nets="linear")
    expected = Predictor(shop_result.models[BEST_MODEL_FILE]).forecast(frame)
    pd.testing.assert_frame_equal(Predictor(result.models[BEST_MODEL_FILE]).forecast(), expected)


def test_limits_constrain_the_best_forecaster():
    limits = {"max_inputs": 2, "max_parameters": 30, "force": "price", "known": "price"}
    best = search_forecaster(make_shop_frame(), "sales", 7, **limits).summary.best
    assert best.inputs == ("sales", "price")
    assert best.parameters <= 30


def test_classes_are_forecast_with_their_probabilities():
    result = search_forecaster(make_class_frame(), "move", 5, trials=6, nets="linear")
    forecast = Predictor(result.models[BEST_MODEL_FILE]).forecast()
    assert forecast["prediction"].tolist() == ["rising", "rising", "flat", "falling", "falling"]
    np.testing.assert_allclose(forecast.filter(like="probability_").sum(axis=1), 1)
    assert result.summary.best.test_loss < 0.7 * result.summary.details["naive"]["test_loss"]


def test_a_table_without_dates_uses_row_order():
    frame = make_monthly_frame()[["sales"]]
    result = search_forecaster(frame[:120], "sales", 6, nets="linear")
    forecast = Predictor(result.models[BEST_MODEL_FILE]).forecast(frame[30:126])
    assert result.summary.details["seasons"] == [12]
    assert forecast["step"].tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose(forecast["prediction"], frame["sales"][126:], 0.1)


@pytest.mark.parametrize(("length", "horizon"), [(16, 1), (16, 6), (28, 12)])
def test_the_shortest_series_that_is_accepted_works(length, horizon):
    result = search_forecaster(make_monthly_frame(length), "sales", horizon, trials=25)
    forecast = Predictor(result.models[BEST_MODEL_FILE]).forecast()
    assert result.summary.failed_trials == 0
    assert ((forecast["lower"] < forecast["prediction"]) & (forecast["prediction"] < forecast["upper"])).all()


def test_an_offset_and_a_unit_change_nothing():
    frame = make_shop_frame()[["date", "sales"]].assign(sales=lambda f: f["sales"] - 200)
    original, shifted = (
        Predictor(search_forecaster(table, "sales", 7, nets="linear").models[BEST_MODEL_FILE]).forecast()[
            "prediction"
        ]
        for table in (frame, frame.assign(sales=frame["sales"] / 1000 - 1e6))
    )
    np.testing.assert_allclose((shifted + 1e6) * 1000, original, atol=0.01)


def test_a_resumed_search_equals_an_uninterrupted_one(monthly_result, tmp_path):
    search_forecaster(make_monthly_frame()[:120], "sales", 12, tmp_path / "run", trials=5, workers=1)
    resumed = resume_run(tmp_path / "run", {"trials": 12}, RunCallback())
    assert serialize_model(resumed.models[ENSEMBLE_MODEL_FILE]) == serialize_model(
        monthly_result.models[ENSEMBLE_MODEL_FILE]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": None, "time_column": "date"}, "--horizon 12"),
        ({"group_column": "date"}, "--group-column is for tables"),
        ({"season": "100"}, "too short for --season 100"),
        ({"known": "prize"}, r"no column 'prize' \(--known\)"),
        ({"known": "sales"}, "cannot be an input and also the target"),
        ({"split": "1:99"}, "too few"),
    ],
)
def test_inapplicable_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        search_forecaster(make_monthly_frame(), **{"target": "sales", "horizon": 12} | options)
