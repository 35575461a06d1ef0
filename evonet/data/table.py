"""A table as it was read: named Arrow columns before their kinds are inferred."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa

from evonet.arrays import Bools, Floats, Ints
from evonet.config.data import ReadOptions
from evonet.data.diagnostics import Diagnostic, quote
from evonet.data.frames import open_frame
from evonet.data.lazy_columns import FrameColumns, LazyColumns
from evonet.data.limits import MAX_COLUMNS
from evonet.data.parsing.labels import normalize_name
from evonet.data.parsing.numbers import DecimalEvidence, collect_decimal_evidence
from evonet.data.raw_column import MAX_ROWS_IN_PYTHON, RawColumn, concatenate_columns, factorize
from evonet.errors import InputError, format_suggestion

_DEFAULT_OPTIONS = ReadOptions()
_CACHED_HEADERS = 32


@dataclass(frozen=True, eq=False)
class Table:
    columns: Mapping[str, RawColumn]
    row_count: int
    name: str = "the table"  # for messages; never contains a password
    diagnostics: tuple[Diagnostic, ...] = ()
    options: ReadOptions = _DEFAULT_OPTIONS
    is_semicolon_delimited: bool = False  # then the point in 1.234 may be a thousands separator
    known_decimal_evidence: DecimalEvidence | None = None  # where sampling the columns again would be slow

    @classmethod
    def from_frame(cls, data: Any, names: Sequence[str] | None = None) -> Self:
        """Wrap a pandas, polars or Arrow table, a dictionary, a list of records or a two-dimensional array.

        `names` replaces the column names, and is required for an array. A pandas index is not a column.
        Each column is converted when it is first read.
        """
        frame = open_frame(data)
        header = frame.header if names is None else names
        if header is None or len(header) != frame.column_count:
            raise InputError(
                f"The rows have {frame.column_count:,} columns, but {len(header or ()):,} column names."
            )
        indices, diagnostics = _index_header(tuple(map(str, header)))
        return cls(FrameColumns(frame, indices), frame.row_count, diagnostics=diagnostics)

    @property
    def column_names(self) -> list[str]:
        return list(self.columns)

    def find_column(self, requested_name: str) -> str | None:
        """Return the one column name that equals `requested_name`, ignoring case and spacing."""
        if requested_name in self.columns:
            return requested_name
        matches = self._names_by_normalized_name.get(normalize_name(requested_name), [])
        return matches[0] if len(matches) == 1 else None

    def resolve_column(self, requested_name: str, flag: str = "") -> str:
        """Return the result of `find_column`, or raise InputError. `flag` is the option that named it."""
        name = self.find_column(requested_name)
        if name is None:
            origin = f" ({flag})" if flag else ""
            suggestion = format_suggestion(requested_name, self.columns)
            raise InputError(
                f"There is no column {quote(requested_name)}{origin} in {self.name}. {suggestion}"
            )
        return name

    def resolve_columns(self, requested_names: Sequence[str], flag: str) -> list[str]:
        """Resolve each name, without duplicates. `a,b` means two columns unless one has that name."""
        names = []
        for requested_name in requested_names:
            parts = requested_name.split(",")
            is_list = not self.find_column(requested_name) and any(map(self.find_column, parts))
            names += [self.resolve_column(part, flag) for part in (parts if is_list else [requested_name])]
        return list(dict.fromkeys(names))

    def get_numbers(self, name: str) -> Floats | None:
        """Return column `name` as float64 if it is already a NumPy array of numbers, and otherwise None."""
        return self.columns.get_numbers(name) if type(self.columns) is FrameColumns else None

    def factorize_column(self, name: str) -> tuple[Ints, list[str]]:
        """Return `factorize` of column `name`."""
        if type(self.columns) is FrameColumns and self.row_count <= MAX_ROWS_IN_PYTHON:
            labels = self.columns.get_labels(name)
            if labels is not None:
                return np.arange(self.row_count), labels
        return factorize(self.columns[name])

    def filter_rows(self, mask: Bools) -> Self:
        """Return the table of the rows where `mask` is true."""
        if mask.all():
            return self
        arrow_mask = pa.array(mask)
        columns = LazyColumns(
            {name: name for name in self.columns},
            lambda name: self.columns[name].filter(arrow_mask),
            is_cached=not self._is_spilled,
        )
        return replace(self, columns=columns, row_count=int(np.count_nonzero(mask)))

    def slice_rows(self, row_count: int) -> Self:
        """Return the table of the first `row_count` rows."""
        columns = {name: column.slice(0, row_count) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_count=row_count)

    def load_column(self, name: str) -> Self:
        """Return a table in which column `name` is in memory. It may lack the other columns."""
        return replace(self, columns={name: self.columns[name]}) if self._is_spilled else self

    @cached_property
    def decimal_evidence(self) -> DecimalEvidence:
        """The decimal separators of the unambiguous numbers in the table's first rows."""
        if self.known_decimal_evidence is not None:
            return self.known_decimal_evidence
        return collect_decimal_evidence(self.columns.values())

    @property
    def _is_spilled(self) -> bool:
        return isinstance(self.columns, LazyColumns) and not self.columns.is_cached

    @cached_property
    def _names_by_normalized_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(normalize_name(name), []).append(name)
        return names


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Concatenate the rows and the diagnostics of `tables`, which have the same column names."""
    if len(tables) == 1:
        return tables[0]
    return replace(
        tables[0],
        columns={
            name: concatenate_columns([table.columns[name] for table in tables]) for name in tables[0].columns
        },
        row_count=sum(table.row_count for table in tables),
        diagnostics=tuple(diagnostic for table in tables for diagnostic in table.diagnostics),
    )


@lru_cache(maxsize=_CACHED_HEADERS)
def _index_header(header: tuple[str, ...]) -> tuple[Mapping[str, int], tuple[Diagnostic, ...]]:
    names, diagnostics = normalize_column_names(header, "the table")
    return {name: index for index, name in enumerate(names)}, tuple(diagnostics)


def normalize_column_names(header: Sequence[str], source: str) -> tuple[list[str], list[Diagnostic]]:
    """Return a unique single-line name for each entry of `header`. Empty ones are named as in pandas."""
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"There are {len(header):,} columns in {source}, and the limit is {MAX_COLUMNS:,}. "
            "Remove some, or transpose the table if its columns are the cases."
        )
    names = [" ".join(name.split()) or f"Unnamed: {index}" for index, name in enumerate(header)]
    used_names = set(names)
    if len(used_names) == len(names):
        return names, []
    diagnostics = []
    counts: Counter[str] = Counter()
    for index, name in enumerate(list(names)):
        if counts[name]:
            while f"{name}.{counts[name]}" in used_names:
                counts[name] += 1
            names[index] = f"{name}.{counts[name]}"
            used_names.add(names[index])
            text = f"Column {index + 1} is also named {quote(name)}; it is now {quote(names[index])}."
            diagnostics.append(Diagnostic(text))
        counts[name] += 1
    return names, diagnostics
