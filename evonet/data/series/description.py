"""Diagnostics that describe a series or a panel to the user."""

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.config.forecast import SeriesOptions
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic, quote
from evonet.data.series.frequency import Frequency
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.panel import compute_series_ranges, find_series_ends, get_dataset_offsets
from evonet.data.series.time_column import format_time
from evonet.data.series.timeline import describe_missing_periods

_MIN_REGULAR_LENGTH = 8  # a series with fewer periods, or fewer than a horizon, is reported as very short


def describe_series(dataset: Dataset, frequency: Frequency, options: SeriesOptions) -> list[Diagnostic]:
    time = dataset.schema.inputs[TIME_INDEX]
    target = dataset.x[:, TARGET_INDEX]
    times = dataset.x[:, TIME_INDEX]
    offsets = get_dataset_offsets(dataset)
    is_observed = ~np.isnan(target)
    ends = find_series_ends(is_observed, offsets)
    is_panel = dataset.groups is not None
    diagnostics = []
    if dataset.order is not None:
        subject = f"The {len(ends):,} series run" if len(ends) > 1 else "The series runs"
        start = format_time(float(times.min()), time)
        end = format_time(float(times[ends - 1].max()), time)
        text = f"{subject} {frequency.describe()} by {quote(time.name)}, from {start} to {end}."
        is_irregular = frequency.unit == "row" and not options.frequency
        if is_irregular:
            text += " Its times are irregular, so future ones are a guess. --frequency gives the step."
        diagnostics.append(Diagnostic(text, warning=is_irregular))
    if is_panel:
        diagnostics += describe_special_series(target, times, offsets, options.horizon or 1)
    period_count = int((ends - offsets[:-1]).sum())
    missing_count = period_count - int(is_observed.sum())
    diagnostics += describe_missing_periods(
        dataset.schema.inputs[TARGET_INDEX].name, missing_count, period_count
    )
    if is_panel and dataset.order is not None and np.isnan(dataset.order).any() and np.nanmin(target) > 0:
        text = "A period without a row is unknown, not 0. If it means no demand, add the row with a 0."
        diagnostics.append(Diagnostic(text, warning=diagnostics[-1].warning))
    return diagnostics


def describe_special_series(target: Floats, times: Floats, offsets: Ints, horizon: int) -> list[Diagnostic]:
    """Count the very short, constant, all-zero and discontinued series of a panel."""
    ends = find_series_ends(~np.isnan(target), offsets)
    lengths = ends - offsets[:-1]
    minimum, maximum = compute_series_ranges(target, offsets)
    is_zero = (minimum == 0) & (maximum == 0)
    min_length = max(_MIN_REGULAR_LENGTH, horizon)
    counts = {
        f"very short (under {min_length} periods)": (lengths < min_length).sum(),
        "constant": ((minimum == maximum) & ~is_zero & (lengths > 1)).sum(),
        "all zero": is_zero.sum(),
        "discontinued (forecast from their own last value)": find_discontinued(times, offsets, ends).sum(),
    }
    parts = [f"{count:,} {kind}" for kind, count in counts.items() if count]
    return [Diagnostic(f"Of {len(ends):,} series: {', '.join(parts)}.")] if parts else []


def find_discontinued(times: Floats, offsets: Ints, ends: Ints) -> Bools:
    """Return which series have their last value at least one period before the latest series."""
    last_times = times[ends - 1]
    latest = int(last_times.argmax())
    longest = int((ends - offsets[:-1]).argmax())
    steps = np.diff(times[offsets[longest] : ends[longest]])
    if not len(steps):
        return np.zeros(len(ends), bool)
    is_discontinued: Bools = last_times[latest] - last_times >= steps.min()
    return is_discontinued
