"""The inner folds that keep a row's own target out of its encodings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.backfitting import LANE_COUNT
from evonet.random_streams import Stream, make_rng

FOLD_COUNT = LANE_COUNT - 1
FULL_LANE = LANE_COUNT - 1  # trains on every row, and becomes the saved table
MAX_DIRECTIONS = 16
_MIN_DIRECTION_VARIANCE = 1e-4  # relative to the first direction's
_LOG_SKEWNESS = 1.0  # a positive target that is more skewed than this is encoded on a log scale


@dataclass(frozen=True, eq=False)
class CrossFitting:
    """Lane f of an encoding is fitted without fold f, and encodes the rows of that fold."""

    folds: Ints  # [rows], int32
    masks: Floats  # [folds, lanes]: 1 if the lane trains on the fold
    weights: Floats  # [rows], with mean 1
    targets: Floats  # [directions, rows], centered, with a total variance of 1

    @classmethod
    def from_rows(
        cls, y: Floats, weights: Floats, groups: Ints | None = None, order: Floats | None = None
    ) -> CrossFitting:
        """Keep each of `groups` in one fold. With an `order`, each lane trains only on earlier folds."""
        masks = 1 - np.eye(FOLD_COUNT, LANE_COUNT)
        # Not the run's seed: in a table generated from that seed, each level could fall in a single fold.
        rng = make_rng(len(y), Stream.TARGET_ENCODING_FOLDS)
        if order is not None:
            boundaries = np.quantile(order, np.arange(1, FOLD_COUNT) / FOLD_COUNT, method="higher")
            folds = np.searchsorted(boundaries, order, "right")
            masks = np.triu(masks)
        elif groups is not None:
            distinct, group_indices = np.unique(groups, return_inverse=True)
            folds = (rng.permutation(len(distinct)) % FOLD_COUNT)[group_indices]
        else:
            folds = rng.permutation(len(y)) % FOLD_COUNT
        weights = (weights / weights.mean()).astype(np.float32)
        return cls(folds.astype(np.int32), masks.astype(np.float32), weights, _project_targets(y, weights))

    @cached_property
    def validation_masks(self) -> Floats:
        """[folds, lanes]: 1 if the lane encodes the fold."""
        return np.eye(FOLD_COUNT, LANE_COUNT, dtype=np.float32)

    def create_residuals(self) -> Floats:
        """Return [directions, rows, lanes], the residuals of the model that predicts the mean."""
        return np.repeat(self.targets[:, :, None], LANE_COUNT, axis=2)

    def compute_validation_error(self, residuals: Floats) -> float:
        """Return the out-of-fold mean squared error of `residuals` [directions, rows, lanes]."""
        out_of_fold = residuals[:, np.arange(len(self.folds)), self.folds]
        return float(((out_of_fold**2).sum(axis=0) * self.weights).mean(dtype=float))


def rescale_skewed_targets(y: Floats) -> Floats:
    """Return `y` [rows, targets] with the log of each positive, skewed target: its effects multiply."""
    centered = y - y.mean(axis=0)
    is_skewed = (centered**3).mean(axis=0) > _LOG_SKEWNESS * centered.std(axis=0) ** 3
    rescaled = np.log(y, out=y.astype(float), where=is_skewed & (y.min(axis=0) > 0))
    return np.asarray(rescaled / (rescaled.std(axis=0) + 1e-300))


def _project_targets(y: Floats, weights: Floats) -> Floats:
    """Return the leading principal components of `y` [rows, outputs], as [directions, rows]."""
    centered = y - np.average(y, axis=0, weights=weights.astype(float))
    variances, vectors = np.linalg.eigh((centered.T * weights) @ centered / len(y))
    count = int(np.clip((variances > _MIN_DIRECTION_VARIANCE * variances[-1]).sum(), 1, MAX_DIRECTIONS))
    vectors = vectors[:, ::-1][:, :count]
    # The last output decides the signs, so that they agree between folds.
    projections = (vectors * np.where(vectors[-1] < 0, -1, 1)).T @ centered.T
    return np.ascontiguousarray(projections / np.sqrt(variances[-count:].sum() + 1e-300), np.float32)
