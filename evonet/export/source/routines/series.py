"""Routines for forecasters."""

import sys
from math import exp, isfinite, log, sqrt

from evonet.export.source.routines.inputs import find_level
from evonet.export.source.routines.types import Buffer, IntTable, Reals, RealTable, Strings, StringTable
from evonet.model.lag_transform import CONSTANT_TOLERANCE, MAX_LOG_FORECAST

NO_TRANSFORM = 0
SQRT_TRANSFORM = 1
LOG_TRANSFORM = 2
NO_FLOOR = -sys.float_info.max


def copy_levels(
    x: Strings, y: Buffer, x_start: int, y_start: int, n: int, m: int, levels: StringTable, codes: IntTable
) -> None:
    for i in range(n):
        y[y_start + i] = find_level(x[x_start + i], 0, m, levels, codes)


def fill_forward(x: Buffer, start: int, given_count: int, n: int, initial_value: float) -> None:
    """Forward-fill n periods from the given ones. Leading missing values take the first observed value."""
    latest: float = initial_value
    for i in range(given_count):
        if isfinite(x[start + given_count - 1 - i]):
            latest = x[start + given_count - 1 - i]
    for i in range(n):
        if i < given_count and isfinite(x[start + i]):
            latest = x[start + i]
        x[start + i] = latest


def fill_range(x: Buffer, start: int, n: int, first_value: int) -> None:
    for i in range(n):
        x[start + i] = float(first_value) + float(i)


def encode_one_hot(x: Reals, y: Buffer, n: int, m: int) -> None:
    for j in range(m):
        for i in range(n):
            y[j * n + i] = 1.0 if x[i] == float(j) else 0.0


def transform_target(x: Reals, y: Buffer, n: int, kind: int, minimum: float) -> None:
    """Transform the target. Kinds: 0 none, 1 square root, 2 logarithm."""
    for i in range(n):
        z: float = x[i] if x[i] > minimum else minimum
        y[i] = x[i] if kind == NO_TRANSFORM else sqrt(z) if kind == SQRT_TRANSFORM else log(z)


def get_magnitude(value: float) -> float:
    return value if value > 0.0 else -value


def standardize_target(x: Buffer, start: int, n: int, period_count: int, scaling: Buffer) -> None:
    """Divide the target by its mean absolute deviation over n periods. Set the scaling that undoes this."""
    mean: float = 0.0
    for i in range(n):
        mean += x[start + i] - x[start]
    mean = x[start] + mean / float(n)
    deviation: float = 0.0
    for i in range(n):
        deviation += get_magnitude(x[start + i] - mean) / float(n)
    if deviation <= CONSTANT_TOLERANCE * get_magnitude(mean):
        scaling[0] = 0.0
        scaling[1] = mean
    else:
        scaling[0] = deviation
        scaling[1] = 0.0
        for i in range(period_count):
            x[i] /= deviation


def unscale_forecast(x: Buffer, start: int, n: int, scaling: Reals) -> None:
    for i in range(n):
        x[start + i] = scaling[1] if scaling[0] == 0.0 else x[start + i] * scaling[0]


def apply_lag_weights(
    x: Reals,
    y: Buffer,
    n: int,
    term_count: int,
    step_index: int,
    target: IntTable,
    source: IntTable,
    advances: IntTable,
    weight: RealTable,
) -> None:
    """Compute n weighted sums of periods: lags, their differences and their means."""
    for i in range(n):
        y[i] = 0.0
    for i in range(term_count):
        y[target[i]] += weight[i] * x[source[i] + step_index * advances[i]]


def append_forecast(x: Reals, bases: Reals, y: Buffer, start: int, n: int, m: int, period_count: int) -> None:
    """Write n steps of m outputs to the target's channels."""
    for i in range(n):
        for j in range(m):
            y[j * period_count + start + i] = bases[i * m + j] + x[i * m + j]


def accumulate_forecast(
    x: Reals, y: Buffer, start: int, n: int, m: int, period_count: int, kind: int, weight: float
) -> None:
    """Add one network's forecast, in the target's units, to the ensemble's."""
    for i in range(n):
        for j in range(m):
            z: float = x[j * period_count + start + i]
            if kind == SQRT_TRANSFORM:
                z = z * z if z > 0.0 else 0.0
            elif kind == LOG_TRANSFORM:
                z = exp(z if z < MAX_LOG_FORECAST else MAX_LOG_FORECAST)
            y[i * m + j] += weight * z


def find_floor(history: Reals, n: int) -> float:
    """Return 0 if n > 0 and none of n past values is negative. Otherwise there is no floor."""
    for i in range(n):
        if history[i] < 0.0:
            return NO_FLOOR
    return 0.0 if n > 0 else NO_FLOOR


def measure_volatility(history: Reals, start: int, n: int, lag: int) -> float:
    total: float = 0.0
    for i in range(n):
        total += get_magnitude(history[start + i] - history[start + i - lag])
    return total / float(n)


def write_forecast_levels(x: Reals, y: Buffer, n: int, minimum: float, is_per_step: int) -> None:
    """Write n predictions, and after them the level of each: its magnitude, or their mean magnitude."""
    mean: float = 0.0
    for i in range(n):
        y[i] = x[i] if x[i] > minimum else minimum
        mean += get_magnitude(y[i]) / float(n)
    for i in range(n):
        y[n + i] = get_magnitude(y[i]) if is_per_step == 1 else mean


def write_forecast_intervals(
    y: Buffer,
    n: int,
    minimum: float,
    level_weight: float,
    offset: float,
    power: float,
    is_shifted: int,
    lower_widths: RealTable,
    upper_widths: RealTable,
) -> None:
    """Replace the levels by n lower and n upper bounds. A shifted interval keeps its width at the floor."""
    for i in range(n):
        spread: float = level_weight * y[n + i] + offset
        spread = spread if power > 0.75 else sqrt(spread) if power > 0.25 else 1.0
        lower: float = y[i] - spread * lower_widths[i]
        y[n + i] = lower if lower > minimum else minimum
        y[2 * n + i] = y[i] + spread * upper_widths[i] + (y[n + i] - lower if is_shifted == 1 else 0.0)
