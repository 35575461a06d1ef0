"""The knots of piecewise-linear embeddings."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.interpolation import locate_in_knots

_QUANTILE_SAMPLE_SIZE = 20_000
_BLOCK_ROWS = 2048
_MIN_SPIKE_QUANTILES = 2
_KNOTS_PER_SPIKE = 6  # a spike takes three, so at least half of the knots remain


@dataclass(frozen=True, eq=False)
class Knots:
    points: tuple[Floats, ...]  # for each feature, at least two ascending values
    positions: Floats  # [rows, features]: each value's knot index plus the fraction towards the next knot

    @classmethod
    def from_quantiles(cls, x: Floats, count: int) -> Knots:
        """Use at most `count` quantiles of each column of `x` [rows, features]."""
        sorted_columns = np.sort(x[:: 1 + len(x) // _QUANTILE_SAMPLE_SIZE].T, axis=1)
        points = [_select_knots(column, count) for column in sorted_columns]
        points = [knots if len(knots) > 1 else np.append(knots, knots + 1) for knots in points]
        starts = np.cumsum([0, *map(len, points)])
        all_knots = np.concatenate(points)
        positions = np.empty(x.shape, np.float32)
        for start in range(0, len(x), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            positions[block] = compute_knot_positions(x[block].T, starts, all_knots).T
        return cls(tuple(points), positions)

    @property
    def starts(self) -> Ints:
        return np.cumsum([0, *map(len, self.points)])

    def select_features(self, indices: Ints) -> Knots:
        """Return the knots of the features at `indices` (ascending)."""
        if len(indices) == len(self.points):
            return self
        return Knots(tuple(self.points[index] for index in indices), self.positions[:, indices])


def _select_knots(sorted_values: Floats, count: int) -> Floats:
    """Return at most `count` of `sorted_values`: all distinct ones if they fit, and otherwise quantiles.

    A spike, a value that would take several quantiles, takes one knot instead. Its adjacent values take one
    each, so that the function can have any value at the spike without distorting its surroundings.
    """
    starts = np.flatnonzero(np.diff(sorted_values, prepend=-np.inf))
    distinct = sorted_values[starts]
    if len(distinct) <= count:
        return distinct
    frequencies = np.diff(starts, append=len(sorted_values))
    spikes = np.argsort(-frequencies, kind="stable")[: count // _KNOTS_PER_SPIKE]
    spikes = spikes[frequencies[spikes] * count >= _MIN_SPIKE_QUANTILES * len(sorted_values)]
    is_knot = np.zeros(len(distinct), bool)
    is_knot[np.clip(np.concatenate([spikes - 1, spikes, spikes + 1]), 0, len(distinct) - 1)] = True
    is_knot[[0, -1]] = True
    cumulative = np.cumsum(np.where(is_knot, 0, frequencies))
    levels = np.linspace(0, cumulative[-1], count - int(is_knot.sum()) + 2)[1:-1]
    is_knot[cumulative.searchsorted(levels)] = True
    return distinct[is_knot]


def compute_knot_positions(x: Floats, starts: Ints, knots: Floats) -> Floats:
    """Call `locate_in_knots` on `x` [features, rows] of any dtype and memory layout."""
    positions = np.empty(x.shape, np.float32)
    x = np.require(x, np.float32, ["C", "W"])
    locate_in_knots(x, np.array(starts), np.array(knots, np.float32), positions)
    return positions
