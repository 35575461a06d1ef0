"""The evaluator for feature selection. It scores input subsets by a leave-one-out PNN or GRNN."""

import copy
import math
import time
from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, Split
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families import parzen
from evonet.nets.families.base import CostEstimate
from evonet.nets.preprocessing.ranks import transform_to_ranks
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import TrainingData
from evonet.nets.training.loss import SQUARED_ERROR
from evonet.random_streams import Stream, make_rng

_SCALE_STEPS = 14  # gradient steps on the features' kernel scales
# The minimum scale relative to the largest, interpolated between these input counts.
_INPUT_COUNTS = (20, 200)
_MIN_RELATIVE_SCALES = (0.15, 0.35)
_SCALE_FACTOR = 1.3  # between the overall scales that are tried
_PRIOR_WEIGHT = 0.003  # of the class frequencies in a prediction, so that no probability is 0


class SubsetEvaluator:
    """Uses the folds of `table` instead if the user chose them, or if groups or time order would leak."""

    def __init__(self, table: TableEvaluator, dataset: Dataset, split: Split, planned_seconds: float) -> None:
        self.table = table
        self.scorer = table.scorer
        self.schema = table.schema
        # The kernel network only ranks subsets, so it needs neither the training loss nor the constraints.
        self._fold_evaluator = table
        if (
            table.scorer.input_directions is not None
            or not table.scorer.metric.training_loss.allows_least_squares
        ):
            self._fold_evaluator = copy.copy(table)
            metric = replace(table.scorer.metric, training_loss=SQUARED_ERROR)
            self._fold_evaluator.scorer = replace(table.scorer, metric=metric, input_directions=None)
        self.uses_folds = split.is_user_defined or dataset.groups is not None or dataset.order is not None
        rows = table.get_train_rows("train_validation")
        max_rows = int(np.clip(550 * planned_seconds**0.5, 1000, 6000))
        indices = np.sort(sample_indices(len(rows), max_rows, make_rng(table.seed, Stream.SELECTION_ROWS)))
        # A duplicate would predict its row. But if most rows have duplicates, so will new rows.
        values = np.hstack([table.x[rows[indices]], self.scorer.y[rows[indices]]])
        first_occurrences = np.unique(values.view(f"V{values[0].nbytes}").ravel(), return_index=True)[1]
        if 4 * len(first_occurrences) > len(values):
            indices = indices[np.sort(first_occurrences)]
        self._sample_indices = indices
        self._sample_rows = rows[indices]

    def estimate(self, genome: Genome) -> CostEstimate:
        estimate = self.table.estimate(genome)
        if self.uses_folds:
            return estimate
        row_count = len(self._sample_rows)
        pair_cost = 5e-10 + 1.5e-11 * self.table.get_shape(genome.inputs).feature_count
        cost = row_count * (4 * row_count + 600 * _SCALE_STEPS) * pair_cost + 2e-4 * _SCALE_STEPS
        return replace(estimate, cost=cost)

    def evaluate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        if self.uses_folds:
            result = self._fold_evaluator.evaluate(trial, raise_if_cancelled)
            return replace(result, hidden_units=0, predictions=None)
        start_time = time.perf_counter()
        genome = trial.genome
        smoothing = genome.values.get("smoothing")
        data, sources = self.get_features(genome.values["ranks"])
        data = replace(
            data, x=data.x[:, np.isin(sources, genome.inputs)], raise_if_cancelled=raise_if_cancelled
        )
        predictions = self._predict_leave_one_out(data, smoothing)
        if self.scorer.is_classification:
            predictions = (predictions + _PRIOR_WEIGHT * data.target_mean) / (1 + _PRIOR_WEIGHT)
        loss = self.scorer.compute_loss(predictions, self._sample_rows)
        # The scales were fitted on these same rows. As in AIC, each is charged one row.
        fitting_bias = 0 if smoothing else len(genome.inputs) / len(data.x)
        if self.scorer.is_classification:
            fitting_bias = math.log1p(fitting_bias / (loss + 1 / self.scorer.validation_row_count))
        estimate = self.estimate(genome)
        return TrialResult(
            trial.number,
            genome,
            "complete",
            (loss,),
            description=f"{genome.family.upper()} on {len(genome.inputs)} of the inputs",
            parameters=estimate.parameter_count,
            optimism=self.table.compute_selection_bias(len(genome.inputs)) + fitting_bias,
            cost=estimate.cost,
            seconds=time.perf_counter() - start_time,
        )

    def get_features(self, use_ranks: bool) -> tuple[TrainingData, Ints]:
        """Return the sampled rows with every input's features, and the input index of each feature."""

        def build_features() -> tuple[TrainingData, Ints]:
            genome = Genome("", tuple(range(len(self.schema.inputs))), (("encoding", "marginal"),))
            features = self.table.get_features(genome, "train_validation")
            weights = self.scorer.weights[self._sample_rows]
            data = TrainingData(
                features.build_train_matrix()[self._sample_indices],
                self.scorer.y[self._sample_rows],
                weights / weights.mean(),
                features.is_continuous,
                self.scorer.is_classification,
            )
            sources = features.sources
            if not use_ranks:
                return data, sources
            return transform_to_ranks(data)[0], sources[np.argsort(features.is_continuous, kind="stable")]

        return self.table.cache.get_or_create(("subset features", use_ranks), build_features)

    def _predict_leave_one_out(self, data: TrainingData, smoothing: float | None) -> Floats:
        if smoothing or not data.x.size:
            return parzen.predict_leave_one_out(data, np.full(data.x.shape[1], 0.5**0.5 / (smoothing or 1)))
        # Every subset gets the same batches, so that two scores differ only by their inputs.
        scales = parzen.fit_scales(data, _SCALE_STEPS, make_rng(self.table.seed, Stream.SELECTION_SCALES))
        # An input whose scale could vanish would be selected whenever it helped by chance.
        min_relative_scale = np.interp(len(self.schema.inputs), _INPUT_COUNTS, _MIN_RELATIVE_SCALES)
        scales = np.maximum(scales, min_relative_scale * scales.max())
        candidates = [
            parzen.predict_leave_one_out(data, scales * _SCALE_FACTOR**power) for power in (-1, 0, 1)
        ]
        wide, middle, narrow = (parzen.compute_loss(data, predictions) for predictions in candidates)
        # The vertex of the parabola through the three losses.
        power = np.clip((wide - narrow) / max(2 * (wide - 2 * middle + narrow), 1e-12), -2, 2)
        candidates.append(parzen.predict_leave_one_out(data, scales * _SCALE_FACTOR**power))
        return min(candidates, key=lambda predictions: parzen.compute_loss(data, predictions))


class CrossValidationTrial(Trial):
    """A trial that a `SubsetEvaluator` scores on the folds, as a search would."""

    def __call__(  # type: ignore[override]
        self, evaluator: SubsetEvaluator, raise_if_cancelled: CancelCallback
    ) -> TrialResult:
        return evaluator.table.evaluate(self, raise_if_cancelled)
