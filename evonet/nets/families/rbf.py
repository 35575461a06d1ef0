"""Radial basis function networks, with a least-squares output layer."""

from collections.abc import Sequence

import numpy as np

from evonet.arrays import Floats
from evonet.nets.clustering import compute_cluster_means, count_memorized_rows, fit_k_means
from evonet.nets.families import metric_learning
from evonet.nets.families.base import CostEstimate, Family, FitResult, Gene, Genes, get_preprocessing_genes
from evonet.nets.kernels.cholesky import solve_ridge
from evonet.nets.layers import Activation, Dense, Layer, Radial, Softmax
from evonet.nets.neighbors import SQUARED_DISTANCE, ReferenceSet, compute_gram_matrix
from evonet.nets.preprocessing.ranks import RANK_KNOT_COUNT, transform_to_ranks
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import DataShape, TrainingData

CENTER_COUNTS = (4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048)
ALL_ROWS = 8192  # as a center count: every row is a center, in a table of up to this many
_MAX_FULL_METRIC_FEATURES = 128
_LOGIT_GAIN = 4.0  # the initial factor from least-squares scores to logits; calibration refines it
_LAPLACE_WIDTH_FACTOR = 4
_WIDTH_NEIGHBOR_COUNT = 3
_BLOCK_ROWS = 1024


def fit_rbf(data: TrainingData, genes: Genes, rng: np.random.Generator) -> FitResult:
    data, input_layers = transform_to_ranks(data) if genes["ranks"] else (data, ())
    power = 1 if genes["kernel"] == "laplace" else 2
    if genes["metric"] == "evidence":
        metric, ridge = metric_learning.fit_metric_by_evidence(
            data, power=power, step_count=genes["steps"], rng=rng
        )
    else:
        ridge = genes["ridge"]
        width = genes["width"] * (_LAPLACE_WIDTH_FACTOR if power == 1 else 1)
        is_full = genes["metric"] == "full" and data.x.shape[1] <= _MAX_FULL_METRIC_FEATURES
        metric = metric_learning.fit_metric_by_gradients(
            data,
            power=power,
            width=width,
            ridge=ridge,
            rounds=genes.get("rounds", 0),
            is_full=is_full,
            rng=rng,
        )
    points = metric_learning.apply_metric(data.x, metric)
    inverse_widths = np.ones(1, np.float32)
    if genes["centres"] >= len(points):
        centers = points
        memorized_row_count = len(points)
        gram = compute_gram_matrix(points, power)
        data.raise_if_cancelled()
        weights = solve_ridge(gram, ridge / data.sample_weights, data.y - data.target_mean)
        bias = data.target_mean
    else:
        centers, memorized_row_count = _choose_centers(data, points, genes, rng)
        if genes["metric"] == "neighbours":
            inverse_widths = _compute_inverse_widths(centers) / np.float32(width)
        weights, bias = _fit_output_layer(data, points, centers, inverse_widths, power, ridge)
    layers: list[Layer] = [*input_layers]
    if metric.ndim == 2:
        layers.append(Dense(metric, np.zeros(len(metric), np.float32)))
    scale = metric if metric.ndim == 1 else np.ones(len(metric), np.float32)
    gain = _LOGIT_GAIN if data.is_classification else 1.0
    layers += [
        Radial(scale, centers, inverse_widths**power, power),
        Activation("exp"),
        Dense(gain * weights, gain * bias),
    ]
    if data.is_classification:
        layers.append(Softmax())
    return FitResult(tuple(layers), memorized_row_count)


def _choose_centers(
    data: TrainingData, points: Floats, genes: Genes, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Return the centers, and how many of them are training rows."""
    count = min(genes["centres"], CENTER_COUNTS[-1])
    if genes.get("placement") != "kmeans":
        return points[sample_indices(len(points), count, rng)], count
    clusters = fit_k_means(points, count, rng, data.raise_if_cancelled)
    centers = compute_cluster_means(points, clusters)
    return centers, count_memorized_rows(centers, points, clusters)


def _compute_inverse_widths(centers: Floats) -> Floats:
    """Return 1 / width for each center, whose width is twice the mean distance to its nearest neighbors."""
    squared_distances = ReferenceSet(centers).compute_weights(centers, SQUARED_DISTANCE)[:, : len(centers)]
    nearest = np.sort(squared_distances, axis=1)[
        :, : _WIDTH_NEIGHBOR_COUNT + 1
    ]  # the first is the center itself
    distances = np.sqrt(np.abs(nearest)).sum(axis=1) / _WIDTH_NEIGHBOR_COUNT
    inverse_widths: Floats = 0.5 / np.maximum(distances, 0.1 * distances.mean() + 1e-6)
    return inverse_widths


def _fit_output_layer(
    data: TrainingData, points: Floats, centers: Floats, inverse_widths: Floats, power: int, ridge: float
) -> tuple[Floats, Floats]:
    """Return the weights and bias, penalized by the function's RKHS norm as in kernel ridge regression."""
    count = len(centers)
    references = ReferenceSet(centers, inverse_widths)
    gram = np.zeros((count + 1, count + 1))
    right_side = np.zeros((count + 1, data.y.shape[1]))
    for start in range(0, len(points), _BLOCK_ROWS):
        data.raise_if_cancelled()
        block = slice(start, start + _BLOCK_ROWS)
        root_weights = np.sqrt(data.sample_weights[block, None], dtype=float)
        activations = references.compute_weights(points[block], power)[:, :count]
        basis = np.hstack([activations, np.ones_like(root_weights)]) * root_weights
        gram += basis.T @ basis
        right_side += basis.T @ (data.y[block] * root_weights)
    if len(inverse_widths) == 1:
        gram[:count, :count] += (
            ridge * references.compute_weights(centers, power, np.arange(count))[:, :count]
        )
    else:  # kernels of different widths define no norm
        gram[:count, :count] += ridge * np.eye(count)
    solution = solve_ridge(gram, 1e-4 * ridge + 1e-7, right_side).astype(np.float32)
    return solution[:count], solution[count]


def get_genes(shape: DataShape) -> Sequence[Gene]:
    subset_counts = tuple(count for count in CENTER_COUNTS if 2 * count <= shape.row_count)
    counts = (*subset_counts, ALL_ROWS) if shape.row_count <= ALL_ROWS / 1.5 else subset_counts
    without_evidence = {"metric": ("diagonal", "full", "plain", "neighbours")}
    return [
        *get_preprocessing_genes(shape),
        Gene("centres", counts, counts[-1], cost_direction=-1, size_direction=-1),
        Gene("placement", ("sample", "kmeans"), "sample", ordered=False, when={"centres": subset_counts}),
        Gene("kernel", ("laplace", "gaussian"), "laplace", ordered=False),
        Gene("metric", ("diagonal", "full", "evidence", "plain", "neighbours"), "diagonal", ordered=False),
        Gene("rounds", (1, 2, 3, 5), 2, when={"metric": ("diagonal", "full")}, cost_direction=-1),
        Gene("steps", (8, 16, 32, 64), 16, when={"metric": ("evidence",)}, cost_direction=-1),
        Gene("width", (0.06, 0.125, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 4.0), 1.0, when=without_evidence),
        Gene(
            "ridge", (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0), 0.01, when=without_evidence
        ),
        Gene("ranks", (False, True), False, ordered=False),
    ]


def estimate_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    n = shape.row_count
    d = shape.feature_count
    m = n if genes["centres"] >= n else min(genes["centres"], CENTER_COUNTS[-1])
    pair_cost = 6e-10 + 1.5e-11 * d

    def estimate_solve_cost(row_count: int) -> float:
        return row_count**2 * (pair_cost + 2e-9) + 3.8e-12 * row_count**3 + 2e-4

    cost = (
        estimate_solve_cost(n)
        if m == n
        else n * m * (pair_cost + 3e-9 + 2.2e-11 * m) + 3 * estimate_solve_cost(m)
    )
    if genes.get("placement") == "kmeans":
        cost += 7 * n * (m * pair_cost + 5e-9 * d + 1e-7)
    gradient_rows = min(n, metric_learning.GRADIENT_ROW_COUNT)
    round_cost = estimate_solve_cost(gradient_rows) + gradient_rows**2 * (
        2e-9 + 2e-11 * d * shape.output_count
    )
    cost += genes.get("rounds", 0) * round_cost
    step_cost = (
        3.5 * estimate_solve_cost(min(n, metric_learning.EVIDENCE_ROW_COUNT)) + 2e-9 * min(n, 4096) * d
    )
    cost += genes.get("steps", 0) * step_cost
    ranked_count = shape.continuous_count if genes["ranks"] else 0
    parameter_count = (
        m * (d + shape.output_count) + d + 2 * RANK_KNOT_COUNT * ranked_count + shape.output_count + 2
    )
    if genes["metric"] == "neighbours":
        parameter_count += m
    elif genes["metric"] == "full" and d <= _MAX_FULL_METRIC_FEATURES:
        parameter_count += d * (d + 1)
    return CostEstimate(cost, parameter_count, m * (7e-10 + 1.5e-11 * d) + 5e-9 * ranked_count)


def get_initial_configs(shape: DataShape) -> Sequence[Genes]:
    return [
        {"rounds": 1, "ridge": 0.003},
        {"metric": "neighbours", "centres": 64, "placement": "kmeans", "kernel": "gaussian"},
        {"kernel": "gaussian", "ridge": 0.03},
        {"metric": "evidence", "ranks": True},
        {"metric": "full", "kernel": "gaussian", "ridge": 0.03},
        {"metric": "evidence", "kernel": "gaussian", "steps": 32},
    ]


RBF = Family(
    "rbf",
    ("classification", "regression"),
    get_genes,
    fit_rbf,
    estimate_cost,
    get_initial_configs,
    sampling_weight=1.5,
)
