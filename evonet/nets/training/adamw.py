"""AdamW and Muon, with a linear warm-up and cosine decay of the learning rate."""

import math
import time

import numpy as np

from evonet.arrays import Floats
from evonet.nets.kernels.adamw import AdamState, run_adamw_steps
from evonet.nets.kernels.workspace import EntityTable, Workspace
from evonet.nets.training.optimizer import IterationCallback, OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_WARM_UP_FRACTION = 0.25
_DEFAULT_CLASSIFICATION_RATE = 0.04
_DEFAULT_REGRESSION_RATE = 0.07
_OPERATIONS_PER_CALL = 2e8  # parameters times rows: a kernel cannot be interrupted, so it returns this often


def run_adamw(
    mlp: TrainableMlp,
    config: OptimizerConfig,
    rng: np.random.Generator,
    callback: IterationCallback | None,
    uses_muon: bool = False,
) -> None:
    """Train `mlp`. When behind the data's deadline, skip steps, so that the schedule still ends at zero."""
    row_count = len(mlp.arrays.x)
    steps_per_iteration = 1 if config.counts_steps else math.ceil(row_count / config.batch_size)
    step_count = config.iterations * steps_per_iteration
    default_rate = _DEFAULT_CLASSIFICATION_RATE if mlp.data.is_classification else _DEFAULT_REGRESSION_RATE
    learning_rates = _build_schedule(config.learning_rate or default_rate, step_count)
    workspace = _add_dropout(mlp.workspace, config.dropout, rng) if config.dropout else mlp.workspace
    workspace = workspace._replace(entities=workspace.entities._replace(dropout=float(config.entity_dropout)))
    state = _build_state(mlp, config, rng, uses_muon)
    batch_size = min(config.batch_size, row_count)
    steps_per_call = max(1, int(_OPERATIONS_PER_CALL / (batch_size * len(mlp.parameters))))
    steps_per_callback = config.callback_interval * steps_per_iteration if callback else step_count
    start_time = time.monotonic()
    step = 0
    next_callback_step = min(steps_per_callback, step_count)
    while step < step_count:
        mlp.data.raise_if_cancelled()
        end = min(step + steps_per_call, next_callback_step)
        rates = learning_rates[step:end]
        loss = run_adamw_steps(workspace, state, mlp.arrays, batch_size, step, rates)
        mlp.parameters[:] = state.vectors[0]
        if not np.isfinite(loss):
            raise FloatingPointError("training diverged")
        scheduled_step = (
            step_count * (time.monotonic() - start_time) / max(mlp.data.deadline - start_time, 0.01)
        )
        step = min(max(end, int(scheduled_step)), step_count)
        if callback and step >= next_callback_step:
            next_callback_step = min(step + steps_per_callback, step_count)
            if callback(step // steps_per_iteration, loss):
                return


def _build_schedule(peak_rate: float, step_count: int) -> Floats:
    progress = (np.arange(step_count) + 0.5) / step_count
    warm_up = np.minimum(progress / _WARM_UP_FRACTION, 1)
    return np.asarray(peak_rate * warm_up * (1 + np.cos(np.pi * progress)) / 2, np.float32)


def _build_state(
    mlp: TrainableMlp, config: OptimizerConfig, rng: np.random.Generator, uses_muon: bool
) -> AdamState:
    vectors = np.zeros((7, len(mlp.parameters)), np.float32)
    vectors[0] = mlp.parameters
    vectors[[1, 6]] = mlp.lr_scales
    vectors[2] = config.weight_decay * mlp.decay_mask
    scratch_size = 0
    if uses_muon:
        scratch_size = int(np.diff(mlp.workspace.offsets).max())
        for layer in range(len(mlp.architecture.hidden_sizes)):
            mlp.get_weights(vectors[6], layer)[:] = 0
    return AdamState(
        vectors,
        bounds=np.empty((2, 0), np.float32) if mlp.bounds is None else mlp.bounds,
        muon_scratch=np.zeros((4, scratch_size), np.float32),
        entities=_build_entity_state(mlp.workspace.entities, config.entity_decay),
        entity_lr_scale=float(config.entity_lr_scale),
        order=np.arange(len(mlp.arrays.x)),
        sampler=np.array([rng.integers(2**62), 0]),
    )


def _build_entity_state(table: EntityTable, prior_precision: float) -> Floats:
    """Return the state of `update_entities`. Each of an entry's rows carries an equal part of its prior."""
    state = np.zeros((len(table.values), 2), np.float32)
    state[:, 1] = prior_precision / np.maximum(np.bincount(table.indices.ravel(), minlength=len(state)), 1)
    return state


def _add_dropout(workspace: Workspace, dropout: float, rng: np.random.Generator) -> Workspace:
    is_active = rng.random(3 * workspace.values.shape[1] + 4099, np.float32) >= dropout
    return workspace._replace(dropout_masks=np.where(is_active, np.float32(1 / (1 - dropout)), np.float32(0)))
