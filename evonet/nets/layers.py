"""The layer types that every network is composed of.

A layer maps a matrix [rows, inputs] to [rows, outputs] and preserves its dtype: float64 for prediction,
float32 during the search. `apply` is the reference definition of each type; exports must agree with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evonet.arrays import Floats, Ints

Z_LIMIT = 1e6  # scaled inputs are clipped to ±Z_LIMIT, so that no later layer overflows
SOFT_LIMIT = 3.0  # the asymptote of a soft-clipped feature
EXP_LIMIT = 30.0  # the largest argument of the `exp` activation
LOG_FLOOR = 1e-12  # the smallest argument of the `log` activation
_INTERPOLATION_BLOCK_SIZE = (
    1024  # elements: few rows interpolate all features at once, many rows one at a time
)


class FeatureKind(IntEnum):
    """How `Encode` computes a feature from a value x, with z = (x - shift) * scale.

    A missing value gives 0, except in MISSING. The integers are stored in model files.
    """

    LINEAR = 0  # z, clipped to ±Z_LIMIT
    SOFT_CLIPPED = 1  # the same, then z / sqrt(1 + (z / SOFT_LIMIT)²)
    PERIODIC = 2  # sin(z), for the cycles of a date
    ONE_HOT = 3  # 1 where x == shift, the index of a category's level
    MISSING = 4  # 1 where x is missing


@dataclass(frozen=True, eq=False)
class Encode:
    """The first layer, from raw column values to features. All arrays are [features]."""

    source: Ints  # the column that each feature reads
    kind: Ints  # a `FeatureKind`
    shift: Floats
    scale: Floats

    def apply(self, x: Floats) -> Floats:
        one_hot, periodic, missing_flags = self._indices_by_kind
        z = x[:, self.source]
        is_missing = np.isnan(z)
        with np.errstate(over="ignore"):
            z -= self.shift
            z *= self.scale
        z.clip(-Z_LIMIT, Z_LIMIT, out=z)
        if len(one_hot):
            z[:, one_hot] = z[:, one_hot] == 0
        if len(periodic):
            z[:, periodic] = np.sin(z[:, periodic])
        np.copyto(z, 0.0, where=is_missing)
        if len(missing_flags):
            z[:, missing_flags] = is_missing[:, missing_flags]
        divisor = z * z
        divisor *= self._soft_clip_coefficients
        divisor += 1
        z /= np.sqrt(divisor, out=divisor)
        return z

    @cached_property
    def _indices_by_kind(self) -> list[Ints]:
        kinds = (FeatureKind.ONE_HOT, FeatureKind.PERIODIC, FeatureKind.MISSING)
        return [np.flatnonzero(self.kind == kind) for kind in kinds]

    @cached_property
    def _soft_clip_coefficients(self) -> Floats:
        return np.where(self.kind == FeatureKind.SOFT_CLIPPED, 1 / SOFT_LIMIT**2, 0.0)

    @property
    def parameter_count(self) -> int:
        return 2 * int((self.kind <= FeatureKind.PERIODIC).sum())

    def select_features(self, indices: Ints) -> Encode:
        """Return a layer that computes only the features at `indices`."""
        return Encode(self.source[indices], self.kind[indices], self.shift[indices], self.scale[indices])


class _SegmentTable(NamedTuple):
    """The knots of all features, shifted onto one ascending axis for a single binary search."""

    low: Floats  # [embedded features, 1]: the first knot
    high: Floats  # [embedded features, 1]: the last knot
    offsets: Floats  # [embedded features, 1]: the shift onto the shared axis
    shifted_knots: Floats  # [all knots]
    segments: Floats  # [1 + 2 * embedding size, all knots]: the knot, the values there, the slopes after it


@dataclass(frozen=True, eq=False)
class PiecewiseLinearEmbedding:
    """Replaces each `source` feature by piecewise-linear functions of it, constant beyond the outer knots.

    The output holds the other features first, in order, then the embedding of each source feature.
    """

    source: Ints  # [embedded features], ascending
    starts: Ints  # [embedded features + 1]; feature i has the knots starts[i]:starts[i + 1], at least two
    knots: Floats  # [all knots], strictly ascending within a feature
    values: Floats  # [all knots, embedding size]

    def apply(self, x: Floats) -> Floats:
        table = self._segment_table
        source_count = len(self.source)
        embedding_size = self.values.shape[1]
        other_count = x.shape[1] - source_count
        out = np.empty((other_count + source_count * embedding_size, len(x)), x.dtype)
        if other_count:
            out[:other_count] = np.delete(x, self.source, axis=1).T
        embeddings = out[other_count:].reshape(source_count, embedding_size, len(x)).transpose(1, 0, 2)
        block_size = 1 + _INTERPOLATION_BLOCK_SIZE // max(len(x), 1)
        for start in range(0, source_count, block_size):
            block = slice(start, start + block_size)
            knot_slice = slice(self.starts[start], self.starts[min(start + block_size, source_count)])
            z = np.minimum(np.maximum(x.T[self.source[block]], table.low[block]), table.high[block])
            local_indices = table.shifted_knots[knot_slice].searchsorted(z + table.offsets[block], "right")
            segments = table.segments.take(local_indices + (knot_slice.start - 1), axis=1)
            intercepts = segments[1 : 1 + embedding_size]
            slopes = segments[1 + embedding_size :]
            embeddings[:, block] = intercepts + slopes * (z - segments[0])
        return out.T

    @cached_property
    def _segment_table(self) -> _SegmentTable:
        knots = self.knots.astype(float)
        values = self.values.T.astype(float)
        low = knots[self.starts[:-1], None]
        high = knots[self.starts[1:] - 1, None]
        offsets = np.cumsum(high - low + 1, axis=0) - high
        segment_lengths = np.diff(knots, append=0)
        segment_lengths[self.starts[1:] - 1] = np.inf
        segments = np.vstack([knots, values, np.diff(values, append=0) / segment_lengths])
        return _SegmentTable(low, high, offsets, knots + np.repeat(offsets, np.diff(self.starts)), segments)

    @property
    def parameter_count(self) -> int:
        return self.knots.size + self.values.size


@dataclass(frozen=True, eq=False)
class Dense:
    """x @ weights + bias."""

    weights: Floats  # [inputs, outputs]
    bias: Floats  # [outputs]

    def apply(self, x: Floats) -> Floats:
        out: Floats = x @ self.weights.astype(x.dtype, copy=False)
        out += self.bias
        return out

    @property
    def parameter_count(self) -> int:
        return self.weights.size + self.bias.size


@dataclass(frozen=True, eq=False)
class Radial:
    """Unit j gives bias[j] - sharpness[j] * |x * scale - centers[j]| ** power, with Euclidean distance.

    `exp` after it gives a Gaussian (power 2) or Laplace (power 1) kernel; `Softmax` a normalized one.
    """

    scale: Floats  # [inputs]
    centers: Floats  # [units, inputs]
    sharpness: Floats  # [units], or [1] if shared
    power: int
    bias: Floats = field(default_factory=lambda: np.zeros(1))  # [units] or [1]: a center's log weight

    def apply(self, x: Floats) -> Floats:
        points = x * self.scale.astype(x.dtype, copy=False)
        centers = self.centers.astype(x.dtype, copy=False)
        squared_norms = np.einsum("ij,ij->i", points, points)[:, None]
        out: Floats = (-2 * points) @ centers.T
        out += squared_norms
        out += np.einsum("ij,ij->i", centers, centers)
        if self.power == 1:
            # The expanded square cancels near a center, and the root would magnify the rounding error.
            rows, units = np.divmod(np.flatnonzero(out < 1e-5 * squared_norms + 1e-30), len(centers))
            out[rows, units] = np.square(points[rows] - centers[units]).sum(axis=1)
            np.sqrt(out, out=out)
        out *= -self.sharpness.astype(x.dtype, copy=False)
        if self.bias.any():
            out += self.bias
        return out

    @property
    def parameter_count(self) -> int:
        return self.scale.size + self.centers.size + self.sharpness.size + self.bias.size


def _logistic(x: Floats) -> Floats:
    out: Floats = np.negative(x)
    with np.errstate(over="ignore"):  # 1 / inf is the correct limit
        np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "logistic": _logistic,
    "tanh": np.tanh,
    "exp": lambda x: np.exp(np.minimum(x, EXP_LIMIT)),
    "sine": np.sin,
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x * _logistic(x),
    "square": np.square,
    "log": lambda x: np.log(np.maximum(x, LOG_FLOOR)),
}


@dataclass(frozen=True)
class Activation:
    """The elementwise function `ACTIVATIONS[name]`."""

    name: str
    parameter_count = 0

    def apply(self, x: Floats) -> Floats:
        return ACTIVATIONS[self.name](x)


@dataclass(frozen=True)
class Softmax:
    parameter_count = 0

    def apply(self, x: Floats) -> Floats:
        out: Floats = x - x.max(axis=1, keepdims=True)
        np.exp(out, out=out)
        out /= out.sum(axis=1, keepdims=True)
        return out


@dataclass(frozen=True)
class WinnerTakeAll:
    """1 for the first largest input and 0 for the others, as in a Kohonen map."""

    parameter_count = 0

    def apply(self, x: Floats) -> Floats:
        out = np.zeros_like(x)
        out[np.arange(len(x)), x.argmax(axis=1)] = 1
        return out


@dataclass(frozen=True, eq=False)
class Decode:
    """x * scale + shift, clipped to `low` and `high`, which may be infinite. All arrays are [outputs]."""

    scale: Floats
    shift: Floats
    low: Floats
    high: Floats

    def apply(self, x: Floats) -> Floats:
        out: Floats = np.clip(x * self.scale + self.shift, self.low, self.high)
        return out

    @property
    def parameter_count(self) -> int:
        return 2 * self.scale.size + int(np.isfinite(self.low).sum() + np.isfinite(self.high).sum())


Layer = Encode | PiecewiseLinearEmbedding | Dense | Radial | Activation | Softmax | WinnerTakeAll | Decode


def get_layer_fields(layer: Layer) -> dict[str, Any]:
    """Return the fields that define `layer`. `vars` would include its cached tables."""
    return {layer_field.name: getattr(layer, layer_field.name) for layer_field in fields(layer)}
