"""Stochastic gradient descent with momentum: classic back-propagation."""

from numpy import float32

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.adamw import DENORMAL_GUARD
from evonet.nets.kernels.backprop import backpropagate, compute_effective_weights
from evonet.nets.kernels.compiler import kernel
from evonet.nets.kernels.workspace import TrainingArrays, Workspace


@kernel
def run_momentum_steps(
    workspace: Workspace,
    state: Floats,
    arrays: TrainingArrays,
    order: Ints,
    batch_size: int,
    learning_rate: float,
    momentum: float,
) -> None:
    """Take one step for each batch of `order`.

    `state` [5, parameters] holds the parameters, a mask of the trainable ones, their weight decays, the
    gradient and the previous step.
    """
    parameters = state[0]
    trainable_mask = state[1]
    decays = state[2]
    gradient = state[3]
    step = state[4]
    for start in range(0, len(order), batch_size):
        compute_effective_weights(workspace, parameters)
        # A short last batch takes a short step, so that every row has the same weight.
        batch = order[start : start + batch_size]
        backpropagate(workspace, parameters, arrays, batch, 1 / batch_size, start, gradient)
        for i in range(len(parameters)):
            g = gradient[i] + decays[i] * parameters[i] + float32(DENORMAL_GUARD)
            step[i] = float32(momentum) * step[i] - float32(learning_rate) * trainable_mask[i] * g
            parameters[i] += step[i]
