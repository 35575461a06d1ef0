"""The registry of families, and the steps that they share. A new family is one file and one entry here."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evonet.nets.families.base import GRADIENT_TRAINED_FAMILIES, CostEstimate, Genes
from evonet.nets.families.gmdh import GMDH
from evonet.nets.families.linear import LINEAR
from evonet.nets.families.mlp import MLP
from evonet.nets.families.parzen import GRNN, PNN
from evonet.nets.families.rbf import RBF
from evonet.nets.layers import Encode, Layer
from evonet.nets.lookups import AnyLookup, Lookup
from evonet.nets.network import Network
from evonet.nets.preprocessing.pca import reduce_dimension
from evonet.nets.training.data import DataShape, TrainingData
from evonet.nets.training.monotonic import constrain_features

FAMILIES = {family.name: family for family in (LINEAR, MLP, RBF, PNN, GRNN, GMDH)}


def fit_network(
    family: str,
    genes: Genes,
    encode: Encode,
    data: TrainingData,
    rng: np.random.Generator,
    lookups: tuple[AnyLookup, ...] = (),
    on_checkpoint: Callable[[int, Network], None] | None = None,
) -> Network:
    """Train `family` on `data`, whose features come from `encode` and then `lookups`.

    A family that trains in steps periodically passes the step and the network so far to `on_checkpoint`.
    """
    is_constrained = data.input_directions is not None
    if (is_constrained or not data.loss.allows_least_squares) and family not in GRADIENT_TRAINED_FAMILIES:
        raise ValueError(f"the {family} family supports neither this loss nor monotonic constraints")
    encode, lookups, data = constrain_features(encode, lookups, data)
    data, projection = reduce_dimension(data, 0 if is_constrained else genes.get("components", 0))
    if projection:  # it would not forward the embeddings
        data = replace(data, entity_keys=())

    def build_network(layers: tuple[Layer, ...], embeddings: tuple[Lookup, ...]) -> Network:
        return Network(family, encode, projection + layers, lookups=lookups + embeddings)

    if on_checkpoint:
        data = replace(
            data, report_checkpoint=lambda step, *parts: on_checkpoint(step, build_network(*parts))
        )
    result = FAMILIES[family].fit(data, genes, rng)
    return replace(
        build_network(result.layers, result.lookups), memorized_row_count=result.memorized_row_count
    )


def estimate_cost(family: str, genes: Genes, shape: DataShape) -> CostEstimate:
    """Return the estimate of `family`, plus that of the preprocessing."""
    feature_count = shape.feature_count
    component_count = genes.get("components", 0)
    parameter_count = 2 * feature_count
    cost = 3e-4 + 1e-9 * shape.row_count * feature_count
    if 0 < component_count < feature_count:
        rank = min(shape.row_count, feature_count)
        parameter_count += (feature_count + 1) * component_count
        cost += 1e-10 * shape.row_count * feature_count * rank + 3e-10 * rank**3
        shape = replace(shape, feature_count=component_count, continuous_count=component_count)
    estimate = FAMILIES[family].estimate_cost(shape, genes)
    return CostEstimate(
        estimate.cost + cost,
        estimate.parameter_count + parameter_count,
        estimate.row_cost + 6e-9 * feature_count,
    )
