"""Distances and kernel weights between rows."""

from collections.abc import Iterator

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.cancellation import CancelCallback
from evonet.nets.kernels.distances import compute_kernel_weights, compute_weighted_means
from evonet.nets.kernels.vector import ROW_MULTIPLE, round_up

SQUARED_DISTANCE = 0  # as `power`: return squared distances instead of kernel weights
_CACHE_ELEMENT_COUNT = 2**17  # weights that fit in the CPU cache
_ELEMENTS_PER_CANCEL_CHECK = 2**22
_RMS_SAMPLE_SIZE = 2000


class ReferenceSet:
    """Points [n, d] that queries are compared with. Distances to point j are times inverse_widths[j]."""

    def __init__(self, points: Floats, inverse_widths: Floats | None = None) -> None:
        self.count, dimension = points.shape
        self._columns = np.zeros((dimension + 2, round_up(self.count, 32)), np.float32)
        self._columns[:dimension, : self.count] = points.T
        self._columns[dimension] = 1
        self._columns[dimension + 1] = 1e30  # padding is far from every query
        self._columns[dimension + 1, : self.count] = np.einsum("ij,ij->i", points, points)
        if inverse_widths is not None:
            self._columns[:, : self.count] *= inverse_widths**2

    @property
    def padded_count(self) -> int:
        return int(self._columns.shape[1])

    def compute_weights(
        self, queries: Floats, power: int, self_indices: Ints | None = None, normalize: bool = False
    ) -> Floats:
        """Return `compute_kernel_weights` as [queries, padded_count]. Query i is point self_indices[i]."""
        padded_queries, padded_self_indices = _pad_queries(queries, self_indices)
        out = np.empty((len(padded_queries), self.padded_count), np.float32)
        compute_kernel_weights(padded_queries, self._columns, padded_self_indices, power, normalize, out)
        return out[: len(queries)]

    def predict_means(
        self,
        queries: Floats,
        y: Floats,
        sample_weights: Floats,
        self_indices: Ints | None,
        raise_if_cancelled: CancelCallback,
    ) -> Floats:
        """Return for each query the mean of `y` [n, outputs] under `sample_weights` and a Gaussian kernel."""
        weighted_targets = np.zeros((y.shape[1] + 1, self.padded_count), np.float32)
        weighted_targets[:-1, : self.count] = y.T * sample_weights
        weighted_targets[-1, : self.count] = sample_weights
        out = np.empty((len(queries), len(weighted_targets)), np.float32)
        for block in self.iterate_blocks(len(queries), raise_if_cancelled, _ELEMENTS_PER_CANCEL_CHECK):
            block_self_indices = None if self_indices is None else self_indices[block]
            padded_queries, padded_self_indices = _pad_queries(queries[block], block_self_indices)
            compute_weighted_means(
                padded_queries, self._columns, padded_self_indices, weighted_targets, out[block]
            )
        return out[:, :-1]

    def iterate_blocks(
        self, query_count: int, raise_if_cancelled: CancelCallback, element_count: int = _CACHE_ELEMENT_COUNT
    ) -> Iterator[slice]:
        """Yield slices of the queries whose weight matrices have about `element_count` elements."""
        block_size = round_up(element_count // self.padded_count + 1, 4 * ROW_MULTIPLE)
        for start in range(0, query_count, block_size):
            raise_if_cancelled()
            yield slice(start, start + block_size)

    def find_nearest(self, queries: Floats, raise_if_cancelled: CancelCallback) -> Ints:
        """Return the index of the nearest point to each query."""
        blocks = self.iterate_blocks(len(queries), raise_if_cancelled)
        return np.concatenate(
            [self.compute_weights(queries[block], SQUARED_DISTANCE).argmin(axis=1) for block in blocks]
        )


def _pad_queries(queries: Floats, self_indices: Ints | None) -> tuple[Floats, Ints]:
    """Lay out each query q as [-2q, |q|², 1], whose product with [p, 1, |p|²] is |q - p|²."""
    query_count, dimension = queries.shape
    padded = np.zeros((round_up(query_count, ROW_MULTIPLE), dimension + 2), np.float32)
    np.multiply(queries, -2, out=padded[:query_count, :dimension])
    padded[:query_count, dimension] = np.einsum("ij,ij->i", queries, queries)
    padded[:, dimension + 1] = 1
    padded_self_indices = np.full(len(padded), -1)
    if self_indices is not None:
        padded_self_indices[:query_count] = self_indices
    return padded, padded_self_indices


def compute_rms_distance(points: Floats) -> float:
    """Return the root mean square distance between two of `points`, or 1 if they all coincide."""
    sample = points[:: 1 + len(points) // _RMS_SAMPLE_SIZE]
    return float(np.sqrt(2 * sample.var(axis=0).sum())) or 1.0


def compute_gram_matrix(points: Floats, power: int) -> Floats:
    """Return the kernel matrix exp(-distance ** power) of `points` [n, d], with an exact diagonal."""
    return ReferenceSet(points).compute_weights(points, power, np.arange(len(points)))[:, : len(points)]
