"""Dates, periods and times of day, checked against pandas and the standard library."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.data.schema import Column
from evonet.errors import InputError
from tests.data.tables import encode_values, parse_values


def to_days(times):
    return ((pd.DatetimeIndex(times).as_unit("us") - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()


@pytest.mark.parametrize(
    ("frequency", "date_format"),
    [
        *(("MS", f) for f in ("%b-%y", "%B %Y", "%b '%y", "%Y-%m", "%m/%Y", "%m-%Y", "%YM%m", "%Y %b")),
        *(("W-MON", f) for f in ("%G-W%V", "%GW%V", "W%V %G", "%G week %V")),
        *(
            ("D", f)
            for f in ("%a %d/%m/%Y", "%A, %B %d, %Y", "%d%b%Y", "%G-W%V-%u", "%Y年%m月%d日", "%Y/%m/%d")
        ),
        *(("D", f) for f in ("%y-%m-%d", "%y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d. %m. %Y")),
        *(("397min", f) for f in ("%m/%d/%Y %I:%M %p", "%d %b %Y, %H:%M:%S", "%b %d, %Y at %I:%M%p")),
        ("7h", "%Y-%m-%d %I %p"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_common_formats_are_dates(frequency, date_format, step):
    times = pd.date_range("2018-01-01", periods=72, freq=frequency)[::step]
    parsed = parse_values(times.strftime(date_format))
    assert (parsed.column.kind, parsed.values.tolist()) == ("date", to_days(times))


@pytest.mark.parametrize("date_format", ["%Y Q%q", "%YQ%q", "%Y-Q%q", "Q%q %Y", "Q%q-%y", "%qQ%y", None])
def test_quarters_and_periods_are_their_first_day(date_format):
    periods = pd.period_range("2010Q1", periods=30, freq="Q")
    parsed = parse_values(periods.strftime(date_format) if date_format else periods)
    assert parsed.values.tolist() == to_days(periods.start_time)


@pytest.mark.parametrize("date_format", ["%b-%d", "%b %-d", "%d-%b"])
def test_days_without_a_year_are_not_months(date_format):
    assert (
        parse_values(pd.date_range("2023-01-01", periods=90).strftime(date_format)).column.kind == "category"
    )


def test_the_date_order_applies_after_a_weekday():
    assert parse_values(["Thu 03/04/2025"], date_order="dmy").values.tolist() == to_days(["2025-04-03"])
    assert parse_values(["Thu 03/04/2025"], date_order="mdy").values.tolist() == to_days(["2025-03-04"])
    assert parse_values(["Thu 03/04/2025"]).values.tolist() == to_days(["2025-04-03"])


def test_an_undecidable_year_position_is_rejected_until_the_order_is_given():
    values = ["23/01/15", "21/07/19", "22/03/14"]
    with pytest.raises(InputError, match="--date-order dmy or --date-order ymd"):
        parse_values(values)
    assert parse_values(values, date_order="ymd").values[0] == to_days(["2023-01-15"])[0]


@pytest.mark.parametrize("date_format", ["%y/%m/%d", "%d/%m/%y"])
def test_unsorted_days_of_the_month_show_where_the_year_is(date_format):
    times = pd.Timestamp("2019-01-01") + pd.to_timedelta(
        np.random.default_rng(0).integers(1500, size=200), "D"
    )
    assert parse_values(times.strftime(date_format)).values.tolist() == to_days(times)


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("a", 1945, 2005), ("a", 1930, 1965), ("a", 1995, 2050), ("a", 2024, 2055), ("birth_date", 1925, 1965)],
)
def test_two_digit_years_are_contiguous(name, first, last):
    times = pd.to_datetime([f"{year}-06-15" for year in range(first, last + 1)])
    parsed = parse_values(times.strftime("%m/%d/%y"), name=name)
    assert parsed.values.tolist() == to_days(times)
    for index in (0, -1):
        assert encode_values(parsed.column, [f"{times[index]:%m/%d/%y}"]) == [parsed.values[index]]


def test_a_sentinel_date_does_not_move_the_century():
    column = parse_values(["Jan-24", "9999-12-31 24:00"]).column
    assert encode_values(column, ["Jan-24"]) == to_days(["2024-01-01"])


def test_the_training_years_show_where_the_year_is():
    column = parse_values(["2023-01-01", "2024-12-31"]).column
    assert (
        encode_values(column, ["13/04/25"]) == encode_values(column, ["25/04/13"]) == to_days(["2025-04-13"])
    )


def test_hour_24_is_the_next_midnight():
    assert parse_values(["2024-01-31 24:00", "2024-01-31 23:00"]).values[0] == to_days(["2024-02-01"])[0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda times: times,
        lambda times: times.astype(str),
        lambda times: times.strftime("%d.%m.%Y %H:%M %z"),
        lambda times: times.strftime("%Y-%m-%d %H:%M %Z"),
        lambda times: list(times.to_pydatetime()),
    ],
)
def test_times_keep_their_wall_clock_and_are_ordered_by_instant(convert):
    times = pd.date_range("2023-10-28", periods=60, freq="h", tz="Europe/Berlin")
    parsed = parse_values(convert(times))
    assert parsed.values.tolist() == to_days(times.tz_localize(None))
    np.testing.assert_allclose(parsed.instants, to_days(times.tz_convert(None)), rtol=0, atol=1e-10)


def test_a_format_1_column_still_reads_utc_and_posix_years():
    column = Column("a", "date", value_format="mdy")
    assert encode_values(column, ["2024-01-01T00:20:00+09:00"]) == to_days(["2023-12-31 15:20"])
    assert encode_values(column, ["06/15/45", "06/15/70"]) == to_days(["2045-06-15", "1970-06-15"])
    assert encode_values(Column("a", "date"), ["25/12/24"]) == to_days(["2024-12-25"])


@pytest.mark.parametrize(
    "values",
    [
        ["22:30", "06:00", "24:00"],
        ["10:30 PM", "6 am", "12:00:00 AM"],
        [datetime.time(22, 30), datetime.time(6), datetime.time()],
    ],
)
def test_a_time_of_day_is_a_fraction_of_a_day(values):
    parsed = parse_values(values)
    assert (parsed.column.kind, parsed.values.tolist()) == ("time", [22.5 / 24, 0.25, 0.0])


def test_durations_are_not_times_of_day():
    assert parse_values([f"{minute}:07" for minute in range(5, 28)]).column.kind == "category"


@given(
    st.lists(
        st.datetimes(datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1)), min_size=1, max_size=5
    ),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f", "%a, %d %B %Y %I:%M:%S.%f %p"]),
)
def test_any_time_is_read_exactly(times, date_format):
    expected = parse_values(np.array(times, "M8[us]")).values
    np.testing.assert_array_equal(parse_values([f"{time:{date_format}}" for time in times]).values, expected)
