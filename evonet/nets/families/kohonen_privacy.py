"""Keeping the nodes of a Kohonen map from revealing single training rows."""

import numpy as np

from evonet.arrays import Floats
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.kohonen import KohonenMap
from evonet.nets.neighbors import SQUARED_DISTANCE, ReferenceSet

MIN_ROWS_PER_NODE = 3


def move_nodes_off_rows(som: KohonenMap, x: Floats, raise_if_cancelled: CancelCallback) -> KohonenMap:
    """Move each node with too few rows of `x` [rows, features] away from its nearest row.

    A node on a row moves to the mean of the `MIN_ROWS_PER_NODE` nearest rows. The step shrinks with the
    node's distance from the row, so a node between two clusters stays there.
    """
    hit_counts = np.bincount(som.find_best_matching_units(x, raise_if_cancelled), minlength=len(som.centers))
    sparse_nodes = np.flatnonzero(hit_counts < MIN_ROWS_PER_NODE)
    if not len(sparse_nodes):
        return som
    references = ReferenceSet(x)
    centers = som.centers.copy()
    for block in references.iterate_blocks(len(sparse_nodes), raise_if_cancelled):
        nodes = sparse_nodes[block]
        squared_distances = references.compute_weights(centers[nodes], SQUARED_DISTANCE)[:, : len(x)]
        ranks = np.arange(min(MIN_ROWS_PER_NODE, len(x)))
        neighbors = x[np.argpartition(squared_distances, ranks, axis=1)[:, ranks]]
        nearest = neighbors[:, 0]
        offsets = neighbors.mean(axis=1) - nearest
        distances = np.linalg.norm(centers[nodes] - nearest, axis=1, keepdims=True)
        offset_lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        step_fractions = np.clip(2 - 2 * distances / np.maximum(offset_lengths, 1e-12), 0, 1)
        centers[nodes] += step_fractions * (nearest + offsets - centers[nodes])
    return KohonenMap(som.shape, centers)
