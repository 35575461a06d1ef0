"""The definition of a network family: a trainer, its genes and a cost estimate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from evonet.data.schema import Task
from evonet.nets.layers import Layer
from evonet.nets.lookups import Lookup

if TYPE_CHECKING:  # importing it loads Numba
    from evonet.nets.training.data import DataShape, TrainingData

Genes = Mapping[str, Any]
GRADIENT_TRAINED_FAMILIES = ("linear", "mlp")  # they support every loss, and monotonic constraints
_COMPONENT_COUNTS = (2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)


@dataclass(frozen=True)
class Gene:
    """One hyperparameter. Its name and options are stored in runs and seed the trials' random numbers."""

    name: str
    options: tuple[Any, ...]
    default: Any
    ordered: bool = True  # if so, mutation steps to an adjacent option
    # The gene is active only if each of these earlier genes has one of these values.
    when: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    cost_direction: int = 0  # the direction (-1 or 1) along `options` that makes training cheaper
    size_direction: int = 0  # the direction that makes the network smaller
    mutation_weight: float = 1.0  # relative to the other genes


@dataclass(frozen=True, eq=False)
class FitResult:
    """Layers from features to targets. For classification they end in a dense layer and a softmax."""

    layers: tuple[Layer, ...]
    memorized_row_count: int = 0
    lookups: tuple[Lookup, ...] = ()  # learned embeddings, whose outputs `layers` read after the features


@dataclass(frozen=True)
class CostEstimate:
    """What a genome will need. Costs are operation counts, weighted to be about seconds on one core."""

    cost: float
    parameter_count: int
    row_cost: float  # of predicting one row


@dataclass(frozen=True)
class Family:
    name: str
    tasks: tuple[Task, ...]
    get_genes: Callable[[DataShape], Sequence[Gene]]
    fit: Callable[[TrainingData, Genes, np.random.Generator], FitResult]
    estimate_cost: Callable[[DataShape, Genes], CostEstimate]
    # Configurations that are known to do well, the most useful first. Omitted genes take their defaults.
    get_initial_configs: Callable[[DataShape], Sequence[Genes]]
    sampling_weight: float = 1.0  # among random proposals


def get_preprocessing_genes(shape: DataShape) -> list[Gene]:
    """Return the scaling and PCA genes. A family without them gets standard scaling and no PCA."""
    counts = tuple(count for count in _COMPONENT_COUNTS if count < shape.feature_count)
    if shape.is_monotonic:  # a component mixes constrained and unconstrained features
        counts = ()
    return [
        Gene("scaling", ("robust", "standard"), "robust", ordered=False, mutation_weight=0.4),
        Gene("components", (0, *counts), 0, ordered=False, mutation_weight=0.3),
    ]
