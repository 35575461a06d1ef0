"""The encoded rows that a family trains on."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.nets.cancellation import CancelCallback, no_cancel
from evonet.nets.layers import Layer
from evonet.nets.lookups import Lookup
from evonet.nets.preprocessing.knots import Knots
from evonet.nets.training.entity_embedding import EntityKey
from evonet.nets.training.loss import CROSS_ENTROPY, SQUARED_ERROR, Loss


@dataclass(frozen=True)
class DataShape:
    """The size of a training job."""

    row_count: int
    feature_count: int
    continuous_count: int  # features that take more than two values
    output_count: int
    is_classification: bool
    is_monotonic: bool = False
    entity_count: int = 0  # categories that can have learned embeddings
    entity_entry_count: int = 0  # their entries in all


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Encoded training rows, in float32. Targets are scaled numbers or class probabilities."""

    x: Floats  # [rows, features]
    y: Floats  # [rows, outputs]
    sample_weights: Floats  # [rows], with mean 1
    is_continuous: Bools  # [features]
    is_classification: bool
    _: KW_ONLY
    raise_if_cancelled: CancelCallback = no_cancel
    deadline: float = math.inf  # in `time.monotonic` seconds; AdamW shortens its schedule to meet it
    knot_cache: Callable[[int], Knots] | None = None  # from a knot count to the continuous features' knots
    # A trainer that works in steps passes it the step, its layers and its learned embeddings.
    report_checkpoint: Callable[[int, tuple[Layer, ...], tuple[Lookup, ...]], None] | None = None
    regression_loss: Loss = SQUARED_ERROR
    entity_keys: tuple[EntityKey, ...] = ()
    # Monotonic constraints on the targets, or on the second of two classes: 1, -1 or 0 for each input column.
    input_directions: Ints | None = None
    feature_directions: Ints | None = None  # the same for each feature, as `constrain_features` derives them

    def get_knots(self, count: int) -> Knots:
        """Return at most `count` knots for each continuous feature."""
        if self.knot_cache:
            return self.knot_cache(count)
        return Knots.from_quantiles(self.x[:, self.is_continuous], count)

    def replace_features(self, x: Floats) -> TrainingData:
        """Return the same rows with the continuous features `x`."""
        return replace(self, x=x, is_continuous=np.ones(x.shape[1], bool), knot_cache=None)

    @cached_property
    def target_mean(self) -> Floats:
        mean: Floats = self.sample_weights @ self.y / self.sample_weights.sum()
        return mean

    @property
    def loss(self) -> Loss:
        return CROSS_ENTROPY if self.is_classification else self.regression_loss
