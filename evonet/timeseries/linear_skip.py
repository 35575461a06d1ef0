"""A linear skip connection for an MLP.

Most of a forecast is linear in its window, and an MLP learns a precise linear map slowly. So the map is
solved first, the MLP learns what remains, and extra hidden units then carry the map to the outputs.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from evonet.nets.families.base import Genes
from evonet.nets.families.registry import FAMILIES
from evonet.nets.layers import Dense, Layer
from evonet.nets.training.data import TrainingData
from evonet.nets.training.loss import SQUARED_ERROR

_RIDGE = 1.0
_PASS_THROUGH_ACTIVATIONS = ("silu", "relu", "identity")
_PASS_THROUGH_BIAS = 32.0  # moves standardized values to where those activations are the identity


def has_linear_skip(family: str, genes: Genes) -> bool:
    """Return whether `genes` ask for a skip connection, and the network can carry one."""
    if family != "mlp" or not genes.get("skip") or genes.get("curves") or genes.get("components"):
        return False
    return all(
        genes[f"activation{layer}"] in _PASS_THROUGH_ACTIVATIONS for layer in range(1, genes["depth"] + 1)
    )


def fit_linear_skip(data: TrainingData, rng: np.random.Generator) -> Dense:
    """Fit the skip connection by least squares, whatever the loss of `data`."""
    (dense,) = (
        FAMILIES["linear"].fit(replace(data, regression_loss=SQUARED_ERROR), {"ridge": _RIDGE}, rng).layers
    )
    assert isinstance(dense, Dense)
    return dense


def merge_linear_skip(layers: tuple[Layer, ...], skip: Dense, residual_scale: float) -> tuple[Layer, ...]:
    """Return the layers of skip(x) + residual_scale * mlp(x), where `layers` are those of the MLP."""
    dense_indices = [index for index, layer in enumerate(layers) if isinstance(layer, Dense)]
    identity = np.eye(len(skip.bias))
    merged = list(layers)
    for index in dense_indices:
        layer = layers[index]
        assert isinstance(layer, Dense)
        if index == dense_indices[0]:
            weights = np.hstack([layer.weights, skip.weights])
            bias = np.append(layer.bias, skip.bias + _PASS_THROUGH_BIAS)
        elif index == dense_indices[-1]:
            weights = np.vstack([residual_scale * layer.weights, identity])
            bias = residual_scale * layer.bias - _PASS_THROUGH_BIAS
        else:
            weights = block_diag(layer.weights, identity)
            bias = np.append(layer.bias, np.zeros(len(identity)))
        merged[index] = Dense(weights.astype(np.float32), bias.astype(np.float32))
    return tuple(merged)
