"""The results of parsing a column."""

from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.diagnostics import Diagnostic
from evonet.data.documents import Documents
from evonet.data.schema import Column, ColumnKind, ValueFormat


class ParsedValues(NamedTuple):
    """Raw values parsed as numbers, dates or times of day."""

    values: Floats  # NaN where a value is missing or invalid
    invalid_mask: Bools | None = None  # values that are present but did not parse
    value_format: ValueFormat | None = None
    symbols: tuple[str, ...] = ()  # the percent and currency symbols that were removed
    percent_mask: Bools | None = None  # values that had a percent sign
    utc_offsets: Floats | None = None  # [rows] in days, if any date has one

    @property
    def instants(self) -> Floats:
        """The dates in UTC, which give their order."""
        return self.values if self.utc_offsets is None else self.values - self.utc_offsets


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A typed column with its values."""

    column: Column
    values: Floats  # [rows], encoded as `Column` describes
    diagnostics: tuple[Diagnostic, ...] = ()
    utc_offsets: Floats | None = None  # [rows] in days, if any date has one
    documents: Documents | None = None  # of a text column

    @property
    def instants(self) -> Floats:
        """The dates in UTC, which give their order."""
        return ParsedValues(self.values, utc_offsets=self.utc_offsets).instants

    def filter_rows(self, mask: Bools) -> ParsedColumn:
        """Return the rows where `mask` is true, with the column's range or levels recomputed."""
        if mask.all():
            return self
        utc_offsets = None if self.utc_offsets is None else self.utc_offsets[mask]
        return replace(self, utc_offsets=utc_offsets).with_values(self.values[mask])

    def with_values(self, values: Floats) -> ParsedColumn:
        """Return the column with other `values`, and with its range or levels recomputed."""
        column = replace(self.column, has_missing=bool(np.isnan(values).any()))
        if column.kind == "category":
            return replace(self, column=column, values=values).drop_unused_levels()
        if column.kind != "text":
            low, high = _get_range(values)
            column = replace(column, low=low, high=high)
        return replace(self, column=column, values=values)

    def count_levels(self) -> Ints:
        """Return the number of rows of each level of a category."""
        codes = self.values[~np.isnan(self.values)].astype(np.int64)
        return np.bincount(codes, minlength=len(self.column.levels))

    def drop_unused_levels(self) -> ParsedColumn:
        """Return the category without the levels that occur in no row."""
        return self.select_levels(self.count_levels() > 0)

    def select_levels(self, mask: Bools) -> ParsedColumn:
        """Return the category with only the levels under `mask`. The rows of the others become NaN."""
        if mask.all():
            return self
        new_indices = np.append(np.where(mask, mask.cumsum() - 1, np.nan), np.nan).astype(self.values.dtype)
        values = new_indices[np.nan_to_num(self.values, nan=len(mask)).astype(np.int64)]
        column = self.column.select_levels(np.flatnonzero(mask).tolist())
        return replace(self, column=replace(column, has_missing=bool(np.isnan(values).any())), values=values)


def summarize_column(name: str, kind: ColumnKind, values: Floats, value_format: ValueFormat | None) -> Column:
    """Return the metadata of a number, date or time column with these `values`."""
    low, high = _get_range(values)
    has_missing = bool(np.isnan(values).any())
    return Column(name, kind, (), low, high, has_missing, value_format, is_wall_clock=kind == "date")


def _get_range(values: Floats) -> tuple[float, float]:
    low = float(np.fmin.reduce(values, initial=np.nan))
    high = float(np.fmax.reduce(values, initial=np.nan))
    return (0.0, 0.0) if np.isnan(low) else (low, high)
