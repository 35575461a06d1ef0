"""Time columns as people write them, and tables that hold several series."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.config.data import TableOptions
from evonet.config.forecast import SeriesOptions
from evonet.data.series.builder import build_series_dataset, get_dataset_frequency
from evonet.data.table import Table
from evonet.errors import InputError
from tests.series import make_panel_frame

KEYS = ("store", "product")


def build_series(frame, **options):
    return build_series_dataset(
        Table.from_frame(frame), TableOptions(("sales",)), SeriesOptions(3, **options)
    )


def make_trend(times):
    return pd.DataFrame({"when": times, "sales": np.sqrt(np.arange(len(times)))})


@pytest.mark.parametrize(
    ("step", "date_format", "expected"),
    [("D", "%Y%m%d", "daily"), ("MS", "%Y%m", "monthly"), ("W-MON", "%G%V", "weekly")],
)
def test_packed_dates_are_found_and_sorted(step, date_format, expected):
    frame = make_trend(pd.date_range("2019-12-01", periods=80, freq=step).strftime(date_format).astype(int))
    dataset = build_series(frame[::-1])
    assert get_dataset_frequency(dataset, None).describe() == expected
    np.testing.assert_array_equal(dataset.x[:, 0], frame["sales"])


@pytest.mark.parametrize("times", [np.arange(1980, 2020), [f"FY{2000 + i // 4}/P{i % 4}" for i in range(40)]])
def test_a_newest_first_table_without_dates_is_rejected(times):
    frame = make_trend(times)
    build_series(frame)
    with pytest.raises(InputError, match=r"'when' runs backwards.*--time-column"):
        build_series(frame[::-1])
    assert build_series(frame[::-1], frequency="rows").x[-1, 0] == 0


def test_hourly_local_time_crosses_the_clock_change():
    times = pd.date_range("2023-10-25", periods=200, freq="h", tz="Europe/Berlin")
    dataset = build_series(make_trend(times.astype(str)))
    assert get_dataset_frequency(dataset, None).describe() == "hourly"
    assert len(dataset.x) == 199
    assert dataset.schema.inputs[1].utc_offset == pytest.approx(1 / 24)
    with pytest.raises(InputError, match="clock change"):
        build_series(make_trend(times.tz_localize(None)))


def test_small_counts_are_numbers_and_flags_are_classes():
    frame = make_trend(pd.date_range("2020-01-01", periods=60))
    assert build_series(frame.assign(sales=np.arange(60) % 4)).schema.task == "regression"
    assert build_series(frame.assign(sales=np.arange(60) % 2)).schema.task == "classification"


def test_repeated_timestamps_name_the_series_columns():
    frame = make_panel_frame(4).assign(
        region=lambda frame: frame["store"] % 2, price=lambda frame: frame["sales"] / 3
    )
    with pytest.raises(
        InputError, match=r"repeated timestamps.*--series-column store --series-column product\."
    ):
        build_series(frame)
    with pytest.raises(InputError, match=r"for store '1'.*--series-column product"):
        build_series(frame, series_column=("store",))


@given(st.integers(0, 1000))
def test_a_panel_is_the_same_in_any_row_order(seed):
    frame = make_panel_frame(2, 24).drop([5, 40])
    expected = build_series(frame, series_column=KEYS)
    shuffled = build_series(frame.sample(frac=1, random_state=seed), series_column=KEYS)
    np.testing.assert_array_equal(shuffled.x, expected.x)
    assert shuffled.schema.inputs[2:] == expected.schema.inputs[2:]
    assert np.isnan(expected.x[:, 0]).sum() == 2


def test_weekly_series_may_fall_on_different_weekdays():
    frames = [
        make_trend(pd.date_range("2022-01-01", periods=40, freq=step)).assign(shop=step).drop(7)
        for step in ("W-MON", "W-THU")
    ]
    dataset = build_series(pd.concat(frames), series_column=("shop",))
    assert get_dataset_frequency(dataset, None).describe() == "weekly"
    assert set(np.diff(dataset.x[:, 1].reshape(2, 40)).ravel()) == {7}
