"""Hopfield networks on ±1 states: the learning rules and asynchronous recall."""

from collections.abc import Callable

import numpy as np

from evonet.arrays import Floats

_FIELD_TOLERANCE = 1e-9  # a smaller local field is a tie, in which a neuron keeps its state


def compute_hebb_weights(patterns: Floats) -> Floats:
    """Return the outer-product weights [neurons, neurons] for `patterns` [patterns, neurons]."""
    return _remove_self_connections(patterns.T @ patterns / patterns.shape[1])


def compute_projection_weights(patterns: Floats) -> Floats:
    """Return the projection on the span of `patterns`, under which correlated patterns are stable too."""
    return _remove_self_connections(np.linalg.pinv(patterns) @ patterns)


LEARNING_RULES: dict[str, Callable[[Floats], Floats]] = {
    "hebb": compute_hebb_weights,
    "projection": compute_projection_weights,
}


def relax_state(weights: Floats, probe: Floats) -> Floats:
    """Return the fixed point reached from `probe` [neurons], in which 0 marks an unknown state.

    Each step sets the neuron that lowers the energy most, so recall is deterministic and always ends.
    """
    state = probe.astype(float)
    fields = weights @ state
    while True:
        changes = np.where(fields > 0, 1.0, -1.0) - state
        gains = changes * fields
        neuron = int(gains.argmax())
        if gains[neuron] <= _FIELD_TOLERANCE:
            return state
        state[neuron] += changes[neuron]
        fields += changes[neuron] * weights[neuron]


def _remove_self_connections(weights: Floats) -> Floats:
    np.fill_diagonal(weights, 0)
    return weights
