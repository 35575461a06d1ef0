"""The distance of each interval bound from the prediction, as a piecewise-linear function of the prediction.

The function is the product of a local mean absolute residual, a local quantile of the normalized residuals on
each side, and one conformal factor (Lei et al. 2018) that sets the overall coverage.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats

_ROWS_PER_SQUARED_KNOT = 50  # the knot count is sqrt(rows / this), which balances bias and variance
_MAX_KNOTS = 20
_SCALE_ITERATIONS = 3
_MAX_NORMALIZED_RESIDUAL = 5  # winsorizes the local mean
_MIN_RELATIVE_SCALE = 1e-4
_MIN_QUANTILE = 0.02  # of the normalized residuals, so that an interval always contains the prediction
# The row counts at which a local quantile, and the asymmetry of the two sides, get half of their weight.
_LOCAL_PRIOR_ROWS = 150
_ASYMMETRY_PRIOR_ROWS = 100
_BOUND_OVERSHOOT = 2  # a distance that must reach the target's bound aims this far, and is then clipped
_ONE_SIDED_TAIL_RATIO = 1.5  # where one side cannot miss, the other's tail probability grows by this factor
_EXTRAPOLATION_RANGE = (0.5, 1.5)  # relative to the outer knot's value
_SIGNS = np.array([-1.0, 1.0])  # below and above the prediction


@dataclass(frozen=True, eq=False)
class Offsets:
    knots: Floats  # [knots], strictly ascending predictions
    values: Floats  # [knots, 2], the distances below and above

    def interpolate(self, predictions: Floats) -> Floats:
        """Return the distances [rows, 2] for `predictions` [rows]."""
        return np.column_stack([np.interp(predictions, self.knots, values) for values in self.values.T])


def fit_offsets(
    predictions: Floats,
    observed: Floats,
    weights: Floats,
    spread: Floats,
    *,
    coverage: float,
    bounds: tuple[float, float],
    row_count: int,
) -> Offsets:
    """Fit the offsets of one target to out-of-sample `predictions` of the `observed` values, all [points].

    `spread` [points, 2] multiplies the offsets. `bounds` are the target's minimum and maximum, which may be
    infinite. `row_count` is the number of distinct rows among the points.
    """
    order = np.argsort(predictions, kind="stable")
    predictions, observed, weights, spread = (
        array[order] for array in (predictions, observed, weights, spread)
    )
    residuals = observed - predictions
    grid = _KnotGrid(predictions, row_count)
    if not residuals.any():
        return grid.extend(np.zeros((len(grid.knots), 2)))
    scales = _fit_scales(grid, np.abs(residuals), weights)
    scores = _SIGNS * residuals[:, None] / (grid.extend(scales).interpolate(predictions) * spread)
    tail = (1 - coverage) / 2
    global_quantiles = _compute_quantiles(scores, weights, np.full(2, 1 - tail))
    asymmetry = (global_quantiles - global_quantiles.mean()) * row_count / (row_count + _ASYMMETRY_PRIOR_ROWS)
    global_quantiles = global_quantiles.mean() + asymmetry
    is_at_bound = observed[:, None] == np.array(bounds)
    values = np.empty_like(scales)
    reaches_bound = False
    for index, (window, kernel) in enumerate(grid.iterate_windows()):
        local_weights = kernel * weights[window]
        bound_fractions = np.average(is_at_bound[window], axis=0, weights=local_weights)
        must_reach_bound = bound_fractions > tail
        is_one_sided = must_reach_bound[::-1] & (bound_fractions[::-1] < 0.5)
        tails = np.where(is_one_sided, _ONE_SIDED_TAIL_RATIO * tail, tail)
        local_quantiles = _compute_quantiles(scores[window], local_weights, 1 - tails)
        local_row_count = kernel.sum() * row_count / len(predictions)
        local_fraction = local_row_count / (local_row_count + _LOCAL_PRIOR_ROWS) if len(values) > 1 else 0
        quantiles = global_quantiles + local_fraction * (local_quantiles - global_quantiles)
        values[index] = scales[index] * np.maximum(quantiles, _MIN_QUANTILE)
        # A bound just inside a point mass, such as claims of exactly 0, would miss all of it.
        bound_distances = _BOUND_OVERSHOOT * np.abs(np.array(bounds) - grid.knots[index])
        values[index] = np.where(must_reach_bound, np.maximum(values[index], bound_distances), values[index])
        reaches_bound |= bool(must_reach_bound.any())
    offsets = grid.extend(values)
    conformity_scores = (_SIGNS * residuals[:, None] / (offsets.interpolate(predictions) * spread)).max(
        axis=1
    )
    # The offsets were fitted on these same points, which costs about half a row for each knot.
    level = min(1.0, coverage * (1 + (1 + len(grid.knots) / 2) / row_count))
    factor = float(np.quantile(conformity_scores, level, weights=weights, method="inverted_cdf"))
    return Offsets(offsets.knots, offsets.values * (max(factor, 1.0) if reaches_bound else factor))


class _KnotGrid:
    """Knots at quantiles of the ascending `predictions`, denser at the ends, where widths change fastest."""

    def __init__(self, predictions: Floats, row_count: int) -> None:
        self.predictions = predictions
        knot_count = int(np.clip(round(math.sqrt(row_count / _ROWS_PER_SQUARED_KNOT)), 1, _MAX_KNOTS))
        uniform_levels = (np.arange(knot_count) + 0.5) / knot_count
        levels = (uniform_levels + np.sin(np.pi / 2 * uniform_levels) ** 2) / 2
        self.knots = np.unique(predictions[(levels * len(predictions)).astype(int)])
        knot_indices = np.arange(len(self.knots))
        self._positions = np.interp(self._rank(predictions), self._rank(self.knots), knot_indices)

    def _rank(self, values: Floats) -> Floats:
        return (self.predictions.searchsorted(values) + self.predictions.searchsorted(values, "right")) / 2

    def iterate_windows(self) -> Iterator[tuple[slice, Floats]]:
        """Yield for each knot the points between its neighbors, and their triangular kernel weights."""
        for index in range(len(self.knots)):
            start = self._positions.searchsorted(index - 1, "right")
            window = slice(start, self._positions.searchsorted(index + 1))
            yield window, 1 - np.abs(self._positions[window] - index)

    def extend(self, values: Floats) -> Offsets:
        """Return `values` [knots, 2] as offsets, extrapolated to the smallest and the largest prediction."""
        knots = self.knots
        if len(knots) == 1:
            return Offsets(np.array([0.0, 1.0]), np.vstack([values, values]))
        min_ratio, max_ratio = _EXTRAPOLATION_RANGE
        first = self.predictions[0]
        if first < knots[0]:
            slope = (values[1] - values[0]) / (knots[1] - knots[0])
            value = np.clip(
                values[0] + slope * (first - knots[0]), min_ratio * values[0], max_ratio * values[0]
            )
            knots = np.append(first, knots)
            values = np.vstack([value, values])
        last = self.predictions[-1]
        if last > knots[-1]:
            # A long upper tail lies far beyond the last knot, so take the slope over half of the knots.
            middle = (len(knots) - 1) // 2
            slope = (values[-1] - values[middle]) / (knots[-1] - knots[middle])
            value = np.maximum(values[-1] + slope * (last - knots[-1]), min_ratio * values[-1])
            knots = np.append(knots, last)
            values = np.vstack([values, value])
        return Offsets(knots, values)


def _fit_scales(grid: _KnotGrid, absolute_residuals: Floats, weights: Floats) -> Floats:
    """Return the local mean of `absolute_residuals` at each knot, as [knots, 2]."""
    windows = [(window, kernel * weights[window]) for window, kernel in grid.iterate_windows()]

    def compute_local_means(values: Floats) -> Floats:
        return np.array([[np.average(values[window], weights=kernel)] for window, kernel in windows])

    min_scale = _MIN_RELATIVE_SCALE * absolute_residuals.mean()
    scales = np.maximum(compute_local_means(absolute_residuals), min_scale)
    for _ in range(_SCALE_ITERATIONS):
        normalized = absolute_residuals / grid.extend(scales).interpolate(grid.predictions)[:, 0]
        local_means = compute_local_means(np.minimum(normalized, _MAX_NORMALIZED_RESIDUAL))
        scales = np.maximum(scales * local_means, min_scale)
    return np.repeat(scales, 2, axis=1)


def _compute_quantiles(scores: Floats, weights: Floats, levels: Floats) -> Floats:
    """Return the weighted quantile of each column of `scores` at that column's level."""
    return np.array(
        [
            np.quantile(column, level, weights=weights, method="inverted_cdf")
            for column, level in zip(scores.T, levels, strict=True)
        ]
    )
