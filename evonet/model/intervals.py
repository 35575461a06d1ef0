"""Prediction intervals of a model on a table, whose width depends on the row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.nets.layers import PiecewiseLinearEmbedding
from evonet.nets.network import Network


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """bound = clip(prediction ∓ offsets(prediction) * spread(x), low, high), for each target.

    `offsets` and `spread` give [rows, 2 * targets]: each target's value below, then above, its prediction.
    """

    coverage: float
    offsets: PiecewiseLinearEmbedding  # of the model's outputs, in the targets' units
    low: Floats  # [targets], may be infinite
    high: Floats
    spread: Network | None = None  # reads the model's inputs, and has no lookups

    @classmethod
    def from_half_widths(
        cls, coverage: float, half_widths: Sequence[float], low: float = -np.inf, high: float = np.inf
    ) -> IntervalModel:
        """Return intervals of constant width, as model format 1 stores them."""
        target_count = len(half_widths)
        offsets = PiecewiseLinearEmbedding(
            source=np.arange(target_count),
            starts=2 * np.arange(target_count + 1),
            knots=np.tile([0.0, 1.0], target_count),
            values=np.repeat(np.array(half_widths, float), 4).reshape(-1, 2),
        )
        return cls(coverage, offsets, np.full(target_count, low), np.full(target_count, high))

    def compute_bounds(self, x: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds [rows, targets] around the model's `outputs` for `x`."""
        distances = self.offsets.apply(outputs)
        if self.spread:
            distances = distances * self.spread.apply(x)
        lower = np.clip(outputs - distances[:, 0::2], self.low, self.high)
        upper = np.clip(outputs + distances[:, 1::2], self.low, self.high)
        return lower, upper
