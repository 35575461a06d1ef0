"""Auto-associative networks (Kramer 1991), and principal components as their linear case.

Both map features to a bottleneck and back to the reconstructed features, which are the data's targets.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.nets.families import mlp
from evonet.nets.families.base import CostEstimate, Gene, Genes
from evonet.nets.inference import forward_float32
from evonet.nets.layers import Activation, Dense, Layer
from evonet.nets.preprocessing.pca import fit_pca
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.data import DataShape, TrainingData
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_BATCH_SIZE = 64
_IMPUTATION_COUNT = 16  # updates of the missing targets in one training
_CONTINUATION_RATE_FACTOR = 0.3


def get_genes(component_counts: Sequence[int]) -> list[Gene]:
    """Return the genes, of which principal components have only the first."""
    return [
        Gene("bottleneck", tuple(component_counts), component_counts[0]),
        Gene("depth", (1, 2, 3), 2, size_direction=-1),  # hidden layers on each side of the bottleneck
        Gene("units", (8, 16, 24, 32, 48, 64, 96, 128, 192, 256), 32, size_direction=-1),
        Gene("activation", ("silu", "tanh", "sine", "relu"), "silu", ordered=False, mutation_weight=0.5),
        Gene("steps", mlp.STEP_COUNTS[4:], 3200, cost_direction=-1),
        Gene("rate", (0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15), 0.07),
        Gene("decay", (0.0, 0.001, 0.003, 0.01, 0.03, 0.1), 0.003),
    ]


def estimate_autoencoder_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    sizes = _build_architecture(genes).hidden_sizes
    mlp_genes = {"optimiser": "adamw", "steps": genes["steps"], "batch": _BATCH_SIZE, "depth": len(sizes)}
    for layer, size in enumerate(sizes, 1):
        mlp_genes |= {f"units{layer}": size, f"activation{layer}": genes["activation"]}
    return mlp.estimate_cost(shape, mlp_genes)


def estimate_pca_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    sizes = (shape.feature_count, genes["bottleneck"], shape.output_count)
    parameter_count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
    rank = min(shape.row_count, shape.feature_count)
    cost = shape.row_count * shape.feature_count * (5e-11 * rank + 1e-8) + 3e-10 * rank**3 + 1e-3
    return CostEstimate(cost, parameter_count, 2e-11 * parameter_count + 4e-9 * shape.feature_count)


def fit_principal_components(data: TrainingData, component_count: int) -> tuple[Layer, ...]:
    """Return the encoder and the decoder. The first features of `data` must be its targets."""
    center = data.target_mean
    axes = fit_pca(np.sqrt(data.sample_weights)[:, None] * (data.y - center), component_count).weights
    norms = np.linalg.norm(axes, axis=0)
    axes = axes / np.where(norms > 0, norms, 1)
    indicator_count = data.x.shape[1] - len(axes)
    return Dense(np.pad(axes, ((0, indicator_count), (0, 0))), -center @ axes), Dense(axes.T.copy(), center)


def train_autoencoder(
    data: TrainingData,
    is_missing: Bools,
    genes: Genes,
    rng: np.random.Generator,
    initial_parameters: Floats | None = None,
    target_scales: Floats | None = None,
) -> TrainableMlp:
    """Train from random weights, or at a lower rate from the `parameters` of an earlier result.

    Targets that `is_missing` [rows, outputs] marks follow the network's outputs, so they give no gradient.
    The loss multiplies each target's residual by its entry of `target_scales` [outputs].
    """
    scales = np.ones(data.y.shape[1], np.float32) if target_scales is None else target_scales
    data = replace(data, y=np.asarray(data.y * scales, np.float32))
    network = TrainableMlp(replace(data, y=data.y.copy()), _build_architecture(genes), rng, _BATCH_SIZE)
    learning_rate = genes["rate"]
    if initial_parameters is not None:
        network.parameters[:] = initial_parameters
        _scale_outputs(network, scales)
        learning_rate *= _CONTINUATION_RATE_FACTOR
    incomplete_rows = np.flatnonzero(is_missing.any(axis=1))

    def impute_targets(step: int = 0, loss: float = 0.0) -> None:
        outputs = forward_float32(network.build_layers(), data.x[incomplete_rows])
        targets = np.where(is_missing[incomplete_rows], outputs, data.y[incomplete_rows])
        network.arrays.y[incomplete_rows] = targets

    config = OptimizerConfig(
        genes["steps"],
        learning_rate=learning_rate,
        weight_decay=genes["decay"],
        batch_size=_BATCH_SIZE,
        counts_steps=True,
        callback_interval=max(1, genes["steps"] // _IMPUTATION_COUNT),
    )
    if len(incomplete_rows):
        impute_targets()
    train_mlp(network, OPTIMIZERS["adamw"], config, rng, impute_targets if len(incomplete_rows) else None)
    _scale_outputs(network, 1 / scales)
    return network


def _scale_outputs(network: TrainableMlp, scales: Floats) -> None:
    output_layer = len(network.architecture.hidden_sizes)
    network.get_weights(network.parameters, output_layer)[:] *= scales
    network.get_bias(network.parameters, output_layer)[:] *= scales


def build_autoencoder_layers(network: TrainableMlp) -> tuple[tuple[Layer, ...], int]:
    """Return the layers, and how many of them form the encoder.

    The bottleneck is rotated and scaled, which changes no reconstruction, so that on the training rows the
    components are centered, uncorrelated, and in descending order of variance.
    """
    layers = network.build_layers()
    index = layers.index(Activation("identity"))
    bottleneck = layers[index - 1]
    following = layers[index + 1]
    assert isinstance(bottleneck, Dense) and isinstance(following, Dense)
    components = forward_float32(layers[:index], network.data.x).astype(float)
    center = components.mean(axis=0)
    # The padding gives a full basis even if there are fewer rows than components.
    padded = np.pad(components - center, ((0, max(0, len(center) - len(components))), (0, 0)))
    rotation = fit_pca(padded, len(center)).weights.astype(float)
    bottleneck = _make_dense(bottleneck.weights @ rotation, (bottleneck.bias - center) @ rotation)
    following = _make_dense(
        np.linalg.solve(rotation, following.weights), following.bias + center @ following.weights
    )
    return (*layers[: index - 1], bottleneck, following, *layers[index + 2 :]), index


def _make_dense(weights: Floats, bias: Floats) -> Dense:
    return Dense(weights.astype(np.float32), bias.astype(np.float32))


def _build_architecture(genes: Genes) -> Architecture:
    sizes = (max(genes["units"], 2 * genes["bottleneck"]),) * genes["depth"]
    activations = (genes["activation"],) * genes["depth"]
    return Architecture((*sizes, genes["bottleneck"], *sizes), (*activations, "identity", *activations))
