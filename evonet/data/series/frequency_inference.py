"""Determining a series' frequency from its times or from --frequency."""

import re
from collections.abc import Iterator
from copy import replace

import numpy as np

from evonet.arrays import Floats
from evonet.data.diagnostics import quote
from evonet.data.series.frequency import (
    DAYS_PER_YEAR,
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    SECONDS_PER_WEEK,
    WEEKDAYS,
    Frequency,
    infer_day_rule,
    to_seconds,
)
from evonet.errors import InputError

MAX_PERIODS_PER_ROW = 10  # beyond this a series consists mostly of missing periods
_MAX_PERIODS_PER_WEEK = 20_160  # a step of 30 seconds
_MIN_MONTH_SECONDS = 27 * SECONDS_PER_DAY
_JITTER_TOLERANCE = 0.25  # of a step
_MONTH_TOLERANCE = 0.5  # of a step
_MAX_ROUNDING_ERROR = 0.1  # relative, between a measured step and a round one
_MIN_CLOSED_TO_CHANCE_RATIO = 10
_ROUND_STEPS = np.array(
    [
        *(count * unit for unit in (1, 60) for count in (1, 2, 5, 10, 15, 20, 30)),
        *(SECONDS_PER_HOUR, SECONDS_PER_DAY, SECONDS_PER_WEEK),
    ]
)
_FREQUENCIES_BY_PATTERN = {
    "s|secs?|seconds?": Frequency("second", 1),
    "t|mins?|minutes?": Frequency("second", 60),
    "h|hours?|hourly": Frequency("second", SECONDS_PER_HOUR),
    "d|days?|daily": Frequency("second", SECONDS_PER_DAY),
    "b|business|weekdays?|trading": Frequency("second", SECONDS_PER_DAY, WEEKDAYS),
    "w|weeks?|weekly": Frequency("second", SECONDS_PER_WEEK),
    "m[seo]?|months?|monthly": Frequency("month", 1),
    "q[se]?|quarters?|quarterly": Frequency("month", 3),
    "a|y[se]?|years?|yearly|annual": Frequency("month", 12),
}


def infer_frequency(times: Floats, is_date: bool, requested: str | None) -> Frequency:
    """Return the `requested` frequency, or that of the distinct `times`. Irregular times go row by row."""
    median_step = float(np.sort(np.diff(times))[(len(times) - 2) // 2])
    if requested is None:
        candidates = _generate_candidates(times, is_date)
        matching = (
            candidate for candidate, tolerance in candidates if _matches_times(candidate, times, tolerance)
        )
        frequency = next(matching, Frequency("row", median_step))
    elif requested.strip().lower() in ("row", "rows"):
        frequency = Frequency("row", median_step)
    else:
        frequency = _parse_frequency(requested, is_date)
    if frequency.unit == "month":
        return replace(frequency, day_rule=infer_day_rule(times))
    if frequency.unit == "second" and not frequency.open_periods:
        return _detect_open_periods(frequency, times)
    return frequency


def _parse_frequency(requested: str, is_date: bool) -> Frequency:
    text = requested.strip().lower()
    if is_date:
        for pattern, base in _FREQUENCIES_BY_PATTERN.items():
            match = re.fullmatch(rf"([1-9]\d{{0,5}})? ?(?:{pattern})", text)
            if match and not (match[1] and base.open_periods):
                return replace(base, step=base.step * int(match[1] or 1))
        hint = (
            "Choose from hourly, daily, weekdays, weekly, monthly, quarterly, yearly, "
            "a step such as 15min, 6h or 2w"
        )
    elif re.fullmatch(r"\d*\.?\d+", text) and float(text):
        return Frequency("number", float(text))
    else:
        hint = "The times are not dates, so give a number, such as 0.25"
    raise InputError(f"--frequency cannot be {quote(requested)}. {hint}, or rows.")


def _generate_candidates(times: Floats, is_date: bool) -> Iterator[tuple[Frequency, float]]:
    """Yield frequencies, each with the fraction of a step by which `times` may deviate from it."""
    intervals = np.diff(to_seconds(times) if is_date else times)
    for step in np.quantile(intervals, (0.5, 0.05), method="lower").tolist():
        if not is_date:
            mean_step = intervals.sum() / np.round(intervals / step).sum()
            yield Frequency("number", float(f"{mean_step:.12g}")), _JITTER_TOLERANCE
        elif step := round(step, 3):
            yield Frequency("second", step), 0.0
            if step >= _MIN_MONTH_SECONDS:
                yield Frequency("month", round(step / SECONDS_PER_DAY / DAYS_PER_YEAR * 12)), _MONTH_TOLERANCE
            round_step = float(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / step)).argmin()])
            is_round = abs(round_step / step - 1) < _MAX_ROUNDING_ERROR
            yield Frequency("second", round_step if is_round else step), _JITTER_TOLERANCE


def _matches_times(frequency: Frequency, times: Floats, tolerance: float) -> bool:
    indices = frequency.get_period_indices(times)
    if (np.diff(indices) < 1).any() or indices[-1] > MAX_PERIODS_PER_ROW * len(times):
        return False
    grid = frequency.extrapolate(times, np.arange(-indices[-1] - 1, 1))
    deviations = np.abs(grid[1:][indices] - times) / np.diff(grid).mean()
    return bool(np.quantile(deviations, 0.95 if tolerance else 1) <= tolerance + 1e-4)


def _detect_open_periods(frequency: Frequency, times: Floats) -> Frequency:
    """Exclude the periods of the week that never occur, such as weekends or nights."""
    per_week = SECONDS_PER_WEEK / frequency.step
    week_count = int((times[-1] - times[0]) // 7)
    if per_week % 1 or not 2 <= per_week <= _MAX_PERIODS_PER_WEEK or week_count < 2:
        return frequency
    indices = frequency.get_period_indices(times)
    last_tick = int(to_seconds(frequency.extrapolate(times, np.zeros(1, int)))[0] // frequency.step)
    open_periods = np.unique((last_tick + indices - indices[-1]) % int(per_week))
    missing_fraction = max(0.0, 1 - len(times) / ((indices[-1] + 1) * len(open_periods) / per_week))
    absent_by_chance = per_week * missing_fraction**week_count
    if per_week - len(open_periods) > _MIN_CLOSED_TO_CHANCE_RATIO * absent_by_chance:
        return replace(frequency, open_periods=tuple(open_periods.tolist()))
    return frequency
