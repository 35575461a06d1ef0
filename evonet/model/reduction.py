"""The outputs of an auto-associative network: components, reconstruction errors and novelty."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evonet.arrays import Floats, Ints
from evonet.nets.layers import Dense, Encode, FeatureKind
from evonet.nets.network import Network, apply_layers

PCA_FAMILY = "pca"
AUTOENCODER_FAMILY = "autoencoder"


@dataclass(frozen=True)
class Reduction:
    """How to read a model's single network, which reconstructs its own features.

    The network outputs one value for each of `get_reconstructed_features`. A residual is the feature minus
    that output, or 0 where the feature's column is missing. The reconstruction error is the mean squared
    residual, and the novelty score the mean of (residual * residual_scale)².
    """

    encoder_layer_count: int  # the components are the outputs of this many of `Network.layers`
    residual_scales: tuple[float, ...]  # the reciprocals of the residuals' root mean squares on held-out rows
    novelty_threshold: float  # a row with a higher novelty score is novel


class Reconstruction(NamedTuple):
    components: Floats  # [rows, components]
    residuals: Floats  # [rows, reconstructed features]

    @property
    def errors(self) -> Floats:
        errors: Floats = np.square(self.residuals).mean(axis=1)
        return errors

    def compute_novelty_scores(self, residual_scales: Floats | tuple[float, ...]) -> Floats:
        scores: Floats = np.square(self.residuals * np.asarray(residual_scales)).mean(axis=1)
        return scores


def get_reconstructed_features(encode: Encode) -> Ints:
    """Return the indices of all features but the missing-value indicators."""
    return np.flatnonzero(encode.kind != FeatureKind.MISSING)


def get_component_names(network: Network, reduction: Reduction) -> list[str]:
    bottleneck = network.layers[reduction.encoder_layer_count - 1]
    if not isinstance(bottleneck, Dense):
        raise ValueError(f"the encoder ends in {type(bottleneck).__name__}, expected Dense")
    return [f"component_{number}" for number in range(1, len(bottleneck.bias) + 1)]


def reconstruct_rows(network: Network, encoder_layer_count: int, x: Floats) -> Reconstruction:
    """Apply `network` to `x` [rows, inputs]."""
    features = apply_layers((network.encode,), x)
    components = apply_layers(network.layers[:encoder_layer_count], features)
    reconstructed = get_reconstructed_features(network.encode)
    residuals = features[:, reconstructed] - apply_layers(network.layers[encoder_layer_count:], components)
    residuals[np.isnan(x)[:, network.encode.source[reconstructed]]] = 0
    return Reconstruction(components, residuals)


def build_reduction_columns(network: Network, reduction: Reduction, x: Floats) -> dict[str, NDArray[Any]]:
    """Return the columns of `evonet predict`: component_1, ..., reconstruction_error and novel."""
    reconstruction = reconstruct_rows(network, reduction.encoder_layer_count, x)
    scores = reconstruction.compute_novelty_scores(reduction.residual_scales)
    return {
        **dict(zip(get_component_names(network, reduction), reconstruction.components.T, strict=True)),
        "reconstruction_error": reconstruction.errors,
        "novel": scores > reduction.novelty_threshold,
    }


def compute_column_deviations(network: Network, reduction: Reduction, x: Floats) -> tuple[Floats, Floats]:
    """Return each column's part of the novelty score, and its deviation. Both are [rows, inputs].

    A number's deviation is its value minus its reconstruction, in the column's units. A category's is its
    largest absolute one-hot residual: near 0 for the expected level, and near 1 for an unexpected one.
    """
    encode = network.encode.select_features(get_reconstructed_features(network.encode))
    residuals = reconstruct_rows(network, reduction.encoder_layer_count, x).residuals
    scores = np.zeros(x.shape)
    deviations = np.zeros(x.shape)
    for feature, column in enumerate(encode.source):
        residual = residuals[:, feature]
        scores[:, column] += np.square(residual * reduction.residual_scales[feature]) / len(encode.source)
        if encode.kind[feature] == FeatureKind.ONE_HOT:
            deviations[:, column] = np.maximum(deviations[:, column], np.abs(residual))
        else:
            deviations[:, column] = residual / encode.scale[feature]
    return scores, deviations
