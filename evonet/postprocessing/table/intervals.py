"""Fitting prediction intervals whose width follows the row, from out-of-sample residuals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.fitness.significance import compute_gain_p_value
from evonet.model.intervals import IntervalModel
from evonet.nets.families.base import Genes
from evonet.nets.families.registry import fit_network
from evonet.nets.layers import Decode, Encode, FeatureKind, PiecewiseLinearEmbedding
from evonet.nets.network import Network
from evonet.nets.preprocessing.encoding import encode_features
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import TrainingData
from evonet.postprocessing.table.interval_offsets import fit_offsets
from evonet.random_streams import FIXED_SEED, make_rng

_MAX_POINTS = 30_000
_MIN_SOLE_TEST_ROWS = 5000
_SCALE_PRIOR_ROWS = (
    300  # the test row count at which the test rows get half of the weight in setting the scale
)
_MIN_SPREAD_ROWS = 600
_MAX_SPREAD_FEATURES = 400
_SPREAD_GENES: Genes = {
    "depth": 1,
    "units1": 12,
    "activation1": "silu",
    "optimiser": "adamw",
    "batch": 128,
    "rate": 0.03,
    "decay": 0.1,
    "dropout": 0.1,
    "curves": 0,
}
_SPREAD_EPOCHS = 12
_MIN_SPREAD_STEPS = 200
_SPREAD_RANGE = (0.3, 4.0)
_MAX_SPREAD_TARGET = 3.0  # winsorizes the residuals, in units of the interval's offset
_SPREAD_HOLDOUT_PERIOD = 4  # every fourth row decides whether the spread network is used
_MAX_SPREAD_P_VALUE = 0.2
_MIN_SPREAD_GAIN = 0.005  # a fraction of the interval score


@dataclass(frozen=True, eq=False)
class ResidualSample:
    """Out-of-sample predictions and the observed values, in the targets' units. A row may recur."""

    rows: Ints  # [points], into the table
    predictions: Floats  # [points, targets]
    observed: Floats  # [points, targets]
    weights: Floats  # [points]

    def select_points(self, selection: Ints | Bools) -> ResidualSample:
        return ResidualSample(
            self.rows[selection],
            self.predictions[selection],
            self.observed[selection],
            self.weights[selection],
        )

    @property
    def row_count(self) -> int:
        return len(np.unique(self.rows))


@dataclass(frozen=True, eq=False)
class IntervalFitter:
    x: Floats  # [rows, inputs] of the table
    coverage: float
    low: Floats  # [targets], the targets' bounds
    high: Floats

    def fit_intervals(
        self, sample: ResidualSample, encode: Encode | None = None, max_spread_parameters: float = math.inf
    ) -> IntervalModel:
        """Fit intervals to `sample`.

        With `encode`, a small network on its features scales them, if that lowers the interval score.
        """
        sample = sample.select_points(sample.weights > 0)
        sample = sample.select_points(sample_indices(len(sample.rows), _MAX_POINTS, make_rng(FIXED_SEED)))
        intervals = self._fit_offsets(sample, None)
        if (
            not encode
            or not 0 < len(encode.source) <= _MAX_SPREAD_FEATURES
            or sample.row_count < _MIN_SPREAD_ROWS
        ):
            return intervals
        is_held_out = np.unique(sample.rows, return_inverse=True)[1] % _SPREAD_HOLDOUT_PERIOD == 0
        spread = self._fit_spread(sample.select_points(~is_held_out), intervals, encode)
        if spread is None or spread.parameter_count > max_spread_parameters:
            return intervals
        scaled_intervals = self._fit_offsets(sample, spread)
        holdout = sample.select_points(is_held_out)
        scores = self._compute_scores(intervals, holdout)
        gains = scores - self._compute_scores(scaled_intervals, holdout)
        is_better = gains.sum() > _MIN_SPREAD_GAIN * scores.sum()
        return (
            scaled_intervals if is_better and compute_gain_p_value(gains) < _MAX_SPREAD_P_VALUE else intervals
        )

    def compute_coverage(self, intervals: IntervalModel, sample: ResidualSample) -> float:
        """Return the weighted fraction of the observed values of `sample` that are within `intervals`."""
        lower, upper = intervals.compute_bounds(self.x[sample.rows], sample.predictions)
        is_covered = (lower <= sample.observed) & (sample.observed <= upper)
        return float(np.average(is_covered.mean(axis=1), weights=sample.weights))

    def _fit_offsets(self, sample: ResidualSample, spread: Network | None) -> IntervalModel:
        target_count = sample.observed.shape[1]
        factors = (
            spread.apply(self.x[sample.rows]) if spread else np.ones((len(sample.rows), 2 * target_count))
        )
        row_count = sample.row_count
        offsets = [
            fit_offsets(
                sample.predictions[:, target],
                sample.observed[:, target],
                sample.weights,
                factors[:, 2 * target : 2 * target + 2],
                coverage=self.coverage,
                bounds=(self.low[target], self.high[target]),
                row_count=row_count,
            )
            for target in range(target_count)
        ]
        embedding = PiecewiseLinearEmbedding(
            source=np.arange(target_count),
            starts=np.cumsum([0, *(len(offset.knots) for offset in offsets)]),
            knots=np.concatenate([offset.knots for offset in offsets]),
            values=np.concatenate([offset.values for offset in offsets]),
        )
        return IntervalModel(self.coverage, embedding, self.low, self.high, spread)

    def _fit_spread(self, sample: ResidualSample, intervals: IntervalModel, encode: Encode) -> Network | None:
        """Regress each side's part of the normalized residual on the inputs.

        Its conditional mean is proportional to the local scale and, unlike a tail quantile, uses every row.
        """
        residuals = sample.observed - sample.predictions
        excesses = np.stack([-residuals, residuals], axis=2).reshape(len(residuals), -1)
        distances = intervals.offsets.apply(sample.predictions)
        if not distances.all():
            return None
        targets = np.clip(excesses / distances, 0, _MAX_SPREAD_TARGET)
        means = targets.mean(axis=0)
        deviations = targets.std(axis=0)
        if not deviations.all():
            return None
        data = TrainingData(
            encode_features(encode, self.x, sample.rows),
            ((targets - means) / deviations).astype(np.float32),
            (sample.weights / sample.weights.mean()).astype(np.float32),
            encode.kind <= FeatureKind.PERIODIC,
            is_classification=False,
        )
        steps = max(_MIN_SPREAD_STEPS, _SPREAD_EPOCHS * sample.row_count // _SPREAD_GENES["batch"])
        network = fit_network("mlp", {**_SPREAD_GENES, "steps": steps}, encode, data, make_rng(FIXED_SEED))
        ones = np.ones(len(means))
        decode = Decode(deviations / means, ones, _SPREAD_RANGE[0] * ones, _SPREAD_RANGE[1] * ones)
        return replace(network, layers=(*network.layers, decode))

    def _compute_scores(self, intervals: IntervalModel, sample: ResidualSample) -> Floats:
        """Return each distinct row's weighted interval score, with every target in units of its deviation."""
        lower, upper = intervals.compute_bounds(self.x[sample.rows], sample.predictions)
        scores = compute_interval_scores(sample.observed, lower, upper, self.coverage)
        deviations = sample.observed.std(axis=0)
        point_scores = (scores / np.where(deviations > 0, deviations, 1)).mean(axis=1) * sample.weights
        return np.bincount(np.unique(sample.rows, return_inverse=True)[1], point_scores).astype(float)


def compute_interval_scores(observed: Floats, lower: Floats, upper: Floats, coverage: float) -> Floats:
    """Return the width plus the weighted distance of a miss (Gneiting and Raftery 2007). Lower is better."""
    misses = np.maximum(lower - observed, 0) + np.maximum(observed - upper, 0)
    return np.asarray(upper - lower + 2 / (1 - coverage) * misses)


def scale_residuals(sample: ResidualSample, ratio: float, low: Floats, high: Floats) -> ResidualSample:
    """Return `sample` as a model would give it whose residuals are `ratio` times as large."""
    observed = sample.predictions + ratio * (sample.observed - sample.predictions)
    is_at_bound = (sample.observed == low) | (sample.observed == high)
    return replace(sample, observed=np.where(is_at_bound, sample.observed, np.clip(observed, low, high)))


def pool_residuals(
    validation: ResidualSample, test: ResidualSample, low: Floats, high: Floats
) -> ResidualSample:
    """Combine the out-of-fold residuals with those of the holdout fit on the test rows.

    The holdout fit had more rows than the folds, and resembles the saved model most. So many test rows are
    used alone, and otherwise they set the scale of the others as far as their count allows.
    """
    test_count = len(test.rows)
    if test_count >= _MIN_SOLE_TEST_ROWS:
        return test
    validation_error, test_error = (
        np.abs(sample.observed - sample.predictions).mean(axis=0) for sample in (validation, test)
    )
    if validation_error.all() and test_error.all():
        log_ratio = (
            np.log(test_error / validation_error).mean() * test_count / (test_count + _SCALE_PRIOR_ROWS)
        )
        validation = scale_residuals(validation, math.exp(log_ratio), low, high)
    repeat_count = len(validation.rows) / validation.row_count
    return ResidualSample(
        np.concatenate([validation.rows, test.rows]),
        np.concatenate([validation.predictions, test.predictions]),
        np.concatenate([validation.observed, test.observed]),
        np.concatenate([validation.weights / repeat_count, test.weights]),
    )
