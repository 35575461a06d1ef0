"""Routines for the steps after the networks: exposure, intervals, decisions and reconstruction errors."""

from math import isfinite

from evonet.export.source.routines.layers import clip_value
from evonet.export.source.routines.types import Buffer, IntTable, Reals, RealTable


def apply_exposure(x: Buffer, n: int, exposure: float) -> None:
    """Multiply by the exposure. A missing one counts as 1, and a negative one as 0."""
    if isfinite(exposure):
        for i in range(n):
            x[i] *= exposure if exposure > 0.0 else 0.0


def multiply_values(x: Reals, y: Buffer, n: int) -> None:
    for i in range(n):
        y[i] *= x[i]


def append_intervals(widths: Reals, y: Buffer, n: int, low: RealTable, high: RealTable) -> None:
    """After n predictions, write their lower bounds and then their upper bounds."""
    for i in range(n):
        y[n + i] = clip_value(y[i] - widths[2 * i], low[i], high[i])
        y[2 * n + i] = clip_value(y[i] + widths[2 * i + 1], low[i], high[i])


def apply_thresholds(x: Reals, n: int, best: int, accept: float, reject: float) -> int:
    """Return best, or -1 if its probability is below accept or another class's is above reject."""
    for i in range(n):
        if i != best and x[i] > reject:
            return -1
    return best if x[best] >= accept else -1


def compute_residuals(features: Reals, inputs: Reals, y: Buffer, n: int, source: IntTable) -> None:
    """Replace n reconstructed features by their residuals, or by 0 where the input is missing."""
    for i in range(n):
        y[i] = features[i] - y[i] if isfinite(inputs[source[i]]) else 0.0


def compute_mean_square(x: Reals, n: int) -> float:
    total: float = 0.0
    for i in range(n):
        total += x[i] * x[i]
    return total / float(n)
