"""How much an auto-associative network copies each column, instead of inferring it from the others."""

import numpy as np

from evonet.arrays import Floats
from evonet.nets.inference import forward_float32
from evonet.nets.layers import FeatureKind
from evonet.nets.network import Network

_NUMBER_STEP = 0.2  # the fraction of the way to another row's value; a category moves all the way
_MAX_PROBED_ELEMENTS = 2_000_000  # columns times rows times features
_MIN_PROBED_ROWS = 8
_MAX_PROBED_ROWS = 200


def estimate_leverages(network: Network, features: Floats, output_count: int) -> Floats | None:
    """Return, for each column in ascending order, the slope of its reconstruction by its own value.

    It is near 1 for a copied column. The first `output_count` of `features` [rows, features] are the
    reconstructed ones. The result is None for a table that is too wide to probe.
    """
    sources = network.encode.source[:output_count]
    columns = np.unique(sources)
    row_count = min(_MAX_PROBED_ROWS, _MAX_PROBED_ELEMENTS // (len(columns) * features.shape[1]))
    if row_count < _MIN_PROBED_ROWS:
        return None
    features = features[:: 1 + len(features) // (row_count + 1)]
    step_sizes = np.where(network.encode.kind[:output_count] == FeatureKind.ONE_HOT, 1, _NUMBER_STEP)
    differences = step_sizes * (np.roll(features, len(features) // 2, axis=0) - features)[:, :output_count]
    steps = differences * (sources == columns[:, None])[:, None]  # [columns, rows, outputs]
    probes = np.tile(features, (len(columns), 1, 1))
    probes[:, :, :output_count] += steps
    outputs = forward_float32(network.layers, probes.reshape(-1, features.shape[1])).reshape(steps.shape)
    changes = outputs - forward_float32(network.layers, features)
    leverages: Floats = (changes * steps).sum(axis=(1, 2)) / (np.square(steps).sum(axis=(1, 2)) + 1e-12)
    return leverages
