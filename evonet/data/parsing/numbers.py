"""Numbers in locale formats, such as 1 234,5 and $1,234.50 and (12) and 7%."""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Bools, Floats
from evonet.data.parsing.results import ParsedValues
from evonet.data.raw_column import (
    RawColumn,
    Strings,
    dictionary_encode,
    get_untyped_strings,
    is_text,
    match_regex,
    to_numpy_mask,
)
from evonet.data.schema import ValueFormat

# Lower-case tokens that denote a missing number or date. In a category they are ordinary labels.
MISSING_TOKENS = (
    *("", "?", "-", "--", "–", "—", ".", "..", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "missing"),
    *("<na>", "\\n", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
)
_SYMBOL = r"(?:[%‰]|(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|PLN|CZK|SEK|NOK|DKK|RUB|JPY|zł|Kč|kr\.?|Ft|руб\.?)"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_REWRITES = (
    (r"^'|^=\"(.*)\"$", r"\1"),  # how spreadsheets keep a number as text
    (r"[−–]", "-"),
    (rf"^([-+(]?){_SPACE}*{_SYMBOL}{_SPACE}*", r"\1"),
    (rf"{_SPACE}*{_SYMBOL}(\)?)$", r"\1"),
    (r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2"),  # accounting notation for negative numbers
    (rf"(?:{_SPACE}|['’])(\d\d\d)", r"_\1"),
)
# The decimal separator and the thousands separator of each format.
_SEPARATORS: dict[ValueFormat, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_INDIAN_GROUPING = r"[1-9]\d?(?:,\d\d)+,\d\d\d"  # has no counterpart with points
_PROBE_ROWS = 64  # a failing cast is slow, so it is tried on these first
_MAX_SAMPLED_COLUMNS = 200
_SAMPLED_VALUES = 4000
_MIN_SAMPLED_ROWS = 50
_MAX_NUMBER_LENGTH = 40
_BOOLEAN_TOKENS = {"true": 1.0, "false": 0.0}


def _build_pattern(decimal_format: ValueFormat) -> str:
    decimal, thousands = _SEPARATORS[decimal_format]
    integer = rf"\d+|[1-9]\d{{0,2}}(?:[_{thousands}]\d\d\d)+"
    if decimal_format == "point":
        integer += f"|{_INDIAN_GROUPING}"
    return rf"(?i)^[-+]?(?:(?:(?:{integer})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)$"


_PATTERNS = {decimal_format: _build_pattern(decimal_format) for decimal_format in _SEPARATORS}


class DecimalEvidence(NamedTuple):
    """How many values are numbers only with a decimal point, and how many only with a decimal comma."""

    point_count: int
    comma_count: int

    @classmethod
    def from_matches(cls, matches: dict[ValueFormat, Bools]) -> DecimalEvidence:
        is_point = matches["point"]
        is_comma = matches["comma"]
        return cls(int((is_point & ~is_comma).sum()), int((is_comma & ~is_point).sum()))

    @property
    def majority(self) -> ValueFormat | None:
        if self.point_count == self.comma_count:
            return None
        return "point" if self.point_count > self.comma_count else "comma"


def parse_plain_floats(strings: Strings) -> Floats | None:
    """Parse `strings` by Arrow's cast. Return None unless all are float literals or missing tokens."""
    if (values := _cast_to_floats(strings)) is not None:
        return values
    if _cast_to_floats(_nullify_missing_tokens(strings[:_PROBE_ROWS])) is None:
        return None
    return _cast_to_floats(_nullify_missing_tokens(strings))


def _cast_to_floats(strings: Strings) -> Floats | None:
    try:
        if len(strings) > 16 * _PROBE_ROWS:
            strings[:_PROBE_ROWS].cast(pa.float64())
        values: Floats = strings.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


def _nullify_missing_tokens(strings: Strings) -> Strings:
    strings = pc.ascii_trim_whitespace(strings)
    return pc.if_else(pc.is_in(pc.ascii_lower(strings), pa.array(MISSING_TOKENS)), None, strings)


def is_missing_token(strings: Strings) -> Bools:
    return to_numpy_mask(pc.is_in(pc.ascii_lower(strings), pa.array(MISSING_TOKENS)))


def parse_numbers(
    strings: Strings, decimal_format: ValueFormat | None, resolve_ambiguity: Callable[[str], ValueFormat]
) -> ParsedValues:
    """Parse `strings` as numbers in `decimal_format`, or else in the format that most of them show.

    If none shows it, `resolve_ambiguity` is called with an ambiguous value and returns the format.
    """
    codes, unique_values = dictionary_encode(strings)
    unique_values = pc.utf8_trim_whitespace(unique_values)
    stripped, symbols = _strip_formatting(unique_values)
    matches = {name: match_regex(stripped, pattern) for name, pattern in _PATTERNS.items()}
    has_separator = match_regex(stripped, "[.,]") & (matches["point"] | matches["comma"])
    if decimal_format is None and has_separator.any():
        example = unique_values[has_separator.argmax()].as_py()
        decimal_format = DecimalEvidence.from_matches(matches).majority or resolve_ambiguity(example)
    decimal, thousands = _SEPARATORS[decimal_format or "point"]
    is_valid = matches[decimal_format or "point"]
    literals = stripped.filter(is_valid)
    for old, new in (("_", ""), (thousands, ""), (decimal, ".")):
        literals = pc.replace_substring(literals, old, new)
    values = np.full(len(unique_values), np.nan)
    values[is_valid] = literals.cast(pa.float64()).to_numpy()
    is_invalid = ~is_valid & ~is_missing_token(stripped)
    if is_invalid.any():
        for token, number in _BOOLEAN_TOKENS.items():
            is_token = to_numpy_mask(pc.equal(pc.ascii_lower(stripped), token))
            values[is_token] = number
            is_invalid &= ~is_token
    value_format = decimal_format if has_separator.any() else None
    percent_mask = (match_regex(unique_values, "[%％]") & is_valid)[codes] if "%" in symbols else None
    return ParsedValues(values[codes], is_invalid[codes], value_format, symbols, percent_mask)


def _strip_formatting(strings: Strings) -> tuple[Strings, tuple[str, ...]]:
    """Return `strings` without symbols and brackets and with _ between digit groups, and the symbols."""
    is_full_width = match_regex(strings, "^[０-９．，－＋％\\d.,-]+$") & match_regex(strings, "[０-９]")
    if is_full_width.any():  # as East Asian input methods produce
        strings = pc.if_else(is_full_width, pc.utf8_normalize(strings, "NFKC"), strings)
    is_formatted = match_regex(strings, r"\d") & match_regex(strings, r"[^-+.,\deE]|-$")
    if not is_formatted.any():
        return strings, ()
    formatted = strings.filter(is_formatted)
    symbols = pc.extract_regex(formatted, f"(?P<symbol>{_SYMBOL})").drop_null().field("symbol").unique()
    for pattern, replacement in _REWRITES:
        formatted = pc.replace_substring_regex(formatted, pattern, replacement)
    return pc.replace_with_mask(strings, pa.array(is_formatted), formatted), tuple(
        sorted(symbols.to_pylist())
    )


def _match_formats(strings: Strings) -> dict[ValueFormat, Bools]:
    stripped, _ = _strip_formatting(pc.utf8_trim_whitespace(strings))
    return {name: match_regex(stripped, pattern) for name, pattern in _PATTERNS.items()}


def is_numeric_text(strings: Strings) -> Bools:
    """Return a mask of the `strings` that are numbers under either decimal separator."""
    matches = _match_formats(strings)
    return matches["point"] | matches["comma"]


def collect_decimal_evidence(columns: Iterable[RawColumn]) -> DecimalEvidence:
    """Count the unambiguous numbers among the strings in the first rows of `columns`."""
    text_columns = list(itertools.islice(filter(is_text, columns), _MAX_SAMPLED_COLUMNS))
    row_count = max(_MIN_SAMPLED_ROWS, _SAMPLED_VALUES // max(len(text_columns), 1))
    sample = [
        value
        for column in text_columns
        for value in get_untyped_strings(column[:row_count]).to_pylist()
        if value and ("." in value or "," in value) and len(value) <= _MAX_NUMBER_LENGTH
    ]
    if not sample:
        return DecimalEvidence(0, 0)
    return DecimalEvidence.from_matches(_match_formats(pa.array(sample, pa.string())))
