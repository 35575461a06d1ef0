"""Recognizing e-mail addresses and telephone numbers, which no model or report may contain by default."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Bools
from evonet.data.raw_column import RawColumn, Strings, is_text, match_regex, sample_column, to_strings
from evonet.data.schema import Column

# These patterns are valid for both RE2 and `re`.
_EMAIL = r"[^\s@<>,;()]+@[^\s@<>,;()]+\.[^\s@<>,;().\d]{2,}"
_SEPARATED_PHONE = "|".join(
    (
        r"\+\d{1,3}(?:[-. /]{0,2}\(?\d\)?){7,13}",  # international
        r"(?:1[-. ])?(?:\(\d{3}\) ?|\b\d{3}[-. ])\d{3}[-. ]\d{4}\b",  # North American
        r"\(?\b0\d{1,4}\)?[-./ ] ?\d(?:[-. ]?\d){6,9}\b",  # with a trunk prefix
        r"\b0\d{4} \d{6}\b",  # British mobile
    )
)
_CONTACT = f"{_EMAIL}|{_SEPARATED_PHONE}"
# Within prose, any long run of digits may be a telephone number.
_CONTACT_IN_TEXT = rf"{_CONTACT}|\+?\d(?:[-. /()]{{0,2}}\d){{6,}}"
_PHONE_VALUE = rf"(?i)^\s*(?:tel[.:]* ?)?(?:{_SEPARATED_PHONE})(?: ?(?:x|ext\.?) ?\d+)?\s*$"
_DECIMAL_NUMBER = r"^\s*[-+]?\d+[.,]\d+\s*$"
_NUMERIC_DATE = r"^\s*(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:$|[ T])"
_SEVEN_DIGITS = r"\d(?:[-. /()]{0,2}\d){6}"
_PHONE_NAME = re.compile(
    r"(?i)(?:phone|tele[fp]h?on[eo]?|msisdn|whatsapp|(?:^|[\W_])(?:tel|fax|mobile|cell|contact))"
    r"[\W_]*(?:n[or]\.?|num|number|\d)?$"
)
_PLAIN_NUMBER = re.compile(r"-?\d*\.?\d+")
_PROBE_ROWS = 20
_SAMPLE_VALUES = 300
_MAX_REDACTED_LENGTH = 200  # a diagnostic quotes less, and `re` is quadratic on long words
_MIN_EMAIL_FRACTION = 0.2
_MIN_PHONE_FRACTION = 0.5
_MAX_EMAIL_FIELD_WORDS = 6  # longer values are prose, from which addresses are removed


def is_contact_column(name: str, raw: RawColumn) -> bool:
    """Return whether column `name` holds e-mail addresses or telephone numbers."""
    if not _has_phone_name(name) and (not is_text(raw) or _starts_with_plain_numbers(raw)):
        return False
    values = to_strings(sample_column(raw, _SAMPLE_VALUES)).unique().drop_null()
    if not len(values):
        return False
    is_prose = match_regex(values, rf"(?:\S+\s+){{{_MAX_EMAIL_FIELD_WORDS}}}\S")
    if (match_regex(values, _EMAIL) & ~is_prose).mean() >= _MIN_EMAIL_FRACTION:
        return True
    if _has_phone_name(name):
        is_phone = match_regex(values, _SEVEN_DIGITS) & ~match_regex(values, _NUMERIC_DATE)
    else:
        # A signed amount has fewer digits than an international number.
        is_phone = match_regex(values, _PHONE_VALUE) & ~match_regex(values, r"^\s*\+\d{1,9}\s*$")
    return bool((is_phone & ~match_regex(values, _DECIMAL_NUMBER)).mean() >= _MIN_PHONE_FRACTION)


def _starts_with_plain_numbers(raw: RawColumn) -> bool:
    """Return whether the first values rule out contact details, which saves sampling a number column."""
    return all(
        value and _PLAIN_NUMBER.fullmatch(value) for value in to_strings(raw[:_PROBE_ROWS]).to_pylist()
    )


def _has_phone_name(name: str) -> bool:
    return _PHONE_NAME.search(name) is not None


def contains_contact(strings: Strings) -> Bools:
    return match_regex(strings, _EMAIL) | (
        match_regex(strings, _PHONE_VALUE) & ~match_regex(strings, _DECIMAL_NUMBER)
    )


def has_contact_levels(column: Column) -> bool:
    """Return whether a level of `column` is an e-mail address or a telephone number."""
    return bool(column.levels) and bool(contains_contact(pa.array(column.levels, pa.string())).any())


def remove_contacts(strings: Strings) -> Strings:
    return pc.replace_substring_regex(strings, _CONTACT_IN_TEXT, " ")


def redact_contacts(value: str) -> str:
    """Return `value` for a diagnostic, with *** for any contact details."""
    return re.sub(_CONTACT, "***", value[:_MAX_REDACTED_LENGTH])
