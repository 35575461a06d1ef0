"""The training distribution of each input, as a model stores it: quantiles and frequencies, but no rows."""

from typing import NamedTuple

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.schema import Column
from evonet.model.model import Model
from evonet.nets.layers import FeatureKind
from evonet.random_streams import FIXED_SEED, make_rng

_MAX_SUPPORT_SIZE = 256  # a category with more levels is represented by a stratified sample


class Marginal(NamedTuple):
    """A discrete distribution over encoded values, with NaN for a missing one."""

    values: Floats
    probabilities: Floats

    def sample_indices(self, count: int) -> Ints:
        """Return the indices into `values` at the midpoints of `count` equally likely strata."""
        midpoints = (np.arange(count) + 0.5) / count
        return np.cumsum(self.probabilities).searchsorted(midpoints).clip(max=len(self.values) - 1)


def get_marginals(model: Model) -> list[Marginal]:
    """Return the distribution of each input of `model`. A text is represented by the empty text."""
    centers = _get_scaling_centers(model)
    return [
        _get_marginal(column, centers.get(index, column.low))
        for index, column in enumerate(model.schema.inputs)
    ]


def sample_background(marginals: list[Marginal], row_count: int) -> Floats:
    """Return a Latin hypercube sample [row_count, inputs] of `marginals`, the same on every call."""
    rng = make_rng(FIXED_SEED)
    columns = [marginal.values[rng.permutation(marginal.sample_indices(row_count))] for marginal in marginals]
    return np.stack(columns, axis=1)


def _get_marginal(column: Column, center: float) -> Marginal:
    if column.kind == "text":
        return Marginal(np.array([np.nan]), np.ones(1))
    if column.kind == "category":
        return _get_level_marginal(column)
    if not column.quantiles:  # model format 1 stores only the center of the scaling
        return Marginal(np.array([center]), np.ones(1))
    values = np.array(column.quantiles)
    probabilities = np.full(len(values), 1 / len(values))
    # Quantiles miss the tail. Giving the extreme value some probability restores the mean.
    extreme = column.high if column.mean > values.mean() else column.low
    distance = extreme - values.mean()
    tail_probability = float(np.clip((column.mean - values.mean()) / distance, 0, 1)) if distance else 0.0
    probabilities = np.append(probabilities * (1 - tail_probability), tail_probability)
    return _merge_equal_values(
        np.append(values, [extreme, np.nan]),
        np.append(probabilities * (1 - column.missing_fraction), column.missing_fraction),
    )


def _get_level_marginal(column: Column) -> Marginal:
    """Levels that the model does not list count as missing. Without counts, all are equally likely."""
    counts = np.array(column.level_counts or [1] * len(column.levels), float)
    unlisted_count = max(column.row_count - counts.sum(), 0.0) if counts.any() else 1.0
    counts = np.append(counts, unlisted_count)
    marginal = Marginal(np.append(np.arange(len(column.levels)), np.nan), counts / counts.sum())
    if len(counts) > _MAX_SUPPORT_SIZE:
        values = marginal.values[marginal.sample_indices(_MAX_SUPPORT_SIZE)]
        marginal = Marginal(values, np.full(_MAX_SUPPORT_SIZE, 1 / _MAX_SUPPORT_SIZE))
    return _merge_equal_values(*marginal)


def _merge_equal_values(values: Floats, probabilities: Floats) -> Marginal:
    is_possible = probabilities > 0
    unique_values, indices = np.unique(values[is_possible], return_inverse=True)
    return Marginal(unique_values, np.bincount(indices, probabilities[is_possible]))


def _get_scaling_centers(model: Model) -> dict[int, float]:
    centers: dict[int, float] = {}
    for network in reversed(model.networks):
        encode = network.encode
        is_scaled = encode.kind <= FeatureKind.SOFT_CLIPPED
        centers |= zip(encode.source[is_scaled].tolist(), encode.shift[is_scaled].tolist(), strict=True)
    return centers
