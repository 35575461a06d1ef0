"""Encoding new rows as a model's input matrix. The model's schema determines the types and formats."""

from collections import Counter
from collections.abc import Sequence
from copy import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.documents import Documents, concatenate_documents
from evonet.data.matrix import stack_columns
from evonet.data.parsing.categories import encode_levels
from evonet.data.parsing.columns import describe_symbols, parse_values
from evonet.data.parsing.results import ParsedValues
from evonet.data.parsing.text import encode_texts
from evonet.data.schema import Column, ValueFormat
from evonet.data.table import Table
from evonet.errors import InputError, format_suggestion

_ANOMALY_DESCRIPTIONS = {
    "unseen": "a category that training never saw, read as missing",
    "unlisted": "an identifier or category that the model does not list, which gets the default",
    "invalid": "a value that is no number or date, read as missing",
    "missing": "a missing value where training had none",
    "out_of_range": "a value far outside the training range",
}
_UNUSABLE_ANOMALIES = ("unseen", "unlisted", "invalid")
_MIN_UNLISTED_ROWS = 50
_CACHED_SCHEMAS = 64


def encode_rows(table: Table, columns: Sequence[Column]) -> tuple[Floats, list[Diagnostic]]:
    """Return the matrix [rows, columns], with NaN for a missing value, an infinity or an unseen category."""
    encoder = RowEncoder(columns)
    return encoder.encode(table), encoder.get_diagnostics()


class RowEncoder:
    """Encodes a table chunk by chunk, and counts the values that are unlike the training rows."""

    def __init__(self, columns: Sequence[Column], collect_diagnostics: bool = True) -> None:
        self._columns = tuple(columns)
        self._collect_diagnostics = collect_diagnostics
        self._value_formats: dict[str, ValueFormat] = {}
        self._symbols: dict[str, set[str]] = {}
        self._anomaly_row_counts: Counter[str] = Counter()
        self._anomaly_value_counts: dict[str, Ints] = {}  # [columns]
        self._has_values = np.zeros(len(self._columns), bool)

    def encode(self, table: Table) -> Floats:
        """Return the matrix [rows, columns] of columns that include no text."""
        return self.encode_with_documents(table)[0]

    def encode_with_documents(self, table: Table) -> tuple[Floats, Documents | None]:
        """Return the matrix [rows, columns], and the documents that its text columns refer to."""
        values = []
        invalid_masks: dict[int, Bools] = {}
        documents: list[Documents] = []
        names = _find_columns(table, self._columns)
        for index, (column, name) in enumerate(zip(self._columns, names, strict=True)):
            if (
                column.kind == "number"
                and not column.is_percent
                and (numbers := table.get_numbers(name)) is not None
            ):
                values.append(numbers)
            elif column.kind == "category":
                values.append(encode_levels(*table.factorize_column(name), column.levels))
                invalid_masks[index] = np.isinf(values[-1])
            elif column.kind == "text":
                document_indices, column_documents = encode_texts(table.columns[name], column.levels)
                values.append(document_indices + sum(map(len, documents)))
                documents.append(column_documents)
            else:
                parsed = self._parse_values(table, name, column)
                values.append(parsed.values)
                if parsed.invalid_mask is not None:
                    invalid_masks[index] = parsed.invalid_mask
        x = stack_columns(values, table.row_count)
        if self._collect_diagnostics:
            self._count_anomalies(x, invalid_masks)
        return x, concatenate_documents(documents) if documents else None

    def get_diagnostics(self) -> list[Diagnostic]:
        """Return the diagnostics of all the tables encoded so far."""
        diagnostics = [
            describe_symbols(name, tuple(sorted(symbols)))
            for name, symbols in self._symbols.items()
            if len(symbols) > 1
        ]
        for anomaly, description in _ANOMALY_DESCRIPTIONS.items():
            if row_count := self._anomaly_row_counts.get(anomaly):
                indices = np.flatnonzero(self._anomaly_value_counts[anomaly]).tolist()
                names = format_name_list([self._columns[index].name for index in indices])
                subject = format_count(row_count, "row has", "rows have")
                diagnostics.append(Diagnostic(f"{subject} {description}, in {names}."))
        if unusable_names := self._find_unusable_columns():
            text = (
                f"No value of {format_name_list(unusable_names)} is one that the model can use, so the "
                "predictions ignore it. Check that it holds what it held in training."
            )
            diagnostics.append(Diagnostic(text, warning=True))
        return diagnostics

    def _find_unusable_columns(self) -> list[str]:
        """Return the columns that have unseen or invalid values and no others, apart from missing ones."""
        if not self._anomaly_value_counts.keys() & _UNUSABLE_ANOMALIES:
            return []
        counts = sum(self._anomaly_value_counts.get(anomaly, 0) for anomaly in _UNUSABLE_ANOMALIES)
        return [
            column.name
            for column, count, has_value in zip(
                self._columns, np.asarray(counts), self._has_values, strict=True
            )
            # A model lists only some identifiers and levels, so a few rows may well have none of them.
            if not has_value and count >= (1 if _lists_all_levels(column) else _MIN_UNLISTED_ROWS)
        ]

    def _parse_values(self, table: Table, name: str, column: Column) -> ParsedValues:
        first_format = self._value_formats.get(name)
        if first_format:  # an earlier chunk of the same source decided
            column = replace(column, value_format=first_format, has_mixed_separators=True)
        parsed = parse_values(table, name, column.kind, column)
        if parsed.symbols:
            self._symbols.setdefault(name, set()).update(parsed.symbols)
        if (
            parsed.value_format
            and self._value_formats.setdefault(name, parsed.value_format) != parsed.value_format
        ):
            flag = "--date-order" if column.kind == "date" else "--decimal"
            raise InputError(
                f"The first rows of column {quote(name)} were read as {flag} {first_format}, "
                f"but later ones need {flag} {parsed.value_format}. Give the one that is right."
            )
        return parsed

    def _count_anomalies(self, x: Floats, invalid_masks: dict[int, Bools]) -> None:
        profile = _build_profile(self._columns)
        if ((x >= profile.low) & (x <= profile.high)).all():
            self._has_values |= len(x) > 0
            return
        self._has_values |= ~np.isnan(x).all(axis=0)
        is_invalid = np.zeros(x.shape, bool)
        for index, mask in invalid_masks.items():
            is_invalid[:, index] = mask
        self._record_anomaly("unseen", is_invalid & profile.is_category & profile.lists_all_levels)
        self._record_anomaly("unlisted", is_invalid & profile.is_category & ~profile.lists_all_levels)
        self._record_anomaly("invalid", is_invalid & ~profile.is_category)
        self._record_anomaly("missing", np.isnan(x) & ~is_invalid & profile.is_complete)
        self._record_anomaly("out_of_range", (x < profile.low) | (x > profile.high))

    def _record_anomaly(self, anomaly: str, mask: Bools) -> None:
        if mask.any():
            self._anomaly_row_counts[anomaly] += int(mask.any(axis=1).sum())
            self._anomaly_value_counts[anomaly] = self._anomaly_value_counts.get(anomaly, 0) + mask.sum(
                axis=0
            )


def _lists_all_levels(column: Column) -> bool:
    is_compacted = (
        column.kind == "category" and sum(column.level_counts) + column.missing_count < column.row_count
    )
    return not column.is_identifier and not is_compacted


class _TrainingProfile(NamedTuple):
    """What ordinary values are, as arrays [columns]."""

    low: Floats
    high: Floats
    is_category: Bools
    is_complete: Bools
    lists_all_levels: Bools


@lru_cache(maxsize=_CACHED_SCHEMAS)
def _build_profile(columns: tuple[Column, ...]) -> _TrainingProfile:
    low = np.array([column.low for column in columns])
    high = np.array([column.high for column in columns])
    # Out of range means beyond either end by more than half the range. Categories and texts have no range.
    margins = np.where(high > low, high / 2 - low / 2, np.inf)
    is_category = np.array([column.kind == "category" for column in columns], bool)
    is_complete = np.array([not column.has_missing for column in columns], bool)
    lists_all_levels = np.array([_lists_all_levels(column) for column in columns], bool)
    with np.errstate(over="ignore"):
        return _TrainingProfile(low - margins, high + margins, is_category, is_complete, lists_all_levels)


def _find_columns(table: Table, columns: Sequence[Column]) -> list[str]:
    """Return the name in `table` of each of `columns`, or raise InputError."""
    model_names = [column.name for column in columns]
    if set(table.columns).issuperset(model_names):
        return model_names
    names = [table.find_column(name) for name in model_names]
    # A column that has another input's exact name cannot also match this one.
    reserved_names = set(model_names)
    missing_names = [
        model_name
        for model_name, name in zip(model_names, names, strict=True)
        if name is None or (name != model_name and name in reserved_names)
    ]
    if missing_names:
        hint = format_suggestion(missing_names[0], set(table.columns) - reserved_names)
        raise InputError(
            f"The model needs {'columns' if len(missing_names) > 1 else 'the column'} "
            f"{format_name_list(missing_names)}, which {table.name} lacks. "
            f"{hint if hint.endswith('?') else 'Add or rename them.'}"
        )
    return [name for name in names if name is not None]
