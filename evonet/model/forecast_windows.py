"""The last window of each series with its horizon, and the future covariates in it."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.series.description import find_discontinued
from evonet.data.series.missing import forward_fill
from evonet.data.series.ordering import TimedRows, sort_rows
from evonet.data.series.panel import find_series_ends, get_offsets
from evonet.data.series.time_column import format_time
from evonet.data.series.timeline import get_future_times
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.history import SeriesHistory, SeriesLabels, encode_columns, read_timed_rows
from evonet.model.lag_transform import get_window_periods
from evonet.model.model import Model
from evonet.model.series import SeriesPipeline

_MAX_HOLIDAY_FRACTION = 0.3  # of the horizon that may lack rows in a series with closed periods


@dataclass(frozen=True, eq=False)
class ForecastWindows:
    """The past is forward-filled. In the horizon, everything but the given future covariates is NaN."""

    labels: SeriesLabels
    times: Floats  # [series, lookback + horizon]
    values: Floats  # [series, lookback + horizon, inputs]
    is_discontinued: Bools  # [series]
    utc_offset: float | None

    def to_stored_values(self) -> Floats:
        """Return the array that `SeriesPipeline.recent_values` holds."""
        return np.concatenate([self.times[..., None], self.values], axis=2).reshape(self.times.size, -1)


def cut_last_windows(series: SeriesPipeline, history: SeriesHistory) -> ForecastWindows:
    """Return the windows whose origin is the last value of the target in each series of `history`."""
    offsets = history.offsets
    lookback = series.lookback
    ends = find_series_ends(~np.isnan(history.values[:, 0]), offsets)
    steps = np.arange(1 - lookback, series.horizon + 1)
    periods = get_window_periods(ends - 1, steps, offsets)
    values = forward_fill(history.values, np.array(series.initial_values), offsets)[periods]
    has_row = (ends - 1)[:, None] + steps[lookback:] < offsets[1:, None]
    is_given = has_row[..., None] & np.array(series.is_future_covariate)
    values[:, lookback:] = np.where(is_given, history.values[periods[:, lookback:]], np.nan)
    times = history.times[periods]
    future_times = get_future_times(series.frequency, history.times, offsets[:-1], ends - 1, series.horizon)
    times[:, lookback:] = np.where(has_row, times[:, lookback:], future_times)
    is_discontinued = find_discontinued(history.times, offsets, ends)
    return ForecastWindows(history.labels, times, values, is_discontinued, history.utc_offset)


def get_stored_windows(series: SeriesPipeline) -> ForecastWindows:
    """Return a copy of the windows at which training ended."""
    if not series.stored_series_count:
        raise InputError(
            "This model forecasts many series, and its file holds none of their history. Give a HISTORY "
            "table, or use the model in its run directory."
        )
    stored = series.recent_values.reshape(series.stored_series_count, series.lookback + series.horizon, -1)
    times = stored[..., 0]
    # A series is discontinued if its first forecast is for a period that another series has observed.
    is_discontinued = times[:, series.lookback] <= times[:, series.lookback - 1].max()
    utc_offset = series.time_column.utc_offset if series.time_column else None
    return ForecastWindows(series.series_labels, times, stored[..., 1:].copy(), is_discontinued, utc_offset)


def _get_supplied_inputs(model: Model) -> list[int]:
    """Return the indices of the inputs whose future values the user supplies."""
    series = model.get_series()
    return [
        index
        for index, column in enumerate(model.schema.inputs)
        if series.is_future_covariate[index] and column != series.time_column
    ]


def fill_future_covariates(
    model: Model, table: Table, windows: ForecastWindows, diagnostics: list[Diagnostic]
) -> None:
    """Copy the rows of `table` into `windows`: by time if they have one, and otherwise in order."""
    series = model.get_series()
    supplied = _get_supplied_inputs(model)
    if not supplied or not table.row_count:
        return
    values = encode_columns(table, [model.schema.inputs[index] for index in supplied], diagnostics)
    time_column = series.time_column
    use_times = bool(time_column and table.find_column(time_column.name))
    rows = read_timed_rows(series, table, use_times)
    order = sort_rows(rows, values, tuple(model.schema.input_names))
    offsets = get_offsets(rows.keys.series_indices[order])
    targets = np.repeat(_match_series(rows, order[offsets[:-1]], windows.labels), np.diff(offsets))
    if use_times and series.frequency.unit == "row":  # each row after the origin is one step
        later_counts = np.cumsum(rows.times[order] > windows.times[targets, series.lookback - 1])
        steps = later_counts - 1 - np.repeat(np.append(0, later_counts)[offsets[:-1]], np.diff(offsets))
    elif use_times:
        first_times = windows.times[:, series.lookback]
        distinct_times, ranks = np.unique(np.append(rows.times[order], first_times), return_inverse=True)
        periods = series.frequency.get_period_indices(distinct_times)[ranks]
        steps = periods[: len(order)] - periods[len(order) :][targets]
    else:
        steps = np.arange(len(order)) - np.repeat(offsets[:-1], np.diff(offsets))
    is_used = (targets >= 0) & (steps >= 0) & (steps < series.horizon)
    is_repeated = is_used & np.append(False, (np.diff(steps) == 0) & (np.diff(targets) == 0))
    if is_repeated.any() and not series.frequency.open_periods:
        raise InputError(
            f"The model's series runs {series.frequency.describe()}, but {table.name} has several rows "
            "in one period. Keep one row for each period."
        )
    is_used &= ~is_repeated  # a closed period has the index of the preceding open one
    positions = series.lookback + steps[is_used, None]
    windows.values[targets[is_used, None], positions, supplied] = values[order[is_used]]


def _match_series(rows: TimedRows, first_rows: Ints, labels: SeriesLabels) -> Ints:
    """Return the index in `labels` of the series of each of `first_rows`, or -1."""
    if not labels:
        return np.zeros(len(first_rows), np.int64)
    indices = {key: index for index, key in enumerate(zip(*labels, strict=True))}
    columns = (
        np.array(key.column.levels, object)[key.values[first_rows].astype(int)] for key in rows.keys.columns
    )
    return np.array([indices.get(key, -1) for key in zip(*columns, strict=True)], np.int64)


def validate_future_covariates(model: Model, windows: ForecastWindows) -> list[Diagnostic]:
    """Raise InputError if a future covariate is missing, except in a holiday or a discontinued series."""
    series = model.get_series()
    supplied = _get_supplied_inputs(model)
    is_missing = np.isnan(windows.values[:, series.lookback :, supplied])  # [series, steps, covariates]
    if not is_missing.any():
        return []
    if series.frequency.open_periods:  # a holiday has no row
        has_few_missing = is_missing.mean(axis=(1, 2)) <= _MAX_HOLIDAY_FRACTION
        allows_holidays = has_few_missing & ~is_missing[:, -1].any(axis=1)
        is_missing &= ~(is_missing.all(axis=2, keepdims=True) & allows_holidays[:, None, None])
    held_count = int((is_missing.any(axis=(1, 2)) & windows.is_discontinued).sum())
    is_missing[windows.is_discontinued] = False
    if not is_missing.any():
        held = format_count(held_count, "discontinued series lacks", "discontinued series lack")
        return (
            [Diagnostic(f"{held} future values of --known columns; the last are used.")] if held_count else []
        )
    names = [
        model.schema.inputs[supplied[index]].name for index in np.flatnonzero(is_missing.any(axis=(0, 1)))
    ]
    series_index, step, _ = np.unravel_index(is_missing.argmax(), is_missing.shape)
    period = f"step {step + 1}"
    if series.time_column:
        period = format_time(windows.times[series_index, series.lookback + step], series.time_column)
    for name, labels in zip(series.series_columns, windows.labels, strict=True):
        period += f", {name} {quote(labels[series_index])}"
    raise InputError(
        f"The model needs the next {format_count(series.horizon, 'value')} of {format_name_list(names)}, "
        f"declared --known, and has no usable one for {period}. Add those rows to HISTORY with an empty "
        f"{quote(model.schema.inputs[0].name)}, or give them with --future FILE."
    )
