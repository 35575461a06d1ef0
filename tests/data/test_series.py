"""A table becomes one row for each period, whatever its order, and its times continue as pandas' do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.config.data import TableOptions
from evonet.config.forecast import SeriesOptions
from evonet.data.parsing.dates import to_epoch_days
from evonet.data.series.builder import build_series_dataset, get_dataset_frequency
from evonet.data.series.frequency import format_times, to_datetimes
from evonet.data.series.frequency_inference import infer_frequency
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.seasonality import find_strongest_season, is_phase_stable
from evonet.data.table import Table
from evonet.errors import InputError
from tests import series

CALENDARS = {
    "100ms": None,
    "15min": [4, 96, 672, 35063],
    "h": [24, 168, 8766],
    "bh": [8, 40, 2087],
    "D": [7, 365],
    "B": [5, 261],
    "W-WED": [52],
    "4W": [13],
    **{name: [12] for name in ("MS", "ME", "BME", "BMS")},
    **{name: [4] for name in ("QE", "QS-FEB")},
    **{name: [] for name in ("YS", "YE-FEB")},
}


def build_series(frame, horizon=3, time=None, frequency=None):
    return build_series_dataset(
        Table.from_frame(frame), TableOptions(("sales",)), SeriesOptions(horizon, time, frequency=frequency)
    )


@pytest.mark.parametrize("name", CALENDARS)
@given(
    start=st.dates(pd.Timestamp("1900-01-01").date(), pd.Timestamp("2030-01-01").date()),
    seed=st.integers(0, 99),
)
def test_future_times_continue_the_calendar_despite_missing_periods(name, start, seed):
    dates = pd.date_range(start, periods=230, freq=name, unit="ms").to_numpy()
    is_observed = np.random.default_rng(seed).random(200) > 0.05
    is_observed[[0, -1]] = True
    times = to_epoch_days(dates[:200][is_observed])
    frequency = infer_frequency(times, True, None)
    assert frequency.get_period_indices(times).tolist() == np.flatnonzero(is_observed).tolist()
    assert (to_datetimes(frequency.extrapolate(times, np.arange(1, 31))) == dates[200:]).all()
    assert CALENDARS[name] in (None, sorted(frequency.calendar_cycles))


def test_timestamps_with_jitter_or_daylight_saving_keep_their_step():
    hours = to_epoch_days(pd.date_range("2024-01-01", periods=100, freq="h").to_numpy())
    jittered = hours + np.random.default_rng(0).integers(-9, 9, 100) / 86_400
    future = infer_frequency(jittered, True, None).extrapolate(jittered, np.array([1]))
    assert format_times(to_datetimes(future)) == ["2024-01-05 04:00:00"]
    local = pd.date_range("2024-01-01", periods=200, tz="Europe/Paris").tz_convert(None)
    assert infer_frequency(to_epoch_days(local.to_numpy()), True, None).describe() == "daily"


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (np.arange(1950, 1990), "1990"),
        (np.round(1950 + np.arange(41) / 4, 2), "1960.25"),
        ([100 * (2000 + i // 12) + i % 12 + 1 for i in range(36)], "2003-01-01"),
        (pd.date_range("2020-01-01", periods=31).strftime("%Y%m%d").astype(int), "2020-02-01"),
    ],
)
def test_numbers_serve_as_times(times, expected):
    dataset = build_series(
        pd.DataFrame({"when": times, "sales": np.sqrt(np.arange(len(times)))}), time="when"
    )
    future = get_dataset_frequency(dataset, None).extrapolate(dataset.x[:, TIME_INDEX], np.array([1]))
    assert format_times(
        to_datetimes(future) if dataset.schema.inputs[TIME_INDEX].kind == "date" else future
    ) == [expected]


def test_the_order_of_the_rows_does_not_matter():
    frame = series.make_shop_frame(60)
    for shuffled in frame[::-1], frame.sample(frac=1, random_state=0):
        np.testing.assert_array_equal(build_series(shuffled).x, build_series(frame).x)


def test_a_missing_period_is_nan_at_its_own_time():
    frame = series.make_monthly_frame(40)
    dataset = build_series(frame.drop([7, 8]))
    assert np.flatnonzero(np.isnan(dataset.x[:, TARGET_INDEX])).tolist() == [7, 8]
    np.testing.assert_array_equal(dataset.x[:, TIME_INDEX], to_epoch_days(frame["date"].to_numpy()))
    assert any("2 periods" in diagnostic.text for diagnostic in dataset.diagnostics)


def test_irregular_times_go_row_by_row_with_a_warning():
    offsets = pd.to_timedelta(np.random.default_rng(0).exponential(9000, 60).cumsum().round(), "s")
    dataset = build_series(series.make_monthly_frame(60).assign(date=pd.Timestamp("2020-01-01") + offsets))
    assert len(dataset.x) == 60
    assert any(diagnostic.warning and "irregular" in diagnostic.text for diagnostic in dataset.diagnostics)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda f: pd.concat([f, f[5:6]]), {}, "repeated timestamps.*2001-06-30"),
        (lambda f: f, {"horizon": 30}, "too short for a horizon of 30.*lower --horizon to 18"),
        (lambda f: f.assign(date=f["date"].mask(f.index == 3)), {}, "no date in 1 row.*data row 4"),
        (lambda f: f, {"frequency": "yearly"}, "fall in one period"),
        (lambda f: f, {"frequency": "1s"}, "spans .* periods"),
        (lambda f: f, {"frequency": "often"}, "--frequency cannot be 'often'"),
        (lambda f: f.assign(date="soon"), {"time": "date"}, "neither dates nor numbers"),
        (lambda f: f.assign(paid=f["date"]), {}, "--time-column"),
        (lambda f: f, {"time": "sales"}, "two roles"),
    ],
)
def test_an_invalid_series_is_rejected_with_its_cause(change, arguments, message):
    with pytest.raises(InputError, match=message):
        build_series(change(series.make_monthly_frame(40)), **arguments)


def test_a_season_is_found_in_the_values_and_none_in_a_random_walk():
    rng = np.random.default_rng(0)
    steps = np.arange(400)
    seasonal = 0.05 * steps + np.sin(2 * np.pi * steps / 17) + rng.normal(0, 0.2, 400)
    assert find_strongest_season(seasonal) == 17
    assert is_phase_stable(seasonal, 17)
    assert not is_phase_stable(np.sin(2 * np.pi * steps / 17.6), 17)
    assert find_strongest_season(rng.normal(size=400)) is None
