"""Monotonic constraints, enforced by the signs of the weights.

Each unit has a direction: 1 if it never decreases when a constrained input moves in its own direction, -1 if
it never increases, and 0 if it does not depend on constrained inputs. A weight from a directed unit must have
the sign of the product of the two directions, and is 0 into an undirected unit. With nondecreasing
activations the outputs are then monotonic for all values of all inputs. Units of both directions let a ReLU
network fit concave as well as convex functions.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.layers import Encode, FeatureKind
from evonet.nets.lookups import AnyLookup
from evonet.nets.training.data import TrainingData

MONOTONIC_SUBSTITUTES = {"silu": "relu", "sine": "tanh"}  # for the activations that are not monotonic
_ORDERED_KINDS = (FeatureKind.LINEAR, FeatureKind.SOFT_CLIPPED, FeatureKind.MISSING)
_UNIT_DIRECTIONS = (1, -1, 0, 0)  # repeated along each hidden layer but the last
_LAST_UNIT_DIRECTIONS = (1, -1, 0)


def constrain_features(
    encode: Encode, lookups: Sequence[AnyLookup], data: TrainingData
) -> tuple[Encode, tuple[AnyLookup, ...], TrainingData]:
    """Drop the features that are not monotonic in a constrained input, and set `data.feature_directions`."""
    if data.input_directions is None:
        return encode, tuple(lookups), data
    input_directions = data.input_directions
    is_constrained = input_directions[encode.source] != 0
    is_encoded_retained = ~is_constrained | np.isin(encode.kind, _ORDERED_KINDS)
    is_lookup_retained = [not input_directions[lookup.input_indices].any() for lookup in lookups]
    widths = [lookup.width for lookup in lookups]
    is_retained = np.append(is_encoded_retained, np.repeat(np.array(is_lookup_retained, bool), widths))
    # A missing-value indicator is constant over all observed values, so it needs no constraint.
    directions = np.where(encode.kind <= FeatureKind.SOFT_CLIPPED, input_directions[encode.source], 0)
    directions = np.pad(directions, (0, sum(widths)))[is_retained]
    if not is_retained.all():
        encode = encode.select_features(np.flatnonzero(is_encoded_retained))
        lookups = [lookup for lookup, retained in zip(lookups, is_lookup_retained, strict=True) if retained]
        data = replace(
            data, x=data.x[:, is_retained], is_continuous=data.is_continuous[is_retained], knot_cache=None
        )
    entity_keys = tuple(
        key for key in data.entity_keys if not any(input_directions[part.source] for part in key.parts)
    )
    data = replace(data, feature_directions=directions if directions.any() else None, entity_keys=entity_keys)
    return encode, tuple(lookups), data


def assign_unit_directions(
    input_directions: Ints, layer_sizes: Sequence[int], is_classification: bool
) -> list[Ints]:
    """Return the direction of each unit in each layer. Of two classes, the second one's logit increases."""
    hidden = [np.resize(_UNIT_DIRECTIONS, size) for size in layer_sizes[1:-2]]
    hidden += [np.resize(_LAST_UNIT_DIRECTIONS, size) for size in layer_sizes[1:-1][-1:]]
    outputs = np.array([-1, 1]) if is_classification else np.ones(layer_sizes[-1], int)
    return [input_directions, *hidden, outputs]


def compute_weight_bounds(source_directions: Ints, target_directions: Ints) -> tuple[Floats, Floats]:
    """Return the lower and upper bounds [sources, targets] of one layer's weights."""
    signs = np.outer(source_directions, target_directions)
    is_free = (source_directions == 0)[:, None]
    return np.where(is_free | (signs < 0), -np.inf, 0), np.where(is_free | (signs > 0), np.inf, 0)
