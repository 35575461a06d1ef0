"""Heuristics that tell identifiers and free text from ordinary columns, and find the useless ones."""

import re
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Floats
from evonet.data.parsing.numbers import is_missing_token
from evonet.data.parsing.results import ParsedColumn
from evonet.data.raw_column import (
    RawColumn,
    Strings,
    is_blank,
    match_regex,
    sample_column,
    to_numpy_mask,
    to_strings,
)
from evonet.data.schema import Column
from evonet.data.tokenizer import CHARACTER_TOKEN_RANGES

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(
    r"(?i)unnamed: \d+|__index_level_\d+__|#|index|idx|key|n[or]\.?|number|(row|case|record|serial|obs)"
    r"[\W_]*(names?|n[or]\.?|num|number)?|(customer|user|order|patient|invoice|account)[\W_]*(id|n[or]\.?|number)"
)
_PERSON = r"customer|client|user|patient|subject|participant|account|employee|member"
_ID_SUFFIX = r"[\W_]*(id|key|n[or]\.?|number)?"
_PERSON_ID_NAME = re.compile(rf"(?i)({_PERSON}){_ID_SUFFIX}")
_ENTITY_ID_NAME = re.compile(
    rf"(?i)({_PERSON}|store|shop|branch|item|product|article|movie|seller|vendor|supplier|merchant|agent){_ID_SUFFIX}"
)
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(zip|sku|(zip|post|postal|stock)?code)$)|[a-z]Code$")
_PERSONAL_TEXT_NAME = re.compile(
    rf"(?i)(({_PERSON}|full|first|last|passenger|contact)[\W_]*)?(sur)?name|.*address.*"
)
_TIME_NAME = re.compile(
    r"(?i)^[tx]$|(^|[\W_])(time|year|month|week|day|hour|minute|second|age|step|period)s?($|[\W_])"
)
_WORD = r"[^\s|;,]*\pL[^\s|;,]*"
_CHARACTER_TOKEN = (
    "[" + "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in CHARACTER_TOKEN_RANGES) + "]"
)
_NUMBER_WITH_UNIT = r"^\s*[-+]?\d[\d.,]* *[\pL°][\pL/²³]{0,5}\s*$"
_MAX_SMALL_CATEGORY_LEVELS = 20
_MIN_IDENTIFIER_LEVELS = 200  # a category with more is an identifier, whatever its name
_MIN_ID_COUNT = 10
_MIN_REPEATED_FRACTION = 0.1  # of the rows, for an identifier to be learnable
_MIN_NOVEL_FRACTION = 0.1  # of the rows with a value of their own, for prose to be text and not a category
_MIN_MEAN_WORDS = 2.5
_MIN_DOMINANT_FRACTION = 0.9
_PROBE_ROWS = 100
_SAMPLE_VALUES = 1000


class ExclusionReason(StrEnum):
    """Why a column is not an input. The value completes "Left out as"."""

    EMPTY = "empty"
    CONSTANT = "constant"
    ROW_NUMBER = "a row number"
    IDENTIFIER = "an ID"
    CONTACTS = "contact details"
    FREE_TEXT = "free text"
    UNITS = "numbers with units"
    EXTRA_DATES = "more dates"
    TIME_OF_DAY = "a time of day"


class LabelStatistics(NamedTuple):
    """How often the values of a column repeat."""

    labels: Strings  # the distinct values that are not blank
    row_count: int  # of the rows that are not blank
    singleton_count: int  # of the labels that occur once

    @classmethod
    def from_column(cls, raw: RawColumn) -> LabelStatistics:
        value_counts = pc.value_counts(to_strings(raw) if pa.types.is_struct(raw.type) else raw)
        is_observed = ~is_blank(value_counts.field("values"))
        counts = value_counts.field("counts").to_numpy()[is_observed]
        labels = to_strings(value_counts.field("values").filter(is_observed))
        return cls(labels, int(counts.sum()), int((counts == 1).sum()))

    @property
    def is_small_category(self) -> bool:
        return (
            len(self.labels) <= _MAX_SMALL_CATEGORY_LEVELS
            and not self.singleton_count == self.row_count >= _MIN_ID_COUNT
        )

    @property
    def is_mostly_unique(self) -> bool:
        return not self.is_small_category and len(self.labels) > self.row_count / 2

    @property
    def has_repeats(self) -> bool:
        repeated_count = self.row_count - self.singleton_count
        return self.is_small_category or repeated_count >= max(
            _MIN_ID_COUNT, _MIN_REPEATED_FRACTION * self.row_count
        )


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _COUNTER_NAME.fullmatch(name))


def is_identifier(column: Column, singleton_count: int) -> bool:
    """Return whether category `column`, with `singleton_count` levels of one row, names people or things."""
    if len(column.levels) > _MAX_SMALL_CATEGORY_LEVELS and singleton_count >= _MIN_ID_COUNT:
        return True
    if len(column.levels) > _MIN_IDENTIFIER_LEVELS:
        return True
    return len(column.levels) > 2 and bool(has_id_name(column.name) or _ENTITY_ID_NAME.fullmatch(column.name))


def is_zero_padded_code(raw: RawColumn) -> bool:
    """Return whether `raw` holds digits of one length, some with a leading zero, as postal codes do."""
    if not pa.types.is_string(raw.type):
        return False
    probe = [text.strip() for text in raw[:_PROBE_ROWS].drop_null().to_pylist()]
    if probe and not any(text.isdigit() and len(text) > 1 for text in probe):
        return False
    values = pc.utf8_trim_whitespace(raw)
    padded = values.filter(pc.and_(pc.starts_with(values, "0"), pc.ascii_is_decimal(values)))
    length = pc.max(pc.binary_length(padded)).as_py()
    if not length or length < 2:
        return False
    sample = sample_column(values, _SAMPLE_VALUES)
    sample = sample.filter(~is_missing_token(sample))
    is_code = to_numpy_mask(pc.and_(pc.ascii_is_decimal(sample), pc.equal(pc.binary_length(sample), length)))
    return bool(len(sample) and is_code.mean() >= _MIN_DOMINANT_FRACTION)


def is_integer_code(parsed: ParsedColumn, raw: RawColumn) -> bool:
    """Return whether a number column holds repeating integers that its name declares to be codes."""
    name = parsed.column.name
    if parsed.column.kind != "number" or not (
        _ID_NAME.search(name) or _ENTITY_ID_NAME.fullmatch(name) or _CODE_NAME.search(name)
    ):
        return False
    return _count_distinct_integers(parsed.values) > 2 and LabelStatistics.from_column(raw).has_repeats


def is_free_text(name: str, statistics: LabelStatistics) -> bool:
    """Return whether the labels are prose, which new rows will often not repeat."""
    if (
        statistics.is_small_category
        or statistics.singleton_count < _MIN_NOVEL_FRACTION * statistics.row_count
    ):
        return False
    if _PERSONAL_TEXT_NAME.fullmatch(name):
        return False
    sample = sample_column(statistics.labels, _SAMPLE_VALUES)
    word_counts = pc.count_substring_regex(sample, _WORD).to_numpy()
    character_counts = pc.count_substring_regex(sample, _CHARACTER_TOKEN).to_numpy()
    return bool(np.maximum(word_counts, character_counts / 2).mean() >= _MIN_MEAN_WORDS)


def has_units(statistics: LabelStatistics) -> bool:
    sample = sample_column(statistics.labels, _SAMPLE_VALUES)
    return bool(
        statistics.is_mostly_unique and match_regex(sample, _NUMBER_WITH_UNIT).mean() > _MIN_DOMINANT_FRACTION
    )


def get_exclusion_reason(parsed: ParsedColumn, is_only_input: bool) -> ExclusionReason | None:
    """Return why a parsed column is not an input."""
    column = parsed.column
    values = parsed.values
    if column.has_missing and np.isnan(values).all():
        return ExclusionReason.EMPTY
    if column.kind == "text":
        return None if column.levels else ExclusionReason.FREE_TEXT
    has_one_value = len(column.levels) == 1 if column.kind == "category" else column.low == column.high
    if (
        has_one_value and not column.has_missing
    ):  # with missing values it is a flag, such as an x in some rows
        return ExclusionReason.CONSTANT
    if column.kind != "number" or is_only_input:
        return None
    if _is_row_number(column, values):
        return ExclusionReason.ROW_NUMBER
    id_count = _count_distinct_integers(values) if has_id_name(column.name) else 0
    has_many_ids = id_count > max(_MAX_SMALL_CATEGORY_LEVELS, len(values) / 20) and _ID_NAME.search(
        column.name
    )
    return ExclusionReason.IDENTIFIER if has_many_ids or id_count == len(values) else None


def is_repeating_id(raw: RawColumn) -> bool:
    """Return whether the values of an ID column repeat enough to matter for validation."""
    statistics = LabelStatistics.from_column(raw)
    return _MIN_ID_COUNT <= len(statistics.labels) <= _MIN_DOMINANT_FRACTION * statistics.row_count


def has_group_name(name: str) -> bool:
    """Return whether `name` suggests a column for --group-column."""
    return bool(_ID_NAME.search(name) or _PERSON_ID_NAME.fullmatch(name))


def _count_distinct_integers(values: Floats) -> int:
    observed = values[~np.isnan(values)]
    return len(pa.array(observed).unique()) if (observed == observed.round()).all() else 0


def _is_row_number(column: Column, values: Floats) -> bool:
    """Return whether `values` count from 0 or 1 down the table. Years and other measures of time do not."""
    if column.low not in (0, 1) or column.high - column.low != len(values) - 1 or len(values) < _MIN_ID_COUNT:
        return False
    return not _TIME_NAME.search(column.name) and bool((np.diff(values) == 1).all())
