"""Inferring the kind of a column, and parsing it."""

from copy import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.data.contacts import redact_contacts
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.parsing.categories import parse_categories
from evonet.data.parsing.date_formats import is_month_and_day_list
from evonet.data.parsing.dates import (
    INFINITY_PATTERN,
    is_clock_text,
    is_date_text,
    parse_dates,
    parse_times_of_day,
)
from evonet.data.parsing.numbers import is_missing_token, is_numeric_text, parse_numbers, parse_plain_floats
from evonet.data.parsing.percent import convert_percentages
from evonet.data.parsing.results import ParsedColumn, ParsedValues, summarize_column
from evonet.data.parsing.text import parse_text
from evonet.data.raw_column import (
    RawColumn,
    Strings,
    get_untyped_strings,
    is_text,
    is_typed_number,
    match_regex,
    sample_column,
    to_floats,
    to_strings,
)
from evonet.data.schema import Column, ColumnKind, ValueFormat
from evonet.data.table import Table
from evonet.errors import InputError

MAX_NUMERIC_LABELS = 12  # next to words, up to this many distinct numbers are labels, as in 1, 2, 3, many
_SAMPLE_ROWS = 300
_MIN_VALID_PER_INVALID = 4
_INVALID_WARNING_FRACTION = 0.05
_HINTS = {
    "number": " --numeric reads those values as missing.",
    "date": " --date reads those values as missing.",
}


def parse_column(table: Table, name: str, kind: ColumnKind | None = None) -> ParsedColumn:
    """Parse column `name` as `kind`, or as the inferred kind. Infinities and invalid values become NaN."""
    name = table.resolve_column(name)
    table = table.load_column(name)
    raw = table.columns[name]
    if kind == "category":
        return parse_categories(name, raw)
    if kind == "text":
        return parse_text(name, raw)
    if kind is None:
        result = try_parse_continuous(table, name)
        return result if isinstance(result, ParsedColumn) else parse_categories(name, raw, result)
    parsed = parse_values(table, name, kind)
    if parsed.invalid_mask is not None and parsed.invalid_mask.any() and np.isnan(parsed.values).all():
        raise InputError(
            f"Column {quote(name)} holds no {kind}s, but values such as {_format_invalid(raw, parsed)}. "
            "Check the column's name and the type that it is given."
        )
    return _build_parsed_column(table, name, kind, parsed)


def try_parse_continuous(table: Table, name: str) -> ParsedColumn | tuple[Diagnostic, ...]:
    """Parse column `name` as numbers, dates or times of day. If it is none, return the diagnostics."""
    table = table.load_column(name)
    raw = table.columns[name]
    if pa.types.is_string(raw.type) and (parsed := _parse_unambiguous_floats(table, raw, None)):
        return _build_parsed_column(table, name, "number", parsed)
    kind = _infer_kind(raw)
    if kind == "category":
        return ()
    parsed = parse_values(table, name, kind)
    if _is_mostly_valid(raw, kind, parsed):
        return _build_parsed_column(table, name, kind, parsed)
    text = (
        f"Column {quote(name)} has {kind}s and also {_format_invalid(raw, parsed)}, so it is read as "
        "categories."
    )
    return (Diagnostic(text + _HINTS.get(kind, "")),)


def parse_values(table: Table, name: str, kind: ColumnKind, training: Column | None = None) -> ParsedValues:
    """Parse column `name` as numbers, dates or times. The `training` column resolves ambiguous values."""
    raw = table.columns[name]
    if kind == "date":
        return parse_dates(name, raw, table.options.date_order, training)
    if kind == "time":
        return parse_times_of_day(raw)
    if is_typed_number(raw) or pa.types.is_boolean(raw.type):
        parsed = ParsedValues(to_floats(raw))
    else:
        strings = get_untyped_strings(raw)
        resolve_format = partial(_resolve_decimal_format, table, name, training)
        parsed = _parse_unambiguous_floats(table, strings, training) or parse_numbers(
            strings, table.options.decimal, resolve_format
        )
        if pa.types.is_struct(raw.type):
            numbers = to_floats(raw)
            parsed = parsed._replace(values=np.where(np.isnan(numbers), parsed.values, numbers))
    return convert_percentages(parsed, training) if training else parsed


def describe_symbols(name: str, symbols: tuple[str, ...]) -> Diagnostic:
    """Describe the percent and currency `symbols` that were removed from column `name`."""
    is_mixed = len(symbols) > 1
    text = f"Column {quote(name)} is read without {format_name_list(symbols)}"
    return Diagnostic(text + (", and nothing is converted." if is_mixed else "."), warning=is_mixed)


def _parse_unambiguous_floats(table: Table, strings: Strings, training: Column | None) -> ParsedValues | None:
    """Parse float literals. Return None for other text, and if the points may be thousands separators."""
    if table.options.decimal == "comma" or (values := parse_plain_floats(strings)) is None:
        return None
    sample = values[:_SAMPLE_ROWS]
    with np.errstate(over="ignore", invalid="ignore"):
        # With a decimal comma, 1.234 is 1234. Read as floats, such values are below 1000 with three decimals.
        is_fractional = np.abs(sample - np.trunc(sample)) > 0
        has_evident_point = (is_fractional & ((np.abs(sample) >= 1000) | (sample.round(3) != sample))).any()
    if has_evident_point:
        return ParsedValues(values, value_format="point")
    if not pc.any(pc.match_substring(strings, ".")).as_py():
        return ParsedValues(values)
    default_format = table.options.decimal or _get_default_decimal_format(table, training)
    if default_format == "point" or (default_format is None and not table.is_semicolon_delimited):
        return ParsedValues(values, value_format="point")
    return None


def _get_default_decimal_format(table: Table, training: Column | None) -> ValueFormat | None:
    """Return the format of a column that shows none: that of the table's other columns, or of `training`."""
    if training and training.has_mixed_separators:
        return training.value_format
    return table.decimal_evidence.majority or (training.value_format if training else None)


def _resolve_decimal_format(table: Table, name: str, training: Column | None, example: str) -> ValueFormat:
    if decimal_format := _get_default_decimal_format(table, training):
        return decimal_format
    if "," not in example and not table.is_semicolon_delimited:
        return "point"
    raise InputError(
        f"In column {quote(name)}, {quote(example)} could have a decimal or a thousands separator. "
        "Specify the decimal separator: --decimal point or --decimal comma."
    )


def _infer_kind(raw: RawColumn) -> ColumnKind:
    """Return the kind that the type of `raw` gives, or that most of a sample of its strings have."""
    if is_typed_number(raw):
        return "number"
    if pa.types.is_timestamp(raw.type):
        return "date"
    if not is_text(raw):
        return "time" if pa.types.is_time(raw.type) else "category"
    sample = pc.utf8_trim_whitespace(sample_column(to_strings(raw), _SAMPLE_ROWS)).unique()
    sample = sample.filter(~is_missing_token(sample))
    finite_sample = sample.filter(~match_regex(sample, INFINITY_PATTERN))  # it may be a number or a date
    sample = finite_sample if len(finite_sample) else sample
    if 2 * is_numeric_text(sample).sum() >= len(sample):
        return "number"
    if 2 * is_date_text(sample).sum() >= len(sample):
        return "category" if is_month_and_day_list(sample.to_pylist()) else "date"
    return "time" if 2 * is_clock_text(sample).sum() >= len(sample) else "category"


def _is_mostly_valid(raw: RawColumn, kind: ColumnKind, parsed: ParsedValues) -> bool:
    """Return whether the values that did not parse are few enough to be read as missing."""
    if parsed.invalid_mask is None or not parsed.invalid_mask.any():
        return True
    if kind == "time" and is_clock_text(_get_invalid_values(raw, parsed)).any():
        return False  # durations, such as 41:07
    observed = parsed.values[~np.isnan(parsed.values)]
    if len(np.unique(observed)) <= MAX_NUMERIC_LABELS:
        return False
    if len(observed) >= _MIN_VALID_PER_INVALID * parsed.invalid_mask.sum():
        return True
    return len(_get_invalid_values(raw, parsed)) <= MAX_NUMERIC_LABELS


def _get_invalid_values(raw: RawColumn, parsed: ParsedValues) -> Strings:
    return to_strings(raw).filter(parsed.invalid_mask).unique()


def _format_invalid(raw: RawColumn, parsed: ParsedValues) -> str:
    values = _get_invalid_values(raw, parsed).to_pylist()
    return format_name_list([*map(redact_contacts, values[:3]), *values[3:]], 3)


def _build_parsed_column(table: Table, name: str, kind: ColumnKind, parsed: ParsedValues) -> ParsedColumn:
    raw = table.columns[name]
    values = parsed.values
    diagnostics = []
    if parsed.invalid_mask is not None and parsed.invalid_mask.any():
        text = (
            f"Column {quote(name)} is read as {kind}s, with "
            f"{format_count(parsed.invalid_mask.sum(), 'other value')} as missing: "
            f"{_format_invalid(raw, parsed)}."
        )
        is_frequent = bool(parsed.invalid_mask.mean() > _INVALID_WARNING_FRACTION)
        diagnostics.append(Diagnostic(text, warning=is_frequent))
    if parsed.symbols:
        diagnostics.append(describe_symbols(name, parsed.symbols))
    if (is_infinite := np.isinf(values)).any():
        values = np.where(is_infinite, np.nan, values)
        text = (
            f"Column {quote(name)} has {format_count(is_infinite.sum(), 'infinite value')}, read as missing."
        )
        diagnostics.append(Diagnostic(text))
    column = summarize_column(name, kind, values, parsed.value_format)
    if kind == "number":
        column = _record_number_format(table, column, parsed)
        if parsed.percent_mask is not None and (~parsed.percent_mask & (np.abs(values) > 0)).any():
            text = (
                f"Only some values of column {quote(name)} have a percent sign. 7% is read as 7, like a "
                "bare 7."
            )
            diagnostics.append(Diagnostic(text, warning=True))
    return ParsedColumn(column, values, tuple(diagnostics), parsed.utc_offsets)


def _record_number_format(table: Table, column: Column, parsed: ParsedValues) -> Column:
    """Return `column` with the facts that resolve its ambiguous values in later tables."""
    evidence = table.decimal_evidence
    value_format = parsed.value_format
    if value_format is None and pa.types.is_string(table.columns[column.name].type):  # integers
        value_format = table.options.decimal or evidence.majority
    conflicting_count = evidence.point_count if value_format == "comma" else evidence.comma_count
    percent_count = 0 if parsed.percent_mask is None else int(parsed.percent_mask.sum())
    return replace(
        column,
        value_format=value_format,
        has_mixed_separators=conflicting_count > 0,
        is_percent=bool(percent_count and 2 * percent_count >= np.count_nonzero(np.abs(parsed.values) > 0)),
    )
