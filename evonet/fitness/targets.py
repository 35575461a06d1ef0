"""Targets as networks learn them: one-hot classes, or scaled numbers."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.data.schema import Schema
from evonet.fitness.metrics import Metric
from evonet.nets.layers import Activation, Decode, Layer
from evonet.nets.network import apply_layers

# A target is bounded at its minimum or maximum if this fraction of the rows, and this many, equal it.
_BOUND_FRACTION = 0.02
_MIN_BOUND_ROWS = 3


@dataclass(frozen=True, eq=False)
class TargetTransform:
    """Numbers are standardized, or under a log link divided by their mean."""

    class_count: int
    decode: Decode | None  # the inverse of the scaling; None for classification
    is_log_scaled: bool = False  # if so, the scaling applies to log(1 + y)

    @classmethod
    def fit(
        cls, schema: Schema, y: Floats, metric: Metric | None = None, weights: Floats | None = None
    ) -> TargetTransform:
        """Return the transform that suits `metric` for the training targets `y` [rows, targets]."""
        if schema.classes:
            return cls(len(schema.classes), None)
        if metric and metric.training_loss.has_log_link:
            # Predictions are positive by construction. A bound at a frequent value would bias their mean.
            mean = np.average(y, axis=0, weights=weights)
            zeros = np.zeros(len(mean))
            return cls(0, Decode(np.where(mean > 0, mean, 1.0), zeros, zeros, np.full(len(mean), np.inf)))
        is_log_scaled = bool(metric and metric.is_log_scaled)
        if is_log_scaled:
            y = np.log1p(y)
        min_row_count = max(_MIN_BOUND_ROWS, _BOUND_FRACTION * len(y))
        minimum = y.min(axis=0)
        maximum = y.max(axis=0)
        low = np.where(
            (y == minimum).sum(axis=0) >= min_row_count, minimum, np.where(minimum >= 0, 0, -np.inf)
        )
        high = np.where((y == maximum).sum(axis=0) >= min_row_count, maximum, np.inf)
        mean = np.average(y, axis=0, weights=weights)
        deviation = np.sqrt(np.average((y - mean) ** 2, axis=0, weights=weights))
        return cls(0, Decode(np.where(deviation > 0, deviation, 1.0), mean, low, high), is_log_scaled)

    def encode(self, y: Floats) -> Floats:
        """Return `y` [rows, targets] as float32 [rows, outputs]."""
        if self.decode is None:
            return np.asarray(y[:, :1] == np.arange(self.class_count), np.float32)
        return _scale(np.log1p(y) if self.is_log_scaled else y, self.decode)

    def clip(self, outputs: Floats) -> Floats:
        """Clip encoded `outputs` to the targets' bounds."""
        if self.decode is None:
            return outputs
        return np.clip(outputs, _scale(self.decode.low, self.decode), _scale(self.decode.high, self.decode))

    def apply_head(self, outputs: Floats) -> Floats:
        """Convert encoded `outputs` to the targets' units."""
        return apply_layers(self.head, outputs)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest prediction [targets] of numeric targets, in their units."""
        assert self.decode is not None
        if self.is_log_scaled:
            return np.expm1(self.decode.low), np.expm1(self.decode.high)
        return self.decode.low, self.decode.high

    @property
    def head(self) -> tuple[Layer, ...]:
        """The layers that convert a network's outputs to the targets' units."""
        if self.decode is None:
            return ()
        if not self.is_log_scaled:
            return (self.decode,)
        ones = np.ones(len(self.decode.scale))
        return self.decode, Activation("exp"), Decode(ones, -ones, *self.bounds)

    @property
    def head_parameter_count(self) -> int:
        return sum(layer.parameter_count for layer in self.head)

    @property
    def loss_scale(self) -> float:
        """The factor from an encoded error to the target's units. With several targets it is 1."""
        return float(self.decode.scale[0]) if self.decode and len(self.decode.scale) == 1 else 1.0


def _scale(values: Floats, decode: Decode) -> Floats:
    return np.asarray((values - decode.shift) / decode.scale, np.float32)
