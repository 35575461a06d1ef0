"""Searches on many series, and forecasts from what they save."""

import numpy as np
import pandas as pd
import pytest

from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.file import load_model
from evonet.model.forecast import forecast_columns
from evonet.report.forecast_evaluation import evaluate_forecasts
from evonet.report.page import write_report
from evonet.storage.file_names import BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE
from evonet.storage.history import load_panel_history
from tests.series import make_panel_frame, search_forecaster

KEYS = ["store", "product"]
HORIZON = 6
FRAME = make_panel_frame()
IS_FUTURE = FRAME["date"] >= "2020-07-01"


def search_panel(frame, run_directory=None, keys=KEYS, **options):
    options = {"series_column": tuple(keys), "trials": 4, "workers": 1} | options
    return search_forecaster(frame, "sales", HORIZON, run_directory, **options)


def forecast_frame(model, history=None, future=None):
    tables = (
        Table.from_frame(data) if isinstance(data, pd.DataFrame) else data for data in (history, future)
    )
    columns, diagnostics = forecast_columns(model, *tables)
    forecast = pd.DataFrame(columns)
    forecast.attrs["notes"] = " ".join(diagnostic.text for diagnostic in diagnostics)
    return forecast


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    return tmp_path_factory.mktemp("panel") / "run"


@pytest.fixture(scope="module")
def result(run_path):
    return search_panel(FRAME[~IS_FUTURE], run_path)


def test_every_series_is_forecast_on_its_own_scale(result, run_path):
    model = load_model(run_path / ENSEMBLE_MODEL_FILE)
    forecast = forecast_frame(model, load_panel_history(model, run_path / ENSEMBLE_MODEL_FILE))
    assert list(forecast) == [*KEYS, "date", "prediction", "lower", "upper"]
    pd.testing.assert_frame_equal(
        forecast, forecast_frame(model, FRAME[~IS_FUTURE].sample(frac=1, random_state=0))
    )
    joined = forecast.merge(FRAME[IS_FUTURE])
    assert len(joined) == 30 * HORIZON
    assert (joined["prediction"] / joined["sales"] - 1).abs().mean() < 0.05
    assert 0.8 < joined["sales"].between(joined["lower"], joined["upper"]).mean() < 0.99
    assert (joined["upper"] < 1.5 * joined["prediction"]).all()
    assert result.summary.metric == "mase"


def test_the_seasonal_naive_mase_is_that_computed_independently(result):
    def compute_mase(values):
        train = values[:-train_offset]
        origins = range(len(train), len(values) - HORIZON + 1)
        errors = [
            values[start : start + HORIZON] - values[start - 12 : start - 12 + HORIZON] for start in origins
        ]
        return np.abs(errors).mean() / np.abs(train[12:] - train[:-12]).mean()

    train_offset = result.summary.rows["test"] // 30
    expected = np.mean(
        [compute_mase(rows["sales"].to_numpy()) for _, rows in FRAME[~IS_FUTURE].groupby(KEYS)]
    )
    assert result.summary.details["seasonal_naive"]["test_loss"] == pytest.approx(expected, 1e-5)


def test_only_include_rows_puts_history_in_the_model_file(result):
    for model in result.models.values():
        assert model.series.recent_values.size == 0
    with pytest.raises(InputError, match="holds none of their history"):
        forecast_frame(result.models[BEST_MODEL_FILE])
    model = search_panel(FRAME[~IS_FUTURE], trials=1, nets="linear", include_rows=True).models[
        BEST_MODEL_FILE
    ]
    pd.testing.assert_frame_equal(forecast_frame(model), forecast_frame(model, FRAME[~IS_FUTURE]))


def test_unseen_short_constant_zero_and_discontinued_series_get_sensible_forecasts(result):
    dates = pd.date_range(end="2020-06-01", periods=30, freq="MS")
    histories = {
        "constant": pd.Series(70.0, dates),
        "ended": pd.Series(50 + np.sin(np.arange(20) * np.pi / 6), dates[:20]),
        "short": pd.Series([20.0, 21.0], dates[-2:]),
        "zero": pd.Series(0.0, dates),
    }
    history = pd.concat(histories, names=["product", "date"]).rename("sales").reset_index().assign(store=99)
    forecast = forecast_frame(result.models[BEST_MODEL_FILE], history)
    means = forecast.groupby("product")["prediction"].mean()
    assert means.tolist() == pytest.approx([70, 50, 21, 0], rel=0.15, abs=1.5)
    assert forecast[forecast["product"] == "ended"]["date"].iloc[0] == dates[20]
    for text in "1 very short", "1 constant", "1 all zero", "1 discontinued":
        assert text in forecast.attrs["notes"]


def test_evaluation_scores_only_the_later_values(result):
    model = result.models[BEST_MODEL_FILE]
    evaluation = evaluate_forecasts(model, Table.from_frame(FRAME), "mae").to_dict()
    joined = forecast_frame(model, FRAME[~IS_FUTURE]).merge(FRAME[IS_FUTURE])
    assert (evaluation["rows"], evaluation["series"]) == (30 * HORIZON, 30)
    assert evaluation["loss"] == pytest.approx((joined["prediction"] - joined["sales"]).abs().mean())
    assert "too good" in evaluate_forecasts(model, Table.from_frame(FRAME[~IS_FUTURE])).diagnostics[-1].text


def test_the_report_shows_totals_and_examples(result, run_path):
    write_report(run_path)
    page = (run_path / "report.html").read_text()
    for text in "Total", "Median series", "Worst series", "Errors of the series", "Theta":
        assert text in page


def make_demand_frame(rates):
    dates = pd.date_range("2020-01-06", periods=rates.shape[1], freq="W-MON")
    index = pd.MultiIndex.from_product([range(len(rates)), dates], names=["part", "date"])
    return pd.DataFrame({"sales": np.random.default_rng(1).poisson(rates).ravel()}, index).reset_index()


def test_intermittent_demand_gets_the_right_total_unless_the_median_is_requested():
    rates = np.random.default_rng(0).gamma(1, 0.3, (200, 1)).repeat(50, axis=1)
    frame = make_demand_frame(rates)
    ratios = [
        forecast_frame(search_panel(frame, keys=["part"], **options).models[BEST_MODEL_FILE], frame)[
            "prediction"
        ].mean()
        / rates.mean()
        for options in ({}, {"metric": "mase"})
    ]
    assert ratios[0] == pytest.approx(1, abs=0.1)
    assert ratios[1] < 0.6


def test_a_quantile_forecast_reaches_its_service_level():
    rates = np.random.default_rng(0).uniform(20, 400, (60, 1)).repeat(66, axis=1)
    frame = make_demand_frame(rates)
    history = frame[frame["date"] < frame["date"].unique()[60]]
    model = search_panel(history, keys=["part"], quantile=0.9).models[BEST_MODEL_FILE]
    joined = forecast_frame(model, history).merge(frame)
    assert (joined["sales"] <= joined["prediction"]).mean() == pytest.approx(0.9, abs=0.06)


def test_future_covariates_are_matched_by_series_and_time():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(price=rng.uniform(0.7, 1.3, len(FRAME)))
    frame["sales"] *= frame["price"] ** -2
    history = frame[~IS_FUTURE]
    future = frame[IS_FUTURE].drop(columns="sales")
    model = search_panel(history, known="price").models[BEST_MODEL_FILE]
    forecast = forecast_frame(model, history, future.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(forecast, forecast_frame(model, pd.concat([history, future])))
    joined = forecast.merge(frame)
    assert (joined["prediction"] / joined["sales"] - 1).abs().mean() < 0.15
    with pytest.raises(InputError, match=r"next 6 values of 'price'.*2020-12-01, store '10', product 'oil'"):
        forecast_frame(model, history, future[:-1])
