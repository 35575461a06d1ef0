"""An additive model with one shrunken effect for each entry of each key, fitted by backfitting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.nets.cancellation import CancelCallback
from evonet.nets.kernels.backfitting import LANE_COUNT, score_prior_strengths, subtract_by_entry, sum_by_entry
from evonet.nets.preprocessing.cross_fitting import FOLD_COUNT, CrossFitting
from evonet.nets.preprocessing.keys import DEFAULT_ENTRY, MIN_ENTRY_ROWS, KeyIndex

PRIOR_STRENGTHS = np.array([0.02, 0.5, 1.5, 4, 12, 40, 150, 600], np.float32)  # in rows


@dataclass(frozen=True, eq=False)
class KeyCounts:
    """How many rows each lane has in each entry of a key. The arrays are [entries, lanes]."""

    index: KeyIndex
    row_counts: Floats  # 0 for the default entry, and where there are fewer than MIN_ENTRY_ROWS
    train_weights: Floats
    validation_weights: Floats

    @classmethod
    def from_index(cls, index: KeyIndex, cross_fitting: CrossFitting) -> KeyCounts:
        bins = index.entries * FOLD_COUNT + cross_fitting.folds

        def sum_by_fold(weights: Floats | None) -> Floats:
            sums = np.bincount(bins, weights, index.entry_count * FOLD_COUNT)
            return sums.astype(np.float32).reshape(-1, FOLD_COUNT)

        row_counts = sum_by_fold(None) @ cross_fitting.masks
        row_counts[row_counts < MIN_ENTRY_ROWS] = 0
        row_counts[DEFAULT_ENTRY] = 0
        weights = sum_by_fold(cross_fitting.weights)
        return cls(index, row_counts, weights @ cross_fitting.masks, weights @ cross_fitting.validation_masks)


class KeyEffects:
    """One key's term of the additive model. Its prior strength is chosen out of fold."""

    def __init__(self, counts: KeyCounts, cross_fitting: CrossFitting, residuals: Floats) -> None:
        """Fit the term to `residuals` [directions, rows, lanes], without changing them."""
        self.counts = counts
        self.is_retained: Bools = counts.row_counts > 0  # [entries, lanes]
        self.effects = np.zeros((len(residuals), *counts.row_counts.shape), np.float32)
        self.gain = 0.0  # the out-of-fold reduction in the sum of squared errors
        self._cross_fitting = cross_fitting
        self.prior_strengths = []
        for effects, direction in zip(self.effects, residuals, strict=True):
            train_sums = self._sum_residuals(direction, cross_fitting.masks) * self.is_retained
            gains = score_prior_strengths(
                train_sums.ravel(),
                counts.train_weights.ravel(),
                self._sum_residuals(direction, cross_fitting.validation_masks).ravel(),
                counts.validation_weights.ravel(),
                PRIOR_STRENGTHS,
            )
            self.gain += float(gains.max())
            self.prior_strengths.append(PRIOR_STRENGTHS[gains.argmax()])
            effects[:] = train_sums / (counts.train_weights + self.prior_strengths[-1])

    def subtract_from(self, residuals: Floats) -> None:
        for effects, direction in zip(self.effects, residuals, strict=True):
            subtract_by_entry(self.counts.index.entries, effects, direction)

    def refit(self, residuals: Floats) -> None:
        """Update the effects and `residuals`, from which the current effects must have been subtracted."""
        weights = self.counts.train_weights
        for effects, direction, strength in zip(self.effects, residuals, self.prior_strengths, strict=True):
            sums = self._sum_residuals(direction, self._cross_fitting.masks) + weights * effects
            changes = sums * self.is_retained / (weights + strength) - effects
            subtract_by_entry(self.counts.index.entries, changes, direction)
            effects += changes

    def compute_contributions(self) -> Floats:
        """Return [entries, lanes]: the sum of squares that each entry adds to the model's predictions."""
        return np.asarray((self.effects**2).sum(axis=0) * self.counts.train_weights)

    def _sum_residuals(self, residuals: Floats, masks: Floats) -> Floats:
        sums = np.zeros((self.counts.index.entry_count, LANE_COUNT), np.float32)
        cross_fitting = self._cross_fitting
        sum_by_entry(
            self.counts.index.entries, cross_fitting.folds, cross_fitting.weights, masks, residuals, sums
        )
        return sums


def fit_additive_model(
    keys: Sequence[KeyCounts],
    cross_fitting: CrossFitting,
    residuals: Floats,
    raise_if_cancelled: CancelCallback,
) -> list[KeyEffects]:
    """Fit a term for each of `keys` in two passes, and subtract them all from `residuals`."""
    terms = []
    for counts in keys:
        raise_if_cancelled()
        terms.append(KeyEffects(counts, cross_fitting, residuals))
        terms[-1].subtract_from(residuals)
    for term in terms:
        term.refit(residuals)
    return terms
