"""Deterministic row sampling, which keeps a report fast and reproducible."""

import numpy as np

from evonet.arrays import Ints
from evonet.model.model import Model
from evonet.nets.lookups import TextLookup
from evonet.random_streams import FIXED_SEED, make_rng

# The cost model of a prediction, in seconds per row.
_ROW_SECONDS = 5e-7
_FEATURE_SECONDS = 5e-8
_HIDDEN_UNIT_SECONDS = 8e-9
_PARAMETER_SECONDS = 1e-10
_TEXT_SECONDS = 2e-6


def estimate_row_budget(model: Model, seconds: float) -> int:
    """Estimate how many rows `model` predicts in `seconds`, without reading a clock."""
    feature_count = sum(network.feature_count for network in model.networks)
    hidden_unit_count = sum(network.hidden_unit_count for network in model.networks)
    lookups = [lookup for network in model.networks for lookup in network.lookups]
    text_count = sum(isinstance(lookup, TextLookup) for lookup in lookups)
    weight_count = model.parameter_count - sum(lookup.parameter_count for lookup in lookups)
    seconds_per_row = (
        _ROW_SECONDS
        + _FEATURE_SECONDS * feature_count
        + _HIDDEN_UNIT_SECONDS * hidden_unit_count
        + _PARAMETER_SECONDS * weight_count
        + _TEXT_SECONDS * text_count
    )
    return int(seconds / seconds_per_row)


def subsample_indices(count: int, max_count: int) -> Ints:
    """Return at most `max_count` ascending indices below `count`, the same on every call."""
    if count <= max_count:
        return np.arange(count)
    return np.sort(make_rng(FIXED_SEED).choice(count, max_count, replace=False))
