"""A cross-fitted ridge regression on the terms of a text column, with TF-IDF weighting."""

import numpy as np
from scipy import sparse

from evonet.arrays import Floats
from evonet.nets.kernels.backfitting import LANE_COUNT, sweep_terms
from evonet.nets.preprocessing.cross_fitting import CrossFitting
from evonet.nets.preprocessing.keys import MIN_ENTRY_ROWS

_RIDGES = (48.0, 12.0, 3.0, 0.75, 0.2)  # for a term of typical IDF, tried in this order
_TYPICAL_IDF = 5.0
_SWEEPS_PER_RIDGE = 2


class TermCounts:
    """The training rows of each term, and the sums [terms, lanes] that do not depend on the target."""

    def __init__(self, matrix: sparse.csr_array, cross_fitting: CrossFitting) -> None:
        self.matrix = matrix
        by_term = matrix.tocsc()
        self.offsets = by_term.indptr.astype(np.int64)
        self.rows = by_term.indices.astype(np.int32)
        self.row_scales = np.zeros(matrix.shape[0], np.float32)
        self.row_scales[self.rows] = by_term.data
        row_masks = cross_fitting.masks[cross_fitting.folds]
        self.masked_weights = row_masks * (cross_fitting.weights * self.row_scales)[:, None]
        self.curvatures = by_term.T @ self.masked_weights
        self.row_counts = np.rint(by_term.T @ (row_masks / np.maximum(self.row_scales, 1e-9)[:, None]))
        idf = 1 + np.log((1 + len(row_masks)) / (1 + self.row_counts))
        self.ridge_factors = (_TYPICAL_IDF / idf) ** 2


class TextEffects:
    """One text column's term of the additive model."""

    def __init__(self, counts: TermCounts, effects: Floats, ridge: float) -> None:
        self.counts = counts
        self.effects = effects  # [directions, terms, lanes]
        self.ridge = ridge
        self.is_retained = counts.row_counts >= MIN_ENTRY_ROWS  # [terms, lanes]

    @classmethod
    def fit(cls, counts: TermCounts, cross_fitting: CrossFitting, residuals: Floats) -> TextEffects:
        """Weaken the ridge while the out-of-fold error falls, and subtract the fit from `residuals`."""
        effects = np.zeros((len(residuals), counts.matrix.shape[1], LANE_COUNT), np.float32)
        model = cls(counts, effects, _RIDGES[0])
        best_error = np.inf
        for ridge in _RIDGES:  # the first direction decides for all
            candidate = cls(counts, model.effects.copy(), ridge)
            candidate_residuals = residuals[:1].copy()
            candidate.refit(candidate_residuals, _SWEEPS_PER_RIDGE)
            error = cross_fitting.compute_validation_error(candidate_residuals)
            if error >= best_error:
                break
            model = candidate
            best_error = error
            residuals[:1] = candidate_residuals
        model.refit(residuals, _SWEEPS_PER_RIDGE)
        return model

    def copy(self) -> TextEffects:
        return TextEffects(self.counts, self.effects.copy(), self.ridge)

    def refit(self, residuals: Floats, sweep_count: int) -> None:
        """Update the effects and `residuals`, from which the current effects must have been subtracted."""
        counts = self.counts
        step_sizes = self.is_retained / (counts.curvatures + self.ridge * counts.ridge_factors)
        step_sizes = step_sizes.astype(np.float32)
        for effects, direction in zip(self.effects, residuals, strict=False):
            for _ in range(sweep_count):
                sweep_terms(
                    counts.offsets,
                    counts.rows,
                    counts.row_scales,
                    counts.masked_weights,
                    counts.curvatures,
                    step_sizes,
                    effects,
                    direction,
                )

    def compute_contributions(self) -> Floats:
        """Return [terms, lanes]: the sum of squares that each term adds to the model's predictions."""
        return np.asarray((self.effects**2).sum(axis=0) * self.counts.curvatures)
