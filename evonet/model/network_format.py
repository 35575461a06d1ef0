"""Networks and their lookups in the model file. The fields of the structs here are the stored format."""

from typing import Any

import msgspec
import numpy as np

from evonet.arrays import Floats, Ints
from evonet.model.array_format import ArrayReader, ArrayReference, ArrayWriter
from evonet.model.layer_format import deserialize_layer, serialize_layer
from evonet.nets.layers import Encode
from evonet.nets.lookups import AnyLookup, KeyKind, KeyPart, Lookup, TextLookup, count_keys
from evonet.nets.network import Network


class _StoredKeyPart(msgspec.Struct):
    source: int
    kind: KeyKind
    points: ArrayReference
    shift: float
    scale: float
    period: int
    label: str


class _StoredLookup(msgspec.Struct, tag_field="lookup", tag="key"):
    parts: list[_StoredKeyPart]
    keys: ArrayReference
    values: ArrayReference
    default: ArrayReference


class _StoredTextLookup(msgspec.Struct, tag_field="lookup", tag="text"):
    source: int
    terms: ArrayReference
    values: ArrayReference
    bias: ArrayReference


class StoredNetwork(msgspec.Struct, omit_defaults=True):
    family: str
    memorized_row_count: int = msgspec.field(name="stored_rows")
    layers: list[dict[str, Any]]
    lookups: list[_StoredLookup | _StoredTextLookup] = []


def serialize_network(network: Network, arrays: ArrayWriter) -> StoredNetwork:
    layers = [serialize_layer(layer, arrays) for layer in (network.encode, *network.layers)]
    lookups = [_serialize_lookup(lookup, arrays) for lookup in network.lookups]
    return StoredNetwork(network.family, network.memorized_row_count, layers, lookups)


def deserialize_network(stored: StoredNetwork, arrays: ArrayReader) -> Network:
    encode, *layers = (deserialize_layer(layer, arrays) for layer in stored.layers)
    if not isinstance(encode, Encode):
        raise TypeError(f"the first layer of a network is {type(encode).__name__}, expected Encode")
    lookups = tuple(_deserialize_lookup(lookup, arrays) for lookup in stored.lookups)
    return Network(stored.family, encode, tuple(layers), stored.memorized_row_count, lookups)


def _serialize_lookup(lookup: AnyLookup, arrays: ArrayWriter) -> _StoredLookup | _StoredTextLookup:
    write = arrays.write_array
    if isinstance(lookup, TextLookup):
        return _StoredTextLookup(
            int(lookup.source), write(lookup.terms), write(lookup.values), write(lookup.bias)
        )
    parts = [
        _StoredKeyPart(
            source=int(part.source),
            kind=part.kind,
            points=write(part.points),
            shift=float(part.shift),
            scale=float(part.scale),
            period=int(part.period),
            label=part.label,
        )
        for part in lookup.parts
    ]
    return _StoredLookup(parts, write(lookup.keys), write(lookup.values), write(lookup.default))


def _deserialize_lookup(stored: _StoredLookup | _StoredTextLookup, arrays: ArrayReader) -> AnyLookup:
    read = arrays.read_array
    values = read(stored.values)
    if isinstance(stored, _StoredTextLookup):
        text_lookup = TextLookup(stored.source, read(stored.terms), values, read(stored.bias))
        _validate_entries(text_lookup.terms, values, text_lookup.width, np.iinfo(np.int32).max)
        return text_lookup
    parts = tuple(
        KeyPart(part.source, part.kind, read(part.points), part.shift, part.scale, part.period, part.label)
        for part in stored.parts
    )
    lookup = Lookup(parts, read(stored.keys), values, read(stored.default))
    _validate_entries(lookup.keys, values, lookup.width, count_keys(parts))
    return lookup


def _validate_entries(keys: Ints, values: Floats, width: int, key_count: int) -> None:
    """Check what predicting one row does not: every entry of a lookup."""
    if keys.ndim != 1 or keys.dtype.kind != "i" or values.shape != (len(keys), width):
        raise ValueError(f"a lookup has keys of shape {keys.shape} and values of shape {values.shape}")
    if (np.diff(keys, prepend=-1, append=key_count) <= 0).any():
        raise ValueError(f"a lookup's keys are not strictly ascending in [0, {key_count})")
