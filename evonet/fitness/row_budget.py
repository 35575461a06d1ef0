"""The folds and rows that a search can afford. A small table keeps all of them."""

import math
from dataclasses import dataclass

import numpy as np
import psutil

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, Split
from evonet.data.split_groups import build_split_groups
from evonet.fitness.lookup_config import has_own_lookup
from evonet.nets.preprocessing.encoding import get_max_feature_count
from evonet.random_streams import Stream, make_rng

# A fit's size is its rows times its features. It grows quickly with the time up to MAX_FIT_ELEMENTS, and
# then slowly, as far as the memory allows.
MAX_FIT_ELEMENTS = 40_000_000
_ELEMENTS_PER_SECOND = 2_000_000
_ELEMENTS_PER_SECOND_OF_LONG_RUN = 200_000
_BYTES_PER_ELEMENT = 80  # several fits at once, each with a few float32 copies
_FOLD_FRACTION = 0.4  # of a final fit's elements, in a table with lookups
_DENSE_FOLD_FRACTION = 0.1  # without lookups, a subsample ranks the candidates as well
_MIN_ROWS = 2000  # no subsample is smaller
_MAX_FOLD_VALIDATION_ROWS = 30_000
_VALIDATION_ROWS = 600  # for a search of one second; it grows with the square root of the time
_LONG_SEARCH_SECONDS = 15.0  # beyond this it grows with the time, because many trials overfit few rows
_MIN_FORWARD_FRACTION = 0.45  # of its training rows, that a time-ordered fold must have before its validation

type Fold = tuple[Ints, Ints]  # (training rows, validation rows)


@dataclass(frozen=True, eq=False)
class RowBudget:
    folds: tuple[Fold, ...]
    train_validation: Ints
    final: Ints

    @classmethod
    def from_split(
        cls, dataset: Dataset, split: Split, planned_seconds: float, seed: int, refit_seconds: float = 0.0
    ) -> RowBudget:
        """Subsample `split` for a search of `planned_seconds`, and its refits for `refit_seconds`."""
        rng = make_rng(seed, Stream.FIT_ROWS)
        columns = dataset.schema.inputs
        feature_count = sum(get_max_feature_count(column, with_target_encoding=True) for column in columns)
        has_lookups = any(map(has_own_lookup, columns))

        def subsample(rows: Ints, max_elements: float) -> Ints:
            max_rows = max(_MIN_ROWS, int(max_elements / feature_count))
            return rows if len(rows) <= max_rows else np.sort(rng.choice(rows, max_rows, replace=False))

        folds = split.folds
        if dataset.order is not None and (has_lookups or len(split.train_validation) >= _MIN_ROWS):
            order = dataset.order
            if dataset.groups is not None:  # a group is as late as its last row, as in the split
                order = build_split_groups(dataset)[0].row_groups.astype(float)
            folds = _drop_later_rows(folds, order)
        # A few thousand validation rows rank candidates well; further folds would only cost trials.
        target_rows = math.inf if split.is_user_defined else _get_validation_row_target(planned_seconds)
        cumulative_rows = np.cumsum([len(validation_rows) for _, validation_rows in folds])
        fold_count = int(np.searchsorted(cumulative_rows, 0.8 * target_rows)) + 1
        # The folds must not depend on the machine: a run may resume on another.
        elements = min(MAX_FIT_ELEMENTS, _ELEMENTS_PER_SECOND * max(planned_seconds, 2))
        train_elements = (_FOLD_FRACTION if has_lookups else _DENSE_FOLD_FRACTION) * elements
        validation_elements = min(train_elements / 4, _MAX_FOLD_VALIDATION_ROWS * feature_count)
        sampled_folds = tuple(
            (subsample(train_rows, train_elements), subsample(validation_rows, validation_elements))
            for train_rows, validation_rows in folds[:fold_count]
        )
        refit_elements = _get_refit_elements(max(planned_seconds, refit_seconds, 2))
        return cls(
            sampled_folds,
            subsample(split.train_validation, refit_elements),
            subsample(split.final, refit_elements),
        )


def _get_validation_row_target(seconds: float) -> float:
    return _VALIDATION_ROWS * math.sqrt(seconds * max(1.0, seconds / _LONG_SEARCH_SECONDS))


def _get_refit_elements(seconds: float) -> float:
    long_run_elements = min(
        _ELEMENTS_PER_SECOND_OF_LONG_RUN * seconds, psutil.virtual_memory().total / _BYTES_PER_ELEMENT
    )
    return float(max(min(MAX_FIT_ELEMENTS, _ELEMENTS_PER_SECOND * seconds), long_run_elements))


def _drop_later_rows(folds: tuple[Fold, ...], order: Floats) -> tuple[Fold, ...]:
    """Return forward-chaining folds, the latest first, so that no encoding is fitted on later rows."""
    forward_folds = []
    for train_rows, validation_rows in reversed(folds):
        earlier_rows = train_rows[order[train_rows] <= order[validation_rows].min()]
        if len(earlier_rows) >= _MIN_FORWARD_FRACTION * len(train_rows):
            forward_folds.append((earlier_rows, validation_rows))
    # The user's own validation rows may come first in time.
    return tuple(forward_folds) or folds
