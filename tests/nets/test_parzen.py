import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from evonet.nets.families.parzen import fit_parzen, fit_scales, predict_leave_one_out
from evonet.nets.layers import Radial
from evonet.nets.network import apply_layers
from tests.tables import make_training_data

MIXTURE_GENES = {"widths": "own", "kernels": 3, "variance": 0.99, "prior": 1.0, "ranks": False}


@pytest.mark.parametrize("scale", [0.7, 40.0])
def test_leave_one_out_is_exact_even_when_all_neighbors_are_distant(scale, rng):
    x = rng.normal(size=(203, 3))
    y = rng.normal(size=(203, 2))
    weights = rng.uniform(1, 2, 203)
    exponents = np.log(weights) - cdist(x * scale, x * scale, "sqeuclidean")
    np.fill_diagonal(exponents, -np.inf)
    actual = predict_leave_one_out(make_training_data(x, y, weights=weights), np.full(3, scale))
    np.testing.assert_allclose(actual, softmax(exponents, axis=1) @ y, atol=1e-4 if scale < 1 else 1e-2)


def test_fitted_scales_find_an_interaction_among_noise(rng):
    x = rng.normal(size=(600, 12))
    labels = (x[:, 3] * x[:, 7] > 0).astype(int)
    scales = fit_scales(make_training_data(x, np.eye(2)[labels], is_classification=True), 40, rng)
    assert set(np.argsort(-scales)[:2]) == {3, 7}


def test_mixture_with_one_kernel_per_class_matches_quadratic_discriminant_analysis(rng):
    y = rng.choice(3, 900, p=[0.2, 0.3, 0.5])
    x = np.einsum("nij,nj->ni", (np.eye(3) + 0.2 * rng.normal(size=(3, 3, 3)))[y], rng.normal(size=(900, 3)))
    x += np.eye(3)[y]
    data = make_training_data(x, np.eye(3)[y], is_classification=True)
    result = fit_parzen(data, MIXTURE_GENES | {"kernels": 1, "variance": 0.999}, rng)
    expected = QuadraticDiscriminantAnalysis().fit(x, y).predict_proba(x)
    np.testing.assert_allclose(apply_layers(result.layers, x), expected, atol=0.015)


def test_mixture_finds_anisotropic_clusters_in_redundant_columns(rng):
    centers = 3.0 * np.array([[0, 0], [1, 1], [0, 1], [1, 0]])
    transforms = rng.uniform(-0.6, 0.6, (4, 2, 2))
    clusters = rng.integers(4, size=800)
    points = centers[clusters] + np.einsum("nij,nj->ni", transforms[clusters], rng.normal(size=(800, 2)))
    x = points @ rng.normal(size=(2, 12)) + 0.02 * rng.normal(size=(800, 12))
    y = clusters // 2
    result = fit_parzen(
        make_training_data(x[:400], np.eye(2)[y[:400]], is_classification=True), MIXTURE_GENES, rng
    )
    assert result.layers[0].weights.shape == (12, 2)
    assert result.memorized_row_count == 0
    assert np.mean(apply_layers(result.layers, x[400:]).argmax(axis=1) == y[400:]) > 0.98


def test_kernel_of_a_single_row_class_counts_as_memorized(rng):
    y = np.eye(3)[[0] * 50 + [1]]  # the third class has no row
    data = make_training_data(rng.normal(size=(51, 3)), y, is_classification=True)
    assert fit_parzen(data, MIXTURE_GENES, rng).memorized_row_count == 1


def test_prototypes_are_not_training_rows(rng):
    x = rng.normal(size=(300, 2))
    result = fit_parzen(make_training_data(x, x[:, 0]), {"stored": 64, "ranks": False}, rng)
    radial = next(layer for layer in result.layers if isinstance(layer, Radial))
    assert result.memorized_row_count == 0
    assert cdist(radial.centers / radial.scale, x).min() > 1e-4


def test_prototypes_of_duplicate_rows_count_as_memorized(rng):
    x = np.repeat(rng.normal(size=(5, 2)), 40, axis=0)
    assert (
        fit_parzen(make_training_data(x, x[:, 0]), {"stored": 32, "ranks": False}, rng).memorized_row_count
        == 5
    )
