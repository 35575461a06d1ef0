"""Finding and parsing the time column of a series."""

import re
from copy import replace

import numpy as np

from evonet.arrays import Floats
from evonet.data.diagnostics import format_name_list, quote
from evonet.data.parsing.columns import parse_column, parse_values, try_parse_continuous
from evonet.data.parsing.dates import to_epoch_days
from evonet.data.parsing.results import ParsedColumn, summarize_column
from evonet.data.raw_column import factorize
from evonet.data.roles import ColumnRoles
from evonet.data.row_encoder import encode_rows
from evonet.data.schema import Column
from evonet.data.series.frequency import format_times, to_datetimes
from evonet.data.table import Table
from evonet.errors import InputError

_YEAR_RANGE = (1600, 2400)
_PLAUSIBLE_YEAR_RANGE = (1900, 2100)  # of numbers that are taken for dates without --time-column
_TIME_NAME = re.compile(r"date|time|period|year|quarter|month|week|day|hour|step|^t$", re.IGNORECASE)
_YEAR_IN_TEXT = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])")
_MIN_DESCENDING_FRACTION = 0.8
_PROBE_ROWS = 5000


def find_time_column(table: Table, roles: ColumnRoles, requested_name: str | None) -> str | None:
    """Return the name of the requested time column, or else of the only date column, if there is one."""
    if requested_name is not None:
        return table.resolve_column(requested_name, "--time-column")
    parsed = {name: try_parse_continuous(table, name) for name in roles.candidates if name not in roles.kinds}
    continuous = {name: column for name, column in parsed.items() if isinstance(column, ParsedColumn)}
    names = [name for name in roles.candidates if roles.kinds.get(name) == "date"]
    names += [name for name, column in continuous.items() if column.column.kind == "date"]
    if not names:
        names = [name for name, column in continuous.items() if _holds_packed_dates(column)]
    if len(names) > 1:
        raise InputError(
            f"{format_name_list(names)} all hold dates. Name the series' own with --time-column."
        )
    return names[0] if names else None


def _holds_packed_dates(parsed: ParsedColumn) -> bool:
    is_varying = parsed.column.low < parsed.column.high
    return is_varying and _unpack_dates(parsed.values, _PLAUSIBLE_YEAR_RANGE) is not None


def validate_row_order(table: Table, names: list[str]) -> None:
    """Raise InputError if one of the columns `names` shows that the table lists the newest row first."""
    for name in names:
        if _is_descending_time(table, name):
            raise InputError(
                f"Column {quote(name)} runs backwards, so the newest row seems to come first, but it was "
                "not read as dates. Name it with --time-column, or sort the rows from oldest to newest. "
                "If the last row is the latest, give --frequency rows."
            )


def _is_descending_time(table: Table, name: str) -> bool:
    parsed = try_parse_continuous(table, name)
    if isinstance(parsed, ParsedColumn):
        values = parsed.values[~np.isnan(parsed.values)]
        is_year = _PLAUSIBLE_YEAR_RANGE[0] <= parsed.column.low and parsed.column.high < _YEAR_RANGE[1]
        is_counter = len(np.unique(np.diff(values[:_PROBE_ROWS]).round(6))) == 1
        if not (is_year or is_counter or _TIME_NAME.search(name)):
            return False
    else:
        codes, labels = factorize(table.columns[name])
        pattern = re.compile(r"[0-9]+") if _TIME_NAME.search(name) else _YEAR_IN_TEXT
        matches = (
            _YEAR_IN_TEXT.search(labels[code]) or pattern.search(labels[code]) for code in codes[:_PROBE_ROWS]
        )
        values = np.array([float(match[0][:15]) for match in matches if match])
    changes = np.diff(values)
    changes = changes[changes != 0]
    return len(changes) > 0 and bool((changes < 0).mean() >= _MIN_DESCENDING_FRACTION)


def parse_time_column(table: Table, name: str, is_date: bool = False) -> ParsedColumn:
    """Parse column `name` as dates, or as numbers such as years. 20250403 and 202504 are dates."""
    parsed = parse_column(table, name, "date" if is_date else None)
    if parsed.column.kind not in ("number", "date"):
        codes, labels = factorize(table.columns[name])
        raise InputError(
            f"--time-column {quote(name)} holds neither dates nor numbers, but values such as "
            f"{quote(labels[codes[0]])}. Choose another, or omit it to use the row order."
        )
    if parsed.column.kind == "number" and (dates := _unpack_dates(parsed.values)) is not None:
        return replace(parsed, column=summarize_column(name, "date", dates, None), values=dates)
    offset = get_latest_utc_offset(parsed.values, parsed.utc_offsets)
    return replace(parsed, column=replace(parsed.column, utc_offset=offset))


def read_times(table: Table, column: Column, is_weekly: bool = False) -> tuple[Floats, Floats | None]:
    """Return the times of a model's time `column` in a new `table`, and their UTC offsets, if any."""
    name = table.find_column(column.name)
    if column.kind != "date" or name is None:
        return encode_rows(table, [column])[0][:, 0], None
    numbers = try_parse_continuous(table, name) if _starts_with_digits(table, name) else None
    if isinstance(numbers, ParsedColumn) and numbers.column.kind == "number":
        dates = _unpack_dates(numbers.values, is_weekly=is_weekly)
        if dates is not None:
            return dates, None
    parsed = parse_values(table, name, "date", column)
    return parsed.values, parsed.utc_offsets if column.is_wall_clock else None


def _starts_with_digits(table: Table, name: str) -> bool:
    labels = factorize(table.columns[name][:_PROBE_ROWS])[1]
    return all(label.removesuffix(".0").isdigit() for label in labels if label)


def get_latest_utc_offset(times: Floats, utc_offsets: Floats | None) -> float | None:
    """Return the offset, in days, of the latest of `times` that has one."""
    if utc_offsets is None or np.isnan(times - utc_offsets).all():
        return None
    return float(utc_offsets[np.nanargmax(times - utc_offsets)])


def _unpack_dates(
    numbers: Floats, year_range: tuple[int, int] = _YEAR_RANGE, is_weekly: bool = False
) -> Floats | None:
    """Return epoch days if all `numbers` are valid as YYYYMMDD, YYYYMM, YYYYQ or YYYYWW (ISO weeks)."""
    is_observed = ~np.isnan(numbers)
    observed = numbers[is_observed]
    if ((observed >= 1e4) & (observed < 1e5) & np.isin(observed % 10, (1, 2, 3, 4))).all():
        observed = observed // 10 * 100 + observed % 10 * 3 - 2  # the first month of the quarter
    if not len(observed) or not 1e5 < observed.min() <= observed.max() < 3e7 or (observed % 1).any():
        return None
    digits = observed.astype(np.int64)
    has_day = digits.max() >= 1e6
    year, period = np.divmod(digits // 100 if has_day else digits, 100)
    if year.min() < year_range[0] or year.max() >= year_range[1] or period.min() < 1:
        return None
    if not has_day and (is_weekly or period.max() > 12):
        january_4 = (year - 1970).astype("M8[Y]").astype("M8[D]") + np.timedelta64(3, "D")
        dates = np.busday_offset(january_4, period - 1, "backward", "Mon")
        is_valid = period.max() <= 53
    else:
        months = ((year - 1970) * 12 + period - 1).astype("M8[M]")
        days = digits % 100 if has_day else np.ones_like(digits)
        dates = months.astype("M8[D]") + (days - 1).astype("m8[D]")
        is_valid = period.max() <= 12 and (dates.astype("M8[M]") == months).all()
    if not is_valid:
        return None
    values = np.full(len(numbers), np.nan)
    values[is_observed] = to_epoch_days(dates)
    return values


def format_time(time: float, column: Column) -> str:
    times = np.array([time])
    return format_times(to_datetimes(times) if column.kind == "date" else times)[0]
