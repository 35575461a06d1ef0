"""The evaluator for `reduce`. Its loss is the mean squared reconstruction error of the scaled features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, Split
from evonet.errors import InputError
from evonet.fitness.cross_validation import evaluate_with_timing
from evonet.fitness.leverage import estimate_leverages
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.model.reduction import PCA_FAMILY, Reconstruction, get_reconstructed_features, reconstruct_rows
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families import autoencoder
from evonet.nets.families.base import CostEstimate
from evonet.nets.layers import FeatureKind
from evonet.nets.network import Network
from evonet.nets.preprocessing.encoding import encode_features, fit_encoding
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import DataShape, TrainingData
from evonet.random_streams import make_rng

LOSS_FLOOR = 1e-3  # of a standardized column's variance
_MAX_LEVERAGE = 0.99
_MIN_VALIDATION_ROWS = 300  # a trial uses as many folds as reach this count
_MAX_FOLDS = 3
# Limits on rows times features.
_MAX_TRIAL_ELEMENTS = 1_000_000
_MAX_FINAL_ELEMENTS = 20_000_000
_MIN_ROW_LIMIT = 1000


def get_component_count(genome: Genome) -> int:
    count: int = genome.values["bottleneck"]
    return count


@dataclass(frozen=True)
class ComponentPenalty(Penalty):
    """Compares bottleneck sizes by a trial's first loss, the error of inferring a column from the others.

    A component that merely copies one noisy column can halve the reconstruction error, but not this.
    The penalty grows with the root of the component count, so each further component must save less.
    """

    component_strength: float = 0.0

    def get_adjusted_log_loss(self, result: TrialResult) -> float:
        component_penalty = self.component_strength * math.sqrt(get_component_count(result.genome))
        return math.log(result.losses[0]) + component_penalty

    def select_trial(self, results: Sequence[TrialResult]) -> TrialResult:
        """Return the trial with the best mean error for its size, at the fittest component count."""
        ranked = self.rank_eligible(results)
        component_count = get_component_count(ranked[0].genome)
        return min(
            (result for result in ranked if get_component_count(result.genome) == component_count),
            key=lambda result: (
                math.log(result.loss + self.loss_floor) + self.strength * math.log(result.parameters)
            ),
        )


@dataclass(frozen=True, eq=False)
class FittedReducer:
    network: Network
    encoder_layer_count: int
    row_count: int  # of its latest training
    parameters: Floats | None = None  # from which an autoencoder's training can continue
    target_scales: Floats | None = None  # the weights of the residuals in that training


class ReductionEvaluator:
    """All fits share one encoding, fitted without the test rows, so that their losses are comparable."""

    def __init__(self, dataset: Dataset, split: Split, seed: int) -> None:
        self.x = dataset.x
        self.seed = seed
        self._weights = dataset.weights
        encode = fit_encoding(dataset.x, split.train_validation, dataset.schema.inputs, "standard")[0]
        self.encode = encode.select_features(np.argsort(encode.kind == FeatureKind.MISSING, kind="stable"))
        self.output_count = len(get_reconstructed_features(self.encode))
        if self.output_count < 2:
            raise InputError("reduce needs at least two columns that vary among the training rows.")
        fold_count = min(_MAX_FOLDS, math.ceil(_MIN_VALIDATION_ROWS / len(split.folds[-1][1])))
        self.folds = [
            (self.limit_rows(train_rows), self.limit_rows(validation_rows))
            for train_rows, validation_rows in split.folds[-fold_count:]
        ]

    def limit_rows(self, rows: Ints, is_final: bool = False) -> Ints:
        """Return a sample of `rows` that is small enough for a trial, or for a final fit."""
        max_elements = _MAX_FINAL_ELEMENTS if is_final else _MAX_TRIAL_ELEMENTS
        max_count = max(_MIN_ROW_LIMIT, max_elements // len(self.encode.source))
        return rows[np.sort(sample_indices(len(rows), max_count, make_rng(self.seed)))]

    def get_weights(self, rows: Ints) -> Floats:
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        return np.asarray(weights / weights.mean(), np.float32)

    def estimate(self, genome: Genome) -> CostEstimate:
        fit = self.estimate_fit(genome)
        train_rows, validation_rows = self.folds[-1]
        prediction_cost = (len(train_rows) + len(validation_rows)) * fit.row_cost
        return replace(fit, cost=len(self.folds) * (fit.cost + prediction_cost))

    def estimate_fit(self, genome: Genome) -> CostEstimate:
        shape = DataShape(len(self.folds[-1][0]), len(self.encode.source), 0, self.output_count, False)
        if genome.family == PCA_FAMILY:
            return autoencoder.estimate_pca_cost(shape, genome.values)
        return autoencoder.estimate_autoencoder_cost(shape, genome.values)

    def evaluate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        return evaluate_with_timing(
            trial,
            lambda: self._cross_validate(trial, raise_if_cancelled),
            lambda: self.estimate(trial.genome).cost,
        )

    def fit(
        self,
        genome: Genome,
        rows: Ints,
        raise_if_cancelled: CancelCallback,
        previous: FittedReducer | None = None,
    ) -> FittedReducer:
        """Fit `genome` on `rows`. An autoencoder continues from `previous`, if given."""
        raise_if_cancelled()
        features = encode_features(self.encode, self.x, rows)
        data = TrainingData(
            x=features,
            y=features[:, : self.output_count],
            sample_weights=self.get_weights(rows),
            is_continuous=np.zeros(features.shape[1], bool),
            is_classification=False,
            raise_if_cancelled=raise_if_cancelled,
        )
        if genome.family == PCA_FAMILY:
            layers = autoencoder.fit_principal_components(data, get_component_count(genome))
            return FittedReducer(Network(genome.family, self.encode, layers), 1, len(rows))
        is_missing = np.isnan(self.x[np.ix_(rows, self.encode.source[: self.output_count])])
        initial_parameters = previous.parameters if previous else None
        target_scales = previous.target_scales if previous else None
        mlp = autoencoder.train_autoencoder(
            data, is_missing, genome.values, genome.make_rng(self.seed), initial_parameters, target_scales
        )
        layers, encoder_layer_count = autoencoder.build_autoencoder_layers(mlp)
        network = Network(genome.family, self.encode, layers)
        return FittedReducer(network, encoder_layer_count, len(rows), mlp.parameters, target_scales)

    def reconstruct(self, fit: FittedReducer, rows: Ints) -> Reconstruction:
        return reconstruct_rows(fit.network, fit.encoder_layer_count, self.x[rows].astype(float, copy=False))

    def compute_loss(self, fit: FittedReducer, rows: Ints) -> float:
        return float(self.compute_feature_errors(fit, rows).mean())

    def compute_feature_errors(self, fit: FittedReducer, rows: Ints) -> Floats:
        squared_residuals = np.square(self.reconstruct(fit, rows).residuals)
        errors: Floats = np.average(squared_residuals, axis=0, weights=self.get_weights(rows))
        return errors

    def compute_losses(self, genome: Genome, fit: FittedReducer, rows: Ints) -> tuple[float, float]:
        """Return the inference error and the reconstruction error on `rows`.

        The first is the geometric mean of the columns' errors if each were inferred from the others.
        As in generalized cross-validation, that is the observed error over (1 - leverage)².
        """
        feature_errors = self.compute_feature_errors(fit, rows)
        features = encode_features(self.encode, self.x, rows)
        column_indices = np.unique(self.encode.source[: self.output_count], return_inverse=True)[1]
        leverages = estimate_leverages(fit.network, features, self.output_count)
        if leverages is None:
            leverages = np.array(get_component_count(genome) / self.output_count)  # their mean
        errors = np.bincount(column_indices, feature_errors) + LOSS_FLOOR
        variances = np.bincount(column_indices, features[:, : self.output_count].var(axis=0)) + LOSS_FLOOR
        inferred_errors = errors / np.square(1 - np.clip(leverages, 0, _MAX_LEVERAGE))
        log_errors = np.log(np.minimum(inferred_errors, np.maximum(variances, errors)))
        return float(np.exp(log_errors.mean())), float(feature_errors.mean())

    def _cross_validate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        genome = trial.genome
        fold_losses = []
        for train_rows, validation_rows in self.folds:
            fit = self.fit(genome, train_rows, raise_if_cancelled)
            fold_losses.append(self.compute_losses(genome, fit, validation_rows))
        if not np.isfinite(fold_losses).all():
            raise FloatingPointError("the reconstructions are not finite")
        return TrialResult(
            trial.number,
            genome,
            "complete",
            tuple(np.mean(fold_losses, axis=0).tolist()),
            description=fit.network.describe(),
            parameters=fit.network.parameter_count,
            hidden_units=fit.network.hidden_unit_count,
            cost=self.estimate(genome).cost,
        )
