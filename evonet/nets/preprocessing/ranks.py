"""The rank transform, which stops skewed columns from dominating distances."""

from dataclasses import replace

import numpy as np

from evonet.nets.layers import Layer, PiecewiseLinearEmbedding
from evonet.nets.training.data import TrainingData

RANK_KNOT_COUNT = 12


def transform_to_ranks(data: TrainingData) -> tuple[TrainingData, tuple[Layer, ...]]:
    """Replace the continuous features by standardized ranks. Also returns the layers that do so."""
    if not data.is_continuous.any():
        return data, ()
    knots = data.get_knots(RANK_KNOT_COUNT)
    means = knots.positions.mean(axis=0)
    deviations = knots.positions.std(axis=0) + 1e-6
    values = [
        (np.arange(len(points)) - mean) / deviation
        for points, mean, deviation in zip(knots.points, means, deviations, strict=True)
    ]
    layer = PiecewiseLinearEmbedding(
        np.flatnonzero(data.is_continuous),
        knots.starts,
        np.concatenate(knots.points),
        np.concatenate(values).astype(np.float32)[:, None],
    )
    x = np.hstack([data.x[:, ~data.is_continuous], (knots.positions - means) / deviations])
    return replace(data, x=x, is_continuous=np.sort(data.is_continuous), knot_cache=None), (layer,)
