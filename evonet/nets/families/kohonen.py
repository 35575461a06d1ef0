"""Batch-trained Kohonen maps (Kohonen 2013), on a rectangular grid of nodes in row-major order."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from evonet.arrays import Floats, Ints
from evonet.nets.cancellation import CancelCallback, no_cancel
from evonet.nets.neighbors import SQUARED_DISTANCE, ReferenceSet
from evonet.nets.sampling import sample_indices

GridShape = tuple[int, int]
_ORDERING_ROWS_PER_NODE = 4  # in one epoch
TUNING_ROWS_PER_NODE = 100
_MIN_ROWS_PER_EPOCH = 500
# Each node's mean includes this weight from its surroundings, so that none is empty and few equal one row.
_PSEUDO_COUNT = 0.02
_PRIOR_RADIUS = 1.5
LVQ_EPOCHS = 20
_LVQ_LEARNING_RATE = 0.4
_LVQ_PSEUDO_COUNT = 2  # stops a single row from attracting its node onto itself


@dataclass(frozen=True)
class Schedule:
    """The neighborhood radius shrinks from a third of the map to 1 while ordering, and then to `radius`."""

    ordering_epochs: int = 5
    tuning_epochs: int = 5
    radius: float = 0.45

    def compute_radii(self, shape: GridShape) -> tuple[Floats, Floats]:
        """Return the radius for each ordering epoch, and for each tuning epoch."""
        middle = max(1.0, self.radius)
        ordering = np.geomspace(max(max(shape) / 3, middle), middle, self.ordering_epochs)
        progress = np.minimum(np.arange(1, self.tuning_epochs + 1) / (0.6 * self.tuning_epochs), 1)
        return ordering, middle * (self.radius / middle) ** progress


@dataclass(frozen=True, eq=False)
class KohonenMap:
    shape: GridShape
    centers: Floats  # [nodes, features], float32

    def find_best_matching_units(self, x: Floats, raise_if_cancelled: CancelCallback = no_cancel) -> Ints:
        return ReferenceSet(self.centers).find_nearest(x, raise_if_cancelled)

    def compute_distances(self, x: Floats, best_matching_units: Ints) -> Floats:
        distances: Floats = np.linalg.norm(x - self.centers[best_matching_units], axis=1)
        return distances

    def compute_errors(
        self, x: Floats, sample_weights: Floats, raise_if_cancelled: CancelCallback = no_cancel
    ) -> tuple[float, float]:
        """Return the quantization error and the topographic error of `x` [rows, features].

        The first is the mean distance to the nearest node. The second is the fraction of rows whose two
        nearest nodes are not adjacent.
        """
        references = ReferenceSet(self.centers)
        nearest = np.empty(len(x), int)
        second_nearest = np.empty(len(x), int)
        for block in references.iterate_blocks(len(x), raise_if_cancelled):
            squared_distances = references.compute_weights(x[block], SQUARED_DISTANCE)
            nearest[block] = squared_distances.argmin(axis=1)
            squared_distances[np.arange(len(squared_distances)), nearest[block]] = np.inf
            second_nearest[block] = squared_distances.argmin(axis=1)
        grid_offsets = np.subtract(
            np.divmod(nearest, self.shape[1]), np.divmod(second_nearest, self.shape[1])
        )
        quantization_error = np.average(self.compute_distances(x, nearest), weights=sample_weights)
        topographic_error = np.average(np.abs(grid_offsets).max(axis=0) > 1, weights=sample_weights)
        return float(quantization_error), float(topographic_error)

    def compute_u_matrix(self) -> Floats:
        """Return [grid rows, grid columns]: each node's mean distance to its adjacent nodes."""
        grid = self.centers.reshape(*self.shape, -1)
        totals = np.zeros(self.shape)
        counts = np.zeros(self.shape)
        for axis in (0, 1):
            distances = np.linalg.norm(np.diff(grid, axis=axis), axis=2)
            for side in ((0, 1), (1, 0)):
                padding = [side if axis == other_axis else (0, 0) for other_axis in (0, 1)]
                totals += np.pad(distances, padding)
                counts += np.pad(np.ones_like(distances), padding)
        means: Floats = totals / counts
        return means


def fit_map(
    x: Floats,
    sample_weights: Floats,
    shape: GridShape,
    schedule: Schedule,
    rng: np.random.Generator,
    raise_if_cancelled: CancelCallback = no_cancel,
) -> KohonenMap:
    """Train on float32 `x` [rows, features], starting from the plane of its first two principal axes."""
    som = KohonenMap(shape, _initialize_centers(x, shape, rng))
    rows_per_node = (_ORDERING_ROWS_PER_NODE, TUNING_ROWS_PER_NODE)
    for radii, phase_rows_per_node in zip(schedule.compute_radii(shape), rows_per_node, strict=True):
        sample_size = max(_MIN_ROWS_PER_EPOCH, phase_rows_per_node * shape[0] * shape[1])
        for radius in radii:
            rows = slice(None) if sample_size >= len(x) else sample_indices(len(x), sample_size, rng)
            batch = x[rows]
            best_matching_units = som.find_best_matching_units(batch, raise_if_cancelled)
            centers = compute_node_means(shape, best_matching_units, batch, sample_weights[rows], radius)
            som = KohonenMap(shape, centers.astype(np.float32))
    return som


def compute_principal_axes(x: Floats, rng: np.random.Generator) -> Floats:
    """Return [2, features]: the leading directions times their deviations, by subspace iteration."""
    x = x[sample_indices(len(x), 1000, rng)]
    x = x - x.mean(axis=0)
    basis: Floats = rng.standard_normal((x.shape[1], min(x.shape[1], 5)), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(x.T @ (x @ basis))[0]
    scores = x @ basis
    variances, rotation = np.linalg.eigh(scores.T @ scores / len(x))
    axes = (basis @ rotation * np.sqrt(np.abs(variances))).T[::-1][:2]
    return np.pad(axes, ((0, 2 - len(axes)), (0, 0)))


def _initialize_centers(x: Floats, shape: GridShape, rng: np.random.Generator) -> Floats:
    """Spread the nodes over ±1.5 deviations, with the grid's longer side along the first axis."""
    row_axis, column_axis = compute_principal_axes(x, rng)[:: 1 if shape[0] >= shape[1] else -1]
    rows, columns = (3 * (np.arange(size) + 0.5) / size - 1.5 for size in shape)
    centers: Floats = x.mean(axis=0) + rows[:, None, None] * row_axis + columns[:, None] * column_axis
    return centers.reshape(-1, x.shape[1]).astype(np.float32)


def _sum_by_node(node_count: int, nodes: Ints, values: Floats, sample_weights: Floats) -> Floats:
    """Return [nodes, columns + 1]: the weighted sums of each node's rows, then their total weight."""
    membership = csc_array((sample_weights, nodes, np.arange(len(nodes) + 1)), (node_count, len(nodes)))
    return np.column_stack([membership @ values, np.bincount(nodes, sample_weights, node_count)])


def _smooth_on_grid(shape: GridShape, sums: Floats, radius: float) -> Floats:
    """Apply a separable Gaussian filter, whose tail is floored so that it never underflows to 0."""
    grid = sums.reshape(*shape, -1)
    row_filter, column_filter = (
        np.exp(-np.minimum(np.subtract.outer(indices, indices) ** 2 / (2 * radius**2), 200))
        for indices in map(np.arange, shape)
    )
    smoothed: Floats = column_filter @ (row_filter @ grid.reshape(shape[0], -1)).reshape(grid.shape)
    return smoothed.reshape(sums.shape)


def compute_node_means(
    shape: GridShape,
    best_matching_units: Ints,
    values: Floats,
    sample_weights: Floats,
    radius: float = 0,
    pseudo_count: float = _PSEUDO_COUNT,
) -> Floats:
    """Return [nodes, columns]: the mean of `values` over each node's rows, smoothed over `radius`."""
    sums = _sum_by_node(shape[0] * shape[1], best_matching_units, values, sample_weights)
    prior_sums = _smooth_on_grid(shape, sums, max(_PRIOR_RADIUS, radius))
    if radius >= _PRIOR_RADIUS:
        sums = prior_sums
    elif radius:
        sums = _smooth_on_grid(shape, sums, radius)
    totals = sums + pseudo_count * prior_sums / prior_sums[:, -1:]
    means: Floats = totals[:, :-1] / totals[:, -1:]
    return means


def refine_with_lvq(
    som: KohonenMap,
    x: Floats,
    y: Floats,
    sample_weights: Floats,
    raise_if_cancelled: CancelCallback = no_cancel,
) -> KohonenMap:
    """Run batch LVQ1: each node moves towards its rows of its own class, and away from its other rows."""
    nodes = som.find_best_matching_units(x, raise_if_cancelled)
    node_labels = compute_node_means(som.shape, nodes, y, sample_weights).argmax(axis=1)
    labels = y.argmax(axis=1)
    for rate in np.linspace(_LVQ_LEARNING_RATE, 0, LVQ_EPOCHS, endpoint=False):
        nodes = som.find_best_matching_units(x, raise_if_cancelled)
        centers = som.centers
        signed_weights = np.where(node_labels[nodes] == labels, sample_weights, -sample_weights)
        sums = _sum_by_node(len(centers), nodes, x, signed_weights)
        weight_sums = np.bincount(nodes, sample_weights, len(centers))[:, None] + _LVQ_PSEUDO_COUNT
        centers = centers + rate * (sums[:, :-1] - sums[:, -1:] * centers) / weight_sums
        som = KohonenMap(som.shape, centers.astype(np.float32))
    return som
