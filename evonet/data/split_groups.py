"""The rows that every split keeps together: a user's group, the copies of a row, or one point in time."""

import math
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, SplitLabel
from evonet.data.diagnostics import Diagnostic, format_count

DEFAULT_FOLD_COUNT = 5
_MAX_QUANTILE_STRATA = 20
_MIN_ROWS_PER_DISTINCT_ROW = 4  # from here on, copies may be separate observations
_HASH_BLOCK_ELEMENTS = 2**16


@dataclass(frozen=True, eq=False)
class SplitGroups:
    row_groups: Ints  # [rows]; in ordered data, later groups have higher indices
    sizes: Ints  # [groups]
    strata: Ints  # [groups]: the rarest class among the group's rows, or the quantile of their mean target
    is_ordered: bool

    def get_groups(self, rows: Ints) -> Ints:
        """Return the sorted indices of the groups that contain any of `rows`."""
        return np.flatnonzero(np.bincount(self.row_groups[rows]))


def build_split_groups(dataset: Dataset) -> tuple[SplitGroups, list[Diagnostic]]:
    diagnostics: list[Diagnostic] = []
    if dataset.order is not None:
        row_groups = _get_dense_ranks(dataset.order)
        if dataset.groups is not None:  # a group is as late as its last row
            user_groups = _get_dense_ranks(dataset.groups)
            last_ranks = np.zeros(user_groups.max() + 1, np.int64)
            np.maximum.at(last_ranks, user_groups, row_groups)
            row_groups = _get_dense_ranks(last_ranks[user_groups] * len(last_ranks) + user_groups)
    else:
        row_groups, diagnostics = _group_duplicates(dataset)
        if dataset.groups is not None:
            row_groups = _merge_groups(_get_dense_ranks(dataset.groups), row_groups)
    sizes = np.bincount(row_groups)
    strata = _assign_strata(dataset, row_groups, sizes)
    return SplitGroups(row_groups, sizes, strata, is_ordered=dataset.order is not None), diagnostics


def _get_dense_ranks(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _group_duplicates(dataset: Dataset) -> tuple[Ints, list[Diagnostic]]:
    """Return an index for each distinct row, in order of first appearance."""
    row_count = len(dataset.x)
    hashes = hash_rows(dataset.x, salt=0) + hash_rows(dataset.y, salt=1)
    distinct_count = 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
    if distinct_count == row_count:
        return np.arange(row_count), []
    _, first_rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    if row_count >= _MIN_ROWS_PER_DISTINCT_ROW * distinct_count:
        # With few possible rows, equal ones are separate observations, and new rows will repeat them too.
        # Keeping them together would test on combinations that training never saw.
        columns = np.hstack([dataset.x[first_rows], dataset.y[first_rows]]).T
        if sum(math.log(len(np.unique(column))) for column in columns) <= math.log(row_count):
            text = "The columns allow few distinct rows, so equal rows are split freely."
            return np.arange(row_count), [Diagnostic(text)]
    copies = format_count(row_count - distinct_count, "copy", "copies")
    text = f"Copies of a row stay on one side of every split ({copies})."
    return _get_dense_ranks(first_rows[inverse]), [Diagnostic(text)]


def hash_rows(matrix: Floats, salt: int) -> Ints:
    """Return a 64-bit hash of each row of `matrix`."""
    multipliers = np.random.default_rng(salt).integers(2**63, size=matrix.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(matrix), np.uint64)
    block_rows = max(1, _HASH_BLOCK_ELEMENTS // max(matrix.shape[1], 1))
    for start in range(0, len(matrix), block_rows):
        block = matrix[start : start + block_rows]
        bits = np.add(block, 0.0, dtype=np.float64).view(np.uint64)  # -0 becomes 0
        bits ^= bits >> 32  # integers differ only in their high bits, which a product would lose
        bits *= multipliers
        bits ^= bits >> 29
        hashes[start : start + block_rows] = bits.sum(axis=1)
    return hashes


def _merge_groups(user_groups: Ints, duplicate_groups: Ints) -> Ints:
    """Merge the `user_groups` that share a duplicated row, unless that leaves too few to split."""
    row_count = len(user_groups)
    if duplicate_groups.max() + 1 == row_count:
        return user_groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = (user_groups, row_count + duplicate_groups)
    graph = coo_array((np.ones(row_count, bool), edges), shape=(2 * row_count, 2 * row_count))
    merged = _get_dense_ranks(connected_components(graph, directed=False)[1][user_groups])
    max_size = max(row_count / DEFAULT_FOLD_COUNT, int(np.bincount(user_groups).max()))
    return merged if np.bincount(merged).max() <= max_size else user_groups


def _assign_strata(dataset: Dataset, row_groups: Ints, sizes: Ints) -> Ints:
    strata = np.zeros(len(sizes), np.int64)
    if not dataset.schema.targets:
        return strata
    y = dataset.y[:, 0]
    if dataset.schema.classes:
        classes = y.astype(np.int64)
        rarity_ranks = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
        np.maximum.at(strata, row_groups, rarity_ranks[classes])
        return strata
    means = np.bincount(row_groups, y) / sizes
    stratum_count = np.clip(len(sizes) // (2 * DEFAULT_FOLD_COUNT), 1, _MAX_QUANTILE_STRATA)
    visible_means = means
    if dataset.split_labels is not None:  # the user's test rows must not influence even the folds
        visible_means = means[np.unique(row_groups[dataset.split_labels != SplitLabel.TEST])]
    if not len(visible_means):
        return strata
    return np.searchsorted(np.quantile(visible_means, np.arange(1, stratum_count) / stratum_count), means)
