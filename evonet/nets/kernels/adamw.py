"""AdamW steps on shuffled minibatches, optionally with Muon for the hidden layers' weights."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.backprop import backpropagate, compute_effective_weights
from evonet.nets.kernels.compiler import inner_kernel, kernel
from evonet.nets.kernels.entities import count_entity_features, update_entities
from evonet.nets.kernels.muon import apply_muon_step
from evonet.nets.kernels.workspace import TrainingArrays, Workspace

_BETA1 = 0.9
_BETA2 = 0.95
_EPSILON = 1e-8
_MAX_BIAS_CORRECTION_STEP = 300.0  # both corrections are 1 from here on
DENORMAL_GUARD = 1e-15  # added to gradients, so that idle moments do not decay into slow denormal numbers


class AdamState(NamedTuple):
    """The optimizer's arrays, which persist between kernel calls."""

    # [7, parameters]: the parameters, their learning rate scales, their weight decays, the gradient, its
    # first and second moments, and the learning rate scales again, with 0 where Muon updates instead.
    vectors: Floats
    bounds: Floats  # [2, parameters], or [2, 0] if there are none
    muon_scratch: Floats  # [4, the size of the largest layer], or [4, 0] without Muon
    entities: Floats  # as `update_entities` describes
    entity_lr_scale: float
    order: Ints  # a permutation of the rows
    sampler: Ints  # as `_draw_batch` describes


@inner_kernel
def _draw_batch(order: Ints, sampler_state: Ints, batch_size: int) -> Ints:
    """Return the next batch of an incremental Fisher-Yates shuffle of `order`, restarted each epoch.

    `sampler_state` holds the state of Knuth's linear congruential generator, and an index into `order`.
    """
    if sampler_state[1] + batch_size > len(order):
        sampler_state[1] = 0
    start = sampler_state[1]
    for i in range(start, start + batch_size):
        sampler_state[0] = sampler_state[0] * 6364136223846793005 + 1442695040888963407
        j = i + ((((sampler_state[0] >> 33) & 0x7FFFFFFF) * (len(order) - i)) >> 31)
        order[i], order[j] = order[j], order[i]
    sampler_state[1] = start + batch_size
    return order[start : start + batch_size]


@kernel
def run_adamw_steps(
    workspace: Workspace,
    state: AdamState,
    arrays: TrainingArrays,
    batch_size: int,
    first_step: int,
    learning_rates: Floats,
) -> float:
    """Take one step for each of `learning_rates`, and return their mean loss."""
    parameters = state.vectors[0]
    decays = state.vectors[2]
    gradient = state.vectors[3]
    first_moment = state.vectors[4]
    second_moment = state.vectors[5]
    lr_scales = state.vectors[6]
    widths = workspace.widths
    total_loss = 0.0
    for step in range(len(learning_rates)):
        batch = _draw_batch(state.order, state.sampler, batch_size)
        mask_offset = (state.sampler[0] >> 40) & 0xFFFFFF
        compute_effective_weights(workspace, parameters)
        total_loss += backpropagate(
            workspace, parameters, arrays, batch, 1 / batch_size, mask_offset, gradient
        )
        rate = learning_rates[step]
        t = min(first_step + step + 1.0, _MAX_BIAS_CORRECTION_STEP)
        corrected_rate = float32(rate * np.sqrt(1 - _BETA2**t) / (1 - _BETA1**t))
        for i in range(len(parameters)):
            g = gradient[i] + float32(DENORMAL_GUARD)
            first_moment[i] = float32(_BETA1) * first_moment[i] + float32(1 - _BETA1) * g
            second_moment[i] = float32(_BETA2) * second_moment[i] + float32(1 - _BETA2) * g * g
            update = (
                corrected_rate
                * lr_scales[i]
                * first_moment[i]
                / (np.sqrt(second_moment[i]) + float32(_EPSILON))
            )
            parameters[i] -= update + rate * decays[i] * parameters[i]
        for layer in range(len(widths) - 2 if state.muon_scratch.size else 0):
            offset = workspace.offsets[layer]
            apply_muon_step(
                state.vectors,
                offset,
                widths[layer],
                widths[layer + 1],
                rate,
                state.muon_scratch,
                workspace.zeros,
            )
        for i in range(state.bounds.shape[1]):
            parameters[i] = min(max(parameters[i], state.bounds[0, i]), state.bounds[1, i])
        if count_entity_features(workspace):
            start = arrays.x.shape[1] - workspace.embedded_count
            update_entities(workspace, state.entities, batch_size, start, state.entity_lr_scale * rate)
    return total_loss / len(learning_rates)
