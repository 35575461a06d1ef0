"""Trains one MLP epoch by epoch, with a learning curve, stopping rules and the best epoch's weights."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.errors import InputError
from evonet.fitness.metrics import Metric, compute_row_losses
from evonet.fitness.scorer import Scorer
from evonet.fitness.table import Partition, TableEvaluator
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.base import Genes
from evonet.nets.families.mlp import build_architecture
from evonet.nets.inference import forward_float32
from evonet.nets.layers import Activation, Dense, Encode, Layer, Softmax
from evonet.nets.lookups import AnyLookup
from evonet.nets.network import Network
from evonet.nets.preprocessing.pca import reduce_dimension
from evonet.nets.training.data import TrainingData
from evonet.nets.training.driver import train_mlp
from evonet.nets.training.loss import ABSOLUTE_ERROR, CROSS_ENTROPY, SQUARED_ERROR
from evonet.nets.training.monotonic import MONOTONIC_SUBSTITUTES, constrain_features
from evonet.nets.training.trainable_mlp import FULL_BATCH_BLOCK_SIZE, TrainableMlp
from evonet.random_streams import Stream, make_rng
from evonet.workflows.train.optimizers import TRAIN_OPTIMIZERS, build_optimizer_config

logger = logging.getLogger(__name__)

ERROR_NAMES = {"squared": "RMSE", "absolute": "MAE", "cross-entropy": "log loss"}
_LOSSES = {"squared": SQUARED_ERROR, "absolute": ABSOLUTE_ERROR, "cross-entropy": CROSS_ENTROPY}
# By output activation: the factor from a class's pre-activation to its logit.
_LOGIT_GAINS = {"logistic": 1.0, "tanh": 2.0, "identity": 4.0}
_MAX_CURVE_ROWS = 10_000  # training rows on which the training error is measured


@dataclass(frozen=True)
class EpochPlan:
    """In a fold, training is monitored on the validation rows. In a stage, it runs to `last_epoch`."""

    genome: Genome
    fold_or_stage: Partition
    time_limit: float = math.inf
    last_epoch: int | None = None
    initial_network: Network | None = None


@dataclass(frozen=True, eq=False)
class EpochResult:
    network: Network  # at `epoch`, before calibration
    epoch: int
    curve: list[tuple[int, float, float | None]]  # epoch, training error, validation error
    stopped_by: str = "an interrupt"  # stored in the summary


@dataclass(frozen=True, eq=False)
class _FrozenLayers:
    """The layers before the trainable ones: the encoding, lookups, embeddings and a PCA projection."""

    encode: Encode
    lookups: tuple[AnyLookup, ...]
    layers: tuple[Layer, ...]

    def build_network(self, trainable_layers: tuple[Layer, ...] = ()) -> Network:
        return Network("mlp", self.encode, (*self.layers, *trainable_layers), lookups=self.lookups)


def get_error_name(genes: Genes, metric: Metric) -> str:
    """Return the name of the error on the learning curve."""
    return metric.label if _determines_loss(metric) else ERROR_NAMES[genes["loss"]]


def _determines_loss(metric: Metric) -> bool:
    """Return whether `metric` can only be trained with its own loss, whatever the `loss` gene."""
    return metric.is_log_scaled or not metric.training_loss.allows_least_squares


def validate_epoch_plan(genes: Genes, scorer: Scorer, is_continued: bool) -> None:
    """Raise InputError if `genes` cannot train the metric or keep the monotonic constraints of `scorer`."""
    output_activation = genes.get("output_activation", "identity")
    if _determines_loss(scorer.metric) and (output_activation != "identity" or genes["loss"] != "squared"):
        raise InputError(
            f"--metric {scorer.metric.name} sets the loss and the output. "
            "Leave out --loss and --output-activation."
        )
    if scorer.input_directions is None:
        return
    prefix = "--increasing and --decreasing"
    if is_continued:
        raise InputError(f"{prefix} need newly initialized weights. Use --retrain.")
    if genes.get("components"):
        raise InputError(f"{prefix} cannot constrain principal components. Leave out --components.")
    if not TRAIN_OPTIMIZERS[genes["algorithm"]].supports_bounds:
        names = " or ".join(name for name, optimizer in TRAIN_OPTIMIZERS.items() if optimizer.supports_bounds)
        raise InputError(f"{prefix} need --algorithm {names}.")
    if output_activation in MONOTONIC_SUBSTITUTES:
        raise InputError(f"{prefix} need a monotonic --output-activation, which {output_activation} is not.")


def train_by_epochs(
    evaluator: TableEvaluator,
    plan: EpochPlan,
    raise_if_cancelled: CancelCallback,
    on_epoch: Callable[[EpochResult], None] | None = None,
) -> EpochResult:
    """Run `plan`. After every epoch, `on_epoch` receives the best result so far, with the live curve."""
    genes = plan.genome.values
    validate_epoch_plan(genes, evaluator.scorer, plan.initial_network is not None)
    deadline = time.monotonic() + plan.time_limit
    rng = make_rng(evaluator.seed, Stream.TRAIN_EPOCHS)  # all optimizers start from the same weights
    frozen, data = _prepare_data(evaluator, plan, raise_if_cancelled)
    data = replace(data, y=_rescale_labels(data.y, data.is_classification, genes), deadline=deadline)
    initial_layers = plan.initial_network.layers[len(frozen.layers) :] if plan.initial_network else ()
    mlp = _build_mlp(data, genes, evaluator.scorer.metric, initial_layers, rng)
    early_stopping = _EarlyStopping(evaluator, plan, mlp, frozen, on_epoch)
    try:
        if not early_stopping(0):
            train_mlp(
                mlp, TRAIN_OPTIMIZERS[genes["algorithm"]], build_optimizer_config(genes), rng, early_stopping
            )
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        logger.info("Training diverged: %s", error)
        return replace(early_stopping.best, stopped_by="divergence")
    return replace(early_stopping.best, stopped_by=early_stopping.stop_reason or "convergence")


def _rescale_labels(y: Floats, is_classification: bool, genes: Genes) -> Floats:
    """Map one-hot labels to ±1 for a tanh output."""
    return 2 * y - 1 if is_classification and genes.get("output_activation") == "tanh" else y


def _prepare_data(
    evaluator: TableEvaluator, plan: EpochPlan, raise_if_cancelled: CancelCallback
) -> tuple[_FrozenLayers, TrainingData]:
    """Return the frozen layers, and the training rows as those layers output them."""
    genes = plan.genome.values
    features = evaluator.get_features(plan.genome, plan.fold_or_stage, raise_if_cancelled)
    data = evaluator.get_training_data(features, raise_if_cancelled)
    if initial := plan.initial_network:
        dense_indices = [index for index, layer in enumerate(initial.layers) if isinstance(layer, Dense)]
        frozen = _FrozenLayers(
            initial.encode, initial.lookups, initial.layers[: dense_indices[-genes["depth"] - 1]]
        )
        return frozen, data.replace_features(evaluator.predict(frozen.build_network(), features.fold.rows))
    encode, lookups, data = constrain_features(features.encode, features.lookups, data)
    data, projection = reduce_dimension(data, genes.get("components", 0))
    return _FrozenLayers(encode, lookups, projection), data


def _build_mlp(
    data: TrainingData,
    genes: Genes,
    metric: Metric,
    initial_layers: tuple[Layer, ...],
    rng: np.random.Generator,
) -> TrainableMlp:
    activation = genes.get("output_activation", "identity")
    loss = data.loss if _determines_loss(metric) else _LOSSES[genes["loss"]]
    architecture = replace(build_architecture(genes), output_activation=activation, loss=loss)
    if initial_layers:  # constraints may have replaced the activations that the genes name
        names = [layer.name for layer in initial_layers if isinstance(layer, Activation)]
        architecture = replace(architecture, activations=tuple(names[: genes["depth"]]))
    mlp = TrainableMlp(data, architecture, rng, genes.get("batch", FULL_BATCH_BLOCK_SIZE))
    # Start at the baseline, which is also where a ReLU has a nonzero derivative.
    output_bias = mlp.get_bias(mlp.parameters, len(architecture.hidden_sizes))
    if activation == "exp":
        output_bias[:] = np.log(data.target_mean)
    elif activation == "relu" or (
        activation == "identity" and not data.is_classification and loss.allows_least_squares
    ):
        output_bias[:] = data.target_mean
    _load_weights(mlp, initial_layers, genes)
    return mlp


def _load_weights(mlp: TrainableMlp, layers: tuple[Layer, ...], genes: Genes) -> None:
    """Copy the dense `layers` into `mlp`, undoing the logit gain that `_build_network` applied."""
    has_logit_gain = mlp.data.is_classification and "output_activation" in genes
    for index, layer in enumerate(layer for layer in layers if isinstance(layer, Dense)):
        is_output = index == len(mlp.architecture.hidden_sizes)
        gain = _LOGIT_GAINS[genes["output_activation"]] if is_output and has_logit_gain else 1
        mlp.get_weights(mlp.parameters, index)[:] = layer.weights / gain
        mlp.get_bias(mlp.parameters, index)[:] = layer.bias / gain


class _EarlyStopping:
    """An `IterationCallback` that records the learning curve and keeps the best epoch."""

    best: EpochResult

    def __init__(
        self,
        evaluator: TableEvaluator,
        plan: EpochPlan,
        mlp: TrainableMlp,
        frozen: _FrozenLayers,
        on_epoch: Callable[[EpochResult], None] | None,
    ) -> None:
        self.stop_reason: str | None = None
        self._scorer = evaluator.scorer
        self._plan = plan
        self._genes = plan.genome.values
        self._mlp = mlp
        self._frozen = frozen
        self._on_epoch = on_epoch
        self._curve: list[tuple[int, float, float | None]] = []
        self._best_error = math.inf
        self._best_epoch = 0
        train_rows = evaluator.get_train_rows(plan.fold_or_stage)
        train_rows = train_rows[:: 1 + len(train_rows) // _MAX_CURVE_ROWS]
        self._train_set = (train_rows, evaluator.predict(frozen.build_network(), train_rows))
        self._validation_set = None
        if isinstance(plan.fold_or_stage, int):
            validation_rows = evaluator.folds[plan.fold_or_stage][1]
            self._validation_set = (
                validation_rows,
                evaluator.predict(frozen.build_network(), validation_rows),
            )

    def __call__(self, epoch: int, loss: float = 0.0) -> bool:
        layers = self._mlp.build_layers()
        train_error = self._compute_error(layers, *self._train_set)
        validation_error = (
            self._compute_error(layers, *self._validation_set) if self._validation_set else None
        )
        if epoch and not math.isfinite(train_error + (validation_error or 0)):
            raise FloatingPointError("training diverged")
        self._curve.append((epoch, train_error, validation_error))
        # Any trained epoch replaces random initial weights, whatever its error.
        is_best_untrained = epoch == 0 or (self.best.epoch == 0 and not self._plan.initial_network)
        has_improved = validation_error is None or validation_error < self._best_error or is_best_untrained
        if has_improved and validation_error is not None:
            self._best_error = validation_error
            self._best_epoch = epoch
        if has_improved or self._genes.get("restore") == "last":
            self.best = EpochResult(self._build_network(layers), epoch, self._curve)
        if self._on_epoch:
            self._on_epoch(self.best)
        self.stop_reason = self._get_stop_reason(epoch, train_error)
        return self.stop_reason is not None

    def _get_stop_reason(self, epoch: int, train_error: float) -> str | None:
        genes = self._genes
        if epoch > 0 and self._validation_set:
            if train_error <= genes.get("target_error", -1):
                return "the target error"
            if epoch - self._best_epoch >= genes.get("patience", math.inf):
                return "a window without improvement"
        if epoch > 0 and time.monotonic() >= self._mlp.data.deadline:
            return "the time limit"
        last_epoch = genes["epochs"] if self._plan.last_epoch is None else self._plan.last_epoch
        return "the count of epochs" if epoch >= last_epoch else None

    def _compute_error(self, layers: tuple[Layer, ...], rows: Ints, features: Floats) -> float:
        """Return the error that `get_error_name` names, in the target's units."""
        scorer = self._scorer
        loss = self._genes["loss"]
        y = _rescale_labels(scorer.y[rows], scorer.is_classification, self._genes)
        outputs = forward_float32(layers, features)
        if _determines_loss(scorer.metric):
            return scorer.compute_loss(outputs, rows)
        row_errors: Floats
        if loss == "absolute":
            row_errors = np.abs(outputs - y).mean(axis=1)
        else:
            row_errors = compute_row_losses(y, outputs, loss == "cross-entropy")
        mean = float(np.average(row_errors, weights=scorer.weights[rows]))
        return scorer.targets.loss_scale * (math.sqrt(mean) if loss == "squared" else mean)

    def _build_network(self, layers: tuple[Layer, ...]) -> Network:
        if self._scorer.is_classification and not isinstance(layers[-1], Softmax):
            # Replacing the output activation by a softmax keeps the predicted class, and gives probabilities.
            *hidden_layers, output = layers[:-1] if isinstance(layers[-1], Activation) else layers
            assert isinstance(output, Dense)
            gain = _LOGIT_GAINS[self._genes["output_activation"]]
            layers = (*hidden_layers, Dense(gain * output.weights, gain * output.bias), Softmax())
        return self._frozen.build_network(layers)
