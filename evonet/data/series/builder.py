"""Building a series dataset from a table and the user's options: one row for each series and period.

Its inputs are the target itself, with its missing values; the time of every period; the covariates; and the
series columns. `order` holds the times as they were written, and is None for a table without any. `groups`
holds each row's series in a panel. Rows after a series' last target value hold its future covariates.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.config.data import TableOptions
from evonet.config.forecast import SeriesOptions
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic, format_count, quote
from evonet.data.inputs import parse_inputs
from evonet.data.marginals import drop_singleton_identifiers
from evonet.data.parsing.numbers import MISSING_TOKENS
from evonet.data.parsing.results import ParsedColumn
from evonet.data.roles import ColumnRoles, assign_roles
from evonet.data.schema import Schema, Task
from evonet.data.series.description import describe_series
from evonet.data.series.frequency import Frequency
from evonet.data.series.layout import ROW_TIME_COLUMN, TIME_INDEX
from evonet.data.series.missing import forward_fill
from evonet.data.series.ordering import TimedRows, number_rows, sort_rows
from evonet.data.series.panel import (
    SeriesKeys,
    get_dataset_offsets,
    get_offsets,
    get_series_indices,
    read_series_keys,
)
from evonet.data.series.time_column import find_time_column, parse_time_column, validate_row_order
from evonet.data.series.timeline import align_to_grid, drop_leading_missing, infer_panel_frequency
from evonet.data.table import Table
from evonet.data.target import describe_task, parse_targets
from evonet.errors import InputError

_MAX_EMPTY_FRACTION = 0.5
_MIN_LENGTH = 16
_MIN_LENGTH_BEYOND_HORIZONS = 4  # periods, in addition to two horizons


def build_series_dataset(
    table: Table, options: TableOptions, series_options: SeriesOptions, required_inputs: Sequence[str] = ()
) -> Dataset:
    """Parse `table` and align it to a grid of periods. No heuristic excludes the `required_inputs`."""
    roles = assign_roles(table, options, required_inputs)
    key_names = table.resolve_columns(series_options.series_column, "--series-column")
    roles = replace(roles, candidates=[name for name in roles.candidates if name not in key_names])
    time_name = find_time_column(table, roles, series_options.time_column)
    required_names = [table.resolve_column(name) for name in required_inputs]
    conflicts = [name for name in key_names if name in roles.targets]
    conflicts += [name for name in (*roles.targets, *required_names, *key_names) if name == time_name]
    if conflicts:
        raise InputError(f"Column {quote(conflicts[0])} is given two roles. Choose one.")
    roles = replace(roles, candidates=[name for name in roles.candidates if name != time_name])
    keys = read_series_keys(table, key_names)
    target = _parse_target(table, roles, options.task, is_panel=bool(key_names))
    time = _parse_times(table, roles, keys, time_name, series_options.frequency)
    covariates = parse_inputs(table, roles, is_series=True)
    inputs = (target, time, *map(drop_singleton_identifiers, covariates.columns), *keys.columns)
    diagnostics = [*table.diagnostics, *(text for parsed in inputs for text in parsed.diagnostics)]
    diagnostics += covariates.describe_exclusions()
    diagnostics += [
        _describe_sparse_covariate(parsed.column.name)
        for parsed in covariates.columns
        if parsed.column.name in required_names and np.isnan(parsed.values).mean() > _MAX_EMPTY_FRACTION
    ]

    values = np.column_stack([parsed.values for parsed in inputs])
    rows = TimedRows(table, time.column, time.values, time.utc_offsets, keys)
    measurements = np.column_stack([parsed.values for parsed in (target, *covariates.columns)])
    order = sort_rows(rows, measurements, (target.column.name,))
    if repeated_count := np.count_nonzero(~np.isnan(time.values)) - len(order):
        repeated = format_count(repeated_count, "local time occurs", "local times occur")
        diagnostics.append(Diagnostic(f"{repeated} twice at a clock change. The later row is used."))
    order = drop_leading_missing(order, keys.series_indices, target.values)
    offsets = get_offsets(keys.series_indices[order])
    _validate_length(table, target.values[order], offsets, series_options.horizon or 1)
    if empty_count := int(keys.series_indices.max()) + 2 - len(offsets):
        empty = format_count(empty_count, "series has", "series have")
        diagnostics.append(Diagnostic(f"{empty} no value of the target, and no forecast.", warning=True))
    times = time.values[order]
    frequency = Frequency()
    if time_name is not None:
        frequency = infer_panel_frequency(
            times, offsets, time.column.kind == "date", series_options.frequency
        )
    timeline = align_to_grid(frequency, time.column, times, offsets)
    x = timeline.scatter_values(values[order])
    x[:, TIME_INDEX] = timeline.times
    dataset = Dataset(
        Schema(tuple(parsed.column for parsed in inputs), (target.column,)),
        x,
        forward_fill(x[:, :1], 0.0),
        groups=get_series_indices(timeline.offsets) if key_names else None,
        order=None if time_name is None else timeline.scatter_values(times),
    )
    diagnostics += describe_series(dataset, frequency, series_options)
    if target.column.levels:
        diagnostics.append(describe_task(target, is_inferred=not options.task))
    return replace(dataset, diagnostics=tuple(diagnostics))


def get_dataset_frequency(dataset: Dataset, requested: str | None) -> Frequency:
    """Return the frequency with which `build_series_dataset` built `dataset`."""
    if dataset.order is None:
        return Frequency()
    has_row = ~np.isnan(dataset.order)
    offsets = np.append(0, np.cumsum(has_row))[get_dataset_offsets(dataset)]
    is_date = dataset.schema.inputs[TIME_INDEX].kind == "date"
    return infer_panel_frequency(dataset.order[has_row], offsets, is_date, requested)


def _describe_sparse_covariate(name: str) -> Diagnostic:
    text = (
        f"{quote(name)} is empty in most rows, and an empty value repeats the previous one. "
        "If empty means none, fill those values with 0 or a label."
    )
    return Diagnostic(text, warning=True)


def _parse_target(table: Table, roles: ColumnRoles, task: Task | None, is_panel: bool) -> ParsedColumn:
    """Parse the target. A few distinct numbers are counts, except for the flags 0 and 1 of one series."""
    (target,) = parse_targets(table, roles, task)
    levels = [level for level in target.column.levels if level.casefold() not in MISSING_TOKENS]
    if task or not levels or target.column.name in roles.kinds:
        return target
    is_count = all(level.removesuffix(".0").isdigit() for level in levels)
    is_flag = {level.removesuffix(".0") for level in levels} == {"0", "1"} and not is_panel
    is_amount = all(level.lstrip("-").replace(".", "").isdigit() for level in levels) and is_panel
    if (is_count and not is_flag) or is_amount:
        (target,) = parse_targets(table, roles, "regression")
    return target


def _parse_times(
    table: Table, roles: ColumnRoles, keys: SeriesKeys, time_name: str | None, frequency: str | None
) -> ParsedColumn:
    if time_name is not None:
        return parse_time_column(table, time_name, roles.kinds.get(time_name) == "date")
    if frequency is None:
        validate_row_order(table, roles.candidates)
    elif frequency != "rows":
        raise InputError("--frequency needs times. Name them with --time-column, or leave it out.")
    diagnostic = Diagnostic("There are no dates, so each row is one step and the last row is the latest.")
    return ParsedColumn(ROW_TIME_COLUMN, number_rows(keys), (diagnostic,))


def _validate_length(table: Table, target: Floats, offsets: Ints, horizon: int) -> None:
    is_observed = ~np.isnan(target)
    length = int(np.diff(np.append(0, np.cumsum(is_observed))[offsets]).max(initial=0))
    min_length = max(_MIN_LENGTH, 2 * horizon + _MIN_LENGTH_BEYOND_HORIZONS)
    if length < min_length:
        hint = "Add history"
        if length >= _MIN_LENGTH:
            hint += f", or lower --horizon to {(length - _MIN_LENGTH_BEYOND_HORIZONS) // 2}"
        subject = "longest series" if len(offsets) > 2 else "series"
        raise InputError(
            f"The {subject} in {table.name} is too short for a horizon of {horizon}: it has "
            f"{format_count(length, 'value')}, and training and testing need {min_length:,}. {hint}."
        )
    if np.nanmin(target) == np.nanmax(target):
        raise InputError(f"The target never changes in {table.name}, so there is nothing to learn.")
