"""Dates as days since 1970-01-01 on the wall clock as written, and times of day as fractions of a day.

A value is split into its date, clock and zone. Each part has few distinct values, which are parsed once.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Bools, Floats, Ints
from evonet.data.parsing.date_formats import Precision, parse_date_text
from evonet.data.parsing.date_order import (
    EPOCH_ORDINAL,
    resolve_century_start,
    resolve_date_order,
    select_reading,
)
from evonet.data.parsing.numbers import is_missing_token
from evonet.data.parsing.results import ParsedValues
from evonet.data.raw_column import (
    MAX_ROWS_IN_PYTHON,
    RawColumn,
    Strings,
    dictionary_encode,
    is_typed_number,
    match_regex,
    to_floats,
    to_strings,
)
from evonet.data.schema import Column, ValueFormat

_MICROSECONDS_PER_DAY = 86_400 * 10**6
_PROBE_ROWS = 64  # a failing cast is slow, so it is tried on these first
_ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **{"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11},
    **{"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
_SPACE = "[ \xa0\u202f]"
_MERIDIEM = rf"{_SPACE}?[ap]\.?m\.?"
# Valid for both RE2 and `re`.
_PARTS = (
    rf"(?is)^(?P<date>.*?)(?:(?:^|T|,?{_SPACE}+(?:at )?|_)"
    rf"(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_MERIDIEM})?|\d\d?{_MERIDIEM}){_SPACE}*(?P<zone>.*))?$"
)
INFINITY_PATTERN = "^-?infinity$"  # PostgreSQL's open-ended date
_PART_NAMES = ("date", "clock", "zone")
_CLOCK = re.compile(r"(?i)(\d+)(?::(\d+)(?::(\d+)(?:[.,](\d+))?)?)?\s?(?:([ap])[.m]+)?")
_OFFSET = re.compile(r"(?i)(?:utc|gmt)? ?([-+])(\d\d?)(?::?(\d\d))?(?::(\d\d))?")


class _Part(NamedTuple):
    """One part of each value, dictionary-encoded."""

    codes: Ints
    texts: list[str]


def to_epoch_days(datetimes: Any) -> Floats:
    """Convert datetime64 of any unit to days since 1970-01-01."""
    elapsed: Floats = (datetimes.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return elapsed


def parse_dates(
    name: str, raw: RawColumn, requested_order: ValueFormat | None, training: Column | None
) -> ParsedValues:
    """Parse column `name` as dates. `training` resolves the date order and the century if `raw` does not."""
    if pa.types.is_timestamp(raw.type):
        parsed = _convert_timestamps(raw)
    else:
        strings = to_strings(raw)
        parsed = _parse_iso_dates(strings) or _parse_any_dates(name, strings, requested_order, training)
    if training and not training.is_wall_clock and parsed.utc_offsets is not None:
        # Rounded to microseconds, as if the text had been converted directly.
        microseconds = np.round(parsed.instants * _MICROSECONDS_PER_DAY)
        return parsed._replace(values=microseconds / _MICROSECONDS_PER_DAY, utc_offsets=None)
    return parsed


def parse_times_of_day(raw: RawColumn) -> ParsedValues:
    """Parse `raw` as fractions of a day. The date and the offset of a value are ignored."""
    if pa.types.is_timestamp(raw.type):
        raw = pc.local_timestamp(raw).cast(pa.time64("us"))
    if pa.types.is_time(raw.type):
        return ParsedValues(to_floats(raw.cast(pa.int64())) / _MICROSECONDS_PER_DAY)
    if is_typed_number(raw):  # as a workbook stores a time
        values = to_floats(raw)
        is_invalid = (values < 0) | (values >= 1)
        return ParsedValues(np.where(is_invalid, np.nan, values), is_invalid)
    codes, strings = dictionary_encode(to_strings(raw))
    strings = pc.utf8_trim_whitespace(strings)
    _, clocks, zones = _split_values(strings)
    microseconds = np.array([_parse_clock(text) if text else np.nan for text in clocks.texts], np.float64)[
        clocks.codes
    ]
    microseconds[np.isnan(_parse_zones(zones))] = np.nan
    values = microseconds % _MICROSECONDS_PER_DAY / _MICROSECONDS_PER_DAY
    return ParsedValues(values[codes], (np.isnan(values) & ~is_missing_token(strings))[codes])


def is_date_text(strings: Strings, precisions: tuple[Precision, ...] = ("day", "period")) -> Bools:
    """Return a mask of the `strings` that are dates of one of the `precisions` in some date order."""
    dates, _, zones = _split_values(pc.utf8_trim_whitespace(strings))
    parsed = map(parse_date_text, dates.texts)
    is_date = np.array(
        [bool(date and date.readings and date.precision in precisions) for date in parsed], bool
    )
    return np.asarray(is_date[dates.codes] & ~np.isnan(_parse_zones(zones)))


def is_clock_text(strings: Strings) -> Bools:
    """Return a mask of the `strings` that have the shape of a time of day, valid or not."""
    dates, clocks, zones = _split_values(pc.utf8_trim_whitespace(strings))
    has_date = np.array([bool(text) for text in dates.texts], bool)[dates.codes]
    has_clock = np.array([bool(text) for text in clocks.texts], bool)[clocks.codes]
    return np.asarray(has_clock & ~has_date & ~np.isnan(_parse_zones(zones)))


def _convert_timestamps(timestamps: RawColumn) -> ParsedValues:
    instants = timestamps.to_numpy(zero_copy_only=False)
    if timestamps.type.tz is None:
        return ParsedValues(to_epoch_days(instants))
    local_times = pc.local_timestamp(timestamps).to_numpy(zero_copy_only=False)
    return ParsedValues(
        to_epoch_days(local_times), utc_offsets=(local_times - instants) / np.timedelta64(1, "D")
    )


def _parse_iso_dates(strings: Strings) -> ParsedValues | None:
    """Parse by Arrow's cast, if all `strings` are ISO 8601 and either all or none have a zone."""
    if (timestamps := _cast_to_timestamps(strings, None)) is not None:
        return ParsedValues(to_epoch_days(timestamps))
    if (instants := _cast_to_timestamps(strings, "UTC")) is None:
        return None
    codes, endings = dictionary_encode(
        pc.if_else(pc.ends_with(strings, "Z"), "", pc.utf8_slice_codeunits(strings, -6))
    )
    zones = [re.sub(r"^[^-+]*", "", ending) for ending in endings.to_pylist()]
    offsets = _parse_zones(_Part(codes, zones))
    local_times = instants + offsets.astype("m8[us]")
    return ParsedValues(to_epoch_days(local_times), utc_offsets=offsets / _MICROSECONDS_PER_DAY)


def _cast_to_timestamps(strings: Strings, zone: str | None) -> Any:
    dtype = pa.timestamp("us", zone)
    try:
        if len(strings) > _PROBE_ROWS:
            strings[:_PROBE_ROWS].cast(dtype)
        return strings.cast(dtype).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse_any_dates(
    name: str, strings: Strings, requested_order: ValueFormat | None, training: Column | None
) -> ParsedValues:
    codes, strings = dictionary_encode(strings)
    strings = pc.utf8_trim_whitespace(strings)
    dates, clocks, zones = _split_values(strings)
    parsed = {text: date for text in dates.texts if (date := parse_date_text(text, requested_order))}
    order = resolve_date_order(name, parsed, requested_order, training)
    readings = [select_reading(parsed.get(text), order) for text in dates.texts]
    short_years = {fields.year for fields in readings if fields and fields.year < 100}
    century_start = resolve_century_start(name, short_years, training)
    calendar_dates = [fields.to_date(century_start) if fields else None for fields in readings]
    days = np.array(
        [date.toordinal() - EPOCH_ORDINAL if date else np.nan for date in calendar_dates], np.float64
    )
    microseconds = np.array([_parse_clock(text) for text in clocks.texts], np.float64)[clocks.codes]
    offsets = _parse_zones(zones)
    values = (days[dates.codes] * _MICROSECONDS_PER_DAY + microseconds) / _MICROSECONDS_PER_DAY
    values[np.isnan(offsets)] = np.nan
    is_invalid = np.isnan(values)
    if is_invalid.any():
        is_invalid &= ~is_missing_token(strings) & ~match_regex(strings, INFINITY_PATTERN)
    has_offsets = any(zones.texts)
    utc_offsets = np.nan_to_num(offsets)[codes] / _MICROSECONDS_PER_DAY if has_offsets else None
    return ParsedValues(values[codes], is_invalid[codes], order, utc_offsets=utc_offsets)


def _split_values(strings: Strings) -> tuple[_Part, _Part, _Part]:
    """Return the date, the clock and the zone of each of `strings`. An absent part is empty."""
    if len(strings) <= MAX_ROWS_IN_PYTHON:  # Arrow compiles its pattern in every call
        matches = [re.match(_PARTS, text or "", re.ASCII) for text in strings.to_pylist()]
        codes = np.arange(len(matches))
        dates, clocks, zones = ([(match and match[name]) or "" for match in matches] for name in _PART_NAMES)
        return _Part(codes, dates), _Part(codes, clocks), _Part(codes, zones)
    parts = pc.extract_regex(strings, _PARTS)

    def encode_part(name: str) -> _Part:
        codes, texts = dictionary_encode(pc.struct_field(parts, name))
        return _Part(codes, texts.to_pylist())

    return encode_part("date"), encode_part("clock"), encode_part("zone")


def _parse_clock(text: str) -> float:
    """Return the microseconds since midnight, or NaN. 24:00 is the next midnight, and no text is 0."""
    match = _CLOCK.fullmatch(text)
    if match is None:
        return np.nan if text else 0.0
    hour_text, minute_text, second_text, fraction, meridiem = match.groups("")
    hour = int(hour_text)
    minute = int(minute_text or 0)
    second = int(second_text or 0)
    if meridiem and hour <= 12:
        hour = hour % 12 + (12 if meridiem in "pP" else 0)
    microseconds = (hour * 3600 + minute * 60 + second) * 10**6 + int(fraction[:6].ljust(6, "0"))
    is_valid = minute < 60 and second <= 60 and microseconds <= _MICROSECONDS_PER_DAY
    return microseconds if is_valid else np.nan


def _parse_zones(zones: _Part) -> Floats:
    """Return each value's offset from UTC in microseconds: 0 without a zone, NaN for an invalid one."""
    seconds = []
    for text in zones.texts:
        if match := _OFFSET.fullmatch(text):
            magnitude = int(match[2]) * 3600 + int(match[3] or 0) * 60 + int(match[4] or 0)
            seconds.append(float(-magnitude if match[1] == "-" else magnitude))
        else:
            seconds.append(3600 * _ZONE_HOURS.get(text.lower(), np.nan) if text else 0.0)
    offsets: Floats = np.array(seconds, np.float64)[zones.codes] * 10**6
    return offsets
