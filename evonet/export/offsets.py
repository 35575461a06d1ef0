"""Input offsets, which keep columns far from zero, such as dates, accurate in single precision.

The export subtracts the offset first, which is exact for nearby values. Its constants are then relative to
the offset, so that rounding them to float32 costs no more than it does for any other column.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from evonet.data.schema import Column
from evonet.model.model import Model
from evonet.nets.layers import FeatureKind
from evonet.nets.lookups import KeyPart, Lookup
from evonet.nets.network import Network

_MIN_OFFSET_RATIO = 8  # a column gets an offset if its center is this many times its range
_MIN_FLOAT32_STEPS = 1000  # float32 must resolve a column's range into this many steps
_BOUNDARY_MARGIN = 0.6  # in units in the last place; rounding moves a value by at most 0.5


@dataclass(frozen=True)
class InputOffset:
    value: float
    # Whether float32 cannot resolve the column, so that the subtraction must happen in double precision.
    needs_double: bool


def get_input_offsets(model: Model, has_typed_inputs: bool = False) -> dict[int, InputOffset]:
    """Return the offsets of `model` by input index. A forecaster's networks read lags, so it has none.

    With `has_typed_inputs`, the caller can pass a double, which a timestamp in hourly buckets then is.
    """
    if model.series:
        return {}
    offsets = {index: _choose_offset(column) for index, column in enumerate(model.schema.inputs)}
    if has_typed_inputs:
        lookups = [
            lookup for network in model.networks for lookup in network.lookups if isinstance(lookup, Lookup)
        ]
        for part in (part for lookup in lookups for part in lookup.parts):
            if part.kind == "cycle" and part.scale > 1 and (offset := offsets[part.source]):
                offsets[part.source] = replace(offset, needs_double=True)
    return {index: offset for index, offset in offsets.items() if offset and index != model.exposure_input}


def _choose_offset(column: Column) -> InputOffset | None:
    center = column.low / 2 + column.high / 2
    width = column.high - column.low
    if column.kind not in ("number", "date") or width <= 0 or abs(center) > np.finfo(np.float32).max:
        return None
    if column.kind == "number" and np.spacing(np.float32(abs(center))) * _MIN_FLOAT32_STEPS > width:
        return InputOffset(round(center, -math.floor(math.log10(width))), needs_double=True)
    if column.kind == "date" or abs(center) > _MIN_OFFSET_RATIO * width:
        return InputOffset(float(np.float32(center)), needs_double=False)
    return None


def subtract_offsets(model: Model, offsets: dict[int, InputOffset]) -> Model:
    """Return the model that predicts from the inputs minus `offsets` what `model` does from the inputs."""
    if not offsets:
        return model
    return model.map_networks(lambda network: _subtract_from_network(network, offsets))


def _subtract_from_network(network: Network, offsets: dict[int, InputOffset]) -> Network:
    encode = network.encode
    shift = encode.shift.astype(float)
    for feature, source in enumerate(encode.source.tolist()):
        if source in offsets:
            shift[feature] -= offsets[source].value
            if encode.kind[feature] == FeatureKind.PERIODIC:  # a small phase has a small rounding error
                shift[feature] = math.remainder(shift[feature], math.tau / encode.scale[feature])
    lookups = tuple(
        replace(lookup, parts=tuple(_subtract_from_key_part(part, offsets) for part in lookup.parts))
        if isinstance(lookup, Lookup)
        else lookup
        for lookup in network.lookups
    )
    return replace(network, encode=replace(encode, shift=shift), lookups=lookups)


def _subtract_from_key_part(part: KeyPart, offsets: dict[int, InputOffset]) -> KeyPart:
    offset = offsets.get(part.source)
    if offset is None:
        return part
    if part.kind == "cycle":
        # Rounding to float32 must not move a time that is exactly on a boundary into the bucket before it.
        margin = (
            0.0
            if offset.needs_double
            else _BOUNDARY_MARGIN * float(np.spacing(np.float32(abs(offset.value))))
        )
        return replace(
            part, shift=math.remainder(part.shift - offset.value - margin, part.period / part.scale)
        )
    # Points are rounded as the inputs are, so that equal values stay equal.
    points = part.points if offset.needs_double else part.points.astype(np.float32).astype(float)
    return replace(part, points=points - offset.value)
