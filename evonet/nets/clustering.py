"""k-means, for choosing the centers of kernel networks."""

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.cancellation import CancelCallback
from evonet.nets.neighbors import ReferenceSet
from evonet.nets.sampling import sample_indices

_LLOYD_ITERATIONS = 5
_TRAINING_ROWS_PER_CLUSTER = 30


def fit_k_means(
    points: Floats, cluster_count: int, rng: np.random.Generator, raise_if_cancelled: CancelCallback
) -> Ints:
    """Return the cluster of each of `points` [n, d], numbered consecutively, by Lloyd's algorithm."""
    centers = points[sample_indices(len(points), cluster_count, rng)]
    training_points = points[sample_indices(len(points), _TRAINING_ROWS_PER_CLUSTER * cluster_count, rng)]

    def assign_clusters(queries: Floats, centers: Floats) -> Ints:
        return ReferenceSet(centers).find_nearest(queries, raise_if_cancelled)

    for _ in range(_LLOYD_ITERATIONS):
        centers = compute_cluster_means(training_points, _renumber(assign_clusters(training_points, centers)))
    # The center of a singleton cluster would disclose its training row.
    has_several_rows = np.bincount(assign_clusters(points, centers), minlength=len(centers)) > 1
    centers = centers[has_several_rows] if has_several_rows.any() else centers[:1]
    return _renumber(assign_clusters(points, centers))


def _renumber(clusters: Ints) -> Ints:
    return np.unique(clusters, return_inverse=True)[1]


def compute_cluster_means(values: Floats, clusters: Ints, sample_weights: Floats | None = None) -> Floats:
    """Return [clusters, columns]: the weighted mean of `values` [n, columns] within each cluster."""
    if sample_weights is None:
        sample_weights = np.ones(len(values), np.float32)
    order = np.argsort(clusters, kind="stable")
    starts = np.searchsorted(clusters[order], np.arange(clusters.max() + 1))
    weights = sample_weights[order, None]
    means: Floats = np.add.reduceat(values[order] * weights, starts) / np.add.reduceat(weights, starts)
    return means


def count_memorized_rows(centers: Floats, points: Floats, clusters: Ints) -> int:
    """Count the `centers` that equal one of their points, as when a cluster holds copies of one row."""
    equals_center = np.isclose(centers[clusters], points, atol=1e-6).all(axis=1)
    return len(np.unique(clusters[equals_center]))
