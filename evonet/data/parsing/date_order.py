"""Resolving the order of day, month and year, and the century of two-digit years, for a whole column."""

import calendar
import datetime
import itertools
import re
from collections.abc import Callable
from functools import partial

from evonet.data.diagnostics import quote
from evonet.data.parsing.date_formats import DateFields, DateText
from evonet.data.schema import Column, ValueFormat
from evonet.errors import InputError

EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()
_ORDERS: tuple[ValueFormat, ...] = ("dmy", "mdy", "ymd")
_FIRST_FIELDS = {"dmy": "the day", "mdy": "the month", "ymd": "the year"}
_POSIX_CENTURY_START = 1969
_MIN_PLAUSIBLE_YEAR = 1800
_MAX_PLAUSIBLE_YEAR = 2150
_SENTINEL_YEAR = 1900  # databases write 1900-01-01 for an unknown date
_MIN_PAST_YEAR = 30  # a column of two-digit years that are all from here on lies in the 1900s
_BIRTH_NAME = re.compile(r"(?i)birth|born|(^|[\W_])dob($|[\W_])")
_MIN_EVIDENCE_DATES = 5
_MIN_DISTINCT_DAYS = 15
_MAX_YEARS_AHEAD = 3  # of the training dates


def resolve_date_order(
    name: str, dates: dict[str, DateText], requested: ValueFormat | None, training: Column | None
) -> ValueFormat | None:
    """Return the order of the `dates` of column `name`, which are distinct and in file order.

    The `requested` order wins, then the order under which most dates are valid, then the `training` order.
    Raise InputError if none of these decides.
    """
    dates = {text: date for text, date in dates.items() if date.readings and None not in date.readings}
    if not dates:
        return None
    scores = {order: sum(_score_reading(date, order) for date in dates.values()) for order in _ORDERS}
    if requested and (requested != "ymd" or scores["ymd"]):
        return requested
    orders = [order for order in _ORDERS if scores[order] == max(scores.values())]
    if training and training.value_format in orders:
        return training.value_format
    if len(orders) > 1 and all(date.has_dots for date in dates.values()):
        orders = [order for order in orders if order != "mdy"]  # no locale puts the month first between dots
    if len(orders) > 1 and "ymd" in orders:
        orders = _resolve_year_position(list(dates.values()), orders, training)
    for text, date in dates.items():
        if len({date.readings.get(order) for order in orders}) > 1:
            raise InputError(
                f"In column {quote(name)}, {quote(text)} could start with "
                f"{' or with '.join(_FIRST_FIELDS[order] for order in orders)}. Specify the order: "
                f"{' or '.join(f'--date-order {order}' for order in orders)}."
            )
    return orders[0] if len(orders) == 1 else None


def select_reading(date: DateText | None, order: ValueFormat | None) -> DateFields | None:
    """Return the fields of `date` under `order`. Without an order, its readings agree or it has one."""
    if date is None:
        return None
    return (
        date.readings.get(None)
        or date.readings.get(order or "dmy")
        or (None if order else date.readings.get("mdy"))
    )


def _score_reading(date: DateText, order: ValueFormat) -> int:
    """Return 0 if `date` is invalid under `order`, 2 if its weekday confirms the reading, and otherwise 1."""
    if order not in date.readings:
        return 0
    reading = date.readings[order].to_date(_POSIX_CENTURY_START)
    return 2 if reading and reading.weekday() == date.weekday else 1


def _resolve_year_position(
    dates: list[DateText], orders: list[ValueFormat], training: Column | None
) -> list[ValueFormat]:
    """Return the `orders` that remain plausible for dates such as 23/01/31."""
    year_last: list[ValueFormat] = [order for order in orders if order != "ymd"]
    if training and not training.is_wall_clock:  # model format 1 never read the year first
        return year_last
    readings = {order: [date.readings[order] for date in dates if order in date.readings] for order in orders}
    criteria: list[Callable[[list[DateFields]], bool]] = []
    if len(dates) >= _MIN_EVIDENCE_DATES:
        criteria += [_has_calendar_days, _is_sorted]
    if training:
        criteria.append(partial(_is_near_training_years, training))
    for is_plausible in criteria:
        is_year_first = is_plausible(readings["ymd"])
        if is_year_first != any(is_plausible(readings[order]) for order in year_last):
            return ["ymd"] if is_year_first else year_last
    return year_last if all(date.has_dots for date in dates) else orders


def _has_calendar_days(dates: list[DateFields]) -> bool:
    """Return whether the days cover the month, or all are its first or its last day."""
    days = {date.day for date in dates}
    if len(days) >= _MIN_DISTINCT_DAYS and min(days) <= 3 and max(days) >= 29:
        return True
    return days == {1} or all(
        date.day == calendar.monthrange(2000 + date.year % 100, date.month)[1] for date in dates
    )


def _is_near_training_years(training: Column, dates: list[DateFields]) -> bool:
    first, last = _get_year_range(training)
    return all((date.year - first) % 100 <= last - first + _MAX_YEARS_AHEAD for date in dates)


def _is_sorted(dates: list[DateFields]) -> bool:
    keys = [((date.year - _POSIX_CENTURY_START) % 100, date.month, date.day) for date in dates]
    return keys in (sorted(keys), sorted(keys, reverse=True))


def resolve_century_start(name: str, short_years: set[int], training: Column | None) -> int:
    """Return the first of the 100 years that the two-digit `short_years` of column `name` denote."""
    if not short_years or (training and not training.is_wall_clock):
        return _POSIX_CENTURY_START
    if training:  # centered on the training range, so that no row depends on the others in its batch
        first, last = _get_year_range(training)
        if first < _MIN_PLAUSIBLE_YEAR or last > _MAX_PLAUSIBLE_YEAR:  # a sentinel, such as 9999-12-31
            return first if _SENTINEL_YEAR < first < _POSIX_CENTURY_START else _POSIX_CENTURY_START
        return max(first - (99 - (last - first)) // 2, last - 99)
    years = sorted(short_years)
    # The century starts after the gap in the years that POSIX assumes, unless another is far wider.
    gaps = {later % 100: later - earlier for earlier, later in itertools.pairwise([*years, years[0] + 100])}
    start = next((year for year in years if year >= _POSIX_CENTURY_START % 100), years[0])
    has_distant_future = any(_MIN_PAST_YEAR <= year < _POSIX_CENTURY_START % 100 for year in years)
    if (1 if has_distant_future else 2) * gaps[start] < max(gaps.values()):
        start = max(gaps, key=gaps.__getitem__)
    is_past = start > years[0] or start >= _MIN_PAST_YEAR or years[-1] >= _POSIX_CENTURY_START % 100
    if _BIRTH_NAME.search(name) and years[-1] >= _MIN_PAST_YEAR:
        is_past = True
    return start + (1900 if is_past else 2000)


def _get_year_range(column: Column) -> tuple[int, int]:
    max_ordinal = datetime.date.max.toordinal()
    first, last = (min(max(int(day) + EPOCH_ORDINAL, 1), max_ordinal) for day in (column.low, column.high))
    return datetime.date.fromordinal(first).year, datetime.date.fromordinal(last).year
