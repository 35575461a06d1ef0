"""L2-regularized linear models: ridge, logistic, quantile and log-link regression."""

from collections.abc import Sequence

import numpy as np

from evonet.arrays import Floats
from evonet.nets.families.base import CostEstimate, Family, FitResult, Gene, Genes
from evonet.nets.kernels.cholesky import solve_ridge
from evonet.nets.layers import Dense
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.data import DataShape, TrainingData
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_MAX_ITERATIONS = 100
_TYPICAL_ITERATIONS = 40


def get_genes(shape: DataShape) -> Sequence[Gene]:
    return [Gene("ridge", (1e-6, 0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0), 1.0)]


def fit_linear(data: TrainingData, genes: Genes, rng: np.random.Generator) -> FitResult:
    if data.is_classification or not data.loss.allows_least_squares or data.feature_directions is not None:
        mlp = TrainableMlp(data, Architecture((), ()), rng)
        config = OptimizerConfig(_MAX_ITERATIONS, weight_decay=genes["ridge"] / len(data.x))
        train_mlp(mlp, OPTIMIZERS["lbfgs"], config, rng)
        return FitResult(mlp.build_layers())
    root_weights = np.sqrt(data.sample_weights, dtype=float)[:, None]
    center = data.sample_weights @ data.x / np.float64(len(data.x))
    x = (data.x - center) * root_weights
    y = (data.y - data.target_mean) * root_weights
    weights: Floats
    if len(x) < x.shape[1]:  # the dual system is smaller, and has the same solution
        weights = x.T @ solve_ridge(x @ x.T, genes["ridge"], y)
    elif x.size:
        weights = solve_ridge(x.T @ x, genes["ridge"], x.T @ y)
    else:
        weights = np.zeros((0, y.shape[1]))
    return FitResult((Dense(weights, data.target_mean - center @ weights),))


def estimate_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    element_count = shape.row_count * shape.feature_count
    parameter_count = (shape.feature_count + 1) * shape.output_count
    if shape.is_classification or shape.is_monotonic:
        iteration_cost = 1e-9 * element_count + 3e-8 * shape.row_count + 1.5e-7 * parameter_count + 1e-4
        cost = _TYPICAL_ITERATIONS * iteration_cost
    else:
        cost = element_count * (4e-9 + 2e-11 * min(shape.row_count, shape.feature_count))
    return CostEstimate(cost + 3e-4, parameter_count, 1e-9 * shape.feature_count)


def get_initial_configs(shape: DataShape) -> Sequence[Genes]:
    may_overfit = shape.is_classification or shape.row_count < 20 * shape.feature_count
    return [{"ridge": 1.0}, {"ridge": 30.0 if may_overfit else 0.001}]


LINEAR = Family(
    "linear",
    ("classification", "regression"),
    get_genes,
    fit_linear,
    estimate_cost,
    get_initial_configs,
    sampling_weight=0.4,
)
