"""Aligning sorted rows to a regular grid of periods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evonet.arrays import Floats, Ints
from evonet.data.diagnostics import Diagnostic, format_count, quote
from evonet.data.schema import Column
from evonet.data.series.frequency import Frequency
from evonet.data.series.frequency_inference import MAX_PERIODS_PER_ROW, infer_frequency
from evonet.data.series.panel import get_offsets
from evonet.data.series.time_column import format_time
from evonet.errors import InputError

MAX_PERIODS = 5_000_000
_EXTRA_PERIODS = 100  # allowed beyond MAX_PERIODS_PER_ROW, for short series
_MISSING_WARNING_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class Timeline:
    """Stacked series with one row for each period, from a series' first table row to its last."""

    offsets: Ints  # [series + 1]
    times: Floats  # [periods], without NaN
    positions: Ints  # [table rows]: the period of each

    def scatter_values(self, values: Floats) -> Floats:
        """Return `values` [table rows, ...] by period, with NaN for a period without a row."""
        if len(self.positions) == len(self.times):
            return values
        grid = np.full((len(self.times), *values.shape[1:]), np.nan)
        grid[self.positions] = values
        return grid


def drop_leading_missing(order: Ints, series_indices: Ints, target: Floats) -> Ints:
    """Return the sorted rows `order` without those before each series' first value of `target`."""
    is_observed = ~np.isnan(target[order])
    if is_observed.all():
        return order
    offsets = get_offsets(series_indices[order])
    counts = np.cumsum(is_observed)
    earlier_counts = np.repeat(np.append(0, counts)[offsets[:-1]], np.diff(offsets))
    return order[counts > earlier_counts]


def infer_panel_frequency(times: Floats, offsets: Ints, is_date: bool, requested: str | None) -> Frequency:
    """Return the frequency of the stacked `times`: that of their union, if the longest series follows it."""
    longest = int(np.diff(offsets).argmax())
    longest_times = times[offsets[longest] : offsets[longest + 1]]
    longest_frequency = infer_frequency(longest_times, is_date, requested)
    if len(offsets) == 2:
        return longest_frequency
    # Series that are stamped on different days of the week or month have a union with a shorter step.
    shared = infer_frequency(np.sort(pd.unique(times)), is_date, requested)
    is_same_step = (shared.unit, shared.step) == (longest_frequency.unit, longest_frequency.step)
    return (
        shared
        if is_same_step or (longest_frequency.unit == "row" and shared.unit != "row")
        else longest_frequency
    )


def align_to_grid(frequency: Frequency, column: Column, times: Floats, offsets: Ints) -> Timeline:
    """Return the timeline of `times`, which ascend within each series."""
    if frequency.unit == "row":
        return Timeline(offsets, times, np.arange(len(times)))
    time_ranks, distinct_times = pd.factorize(times, sort=True)
    periods = frequency.get_period_indices(distinct_times)[time_ranks]
    first_periods = periods[offsets[:-1]]
    last_periods = periods[offsets[1:] - 1]
    grid_offsets = np.append(0, np.cumsum(last_periods - first_periods + 1))
    positions = periods + np.repeat(grid_offsets[:-1] - first_periods, np.diff(offsets))
    if (is_collision := np.diff(positions) == 0).any():
        first, second = (format_time(time, column) for time in times[is_collision.argmax() :][:2])
        raise InputError(
            f"In column {quote(column.name)}, {first} and {second} fall in one period of a series that runs "
            f"{frequency.describe()}. Keep one row for each period, or search with another --frequency."
        )
    period_count = int(last_periods.max()) + 1
    if period_count > MAX_PERIODS or grid_offsets[-1] > MAX_PERIODS_PER_ROW * len(times) + _EXTRA_PERIODS:
        raise InputError(
            f"Column {quote(column.name)} spans {max(period_count, grid_offsets[-1]):,} periods of a series "
            f"that runs {frequency.describe()}, in {format_count(len(times), 'row')}. The limit is "
            f"{MAX_PERIODS:,} periods, and {MAX_PERIODS_PER_ROW} for each row. Check the first and last "
            "times, give another --frequency, or add a row for each period whose value is 0."
        )
    if grid_offsets[-1] == len(times):
        return Timeline(grid_offsets, times, positions)
    calendar = frequency.extrapolate(distinct_times, np.arange(1 - period_count, 1))
    lengths = np.diff(grid_offsets)
    grid_times = calendar[np.arange(grid_offsets[-1]) - np.repeat(grid_offsets[:-1] - first_periods, lengths)]
    if len(lengths) > 1 and frequency.unit != "month":  # each series keeps its own phase
        grid_times += np.repeat(times[offsets[1:] - 1] - calendar[last_periods], lengths)
    grid_times[positions] = times
    return Timeline(grid_offsets, grid_times, positions)


def get_future_times(
    frequency: Frequency, times: Floats, starts: Ints, origins: Ints, horizon: int
) -> Floats:
    """Return the times [series, horizon] after the rows `origins`, of series that begin at `starts`."""
    by_length = np.argsort(starts - origins, kind="stable")  # the longest series shows the calendar best
    _, examples, inverse = np.unique(times[origins[by_length]], return_index=True, return_inverse=True)
    steps = np.arange(1, horizon + 1)
    distinct = [frequency.extrapolate(times[starts[i] : origins[i] + 1], steps) for i in by_length[examples]]
    future_times = np.empty((len(origins), horizon))
    future_times[by_length] = np.array(distinct)[inverse]
    return future_times


def describe_missing_periods(name: str, missing_count: int, period_count: int) -> list[Diagnostic]:
    """Return a diagnostic if column `name` is missing in some of `period_count` periods."""
    if not missing_count:
        return []
    text = (
        f"{quote(name)} has no value in {format_count(missing_count, 'period')}; "
        "the previous value is used as the input."
    )
    return [Diagnostic(text, warning=missing_count > _MISSING_WARNING_FRACTION * period_count)]
