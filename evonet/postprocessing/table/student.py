"""Training one MLP on a teacher's soft targets."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats
from evonet.fitness.table import TableEvaluator
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.registry import estimate_cost
from evonet.nets.inference import forward_float32
from evonet.nets.layers import Dense, PiecewiseLinearEmbedding
from evonet.nets.network import Network
from evonet.postprocessing.table.divergence import compute_divergence
from evonet.postprocessing.table.learning_curve import LearningCurveRecorder
from evonet.postprocessing.table.refit import RefitResult, build_refit_result
from evonet.postprocessing.table.synthetic import SyntheticDataSpec

_IMPORTANCE_ROWS = 500
_MIN_STEPS = 200
_MAX_EPOCHS = 150
_SETUP_COST_PER_ELEMENT = 1e-8
# Weight decay acts at every step, so its product with the step count is held constant.
_TOTAL_WEIGHT_DECAY = 25.0
_MAX_WEIGHT_DECAY = 0.02
_MAX_EMBEDDING_WEIGHT_DECAY = 0.003


@dataclass(frozen=True, eq=False)
class SoftTargets:
    """A teacher's `outputs` [rows, outputs] on the rows of `synthetic_data`, the held-out ones first."""

    synthetic_data: SyntheticDataSpec
    outputs: Floats


@dataclass(frozen=True, eq=False)
class StudentFit:
    fit: RefitResult
    input_importance: Floats  # [inputs of the table]


@dataclass(frozen=True, eq=False)
class StudentTask:
    """Trains the MLP of `genome` on `soft_targets`."""

    genome: Genome
    soft_targets: SoftTargets
    cost: float  # estimated
    time_limit: float = math.inf  # seconds; the learning rate schedule is shortened to meet it
    records_curve: bool = False
    replica: int = 0

    @classmethod
    def from_budget(
        cls,
        evaluator: TableEvaluator,
        genome: Genome,
        soft_targets: SoftTargets,
        cost: float,
        time_limit: float,
    ) -> StudentTask:
        """Return the task that trains `genome` for as many steps as `cost` covers."""
        stage = soft_targets.synthetic_data.stage
        row_count = soft_targets.synthetic_data.row_count
        shape = replace(evaluator.get_genome_shape(genome, stage), row_count=row_count)
        costs = [estimate_cost("mlp", genome.values | {"steps": steps}, shape).cost for steps in (0, 1000)]
        step_cost = (costs[1] - costs[0]) / 1000
        fixed_cost = evaluator.estimate_fit(_set_genes(genome, steps=0), stage).cost
        fixed_cost += _SETUP_COST_PER_ELEMENT * row_count * shape.feature_count
        max_steps = _MAX_EPOCHS * row_count / genome.values["batch"]
        steps = int(max(_MIN_STEPS, min((cost - fixed_cost) / step_cost, max_steps)))
        max_decay = _MAX_EMBEDDING_WEIGHT_DECAY if genome.values.get("embedding") else _MAX_WEIGHT_DECAY
        weight_decay = round(min(max_decay, _TOTAL_WEIGHT_DECAY / steps), 5)
        genome = _set_genes(genome, steps=steps, decay=weight_decay)
        return cls(genome, soft_targets, fixed_cost + steps * step_cost, time_limit)

    def __call__(self, evaluator: TableEvaluator, raise_if_cancelled: CancelCallback) -> StudentFit:
        deadline = time.monotonic() + self.time_limit
        synthetic_data = self.soft_targets.synthetic_data
        stage = synthetic_data.stage
        holdout_rows, train_rows = synthetic_data.get_rows(evaluator)
        holdout_targets, train_targets = np.split(self.soft_targets.outputs, [len(holdout_rows.x)])
        recorder = LearningCurveRecorder(evaluator)
        network = evaluator.fit(
            self.genome,
            stage,
            raise_if_cancelled,
            self.replica,
            recorder if self.records_curve else None,
            soft_targets=(train_rows, train_targets),
            deadline=deadline,
        )
        holdout_outputs = evaluator.predict_synthetic(network, self.genome, stage, holdout_rows)
        source_rows = evaluator.get_train_rows(stage)[holdout_rows.source_indices]
        divergence = compute_divergence(evaluator.scorer, holdout_outputs, holdout_targets, source_rows)
        if not np.isfinite(divergence):
            raise FloatingPointError("the student's predictions are not finite")
        fit = build_refit_result(evaluator, network, stage, recorder.points)
        features = network.compute_features(holdout_rows.x[:_IMPORTANCE_ROWS], evaluator.documents)
        importance = _compute_input_importance(
            network, features.astype(np.float32), len(evaluator.schema.inputs)
        )
        return StudentFit(replace(fit, divergence=max(divergence, 0.0)), importance)


def _set_genes(genome: Genome, **values: float) -> Genome:
    return replace(genome, genes=tuple((genome.values | values).items()))


def _compute_input_importance(network: Network, features: Floats, input_count: int) -> Floats:
    """Return the variance that each input contributes to the first hidden layer, given its `features`."""
    feature_count = features.shape[1]
    source_features = np.arange(feature_count)
    for layer in network.layers:
        if not isinstance(layer, PiecewiseLinearEmbedding):
            break
        features = forward_float32([layer], features)
        embedded_features = np.repeat(source_features[layer.source], layer.values.shape[1])
        source_features = np.append(np.delete(source_features, layer.source), embedded_features)
    weights = next(layer.weights for layer in network.layers if isinstance(layer, Dense))
    variances = np.bincount(source_features, features.var(axis=0) * (weights**2).sum(axis=1), feature_count)
    start = len(network.encode.source)
    importance = np.bincount(network.encode.source, variances[:start], input_count).astype(float)
    for lookup in network.lookups:
        importance[lookup.input_indices] += variances[start : start + lookup.width].sum()
        start += lookup.width
    return importance
