"""Stacked series. Series i occupies the rows offsets[i]:offsets[i + 1]; one series is a panel of one."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evonet.arrays import Bools, Floats, Ints
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import format_count, quote
from evonet.data.parsing.results import ParsedColumn
from evonet.data.raw_column import factorize, is_typed_number
from evonet.data.schema import Column
from evonet.data.screening import is_identifier
from evonet.data.series.layout import TIME_INDEX
from evonet.data.table import Table
from evonet.errors import InputError

_DIGITS = re.compile(r"([0-9]+)")


@dataclass(frozen=True, eq=False)
class SeriesKeys:
    """The series columns of a table. Series are numbered in the order of their labels."""

    columns: tuple[ParsedColumn, ...]
    series_indices: Ints  # [rows]

    def describe_series(self, row: int) -> str:
        """Return a phrase such as `store '7', product 'tea'` for the series of `row`."""
        return ", ".join(
            f"{key.column.name} {quote(key.column.levels[int(key.values[row])])}" for key in self.columns
        )


def read_series_keys(table: Table, names: Sequence[str]) -> SeriesKeys:
    """Read the columns `names`. Labels are compared exactly, so that distinct series never merge."""
    columns = tuple(_read_key_column(table, name) for name in names)
    series_indices = np.zeros(table.row_count, np.int64)
    for key in columns:
        combined = series_indices * len(key.column.levels) + key.values.astype(np.int64)
        series_indices = pd.factorize(combined, sort=True)[0]
    return SeriesKeys(columns, series_indices)


def _read_key_column(table: Table, name: str) -> ParsedColumn:
    raw = table.columns[table.resolve_column(name, "--series-column")]
    codes, labels = factorize(raw)
    if is_typed_number(raw):
        labels = [label.removesuffix(".0") for label in labels]
    is_empty = np.array([not label for label in labels], bool)[codes]
    if is_empty.any():
        raise InputError(
            f"--series-column {quote(name)} is empty in {format_count(is_empty.sum(), 'row')} of "
            f"{table.name}, such as data row {is_empty.argmax() + 1}. Name the series in every row."
        )
    levels = sorted(set(labels) - {""}, key=_get_natural_sort_key)
    indices = {level: index for index, level in enumerate(levels)}
    values = np.array([indices.get(label, np.nan) for label in labels], float)[codes]
    column = Column(name, "category", tuple(levels))
    return ParsedColumn(copy.replace(column, is_identifier=is_identifier(column, 0)), values)


def _get_natural_sort_key(label: str) -> tuple[str, str]:
    return _DIGITS.sub(lambda match: match[0].zfill(20), label), label


def get_offsets(series_indices: Ints) -> Ints:
    """Return the offsets [series + 1] of the runs of equal `series_indices`."""
    if not len(series_indices):
        return np.zeros(1, np.int64)
    return np.concatenate([[0], np.flatnonzero(np.diff(series_indices)) + 1, [len(series_indices)]])


def get_dataset_offsets(dataset: Dataset) -> Ints:
    return np.array([0, len(dataset.x)]) if dataset.groups is None else get_offsets(dataset.groups)


def get_series_indices(offsets: Ints) -> Ints:
    """Return the series of each row."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def find_series_ends(mask: Bools, offsets: Ints) -> Ints:
    """Return one past each series' last row in `mask`, or its first row if it has none."""
    ends = np.maximum.reduceat(np.where(mask, np.arange(1, len(mask) + 1), 0), offsets[:-1])
    return np.maximum(ends, offsets[:-1])


def compute_series_ranges(values: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Return the minimum and the maximum of each series, ignoring NaN."""
    return np.fmin.reduceat(values, offsets[:-1]), np.fmax.reduceat(values, offsets[:-1])


def find_static_columns(dataset: Dataset) -> list[int]:
    """Return the covariates and series columns of a panel that never change within a series."""
    if dataset.groups is None:
        return []
    offsets = get_offsets(dataset.groups)
    indices = range(TIME_INDEX + 1, len(dataset.schema.inputs))
    return [
        index for index in indices if not np.less(*compute_series_ranges(dataset.x[:, index], offsets)).any()
    ]


def select_series(dataset: Dataset, is_selected: Bools) -> Dataset:
    """Return the dataset with only the series where `is_selected` [series] is true."""
    lengths = np.diff(get_dataset_offsets(dataset))
    rows = np.repeat(is_selected, lengths)
    return replace(
        dataset,
        x=dataset.x[rows],
        y=dataset.y[rows],
        groups=np.repeat(np.arange(is_selected.sum()), lengths[is_selected]),
        order=None if dataset.order is None else dataset.order[rows],
    )
