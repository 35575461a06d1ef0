import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.cluster import KMeans

from evonet.nets.families.kohonen import KohonenMap, Schedule, compute_node_means, fit_map, refine_with_lvq


def fit_default_map(x, shape, weights=None):
    weights = np.ones(len(x), np.float32) if weights is None else weights
    return fit_map(x, weights, shape, Schedule(), np.random.default_rng(0))


@pytest.fixture(scope="module")
def square():
    return np.random.default_rng(0).uniform(-1, 1, (2000, 2)).astype(np.float32)


def test_map_of_a_square_is_ordered_and_nearly_as_accurate_as_k_means(square):
    som = fit_default_map(square, (8, 8))
    quantization_error, topographic_error = som.compute_errors(square, np.ones(len(square)))
    coordinates = np.argwhere(np.ones((8, 8)))
    assert (
        spearmanr(cdist(coordinates, coordinates).ravel(), cdist(som.centers, som.centers).ravel())[0] > 0.9
    )
    assert topographic_error < 0.05
    k_means_error = KMeans(64, n_init=1, random_state=0).fit_transform(square).min(axis=1).mean()
    assert quantization_error < 1.15 * k_means_error


def test_errors_match_their_definitions(square):
    som = KohonenMap((3, 5), square[:15])
    distances = cdist(square, som.centers)
    weights = np.linspace(1, 2, len(square))
    nearest, second_nearest = np.argwhere(np.ones((3, 5)))[np.argsort(distances, axis=1).T[:2]]
    is_not_adjacent = np.abs(nearest - second_nearest).max(axis=1) > 1
    expected = [np.average(values, weights=weights) for values in (distances.min(axis=1), is_not_adjacent)]
    assert som.compute_errors(square, weights) == pytest.approx(tuple(expected), abs=1e-3)


def test_u_matrix_shows_a_cluster_boundary():
    som = KohonenMap((1, 4), np.array([[0], [1], [11], [12]], np.float32))
    assert som.compute_u_matrix().tolist() == [[1, 5.5, 5.5, 1]]


def test_rows_with_larger_weights_attract_more_nodes(square):
    weights = np.where(square[:, 0] > 0, 1.98, 0.02).astype(np.float32)
    assert np.mean(fit_default_map(square, (6, 6), weights).centers[:, 0] > 0) > 0.65


def test_map_with_far_more_nodes_than_rows_is_finite_and_close_to_each_row(square):
    som = fit_default_map(square[:12], (40, 40))
    assert np.isfinite(som.centers).all()
    assert cdist(square[:12], som.centers).min(axis=1).max() < 0.05


def test_lvq_lowers_the_error_rate(square):
    labels = (square[:, 0] + 0.5 * square[:, 1] > 0.3).astype(int)
    weights = np.ones(len(square), np.float32)
    y = np.eye(2)[labels]
    som = fit_default_map(square, (3, 3))

    def compute_error_rate(som):
        nodes = som.find_best_matching_units(square)
        return np.mean(compute_node_means(som.shape, nodes, y, weights).argmax(axis=1)[nodes] != labels)

    assert compute_error_rate(refine_with_lvq(som, square, y, weights)) < 0.7 * compute_error_rate(som)
