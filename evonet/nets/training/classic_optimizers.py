"""The textbook optimizers of `evonet train`: back-propagation, Quickprop and delta-bar-delta."""

import numpy as np

from evonet.arrays import Floats
from evonet.nets.kernels.momentum import run_momentum_steps
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.data import TrainingData
from evonet.nets.training.objective import Objective
from evonet.nets.training.optimizer import IterationCallback, OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_STEPS_PER_CALL = 2000  # a kernel cannot be interrupted, so it returns this often
_MAX_DEFAULT_BACKPROP_RATE = 0.05
_MAX_DEFAULT_LOCAL_RULE_RATE = 0.2
_FULL_RATE_BATCH_SIZE = 16  # a smaller batch lowers the default rate in proportion
_MAX_GROWTH = 1.75  # Quickprop's μ: the limit on a step, relative to the previous one
_RATE_INCREMENT = 0.1  # delta-bar-delta's κ, in initial rates
_RATE_DECAY = 0.7  # its 1 - φ
_GRADIENT_SMOOTHING = 0.7  # its θ
_MAX_LOSS_INCREASE = 0.1  # a step that raises the loss by more than this fraction is rejected


def _get_default_rate(mlp: TrainableMlp, max_rate: float) -> float:
    """Return a stable learning rate. The loss's curvature grows with the widest layer."""
    return min(max_rate, 1 / max(mlp.layer_sizes))


def run_backprop(
    mlp: TrainableMlp, config: OptimizerConfig, rng: np.random.Generator, callback: IterationCallback | None
) -> None:
    """Run SGD with momentum. The rate moves linearly to `final_learning_rate`, by default a tenth of it."""
    batch_factor = min(1, config.batch_size / _FULL_RATE_BATCH_SIZE)
    initial_rate = config.learning_rate or _get_default_rate(mlp, _MAX_DEFAULT_BACKPROP_RATE) * batch_factor
    final_rate = initial_rate / 10 if config.final_learning_rate is None else config.final_learning_rate
    objective = Objective(mlp, config.weight_decay)
    state = np.zeros((5, len(mlp.parameters)), np.float32)
    state[0] = mlp.parameters
    state[1, objective.trainable_indices] = 1
    state[2, objective.trainable_indices] = objective.decays
    order = np.arange(len(mlp.arrays.x))
    batch_size = min(config.batch_size, len(order))
    rows_per_call = _STEPS_PER_CALL * batch_size
    for epoch, rate in enumerate(np.linspace(initial_rate, final_rate, config.iterations).tolist(), 1):
        if config.shuffle:
            rng.shuffle(order)
        for rows in np.split(order, range(rows_per_call, len(order), rows_per_call)):
            mlp.data.raise_if_cancelled()
            run_momentum_steps(
                mlp.workspace, state, mlp.arrays, rows, batch_size, rate, float(config.momentum)
            )
        mlp.parameters[:] = state[0]
        if callback and callback(epoch, np.nan):  # the kernel does not accumulate the loss
            return


def compile_backprop_kernel() -> None:
    """Compile or load the kernel of `run_backprop`."""
    rng = np.random.default_rng(0)
    ones = np.ones((2, 1), np.float32)
    data = TrainingData(ones, ones, ones[:, 0], np.ones(1, bool), is_classification=False)
    run_backprop(TrainableMlp(data, Architecture((), ()), rng), OptimizerConfig(iterations=1), rng, None)


class Quickprop:
    """Fahlman 1988: each weight jumps to the minimum of the parabola through its last two gradients."""

    def __init__(self, size: int, learning_rate: float) -> None:
        self._learning_rate = learning_rate
        self._was_gradient_step = True
        self._previous_step: Floats = np.zeros(size)
        self._previous_gradient: Floats = np.zeros(size)

    def compute_step(self, gradient: Floats) -> Floats:
        previous_step = self._previous_step
        previous_gradient = self._previous_gradient
        direction = np.sign(previous_step)
        is_descending = gradient * previous_step < 0
        # Where the gradient has hardly shrunk, the parabola's minimum is far away or does not exist.
        is_flat = is_descending & (
            gradient * direction < _MAX_GROWTH / (1 + _MAX_GROWTH) * previous_gradient * direction
        )
        secant = np.divide(
            gradient,
            previous_gradient - gradient,
            out=np.zeros_like(gradient),
            where=previous_gradient != gradient,
        )
        growth = np.where(is_flat, _MAX_GROWTH, np.clip(secant, -1, _MAX_GROWTH))
        gradient_step = np.where(is_descending | (previous_step == 0), self._learning_rate * gradient, 0)
        step: Floats = growth * previous_step - gradient_step
        self._was_gradient_step = not previous_step.any()
        self._previous_step = step
        self._previous_gradient = gradient
        return step

    def reject_step(self) -> None:
        if self._was_gradient_step:  # even a plain gradient step was too long
            self._learning_rate /= 2
        self._previous_step = np.zeros_like(self._previous_step)


class DeltaBarDelta:
    """Jacobs 1988: a weight's rate grows while its gradient keeps its sign, and shrinks when that flips."""

    def __init__(self, size: int, learning_rate: float) -> None:
        self._increment = _RATE_INCREMENT * learning_rate
        self._rates: Floats = np.full(size, learning_rate)
        self._mean_gradient: Floats = np.zeros(size)

    def compute_step(self, gradient: Floats) -> Floats:
        agreement = gradient * self._mean_gradient
        increased = np.where(agreement > 0, self._rates + self._increment, self._rates)
        self._rates = np.where(agreement < 0, _RATE_DECAY * self._rates, increased)
        self._mean_gradient = _GRADIENT_SMOOTHING * self._mean_gradient + (1 - _GRADIENT_SMOOTHING) * gradient
        return -self._rates * gradient

    def reject_step(self) -> None:
        self._rates /= 2
        self._mean_gradient[:] = 0


def run_local_rule(
    rule_type: type[Quickprop] | type[DeltaBarDelta],
    mlp: TrainableMlp,
    config: OptimizerConfig,
    rng: np.random.Generator,
    callback: IterationCallback | None,
) -> None:
    """Take full-batch steps by a rule that adapts each weight independently."""
    objective = Objective(mlp, config.weight_decay)
    point = objective.initial_point
    rule = rule_type(len(point), config.learning_rate or _get_default_rate(mlp, _MAX_DEFAULT_LOCAL_RULE_RATE))
    loss, gradient = objective(point)
    for epoch in range(1, config.iterations + 1):
        next_point = point + rule.compute_step(gradient)
        next_loss, next_gradient = objective(next_point)
        # The rules ignore interactions between weights, so the joint step can overshoot.
        if next_loss <= loss + _MAX_LOSS_INCREASE * abs(loss):
            point = next_point
            loss = next_loss
            gradient = next_gradient
        else:
            rule.reject_step()
            objective.set_parameters(point)
        if callback and callback(epoch, loss):
            return
