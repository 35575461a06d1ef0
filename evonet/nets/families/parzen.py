"""Probabilistic (PNN) and general regression (GRNN) networks: Specht 1990 and 1991.

Both predict a mean of the stored targets, weighted by exp(-|(x - row) * scale|²). A smoothing
factor σ is a scale of 1 / (σ√2).
"""

from collections.abc import Callable, Sequence

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.clustering import compute_cluster_means, count_memorized_rows, fit_k_means
from evonet.nets.families import mixture
from evonet.nets.families.base import CostEstimate, Family, FitResult, Gene, Genes, get_preprocessing_genes
from evonet.nets.layers import Activation, Dense, Layer, Radial, Softmax
from evonet.nets.neighbors import ReferenceSet, compute_rms_distance
from evonet.nets.preprocessing.ranks import RANK_KNOT_COUNT, transform_to_ranks
from evonet.nets.sampling import sample_indices
from evonet.nets.training.adam import Adam
from evonet.nets.training.data import DataShape, TrainingData

STORED_COUNTS = (4, 8, 16, 32, 64, 128, 256, 512, 2048, 8192, 32768)
_MAX_PROTOTYPE_COUNT = 512  # larger counts sample rows instead of clustering them
_BATCH_SIZE = 192  # queries in each step of `fit_scales`
_REFERENCE_COUNT = 2048  # the rows that they are compared with
_VALIDATION_ROW_COUNT = 512  # for choosing the bandwidth
_PROBABILITY_FLOOR = 0.003  # times the class frequencies, added so that no class has probability 0
_SCALE_LEARNING_RATE = 0.25


def predict_leave_one_out(data: TrainingData, scale: Floats, rows: Ints | None = None) -> Floats:
    """Return [rows, outputs]: the prediction for each of `rows` (by default all) from every other row."""
    if rows is None:
        rows = np.arange(len(data.x))
    points = (data.x * scale).astype(np.float32, copy=False)
    return ReferenceSet(points).predict_means(
        points[rows], data.y, data.sample_weights, rows, data.raise_if_cancelled
    )


def compute_loss(data: TrainingData, predictions: Floats, rows: Ints | slice = slice(None)) -> float:
    """Return the log loss or the mean squared error of `predictions` for `rows`."""
    if data.is_classification:
        smoothed = (predictions + _PROBABILITY_FLOOR * data.target_mean + 1e-12) / (1 + _PROBABILITY_FLOOR)
        losses = -data.y[rows] * np.log(smoothed)
    else:
        losses = (predictions - data.y[rows]) ** 2
    return float(data.sample_weights[rows] @ losses.sum(axis=1) / data.sample_weights[rows].sum())


def fit_scales(data: TrainingData, step_count: int, rng: np.random.Generator) -> Floats:
    """Return a scale for each feature, by gradient descent on the leave-one-out loss."""
    log_scales = np.full(data.x.shape[1], np.log(5 / compute_rms_distance(data.x)))
    adam = Adam(_SCALE_LEARNING_RATE, step_count)
    for _ in range(step_count):
        data.raise_if_cancelled()
        rows = sample_indices(len(data.x), _REFERENCE_COUNT, rng)
        batch = sample_indices(len(rows), _BATCH_SIZE, rng)
        log_scales -= adam.compute_step(_compute_scale_gradient(data, rows, batch, np.exp(log_scales)))
    return np.asarray(np.exp(log_scales), np.float32)


def _compute_scale_gradient(data: TrainingData, rows: Ints, batch: Ints, scale: Floats) -> Floats:
    """Differentiate the leave-one-out loss of `rows[batch]` among `rows` by the log of `scale`."""
    points = data.x[rows] * scale.astype(np.float32)
    y = data.y[rows]
    sample_weights = data.sample_weights[rows]
    kernel = ReferenceSet(points).compute_weights(points[batch], 2, batch, normalize=True)[:, : len(rows)]
    weight_sums = (kernel @ sample_weights)[:, None]
    predictions = kernel @ (y * sample_weights[:, None]) / weight_sums
    deltas = -y[batch] / (predictions + 0.02) if data.is_classification else predictions - y[batch]
    deltas *= sample_weights[batch, None] / weight_sums
    # The loss's derivative by each squared distance. Each row of it sums to zero.
    left_factor = np.hstack([-deltas, (deltas * predictions).sum(axis=1, keepdims=True)])
    distance_gradient = left_factor @ np.vstack([y.T * sample_weights, sample_weights])
    distance_gradient *= kernel
    cross_terms = (points[batch] * (distance_gradient @ points)).sum(axis=0)
    gradient: Floats = distance_gradient.sum(axis=0) @ points**2 - 2 * cross_terms
    return gradient


def fit_parzen(data: TrainingData, genes: Genes, rng: np.random.Generator) -> FitResult:
    data, input_layers = transform_to_ranks(data) if genes["ranks"] else (data, ())
    if genes.get("widths") == "own":
        kernels, kernel_targets = mixture.fit_mixture(data, genes, rng)
    else:
        kernels, kernel_targets = _fit_radial_kernels(data, genes, rng)
    layers = (*input_layers, *kernels.layers, *_build_output_layers(data, kernel_targets))
    return FitResult(layers, kernels.memorized_row_count)


def _fit_radial_kernels(
    data: TrainingData, genes: Genes, rng: np.random.Generator
) -> tuple[FitResult, Floats]:
    """Return layers that compute each kernel's normalized weight, and the kernels' targets."""
    row_count, feature_count = data.x.shape
    if genes.get("smoothing"):
        scale = np.full(feature_count, 1 / (genes["smoothing"] * np.sqrt(2)), np.float32)
    else:
        scale = fit_scales(data, genes.get("steps", 0), rng)
    points = data.x * scale
    validation_rows = sample_indices(row_count, _VALIDATION_ROW_COUNT, rng)
    if genes["stored"] <= _MAX_PROTOTYPE_COUNT and 2 * genes["stored"] <= row_count:
        # Clustering the targets too keeps each prototype to one class, or to similar values.
        target_weight = np.float32(compute_rms_distance(points) / compute_rms_distance(data.y))
        joint_points = np.hstack([points, target_weight * data.y])
        clusters = fit_k_means(joint_points, genes["stored"], rng, data.raise_if_cancelled)
        centers = compute_cluster_means(points, clusters, data.sample_weights)
        targets = compute_cluster_means(data.y, clusters, data.sample_weights)
        center_weights = np.bincount(clusters, data.sample_weights).astype(np.float32)
        memorized_row_count = count_memorized_rows(centers, points, clusters)
        self_indices = None
    else:
        stored_rows = sample_indices(row_count, genes["stored"], rng)
        centers = points[stored_rows]
        targets = data.y[stored_rows]
        center_weights = data.sample_weights[stored_rows]
        memorized_row_count = len(stored_rows)
        self_indices = sample_indices(len(stored_rows), _VALIDATION_ROW_COUNT, rng)
        validation_rows = stored_rows[self_indices]

    def compute_validation_loss(factor: float) -> float:
        references = ReferenceSet(centers * np.float32(factor))
        queries = points[validation_rows] * np.float32(factor)
        predictions = references.predict_means(
            queries, targets, center_weights, self_indices, data.raise_if_cancelled
        )
        return compute_loss(data, predictions, validation_rows)

    factor = 1.0 if genes.get("smoothing") else _search_scale_factor(compute_validation_loss)
    bias = np.log(center_weights) if np.ptp(center_weights) else np.zeros(1)
    radial = Radial(scale, centers, np.array([factor**2]), 2, bias)
    return FitResult((radial, Softmax()), memorized_row_count), targets


def _search_scale_factor(compute_validation_loss: Callable[[float], float]) -> float:
    factor = min((0.5, 1.0, 2.0, 4.0, 8.0), key=compute_validation_loss)
    for ratio in (2**0.5, 2**0.25):
        factor = min((factor / ratio, factor, factor * ratio), key=compute_validation_loss)
    return factor


def _build_output_layers(data: TrainingData, kernel_targets: Floats) -> tuple[Layer, ...]:
    zeros = np.zeros(kernel_targets.shape[1], np.float32)
    if not data.is_classification:
        return (Dense(kernel_targets, zeros),)
    identity = Dense(np.eye(len(zeros), dtype=np.float32), zeros)  # calibration is folded into this layer
    return (
        Dense(kernel_targets, _PROBABILITY_FLOOR * data.target_mean),
        Activation("log"),
        identity,
        Softmax(),
    )


def get_genes(shape: DataShape) -> Sequence[Gene]:
    """Return the genes. `widths="own"` gives each kernel a full covariance: see `mixture`."""
    min_capacity = max(shape.row_count * 1.5, 2048)  # the final fit has more rows than a fold
    all_rows = next((count for count in STORED_COUNTS if count >= min_capacity), STORED_COUNTS[-1])
    counts = (
        *(count for count in STORED_COUNTS if 2 * count <= shape.row_count and count < all_rows),
        all_rows,
    )
    radial = ("learned", "shared")
    return [
        *get_preprocessing_genes(shape),
        Gene("widths", (*radial, "own") if shape.is_classification else radial, "learned", ordered=False),
        Gene("stored", counts, all_rows, when={"widths": radial}, cost_direction=-1, size_direction=-1),
        Gene("steps", (5, 10, 20, 40, 80), 20, when={"widths": ("learned",)}, cost_direction=-1),
        *(mixture.get_genes(shape, when={"widths": ("own",)}) if shape.is_classification else []),
        Gene("ranks", (False, True), False, ordered=False),
    ]


def estimate_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    if genes.get("widths") == "own":
        kernel_count = genes["kernels"] * shape.output_count
        kernels = mixture.estimate_cost(shape, genes)
    else:
        kernel_count = min(genes["stored"], shape.row_count)
        kernels = _estimate_radial_cost(shape, kernel_count, genes.get("steps", 0))
    rank_parameters = 2 * RANK_KNOT_COUNT * shape.continuous_count if genes["ranks"] else 0
    output_parameters = shape.output_count * (kernel_count + shape.output_count + 2)
    parameter_count = kernels.parameter_count + rank_parameters + output_parameters
    return CostEstimate(kernels.cost, parameter_count, kernels.row_cost + 2e-10 * rank_parameters)


def _estimate_radial_cost(shape: DataShape, kernel_count: int, step_count: int) -> CostEstimate:
    n = shape.row_count
    d = shape.feature_count
    pair_cost = 4e-10 + 1.5e-11 * d + 1e-10 * shape.output_count
    step_cost = min(n, _REFERENCE_COUNT) * (min(n, _BATCH_SIZE) * 3 * pair_cost + 4e-9 * d) + 1.5e-4
    bandwidth_cost = 11 * (kernel_count * (min(n, _VALIDATION_ROW_COUNT) * pair_cost + 2e-9 * d) + 1e-4)
    cost = step_count * step_cost + bandwidth_cost
    parameter_count = kernel_count * d + d
    if kernel_count < n and kernel_count <= _MAX_PROTOTYPE_COUNT:
        cost += 7 * n * (kernel_count * pair_cost + 5e-9 * d + 1e-7)
        parameter_count += kernel_count
    return CostEstimate(cost, parameter_count, kernel_count * (1.1e-9 + 1.5e-11 * d))


def get_initial_configs(shape: DataShape) -> Sequence[Genes]:
    mixtures = [{"widths": "own", "scaling": "standard"}] if shape.is_classification else []
    return [{"ranks": True, "steps": 40}, {"widths": "shared", "ranks": True}, *mixtures, {"stored": 32}]


PNN = Family(
    "pnn", ("classification",), get_genes, fit_parzen, estimate_cost, get_initial_configs, sampling_weight=0.6
)
GRNN = Family(
    "grnn", ("regression",), get_genes, fit_parzen, estimate_cost, get_initial_configs, sampling_weight=0.6
)
