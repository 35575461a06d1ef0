"""Category labels: a training column as levels, and later values as indices into those levels."""

import itertools
import re
from collections import Counter
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Floats, Ints
from evonet.data.contacts import redact_contacts
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.parsing.labels import normalize_cased_label, normalize_label, normalize_name
from evonet.data.parsing.numbers import MISSING_TOKENS
from evonet.data.parsing.results import ParsedColumn
from evonet.data.raw_column import STRING_TYPE, RawColumn, factorize, match_regex
from evonet.data.schema import Column

_MAX_REPORTED_LABELS = 5
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"
_ALLELE_PAIRS = re.compile(r"(?:([a-z])[/|]?\1)+")
_FLAG_LETTERS = frozenset("ynmftux")  # yes and no, male and female, true and false, unknown, a tick
_MAX_CODE_LENGTH = 4
_MIN_VARIANT_FRACTION = 0.25  # of a single letter's rows; a rarer variant is a typing error
_BOOLEAN_LABELS = {
    **dict.fromkeys(("true", "1", "yes", "y"), True),
    **dict.fromkeys(("false", "0", "no", "n"), False),
}
_CACHED_INDICES = 256


def parse_categories(name: str, raw: RawColumn, diagnostics: tuple[Diagnostic, ...] = ()) -> ParsedColumn:
    """Parse `raw` as categories. Levels are sorted, numbers by value, and take their commonest variant."""
    codes, labels = factorize(raw)
    counts = np.bincount(codes, minlength=len(labels))
    keys = [normalize_label(label) for label in labels]
    order = _sort_keys(keys)
    level_labels: list[str] = []
    label_levels = np.full(len(labels), np.nan)
    merged_groups: list[list[str]] = []
    case_sensitive_labels: list[str] = []
    is_flag = all(key in _FLAG_LETTERS for key in keys if key)
    for key, group in itertools.groupby(order, keys.__getitem__):
        indices = list(group)
        if len(indices) == 1:
            label_levels[indices[0]] = len(level_labels)
            level_labels.append(labels[indices[0]])
            continue
        variant_counts: Counter[str] = Counter()
        for index in indices:
            variant_counts[labels[index]] += int(counts[index])
        groups = _group_variants(key, variant_counts, is_flag)
        for variants in groups:
            label_levels[[index for index in indices if labels[index] in variants]] = len(level_labels)
            level_labels.append(variants[0])
        merged_groups += [variants for variants in groups if len(variants) > 1]
        if len(groups) > 1:
            case_sensitive_labels += [variants[0] for variants in groups]
    diagnostics += _describe_variants(name, merged_groups, case_sensitive_labels)
    column = Column(name, "category", tuple(level_labels), has_missing=len(order) < len(labels))
    return ParsedColumn(column, label_levels[codes], diagnostics)


def _sort_keys(keys: list[str]) -> list[int]:
    """Return the indices of the non-empty `keys`: numbers by value, then the others by code point."""
    strings = pa.array(keys, STRING_TYPE)
    numbers = pc.if_else(match_regex(strings, _NUMBER), strings, "inf").cast(pa.float64())
    table = pa.table({"number": numbers, "key": strings})
    order = pc.sort_indices(table, [("number", "ascending"), ("key", "ascending")])
    return [index for index in order.to_pylist() if keys[index]]


def _group_variants(key: str, counts: Counter[str], is_flag: bool) -> list[list[str]]:
    """Return the labels of `counts`, which all have `key`, as a list for each level, commonest first."""
    variants = sorted(counts, key=lambda label: (-counts[label], label))
    by_case: dict[str, list[str]] = {}
    for label in variants:
        by_case.setdefault(normalize_cased_label(label), []).append(label)
    case_counts = {cased: sum(counts[label] for label in group) for cased, group in by_case.items()}
    if len(by_case) > 1 and not is_flag and _is_case_significant(key, case_counts):
        return [by_case[cased] for cased in sorted(by_case)]
    return [variants]


def _is_case_significant(key: str, counts: dict[str, int]) -> bool:
    """Return whether the variants in `counts`, which differ only in case, are distinct codes.

    People type a word in lower case, in capitals or capitalized. Genotypes (Aa), symbols (mW, MW), single
    letters and generated identifiers (aB3x, Ab3X) differ by case.
    """
    if _ALLELE_PAIRS.fullmatch(key):
        return True
    if len(key) == 1:
        return min(counts.values()) >= max(2, _MIN_VARIANT_FRACTION * sum(counts.values()))
    irregular_count = sum(label not in (label.lower(), label.upper(), label.capitalize()) for label in counts)
    if len(key) == 2:
        return irregular_count > 0
    is_code = len(key) <= _MAX_CODE_LENGTH or (key.isalnum() and not key.isalpha())
    return is_code and irregular_count > 1


def _describe_variants(
    name: str, merged_groups: list[list[str]], case_sensitive_labels: list[str]
) -> tuple[Diagnostic, ...]:
    diagnostics = []
    if merged_groups:
        merges = [
            f"{format_name_list(sorted(map(redact_contacts, variants)), 3)} as "
            f"{quote(redact_contacts(level))}"
            for level, *variants in merged_groups[:_MAX_REPORTED_LABELS]
        ]
        if len(merged_groups) > _MAX_REPORTED_LABELS:
            merges.append(
                f"and so for {format_count(len(merged_groups) - _MAX_REPORTED_LABELS, 'more label')}"
            )
        diagnostics.append(Diagnostic(f"Column {quote(name)}: read {'; '.join(merges)}."))
    if case_sensitive_labels:
        examples = format_name_list(
            [redact_contacts(label) for label in case_sensitive_labels], _MAX_REPORTED_LABELS
        )
        diagnostics.append(
            Diagnostic(f"Column {quote(name)}: letter case distinguishes the codes {examples}.")
        )
    return tuple(diagnostics)


def encode_levels(codes: Ints, labels: list[str], levels: tuple[str, ...]) -> Floats:
    """Return the index in `levels` of each of `labels[codes]`: NaN if it is missing, infinity if unseen."""
    index = _get_level_index(levels)
    return np.array([index.find(label) for label in labels], np.float64)[codes]


class _LevelIndex:
    """Finds the level that a label denotes. An inexact match counts only if it is unique."""

    def __init__(self, levels: tuple[str, ...]) -> None:
        self._exact: dict[str, float] = {level: index for index, level in enumerate(levels)}
        self._exact[""] = np.nan
        self._levels = levels

    def find(self, label: str) -> float:
        index = self._exact.get(label)
        if index is None:
            key = normalize_cased_label(label)
            index = self._by_cased_key.get(key, self._by_key.get(key.casefold()))
        if index is None:
            return np.nan if normalize_name(label) in MISSING_TOKENS else np.inf
        return index

    @cached_property
    def _by_cased_key(self) -> dict[str, float]:
        return {normalize_cased_label(level): index for index, level in enumerate(self._levels)}

    @cached_property
    def _by_key(self) -> dict[str, float]:
        by_key = _index_unique([(key.casefold(), index) for key, index in self._by_cased_key.items()])
        # pandas and spreadsheets convert the label 01 to the number 1.
        aliases = _index_unique(
            [(key.lstrip("0") or "0", index) for key, index in by_key.items() if key.isdigit()]
        )
        if by_key.keys() <= _BOOLEAN_LABELS.keys():
            by_value = {_BOOLEAN_LABELS[key]: index for key, index in by_key.items()}
            aliases |= {
                label: by_value[value] for label, value in _BOOLEAN_LABELS.items() if value in by_value
            }
        return aliases | by_key


def _index_unique(entries: list[tuple[str, float]]) -> dict[str, float]:
    counts = Counter(key for key, _ in entries)
    return {key: index for key, index in entries if counts[key] == 1}


_get_level_index = lru_cache(maxsize=_CACHED_INDICES)(_LevelIndex)
