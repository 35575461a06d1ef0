import numpy as np
import pytest

from evonet.nets.families.gmdh import build_normal_equations, fit_gmdh
from evonet.nets.network import apply_layers
from tests.tables import make_training_data


def fit_layers(x, y, is_classification=False, **genes):
    data = make_training_data(x, y, is_classification)
    return fit_gmdh(data, {"depth": 4, "width": 6, "ridge": 1e-4} | genes, np.random.default_rng(0)).layers


def sample_uniform(row_count, column_count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (row_count, column_count))


def test_normal_equations_match_an_explicit_design_matrix():
    signals = sample_uniform(50, 4)
    y = sample_uniform(50, 2, seed=1)
    weights = sample_uniform(50, 1, seed=2)[:, 0] + 2
    pairs = np.array([[0, 3], [1, 2]])
    grams, right_sides = build_normal_equations(signals, y, weights, pairs)
    for gram, right_side, (u, v) in zip(grams, right_sides, signals.T[pairs], strict=True):
        terms = np.array([u**0, u, v, u * u, v * v, u * v])
        assert gram == pytest.approx(terms * weights @ terms.T)
        assert right_side == pytest.approx(terms * weights @ y)


@pytest.mark.parametrize("column_count", [5, 60])
def test_one_neuron_recovers_a_quadratic_among_noise(column_count):
    def compute_target(x):
        return (1 + 2 * x[:, 1] - x[:, 3] ** 2 + 0.5 * x[:, 1] * x[:, 3])[:, None]

    x = sample_uniform(2000, column_count)
    new_x = 0.8 * sample_uniform(100, column_count, seed=1)
    layers = fit_layers(x, compute_target(x), depth=1, width=1)
    assert apply_layers(layers, new_x) == pytest.approx(compute_target(new_x), abs=0.01)


def test_deeper_networks_combine_more_inputs():
    x = sample_uniform(900, 5)
    y = (x[:, 0] * x[:, 1] + x[:, 2] ** 2 + x[:, 3])[:, None]
    errors = {depth: np.std(apply_layers(fit_layers(x, y, depth=depth, width=4), x) - y) for depth in (1, 6)}
    assert errors[6] < 0.3 * errors[1]


def test_network_stays_shallow_on_noise():
    layers = fit_layers(sample_uniform(3000, 4), sample_uniform(3000, 1, seed=1), depth=8)
    assert len(layers) <= 3 * 4 + 1  # four layers for each level of neurons, and the output


def test_three_concentric_classes_are_separated():
    x = sample_uniform(900, 3)
    labels = np.digitize(x[:, 0] ** 2 + x[:, 1] ** 2, [0.4, 0.9])
    outputs = apply_layers(fit_layers(x, np.eye(3)[labels], is_classification=True), x)
    assert np.mean(outputs.argmax(axis=1) == labels) > 0.9


def test_extrapolation_stays_near_the_training_targets():
    x = sample_uniform(300, 1)
    assert np.abs(apply_layers(fit_layers(x, x**4), np.array([[1e6], [-50.0]]))).max() < 5
