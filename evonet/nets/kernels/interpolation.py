"""Piecewise-linear interpolation, without the branch mispredictions of a binary search."""

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.compiler import kernel


@kernel
def locate_in_knots(x: Floats, starts: Ints, knots: Floats, out: Floats) -> None:
    """Write each value's knot index plus the fraction to the next. `x` and `out` are [features, rows]."""
    for feature in range(len(x)):
        values = x[feature]
        positions = out[feature]
        for i in range(len(values)):
            positions[i] = 0
        for k in range(starts[feature], starts[feature + 1] - 1):
            low = knots[k]
            slope = np.float32(1) / max(knots[k + 1] - knots[k], np.float32(1e-30))
            # The last knot belongs to the last segment.
            max_fraction = np.float32(1 if k < starts[feature + 1] - 2 else 1 - 2e-5)
            for i in range(len(values)):
                positions[i] += min(max((values[i] - low) * slope, np.float32(0)), max_fraction)


@kernel
def interpolate(positions: Floats, starts: Ints, values: Floats, out: Floats) -> None:
    """Fill `out` [features * embedding size, rows] from `positions` and `values` [knots, embedding size]."""
    embedding_size = values.shape[1]
    for feature in range(len(positions)):
        for component in range(embedding_size):
            table = values[starts[feature] :, component]
            row = out[feature * embedding_size + component]
            for i in range(len(row)):
                knot = np.uint32(positions[feature, i])
                fraction = positions[feature, i] - np.float32(knot)
                row[i] = table[knot] + fraction * (table[knot + np.uint32(1)] - table[knot])
