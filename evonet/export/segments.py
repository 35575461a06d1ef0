"""A piecewise-linear embedding as an intercept and a slope for each segment."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evonet.arrays import Floats
from evonet.nets.layers import PiecewiseLinearEmbedding


@dataclass(frozen=True, eq=False)
class Segments:
    """With i knots at most z, one feature's embedding is intercepts[i] + slopes[i] * z."""

    knots: Floats  # [knots]
    intercepts: Floats  # [knots + 1, embedding size]
    slopes: Floats  # [knots + 1, embedding size]; the outer segments are flat


def tabulate_segments(layer: PiecewiseLinearEmbedding) -> list[Segments]:
    """Return the segments of each source feature of `layer`."""
    segments = []
    for start, stop in pairwise(layer.starts):
        x = layer.knots[start:stop, None].astype(float)
        y = layer.values[start:stop].astype(float)
        slopes = np.pad(np.diff(y, axis=0) / np.diff(x, axis=0), ((1, 1), (0, 0)))
        segments.append(Segments(x[:, 0], np.vstack([y - slopes[:-1] * x, y[-1]]), slopes))
    return segments
