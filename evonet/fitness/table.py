"""The evaluator for tables. It also fits the networks that are saved."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.config.settings import SupervisedSettings
from evonet.data.dataset import Dataset, Split
from evonet.fitness.cache import ProcessCache
from evonet.fitness.cross_validation import cross_validate, evaluate_with_timing
from evonet.fitness.features import FeatureSet, SyntheticRows
from evonet.fitness.metrics import Metric
from evonet.fitness.partitions import Partition as Partition
from evonet.fitness.partitions import Partitions
from evonet.fitness.partitions import Stage as Stage
from evonet.fitness.row_budget import RowBudget
from evonet.fitness.scorer import Scorer
from evonet.fitness.selection_bias import compute_selection_bias
from evonet.fitness.table_costs import TableCostModel
from evonet.fitness.targets import TargetTransform
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback, no_cancel
from evonet.nets.families.base import CostEstimate
from evonet.nets.families.registry import fit_network
from evonet.nets.inference import append_lookups, forward_float32, predict_float32
from evonet.nets.network import Network
from evonet.nets.training.data import DataShape, TrainingData
from evonet.random_streams import STAGE_STREAMS, Stream

_TRIAL_OVERHEAD_COST = 1e-3
_SCORING_COST_PER_ROW = 3e-7
# In a long search of a large table, a trial starts with a preview, on a fraction of the steps or rows.
_PREVIEW_STRIDE = 8
_PREVIEW_VALIDATION_ROWS = 10_000
_PREVIEW_EFFECTIVE_ROWS = 10**6  # gives the least pruning margin: a preview passes only if it nearly ties
_MIN_PREVIEW_TRAIN_ROWS = 30_000
_MIN_PREVIEW_SECONDS = 25.0


class TableEvaluator:
    """Cross-validates genomes on a table, with all preprocessing fitted inside each fold."""

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        metric: Metric,
        seed: int,
        planned_seconds: float,
        targets: TargetTransform | None = None,
        settings: SupervisedSettings | None = None,
        refit_seconds: float = 0.0,
    ) -> None:
        """`refit_seconds` is the length of an extended run, whose final fits can use more rows."""
        self.x = dataset.x
        self.documents = dataset.documents
        self.groups = dataset.groups
        self.schema = dataset.schema
        self.seed = seed
        row_budget = RowBudget.from_split(dataset, split, planned_seconds, seed, refit_seconds)
        self.folds = row_budget.folds
        validation_folds = [validation_rows for _, validation_rows in self.folds]
        self.scorer = Scorer.from_dataset(
            dataset, split, metric, validation_folds, row_budget.train_validation, targets, settings
        )
        self.head_parameter_count = self.scorer.targets.head_parameter_count
        self.cache = ProcessCache()
        self.partitions = Partitions(dataset, row_budget, self.scorer)
        self.cost_model = TableCostModel(self.schema, self.partitions, self.scorer)
        self.has_preview = (
            planned_seconds >= _MIN_PREVIEW_SECONDS and len(self.folds[0][0]) >= _MIN_PREVIEW_TRAIN_ROWS
        )

    @property
    def checkpoint_row_counts(self) -> list[int]:
        folds = self.scorer.validation_folds
        row_counts = [sum(map(len, folds[:fold_count])) for fold_count in self.scorer.checkpoints[:-1]]
        return [_PREVIEW_EFFECTIVE_ROWS, *row_counts] if self.has_preview else row_counts

    def get_train_rows(self, partition: Partition) -> Ints:
        return self.partitions.get_train_rows(partition)

    def get_features(
        self, genome: Genome, partition: Partition, raise_if_cancelled: CancelCallback = no_cancel
    ) -> FeatureSet:
        return self.partitions.get_features(genome, partition, raise_if_cancelled)

    def get_shape(self, inputs: Sequence[int] | None = None, partition: Partition = 0) -> DataShape:
        """Return the size of a fit on `inputs`, which default to all, with default lookups and no crosses."""
        inputs = range(len(self.schema.inputs)) if inputs is None else inputs
        return self.get_genome_shape(Genome("", tuple(inputs), ()), partition)

    def get_genome_shape(self, genome: Genome, partition: Partition = 0) -> DataShape:
        return self.cost_model.get_shape(genome, partition)

    def estimate_fit(self, genome: Genome, partition: Partition = 0) -> CostEstimate:
        return self.cost_model.estimate_fit(genome, partition)

    def estimate(self, genome: Genome) -> CostEstimate:
        fit = self.estimate_fit(genome)
        scoring_cost = len(self.scorer.validation_rows) * (fit.row_cost + _SCORING_COST_PER_ROW)
        fit_count = len(self.folds) + (1 / _PREVIEW_STRIDE if self.has_preview else 0)
        cost = fit.cost * fit_count + scoring_cost + _TRIAL_OVERHEAD_COST
        return CostEstimate(cost, fit.parameter_count + self.head_parameter_count, fit.row_cost)

    def get_training_data(
        self, features: FeatureSet, raise_if_cancelled: CancelCallback, stride: int = 1
    ) -> TrainingData:
        """Return every `stride`-th training row of `features`."""
        return self.scorer.build_training_data(
            features.build_train_matrix(stride),
            features.fold.rows[::stride],
            features.is_continuous,
            raise_if_cancelled,
            knot_cache=features.get_knot_cache() if stride == 1 else None,
        )

    def fit(
        self,
        genome: Genome,
        partition: Partition,
        raise_if_cancelled: CancelCallback,
        replica: int = 0,
        on_step: Callable[[int, Network], None] | None = None,
        *,
        soft_targets: tuple[SyntheticRows, Floats] | None = None,
        deadline: float = math.inf,
    ) -> Network:
        """Train `genome` on the rows of `partition`, or on `soft_targets` for rows derived from those.

        Each `replica` has different initial weights. `deadline` is in `time.monotonic` seconds.
        """
        features = self.get_features(genome, partition, raise_if_cancelled)
        if soft_targets:
            rows, y = soft_targets
            x = features.build_synthetic_matrix(rows)
            source_rows = features.fold.rows[rows.source_indices]
            data = self.scorer.build_training_data(
                x, source_rows, features.is_continuous, raise_if_cancelled, soft_targets=y
            )
        else:
            data = self.get_training_data(features, raise_if_cancelled)
        data = replace(data, deadline=deadline)
        selected_rows = soft_targets[0].source_indices if soft_targets else slice(None)
        return self._fit_network(genome, partition, features, data, selected_rows, replica, on_step)

    def predict(self, network: Network, rows: Ints) -> Floats:
        """Return the float32 outputs [len(rows), outputs] of `network` for rows of the table."""
        return predict_float32(network, self.x, rows, self.documents)

    def predict_values(self, network: Network, x: Floats) -> Floats:
        return predict_float32(network, x, np.arange(len(x)), self.documents)

    def predict_synthetic(
        self, network: Network, genome: Genome, partition: Partition, rows: SyntheticRows
    ) -> Floats:
        """Return the outputs of `network`, fitted from `genome` on `partition`, with cross-fitted lookups."""
        features = self.get_features(genome, partition)
        x = features.build_synthetic_matrix(rows, network.encode)
        embeddings = network.lookups[len(features.lookups) :]
        return forward_float32(network.layers, append_lookups(x, embeddings, rows.x, np.arange(len(x))))

    def evaluate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        return evaluate_with_timing(
            trial,
            lambda: self._evaluate_in_stages(trial, raise_if_cancelled),
            lambda: self.estimate(trial.genome).cost / len(self.folds),
        )

    def _fit_network(
        self,
        genome: Genome,
        partition: Partition,
        features: FeatureSet,
        data: TrainingData,
        selected_rows: Ints | slice,
        replica: int = 0,
        on_step: Callable[[int, Network], None] | None = None,
    ) -> Network:
        """Train on `data`, which holds the `selected_rows` of the partition's training rows."""
        if genome.values.get("embedding"):
            keys = self.partitions.get_entity_keys(genome.inputs, partition)
            keys = tuple(replace(key, entry_indices=key.entry_indices[selected_rows]) for key in keys)
            data = replace(data, entity_keys=keys)
        stream = partition if isinstance(partition, int) else Stream.REFIT + STAGE_STREAMS[partition]
        rng = genome.make_rng(self.seed, stream, replica)
        return fit_network(
            genome.family,
            genome.values,
            features.encode,
            data,
            rng,
            lookups=features.lookups,
            on_checkpoint=on_step,
        )

    def _predict_validation(
        self, network: Network, features: FeatureSet, fold_index: int, row_count: int | None = None
    ) -> Floats:
        rows = self.folds[fold_index][1][:row_count]
        if self.scorer.input_directions is not None:  # constraints may have dropped features or lookups
            return self.predict(network, rows)
        embeddings = network.lookups[len(features.lookups) :]
        x = append_lookups(features.build_validation_matrix(row_count), embeddings, self.x, rows)
        return forward_float32(network.layers, x)

    def _evaluate_in_stages(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        """The first loss and the first pruning threshold are the preview's, if there is one."""
        if not self.has_preview:
            return self._cross_validate(trial, raise_if_cancelled)
        preview = self._evaluate_preview(trial, raise_if_cancelled)
        thresholds = trial.pruning_thresholds
        # Learned embeddings need their full training before they pay.
        if thresholds and not preview.loss <= thresholds[0] and not trial.genome.values.get("embedding"):
            return preview
        result = self._cross_validate(replace(trial, pruning_thresholds=thresholds[1:]), raise_if_cancelled)
        return replace(result, losses=(preview.loss, *result.losses))

    def _evaluate_preview(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        genome = trial.genome
        features = self.get_features(genome, 0, raise_if_cancelled)
        values = genome.values
        stride = _PREVIEW_STRIDE
        if genome.family == "mlp" and "steps" in values:
            values["steps"] = max(1, values["steps"] // _PREVIEW_STRIDE)
            # Repeating a subsample would overfit it, and favor heavy regularization.
            stride = max(1, len(features.fold.rows) // (values["steps"] * values["batch"]))
        data = self.get_training_data(features, raise_if_cancelled, stride)
        short_genome = replace(genome, genes=tuple(values.items()))
        network = self._fit_network(short_genome, 0, features, data, slice(None, None, stride))
        outputs = self._predict_validation(network, features, 0, _PREVIEW_VALIDATION_ROWS)
        loss = self.scorer.compute_loss(self.scorer.calibrate(outputs)[0], self.folds[0][1][: len(outputs)])
        cost = self.estimate(genome).cost / len(self.folds) * 2 / _PREVIEW_STRIDE  # lookups use all rows
        return self._describe_result(
            TrialResult(trial.number, genome, "stopped", (loss,), cost=cost), [network]
        )

    def _cross_validate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        genome = trial.genome
        networks: list[Network] = []

        def predict_fold(fold_index: int) -> Floats:
            features = self.get_features(genome, fold_index, raise_if_cancelled)
            data = self.get_training_data(features, raise_if_cancelled)
            networks.append(self._fit_network(genome, fold_index, features, data, slice(None)))
            return self._predict_validation(networks[-1], features, fold_index)

        validation = cross_validate(self.scorer, predict_fold, trial.pruning_thresholds)
        predictions = validation.calibrated_outputs
        result = TrialResult(
            trial.number,
            genome,
            validation.status,
            validation.losses,
            optimism=self.compute_selection_bias(len(genome.inputs), predictions),
            calibration=validation.calibration,
            cost=self.estimate(genome).cost * validation.fold_count / len(self.folds),
            predictions=predictions.astype(np.float32) if validation.is_complete else None,
        )
        return self._describe_result(result, networks)

    def _describe_result(self, result: TrialResult, networks: Sequence[Network]) -> TrialResult:
        """Add the size that the final fit of the folds' `networks` is expected to have."""
        network = networks[-1]
        memorized_row_count = max(fold_network.memorized_row_count for fold_network in networks)
        lookup_size = sum(lookup.parameter_count for lookup in network.lookups)
        parameter_count = network.parameter_count + round(lookup_size * (self.cost_model.entry_growth - 1))
        if memorized_row_count:  # the final fit has more rows to memorize
            parameter_count = max(parameter_count, self.estimate_fit(result.genome, "final").parameter_count)
        return replace(
            result,
            description=network.describe(),
            parameters=parameter_count + self.head_parameter_count,
            hidden_units=network.hidden_unit_count,
            stored_rows=memorized_row_count,
        )

    def compute_selection_bias(self, input_count: int, predictions: Floats | None = None) -> float:
        return compute_selection_bias(self.scorer, input_count, len(self.schema.inputs), predictions)
