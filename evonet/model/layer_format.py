"""Layers in the model file. The tags and keys here are the stored format: never rename them."""

from typing import Any, NamedTuple

from evonet.model.array_format import ArrayReader, ArrayWriter
from evonet.nets.layers import (
    Activation,
    Decode,
    Dense,
    Encode,
    Layer,
    PiecewiseLinearEmbedding,
    Radial,
    Softmax,
    WinnerTakeAll,
)


class _LayerFormat(NamedTuple):
    tag: str
    attribute_names: dict[str, str]  # by stored key, in stored order


_TAG_KEY = "layer"
_FORMATS: dict[type[Layer], _LayerFormat] = {
    Encode: _LayerFormat("encode", {"source": "source", "kind": "kind", "shift": "shift", "scale": "scale"}),
    PiecewiseLinearEmbedding: _LayerFormat(
        "curves", {"source": "source", "starts": "starts", "knots": "knots", "values": "values"}
    ),
    Dense: _LayerFormat("dense", {"weights": "weights", "bias": "bias"}),
    Radial: _LayerFormat(
        "radial",
        {"scale": "scale", "centres": "centers", "sharpness": "sharpness", "power": "power", "bias": "bias"},
    ),
    Activation: _LayerFormat("activation", {"name": "name"}),
    Softmax: _LayerFormat("softmax", {}),
    WinnerTakeAll: _LayerFormat("winner", {}),
    Decode: _LayerFormat("decode", {"scale": "scale", "shift": "shift", "low": "low", "high": "high"}),
}
_TYPES_BY_TAG = {layer_format.tag: layer_type for layer_type, layer_format in _FORMATS.items()}


def get_layer_tag(layer: Layer) -> str:
    return _FORMATS[type(layer)].tag


def get_stored_fields(layer: Layer) -> dict[str, Any]:
    """Return the values that define `layer`, by stored key and in stored order."""
    return {key: getattr(layer, name) for key, name in _FORMATS[type(layer)].attribute_names.items()}


def serialize_layer(layer: Layer, arrays: ArrayWriter) -> dict[str, Any]:
    return {_TAG_KEY: get_layer_tag(layer), **arrays.write_fields(get_stored_fields(layer))}


def deserialize_layer(stored: dict[str, Any], arrays: ArrayReader) -> Layer:
    layer_type = _TYPES_BY_TAG[stored[_TAG_KEY]]
    fields = {key: value for key, value in stored.items() if key != _TAG_KEY}
    return layer_type(**arrays.read_fields(fields, _FORMATS[layer_type].attribute_names))
