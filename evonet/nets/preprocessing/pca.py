"""Principal component analysis as a dense layer."""

import numpy as np

from evonet.arrays import Floats
from evonet.nets.layers import Dense
from evonet.nets.training.data import TrainingData


def fit_pca(x: Floats, component_count: int) -> Dense:
    """Return the projection of `x` [rows, features] on its leading components, with a mean variance of 1."""
    center = x.mean(axis=0)
    centered = (x - center).astype(float)
    is_tall = len(x) >= x.shape[1]
    gram = centered.T @ centered if is_tall else centered @ centered.T
    variances, vectors = np.linalg.eigh(gram / len(x))
    variances = np.maximum(variances[::-1][:component_count], 1e-12)
    vectors = vectors[:, ::-1][:, :component_count]
    axes = vectors if is_tall else centered.T @ vectors / np.sqrt(variances * len(x))
    weights = (axes / np.sqrt(variances.mean())).astype(np.float32)
    return Dense(weights, -center @ weights)


def reduce_dimension(data: TrainingData, component_count: int) -> tuple[TrainingData, tuple[Dense, ...]]:
    """Project `data` on `component_count` components, unless that is 0 or no fewer than its features."""
    if not 0 < component_count < data.x.shape[1]:
        return data, ()
    projection = fit_pca(data.x, component_count)
    return data.replace_features(projection.apply(data.x)), (projection,)
