"""Learns the distance metric A of a radial kernel exp(-|x A - c| ** power)."""

import numpy as np

from evonet.arrays import Floats
from evonet.nets.kernels.cholesky import solve_ridge
from evonet.nets.neighbors import SQUARED_DISTANCE, ReferenceSet, compute_gram_matrix, compute_rms_distance
from evonet.nets.sampling import sample_indices
from evonet.nets.training.adam import Adam
from evonet.nets.training.data import TrainingData

GRADIENT_ROW_COUNT = 1024
EVIDENCE_ROW_COUNT = 256
_NEIGHBORHOOD_OVERSAMPLING = 16
_EVIDENCE_LEARNING_RATE = 0.35
_INITIAL_RIDGE = 0.03
_MIN_RIDGE = 2e-5


def apply_metric(x: Floats, metric: Floats) -> Floats:
    """Transform `x` by `metric`, which is a scale for each feature or a matrix."""
    return x * metric if metric.ndim == 1 else x @ metric


def _compute_gram_and_derivative(points: Floats, power: int) -> tuple[Floats, Floats]:
    """Return the kernel matrix, and its negated derivative by the squared distance."""
    gram = compute_gram_matrix(points, power)
    if power == 2:
        return gram, gram
    distances = -np.log(gram)
    return gram, gram * distances / (
        2 * distances**2 + np.float32(1e-5)
    )  # the cusp's derivative is taken as 0


def fit_metric_by_gradients(
    data: TrainingData,
    *,
    power: int,
    width: float,
    ridge: float,
    rounds: int,
    is_full: bool,
    rng: np.random.Generator,
) -> Floats:
    """Run a recursive feature machine (Radhakrishnan et al. 2024): A Aᵀ is the gradient outer product."""
    d = data.x.shape[1]
    metric = np.full(d, 1 / (width * compute_rms_distance(data.x)), np.float32)
    is_binary = data.is_classification and data.y.shape[1] == 2
    for _ in range(rounds):
        data.raise_if_cancelled()
        rows = sample_indices(len(data.x), GRADIENT_ROW_COUNT, rng)
        points = apply_metric(data.x[rows], metric)
        gram, derivative = _compute_gram_and_derivative(points, power)
        alpha = solve_ridge(gram, ridge / data.sample_weights[rows], data.y[rows] - data.target_mean)
        outer_product = np.zeros((d, d) if is_full else d)
        for column in alpha.T[:1] if is_binary else alpha.T:
            point_gradients = (
                derivative @ (column[:, None] * points) - (derivative @ column)[:, None] * points
            )
            gradients = apply_metric(point_gradients, metric.T)
            outer_product += gradients.T @ gradients if is_full else (gradients**2).sum(axis=0)
        if is_full:
            eigenvalues, eigenvectors = np.linalg.eigh(outer_product)
            metric = (eigenvectors * np.maximum(eigenvalues, 0) ** 0.5).astype(np.float32)
        else:
            metric = (outer_product**0.5).astype(np.float32)
        metric /= np.float32(width * compute_rms_distance(apply_metric(data.x, metric)))
    return metric


def fit_metric_by_evidence(
    data: TrainingData, *, power: int, step_count: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Return the feature scales and the ridge that maximize a Gaussian process's marginal likelihood.

    Every second step uses one row's neighborhood, where the rows are as dense as in the final fit.
    """
    x = data.x
    d = x.shape[1]
    initial_width = compute_rms_distance(x) * (3 if power == 1 else 1)
    logs = np.append(np.full(d, -np.log(initial_width)), np.log(_INITIAL_RIDGE))  # the scales, then the ridge
    lr_scales = np.append(np.ones(d), 2)
    adam = Adam(_EVIDENCE_LEARNING_RATE, step_count)
    for step in range(step_count):
        data.raise_if_cancelled()
        ridge = float(np.exp(logs[-1]))
        rows = sample_indices(
            len(x), EVIDENCE_ROW_COUNT * (_NEIGHBORHOOD_OVERSAMPLING if step % 2 else 1), rng
        )
        points = x[rows] * np.exp(logs[:-1]).astype(np.float32)
        if len(rows) > EVIDENCE_ROW_COUNT:
            query = points[[rng.integers(len(rows))]]
            distances = ReferenceSet(points).compute_weights(query, SQUARED_DISTANCE)[0]
            nearest = np.argpartition(distances, EVIDENCE_ROW_COUNT)[:EVIDENCE_ROW_COUNT]
            rows = rows[nearest]
            points = points[nearest]
        gram, derivative = _compute_gram_and_derivative(points, power)
        inverse = solve_ridge(gram, ridge / data.sample_weights[rows], np.eye(len(rows), dtype=np.float32))
        y = data.y[rows] - data.target_mean
        alpha = inverse @ y
        # Twice the log likelihood's derivative by the kernel matrix, at the optimal signal variance.
        gram_gradient = alpha @ alpha.T * np.float32(len(rows) / (np.vdot(alpha, y) + 1e-9)) - inverse
        ridge_gradient = ridge * (gram_gradient.diagonal() / data.sample_weights[rows]).sum()
        gram_gradient *= derivative
        cross_terms = (points * (gram_gradient @ points)).sum(axis=0)
        scale_gradient = -4 * (gram_gradient.sum(axis=0) @ points**2 - cross_terms)
        # A weak prior towards equal scales stops a small table from selecting features by chance.
        scale_gradient -= logs[:-1] - logs[:-1].mean()
        logs += adam.compute_step(np.append(scale_gradient, ridge_gradient)) * lr_scales
        logs[-1] = max(logs[-1], np.log(_MIN_RIDGE))
    return np.exp(logs[:-1]).astype(np.float32), float(np.exp(logs[-1]))
