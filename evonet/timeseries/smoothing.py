"""Exponential smoothing as linear filters over a window, which lag weights can express.

With fixed parameters, an additive ETS model's one-step forecast is linear in the past values, and feeding
it back gives its later steps. The filter follows from running the recursion on the identity matrix.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Literal

import numpy as np

from evonet.arrays import Floats

SmoothingMethod = Literal["ets", "theta"]
_LEVEL_RATES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.95)
_SEASON_RATES = (0.0, 0.15, 0.4)  # as fractions of 1 - the level's rate
# The rate as a fraction of the level's, the damping, and the fraction of the window's slope at the start.
_TRENDS = {
    "ets": ((0.0, 1.0, 0.0), (0.0, 1.0, 1.0), (0.05, 0.98, 1.0), (0.2, 0.9, 1.0)),
    "theta": ((0.0, 1.0, 0.5),),  # simple smoothing with half the slope as drift (Hyndman and Billah 2003)
}


def get_ewma_weights(span: int, max_length: int) -> Floats:
    """Return the weights, the latest value first, of an exponentially weighted mean cut off at two spans."""
    weights = (1 - 2 / (span + 1)) ** np.arange(1 if span == 1 else max(1, min(2 * span, max_length)))
    return np.asarray(weights / weights.sum())


@lru_cache(maxsize=16)
def build_smoothing_filters(method: SmoothingMethod, length: int, season: int) -> Floats:
    """Return one-step filters [parameter sets, length], the oldest value first. A `season` of 1 is none."""
    season_rates = _SEASON_RATES if method == "ets" and season > 1 else (0.0,)
    grid = np.array([(a, g, *trend) for a, g, trend in product(_LEVEL_RATES, season_rates, _TRENDS[method])])
    level_rate, season_fraction, trend_fraction, damping, slope_fraction = grid.T[..., None]
    values = np.eye(length)
    positions = np.arange(length)
    # The initial state is the least-squares fit of a line and a fixed season to the window.
    design = np.column_stack([positions + 1, np.eye(season)[positions % season]])
    slope, *phase_levels = np.linalg.pinv(design)
    intercept = np.mean(phase_levels, axis=0)
    seasonal = np.repeat((phase_levels - intercept)[:, None], len(grid), axis=1)  # [phases, grid, length]
    trend = slope_fraction * slope
    level = intercept + (1 - slope_fraction) * slope * min(length / 2, season)
    for position in positions:
        phase = position % season
        trend = damping * trend
        error = values[position] - (level + trend + seasonal[phase])
        level = level + trend + level_rate * error
        trend = trend + level_rate * trend_fraction * error
        seasonal[phase] += (1 - level_rate) * season_fraction * error
    return np.asarray(level + damping * trend + seasonal[length % season])


def extend_filters(filters: Floats, steps: Sequence[int]) -> Floats:
    """Return the filters [parameter sets, steps, length] of feeding the one-step `filters` back.

    `steps` ascend from 1.
    """
    current = filters
    extended = []
    for step in range(1, steps[-1] + 1):
        if step in steps:
            extended.append(current)
        current = np.pad(current[:, :-1], ((0, 0), (1, 0))) + current[:, -1:] * filters
    return np.stack(extended, axis=1)
