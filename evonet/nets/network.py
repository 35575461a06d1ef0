"""The one network type, which every family's trainer returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol

import numpy as np

from evonet.arrays import Floats
from evonet.nets.layers import Activation, Dense, Encode, Layer, Radial, Softmax
from evonet.nets.lookups import AnyLookup

if TYPE_CHECKING:
    from evonet.data.documents import Documents

_BLOCK_ELEMENT_COUNT = 2**16  # rows are processed in blocks that fit in the CPU cache
_MIN_BLOCK_ROWS = 32
_MIN_ASSUMED_WIDTH = 64  # dense layers are not inspected, and are assumed to be this wide


class Transform(Protocol):
    def apply(self, x: Floats) -> Floats: ...


def apply_layers(layers: Sequence[Transform], x: Floats, max_width: int = 1) -> Floats:
    """Apply `layers` to `x` [rows, inputs] in blocks of rows, so that temporary memory is bounded.

    `max_width` is the widest output among transforms that are not plain layers.
    """
    width = max([x.shape[1], max_width, _MIN_ASSUMED_WIDTH, *map(_get_temporary_width, layers)])
    block_size = max(_MIN_BLOCK_ROWS, _BLOCK_ELEMENT_COUNT // width)
    blocks = []
    for start in range(0, max(len(x), 1), block_size):
        block = x[start : start + block_size]
        for layer in layers:
            block = layer.apply(block)
        blocks.append(block)
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _get_temporary_width(layer: Transform) -> int:
    if isinstance(layer, Radial):
        return len(layer.centers)
    return len(layer.source) if isinstance(layer, Encode) else 0


def _count_outputs(layer: Dense | Radial) -> int:
    return len(layer.bias if isinstance(layer, Dense) else layer.centers)


@dataclass(frozen=True)
class _InputTransform:
    network: Network
    documents: Documents | None

    def apply(self, x: Floats) -> Floats:
        return self.network.compute_features(x, self.documents)


@dataclass(frozen=True, eq=False)
class Network:
    """Maps column values [rows, inputs] to class probabilities, or to targets that `Model.head` rescales."""

    family: str
    encode: Encode
    layers: tuple[Layer, ...]
    memorized_row_count: int = 0  # training rows that the weights contain verbatim
    lookups: tuple[AnyLookup, ...] = ()

    def apply(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return the outputs for `x`, whose text columns hold indices into `documents`."""
        return apply_layers((_InputTransform(self, documents), *self.layers), x, self.feature_count)

    def compute_features(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return the input of `layers` [rows, feature_count]: the encoded features, then the lookups."""
        features = self.encode.apply(x)
        if not self.lookups:
            return features
        return np.hstack([features, *(lookup.apply(x, documents) for lookup in self.lookups)])

    @property
    def feature_count(self) -> int:
        return len(self.encode.source) + sum(lookup.width for lookup in self.lookups)

    @property
    def hidden_unit_count(self) -> int:
        sizes = [_count_outputs(layer) for layer in self.layers if isinstance(layer, Dense | Radial)]
        return sum(sizes[:-1])

    @property
    def parameter_count(self) -> int:
        layer_count = sum(layer.parameter_count for layer in (self.encode, *self.layers))
        return layer_count + sum(lookup.parameter_count for lookup in self.lookups)

    @property
    def input_indices(self) -> list[int]:
        lookup_inputs = (lookup.input_indices for lookup in self.lookups)
        return sorted(set(self.encode.source.tolist()).union(*lookup_inputs))

    def reindex_inputs(self, input_indices: Sequence[int]) -> Network:
        """Return the same network for a matrix that holds only the columns `input_indices` (ascending)."""
        source = np.searchsorted(np.asarray(input_indices, np.int64), self.encode.source)
        lookups = tuple(lookup.reindex_inputs(input_indices) for lookup in self.lookups)
        return replace(self, encode=replace(self.encode, source=source), lookups=lookups)

    def drop_unused_features(self, required_inputs: Sequence[int] = ()) -> Network:
        """Remove the features whose weights are all zero, as in GMDH, except those of `required_inputs`."""
        first, *rest = self.layers
        if not isinstance(first, Dense) or not first.weights.any():
            return self
        is_used = first.weights.any(axis=1)
        start = len(self.encode.source)
        is_used[:start] |= np.isin(self.encode.source, required_inputs)
        encode = self.encode.select_features(np.flatnonzero(is_used[:start]))
        lookups = []
        for lookup in self.lookups:
            is_output_used = is_used[start : start + lookup.width]
            if set(lookup.input_indices) & set(required_inputs):
                is_output_used[:] = True
            if is_output_used.any():
                lookups.append(lookup.select_outputs(np.flatnonzero(is_output_used)))
            start += lookup.width
        layers = (replace(first, weights=first.weights[is_used]), *rest)
        return replace(self, encode=encode, layers=layers, lookups=tuple(lookups))

    def describe(self) -> str:
        """Format the architecture, such as `MLP 7-14-3 tanh`: input columns, then the size of each layer."""
        name = "Linear" if self.family == "linear" else self.family.upper()
        weighted_layers = [layer for layer in self.layers if isinstance(layer, Dense | Radial)]
        kernel_layers = [
            layer
            for layer, next_layer in pairwise(self.layers[:-1])
            if isinstance(layer, Radial) or (isinstance(layer, Dense) and isinstance(next_layer, Softmax))
        ]
        if kernel_layers:  # the other dense layers only hold the distance metric and the calibration
            weighted_layers = [*kernel_layers, weighted_layers[-1]]
        sizes = [len(self.input_indices), *map(_count_outputs, weighted_layers)]
        activations = []
        if self.family == "mlp":
            activations = [layer.name for layer in self.layers if isinstance(layer, Activation)]
        if len(set(activations)) == 1:
            activations = activations[:1]
        return f"{name} {'-'.join(map(str, sizes))} {'/'.join(activations)}".strip()
