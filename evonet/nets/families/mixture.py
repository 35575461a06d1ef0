"""PNN kernels with full covariances: a Gaussian mixture for each class, by EM (Streit and Luginbuhl 1994).

A kernel's log density is a quadratic form in u = [x, 1]. That is a weighted sum of each uᵢ² and (uᵢ + uⱼ)²,
so all kernels share one layer of squares.
"""

import numpy as np
from scipy.special import softmax

from evonet.arrays import Floats
from evonet.nets.cancellation import CancelCallback
from evonet.nets.clustering import count_memorized_rows, fit_k_means
from evonet.nets.families.base import CostEstimate, FitResult, Gene, Genes
from evonet.nets.layers import Activation, Dense, Layer, Softmax
from evonet.nets.preprocessing.pca import fit_pca
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import DataShape, TrainingData

KERNEL_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_MAX_COMPONENTS = 20
_MAX_ROWS_PER_CLASS = 4000
_EM_ITERATIONS = 25
_COVARIANCE_RIDGE = 1e-3  # relative to the mean variance
_MIN_ROWS_PER_KERNEL = 3  # a kernel with less responsibility is dropped
_DEFAULT_ROWS_PER_KERNEL = 30
_MAX_DEFAULT_KERNELS = 24


def fit_mixture(data: TrainingData, genes: Genes, rng: np.random.Generator) -> tuple[FitResult, Floats]:
    """Return layers that compute each kernel's responsibility, and the kernels' one-hot classes."""
    projection = _fit_projection(data.x, genes["variance"])
    points = projection.apply(data.x).astype(float)
    labels = data.y.argmax(axis=1)
    forms: list[Floats] = []
    kernel_labels = []
    memorized_row_count = 0
    for label in np.unique(labels):
        class_rows = np.flatnonzero(labels == label)
        rows = class_rows[sample_indices(len(class_rows), _MAX_ROWS_PER_CLASS, rng)]
        sample_weights = data.sample_weights[rows] * (len(class_rows) / len(rows))
        class_forms, memorized = _fit_class(points[rows], sample_weights, genes, rng, data.raise_if_cancelled)
        forms += list(class_forms)
        kernel_labels += [label] * len(class_forms)
        memorized_row_count += memorized
    layers = (projection, *_build_quadratic_layers(np.array(forms)), Softmax())
    return FitResult(layers, memorized_row_count), np.eye(data.y.shape[1])[kernel_labels]


def _build_quadratic_layers(forms: Floats) -> tuple[Layer, ...]:
    """Return layers that evaluate the quadratic `forms` [kernels, d + 1, d + 1]."""
    identity = np.eye(forms.shape[1])
    i, j = np.triu_indices(len(identity))
    pair_sums = np.maximum(identity[:, i], identity[:, j])
    weights = np.where(i == j, 2 * forms[:, i, i] - forms.sum(axis=2)[:, i], forms[:, i, j]).T
    return (
        Dense(pair_sums[:-1], pair_sums[-1]),
        Activation("square"),
        Dense(weights.astype(np.float32), np.zeros(len(forms), np.float32)),
    )


def _fit_projection(x: Floats, variance_fraction: float) -> Dense:
    """Keep the components that explain `variance_fraction`: the rest only add noise to a covariance."""
    sample = x[:: 1 + len(x) // _MAX_ROWS_PER_CLASS]
    pca = fit_pca(sample, min(_MAX_COMPONENTS, *sample.shape))
    explained = np.cumsum(pca.apply(sample).var(axis=0))
    count = 1 + int(np.searchsorted(explained, variance_fraction * explained[-1]))
    return Dense(pca.weights[:, :count], pca.bias[:count])


def _fit_class(
    x: Floats,
    sample_weights: Floats,
    genes: Genes,
    rng: np.random.Generator,
    raise_if_cancelled: CancelCallback,
) -> tuple[Floats, int]:
    """Return one class's quadratic forms [kernels, d + 1, d + 1], and the count of memorized rows."""
    n, d = x.shape
    prior_strength = genes["prior"] * sample_weights.mean()
    kernel_count = max(1, min(genes["kernels"], n // (2 * _MIN_ROWS_PER_KERNEL)))
    clusters = fit_k_means(x.astype(np.float32), kernel_count, rng, raise_if_cancelled)
    responsibilities = np.eye(clusters.max() + 1)[clusters]
    u = np.column_stack([x, np.ones(n)])
    outer_products = (u[:, :, None] * u[:, None, :]).reshape(n, -1)
    for _ in range(_EM_ITERATIONS if responsibilities.shape[1] > 1 else 1):
        raise_if_cancelled()
        row_counts = responsibilities.sum(axis=0)
        responsibilities = responsibilities[:, row_counts >= min(_MIN_ROWS_PER_KERNEL, row_counts.max())]
        moments = ((responsibilities * sample_weights[:, None]).T @ outer_products).reshape(-1, d + 1, d + 1)
        weight_sums = moments[:, d:, d:] + 1e-12
        means = moments[:, :d, d:] / weight_sums
        scatters = moments[:, :d, :d] - weight_sums * means * means.mT
        # Shrink towards the class's pooled covariance, as if that were `prior_strength` more rows.
        prior_scatter = prior_strength * scatters.sum(axis=0) / weight_sums.sum()
        covariances = (scatters + prior_scatter) / (weight_sums + prior_strength)
        factors = np.linalg.cholesky(covariances + _COVARIANCE_RIDGE * np.eye(d))
        whitening = np.linalg.solve(factors, np.dstack([np.broadcast_to(np.eye(d), factors.shape), -means]))
        forms = -0.5 * whitening.mT @ whitening
        forms[:, d, d] += np.log(weight_sums.ravel()) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        responsibilities = softmax(outer_products @ forms.reshape(len(forms), -1).T, axis=1)
    return forms, count_memorized_rows(means[:, :, 0], x, responsibilities.argmax(axis=1))


def get_genes(shape: DataShape, when: dict[str, tuple[str, ...]]) -> list[Gene]:
    supported = shape.row_count / shape.output_count / _DEFAULT_ROWS_PER_KERNEL
    default = max(count for count in KERNEL_COUNTS if count <= max(1, min(supported, _MAX_DEFAULT_KERNELS)))
    return [
        Gene("kernels", KERNEL_COUNTS, default, when=when, cost_direction=-1, size_direction=-1),
        Gene("variance", (0.8, 0.9, 0.97, 0.99, 0.999), 0.97, when=when),
        Gene("prior", (1.0, 3.0, 10.0, 30.0, 100.0), 3.0, when=when),
    ]


def estimate_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    """Estimate the worst case, in which the projection drops no component."""
    feature_count = shape.feature_count
    d = min(feature_count, _MAX_COMPONENTS) + 1
    kernel_count = genes["kernels"]
    class_rows = min(shape.row_count / shape.output_count, _MAX_ROWS_PER_CLASS)
    square_count = d * (d + 1) // 2
    iteration_cost = 8e-5 + kernel_count * (1e-8 * d * d + class_rows * (1e-8 + 6e-11 * d * d))
    iterations = _EM_ITERATIONS if kernel_count > 1 else 1
    cost = shape.output_count * (6e-4 + 2e-9 * class_rows * d * d + iteration_cost * iterations)
    cost += 1e-10 * min(shape.row_count, _MAX_ROWS_PER_CLASS) * feature_count**2 + 3e-10 * feature_count**3
    parameter_count = (
        (feature_count + 1) * (d - 1)
        + d * square_count
        + (square_count + 1) * kernel_count * shape.output_count
    )
    return CostEstimate(
        cost, parameter_count, 3e-11 * parameter_count + 3e-9 * kernel_count * shape.output_count
    )
