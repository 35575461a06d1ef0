"""Functions of one category as tables, with a row for each level and a last row for a missing value."""

from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.schema import Column
from evonet.nets.layers import Encode
from evonet.nets.lookups import KeyPart, Lookup


def _enumerate_levels(column: Column) -> Floats:
    return np.append(np.arange(len(column.levels)), np.nan)


def tabulate_features(encode: Encode, features: Ints, column: Column) -> Floats:
    """Return [levels + 1, features] for the `features` of `encode`, all of which read `column`."""
    selected = replace(encode.select_features(features), source=np.zeros_like(features))
    return selected.apply(_enumerate_levels(column)[:, None])


def tabulate_codes(part: KeyPart, column: Column) -> Ints:
    return part.compute_codes(_enumerate_levels(column))


def tabulate_lookup(lookup: Lookup, column: Column) -> Floats:
    """Return [levels + 1, width] for a `lookup` whose only key part reads `column`."""
    return lookup.reindex_inputs(lookup.input_indices).apply(_enumerate_levels(column)[:, None]).astype(float)
