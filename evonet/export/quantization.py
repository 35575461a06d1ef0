"""Symmetric int8 quantization of a model's weights. Activations stay in floating point."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from evonet.arrays import Floats
from evonet.model.model import Model
from evonet.nets.layers import Dense, Layer, PiecewiseLinearEmbedding, Radial
from evonet.nets.lookups import AnyLookup, Lookup
from evonet.nets.network import Network

_INT8_LIMIT = 127
_MIN_ROWS = 8  # a shorter matrix stays in float32: its scales would take about what int8 saves


@dataclass(frozen=True, eq=False)
class Rescale:
    """Multiplies each feature by its `scale`, which undoes the quantization of the layer before it."""

    scale: Floats
    parameter_count = 0

    def apply(self, x: Floats) -> Floats:
        scaled: Floats = x * self.scale
        return scaled


def quantize_model(model: Model) -> Model:
    """Return `model` with int8 arrays in its networks' large layers. Only the source lowering accepts it."""
    if model.reduction is None:
        return model.map_networks(_quantize_network)
    # The bottleneck stays in float32: its outputs are the components.
    (network,) = model.networks
    count = model.reduction.encoder_layer_count
    bottleneck = network.layers[count - 1]
    assert isinstance(bottleneck, Dense)
    encoder = (*_quantize_layers(network.layers[: count - 1], network.feature_count), bottleneck)
    decoder = _quantize_layers(network.layers[count:], len(bottleneck.bias))
    reduction = replace(model.reduction, encoder_layer_count=len(encoder))
    return replace(model, networks=(replace(network, layers=encoder + decoder),), reduction=reduction)


def _quantize_network(network: Network) -> Network:
    layers = _quantize_layers(network.layers, network.feature_count)
    if not network.lookups:
        return replace(network, layers=layers)
    lookups, scales = zip(*map(_quantize_lookup, network.lookups), strict=True)
    rescale = Rescale(np.concatenate([np.ones(len(network.encode.source)), *scales]))
    return replace(network, lookups=lookups, layers=(cast(Layer, rescale), *layers))


def _quantize_layers(layers: Sequence[Layer], width: int) -> tuple[Layer, ...]:
    quantized: list[Layer | Rescale] = []
    for layer in layers:
        quantized += _quantize_layer(layer, width)
        width = layer.apply(np.zeros((1, width))).shape[1]
    return cast(tuple[Layer, ...], tuple(quantized))


def _quantize_lookup(lookup: AnyLookup) -> tuple[AnyLookup, Floats]:
    last_row = lookup.default if isinstance(lookup, Lookup) else lookup.bias
    values, scale = quantize_array(np.vstack([lookup.values, last_row]), axis=0)
    if isinstance(lookup, Lookup):
        return replace(lookup, values=values[:-1], default=values[-1]), scale
    return replace(lookup, values=values[:-1], bias=values[-1]), scale


def _quantize_layer(layer: Layer, input_width: int) -> Iterator[Layer | Rescale]:
    if isinstance(layer, Dense) and len(layer.weights) >= _MIN_ROWS:
        weights, scale = quantize_array(layer.weights, axis=0)
        yield Dense(weights, layer.bias / scale)
        yield Rescale(scale)
    elif isinstance(layer, Radial) and len(layer.centers) >= _MIN_ROWS and layer.centers.size:
        # One scale for all centers, since the distance is isotropic: |p - s q| = s |p / s - q|.
        centers, scale = quantize_array(layer.centers, axis=None)
        sharpness = layer.sharpness * scale**layer.power
        yield replace(layer, scale=layer.scale / scale, centers=centers, sharpness=sharpness)
    elif (
        isinstance(layer, PiecewiseLinearEmbedding) and len(layer.values) >= _MIN_ROWS * len(layer.source) > 0
    ):
        by_feature = [quantize_array(values, axis=0) for values in np.split(layer.values, layer.starts[1:-1])]
        feature_values, scales = zip(*by_feature, strict=True)
        yield replace(layer, values=np.concatenate(feature_values))
        yield Rescale(np.concatenate([np.ones(input_width - len(layer.source)), *scales]))
    else:
        yield layer


def quantize_array(values: Floats, axis: int | None) -> tuple[NDArray[Any], Floats]:
    """Return int8 values and a scale, whose product approximates `values`. The scale reduces `axis`."""
    largest = np.abs(values.astype(float)).max(axis=axis)
    scale = np.where(largest > np.finfo(np.float32).eps ** 2, largest / _INT8_LIMIT, 1.0)
    return np.rint(values / scale).astype(np.int8), scale
