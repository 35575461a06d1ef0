"""The float32 forward pass that the search uses. Prediction uses the float64 `apply_layers`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.interpolation import interpolate
from evonet.nets.layers import Activation, Layer, PiecewiseLinearEmbedding, Radial, Softmax
from evonet.nets.lookups import AnyLookup
from evonet.nets.neighbors import ReferenceSet
from evonet.nets.network import Network, Transform, apply_layers
from evonet.nets.preprocessing.encoding import encode_features
from evonet.nets.preprocessing.knots import compute_knot_positions

if TYPE_CHECKING:
    from evonet.data.documents import Documents

_EXP = Activation("exp")
_PREDICTION_BLOCK_ROWS = 2**15


def predict_float32(network: Network, x: Floats, rows: Ints, documents: Documents | None = None) -> Floats:
    """Return `network.apply(x[rows], documents)` in float32."""
    outputs = []
    for block in np.split(rows, range(_PREDICTION_BLOCK_ROWS, len(rows), _PREDICTION_BLOCK_ROWS)):
        features = encode_features(network.encode, x, block)
        outputs.append(
            forward_float32(network.layers, append_lookups(features, network.lookups, x, block, documents))
        )
    return np.concatenate(outputs)


def append_lookups(
    features: Floats, lookups: Sequence[AnyLookup], x: Floats, rows: Ints, documents: Documents | None = None
) -> Floats:
    """Return float32 `features` [len(rows), features] followed by the outputs of `lookups` for `x[rows]`."""
    if not lookups:
        return features
    values = x[rows]
    outputs = [lookup.apply(values, documents) for lookup in lookups]
    return np.hstack([features, *outputs], dtype=np.float32)


def forward_float32(layers: Sequence[Layer], features: Floats) -> Floats:
    """Apply `layers` to float32 `features` [rows, features], with compiled kernels for the slowest types."""
    transforms: list[Transform] = []
    for layer in layers:
        previous = transforms[-1] if transforms else None
        if isinstance(previous, Radial) and layer in (_EXP, Softmax()):
            transforms[-1] = _FusedRadial(previous, normalize=layer != _EXP)
        elif isinstance(layer, PiecewiseLinearEmbedding):
            transforms.append(_CompiledEmbedding(layer))
        else:
            transforms.append(layer)
    max_width = max((len(layer.centers) for layer in layers if isinstance(layer, Radial)), default=0)
    return apply_layers(transforms, features, max_width)


@dataclass(frozen=True)
class _CompiledEmbedding:
    layer: PiecewiseLinearEmbedding

    def apply(self, x: Floats) -> Floats:
        layer = self.layer
        other_count = x.shape[1] - len(layer.source)
        out = np.empty((other_count + len(layer.source) * layer.values.shape[1], len(x)), np.float32)
        if other_count:
            out[:other_count] = np.delete(x, layer.source, axis=1).T
        positions = compute_knot_positions(x.T[layer.source], layer.starts, layer.knots)
        interpolate(positions, np.array(layer.starts), np.array(layer.values, np.float32), out[other_count:])
        return out.T


class _FusedRadial:
    """A `Radial` layer and the `exp` after it, or with `normalize` the `Softmax` after it."""

    def __init__(self, layer: Radial, normalize: bool) -> None:
        self._layer = layer
        self._normalize = normalize
        self._references = ReferenceSet(layer.centers, layer.sharpness ** (1 / layer.power))

    def apply(self, x: Floats) -> Floats:
        layer = self._layer
        weights = self._references.compute_weights(x * layer.scale, layer.power, normalize=self._normalize)
        weights = weights[:, : self._references.count]
        if layer.bias.any():
            weights *= np.exp(layer.bias)
        if self._normalize:
            weights /= weights.sum(axis=1, keepdims=True)
        return weights
