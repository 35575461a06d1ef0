"""A forecaster reads histories and future covariates alike, however they are written."""

import numpy as np
import pandas as pd
import pytest

from evonet.api.predictor import Predictor
from evonet.data.series.panel import read_series_keys
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.errors import InputError
from evonet.workflows.forecast.workflow import prepare_dataset
from evonet.workflows.runner import start_run
from tests.series import build_forecast_settings

HORIZON = 5
LENGTH = 120


def make_discount_frame(dates):
    rng = np.random.default_rng(0)
    discounts = rng.integers(5, 40, len(dates))
    return pd.DataFrame(
        {"date": dates, "discount": discounts, "y": 100 + 3 * discounts + rng.random(len(dates))}
    )


def fit_forecaster(frame):
    """Return a forecaster of all but the last rows of `frame`, and the covariates of those rows."""
    settings = build_forecast_settings("y", HORIZON, known="discount", nets="linear", trials=3, workers=1)
    result = start_run("forecast", Table.from_frame(frame[:-HORIZON]), settings, None, RunCallback())
    return Predictor(result.models["best.evonet"]), frame[-HORIZON:].drop(columns="y")


def assert_same_forecast(forecaster, expected_future, future):
    expected = forecaster.forecast(future=expected_future).prediction
    assert expected.tolist() == pytest.approx((100 + 3 * expected_future.discount).tolist(), rel=0.06)
    assert forecaster.forecast(future=future).prediction.tolist() == pytest.approx(expected.tolist())


def test_percent_signs_and_weekend_rows_do_not_change_a_weekday_forecast():
    forecaster, future = fit_forecaster(make_discount_frame(pd.bdate_range("2024-01-03", periods=LENGTH)))
    assert_same_forecast(forecaster, future, future.assign(discount=future.discount.astype(str) + "%"))
    calendar = future.set_index("date").asfreq("D", fill_value=0).reset_index()
    assert len(calendar) > HORIZON
    assert_same_forecast(forecaster, future, calendar)


def test_a_daily_calendar_is_rejected_by_a_monthly_forecaster():
    forecaster, future = fit_forecaster(make_discount_frame(pd.date_range("2010", periods=LENGTH, freq="MS")))
    with pytest.raises(InputError, match="several rows in one period"):
        forecaster.forecast(future=future.set_index("date").asfreq("D", fill_value=0).reset_index())


@pytest.mark.filterwarnings("ignore::evonet.EvonetWarning")
def test_future_rows_of_an_irregular_series_are_taken_in_time_order():
    days = np.cumsum(np.random.default_rng(1).uniform(1, 30, LENGTH))
    frame = make_discount_frame(pd.Timestamp("2010") + pd.to_timedelta(days, "D").round("s"))
    forecaster, future = fit_forecaster(frame)
    assert forecaster.model.series.frequency.unit == "row"
    assert_same_forecast(forecaster, future, frame.drop(columns="y")[::-1])


def test_packed_quarters_are_dates_and_null_is_not_a_class():
    quarters = [10 * year + quarter for year in range(2010, 2022) for quarter in range(1, 5)]
    counts = [*map(str, np.random.default_rng(0).integers(0, 4, len(quarters) - 4)), *["NULL"] * 4]
    table = Table.from_frame(pd.DataFrame({"quarter": quarters, "y": counts}))
    dataset = prepare_dataset(table, build_forecast_settings("y", 4, time_column="quarter"))
    assert dataset.schema.task == "regression"
    assert dataset.schema.inputs[1].kind == "date"
    assert len(dataset.x) == len(quarters)


def test_a_mostly_empty_known_column_is_named():
    frame = make_discount_frame(pd.date_range("2024", periods=LENGTH))
    frame["discount"] = frame.discount.where(frame.discount > 30)
    dataset = prepare_dataset(
        Table.from_frame(frame), build_forecast_settings("y", HORIZON, known="discount")
    )
    assert any(note.warning and "'discount' is empty in most" in note.text for note in dataset.diagnostics)


def test_float_series_keys_have_the_labels_of_integers():
    keys = read_series_keys(Table.from_frame(pd.DataFrame({"store": [7.0, 10.0]})), ["store"])
    assert keys.columns[0].column.levels == ("7", "10")
