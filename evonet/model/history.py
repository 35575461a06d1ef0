"""The history that a forecaster continues: from a new table, or from the dataset of its run."""

import copy
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list
from evonet.data.row_encoder import encode_rows
from evonet.data.schema import Column, Schema
from evonet.data.series.frequency import SECONDS_PER_WEEK
from evonet.data.series.layout import ROW_TIME_COLUMN, TIME_INDEX
from evonet.data.series.ordering import TimedRows, number_rows, sort_rows
from evonet.data.series.panel import get_dataset_offsets, get_offsets, read_series_keys
from evonet.data.series.time_column import get_latest_utc_offset, read_times
from evonet.data.series.timeline import align_to_grid, drop_leading_missing
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.model import Model
from evonet.model.series import SeriesPipeline

SeriesLabels = tuple[tuple[str, ...], ...]  # [series columns][series]
_MIN_ROWS_FOR_STEP_CHECK = 4


@dataclass(frozen=True, eq=False)
class SeriesHistory:
    """Stacked series with one row for each period. Each series starts with a value of the target."""

    labels: SeriesLabels
    offsets: Ints  # [series + 1]
    times: Floats  # [periods]
    values: Floats  # [periods, model inputs]
    utc_offset: float | None = None  # in days


def read_history(model: Model, table: Table, diagnostics: list[Diagnostic]) -> SeriesHistory:
    """Read the model's inputs from `table`, and append what the user should know to `diagnostics`."""
    series = model.get_series()
    inputs = model.schema.inputs
    rows = read_timed_rows(series, table)
    values = np.full((table.row_count, len(inputs)), np.nan)
    value_indices = [index for index, column in enumerate(inputs) if column != series.time_column]
    values[:, value_indices] = encode_columns(table, [inputs[index] for index in value_indices], diagnostics)
    order = sort_rows(rows, values, tuple(model.schema.input_names))
    order = drop_leading_missing(order, rows.keys.series_indices, values[:, 0])
    if not len(order):
        raise InputError(
            f"The history is too short: {table.name} has no value of {format_name_list([inputs[0].name])}. "
            "A table of future values alone goes after --future."
        )
    offsets = get_offsets(rows.keys.series_indices[order])
    if empty_count := int(rows.keys.series_indices.max()) + 2 - len(offsets):
        empty = format_count(empty_count, "series has", "series have")
        diagnostics.append(Diagnostic(f"{empty} no value of the target, and no forecast.", warning=True))
    timeline = align_to_grid(series.frequency, rows.column, rows.times[order], offsets)
    _validate_step(series, table, timeline.positions, offsets)
    values = timeline.scatter_values(values[order])
    if series.time_column in inputs:
        values[:, inputs.index(series.time_column)] = timeline.times
    first_rows = order[offsets[:-1]]
    labels = tuple(_get_labels(key.column, key.values[first_rows]) for key in rows.keys.columns)
    utc_offset = get_latest_utc_offset(rows.times, rows.utc_offsets)
    return SeriesHistory(labels, timeline.offsets, timeline.times, values, utc_offset)


def read_timed_rows(series: SeriesPipeline, table: Table, use_times: bool = True) -> TimedRows:
    """Return the series and the time of each row. Without `use_times`, rows are numbered in order."""
    if missing_names := [name for name in series.series_columns if table.find_column(name) is None]:
        raise InputError(
            f"The model tells its series apart by {format_name_list(missing_names)}, which {table.name} "
            "lacks. Add it, even for a single series."
        )
    keys = read_series_keys(table, series.series_columns)
    if series.time_column is None or not use_times:
        return TimedRows(table, ROW_TIME_COLUMN, number_rows(keys), None, keys)
    is_weekly = series.frequency.step == SECONDS_PER_WEEK
    return TimedRows(table, series.time_column, *read_times(table, series.time_column, is_weekly), keys)


def encode_columns(table: Table, columns: list[Column], diagnostics: list[Diagnostic]) -> Floats:
    """Encode `columns` without reporting missing or extreme values: only those in the window matter."""
    # `quantiles` keeps the training range, by which percentages are converted.
    unchecked = [
        copy.replace(column, low=0.0, high=0.0, has_missing=True, quantiles=(column.low, column.high))
        for column in columns
    ]
    values, encoding_diagnostics = encode_rows(table, unchecked)
    diagnostics += [*table.diagnostics, *encoding_diagnostics]
    return values


def get_dataset_history(schema: Schema, series_columns: tuple[str, ...], dataset: Dataset) -> SeriesHistory:
    """Return the history in the `dataset` of a run, for a model of that run whose inputs are `schema`."""
    names = dataset.schema.input_names
    offsets = get_dataset_offsets(dataset)
    key_indices = [names.index(name, TIME_INDEX + 1) for name in series_columns]
    labels = tuple(
        _get_labels(dataset.schema.inputs[index], dataset.x[offsets[:-1], index]) for index in key_indices
    )
    values = dataset.x[:, [dataset.schema.inputs.index(column) for column in schema.inputs]]
    utc_offset = dataset.schema.inputs[TIME_INDEX].utc_offset
    return SeriesHistory(labels, offsets, dataset.x[:, TIME_INDEX], values, utc_offset)


def _get_labels(column: Column, level_indices: Floats) -> tuple[str, ...]:
    return tuple(column.levels[index] for index in level_indices.astype(int).tolist())


def _validate_step(series: SeriesPipeline, table: Table, positions: Ints, offsets: Ints) -> None:
    steps = np.delete(np.diff(positions), offsets[1:-1] - 1)
    if len(steps) + 1 >= _MIN_ROWS_FOR_STEP_CHECK and steps.min() > 1:
        raise InputError(
            f"The model's series runs {series.frequency.describe()}, but the rows of {table.name} lie "
            "further apart. Give a history with the same step."
        )
