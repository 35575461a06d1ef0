from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor, TweedieRegressor

from evonet.nets.families.linear import fit_linear
from evonet.nets.network import apply_layers
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.loss import RELATIVE_ERROR, Loss
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp
from tests.tables import make_training_data


@pytest.fixture
def amounts(rng):
    x = rng.normal(size=(600, 3))
    return x, np.exp(x @ [0.5, -0.3, 0]) * rng.gamma(3, 1 / 3, 600), rng.uniform(0.5, 2, 600)


def fit_predict(x, y, weights, loss, rng, ridge=1e-6):
    data = replace(make_training_data(x, y, weights=weights), regression_loss=loss)
    return apply_layers(fit_linear(data, {"ridge": ridge}, rng).layers, x)[:, 0]


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_linear_tweedie_regression_matches_scikit_learn(power, amounts, rng):
    x, y, weights = amounts
    expected = (
        TweedieRegressor(power=power, alpha=30 / len(x), link="log", tol=1e-8).fit(x, y, weights).predict(x)
    )
    np.testing.assert_allclose(fit_predict(x, y, weights, Loss.tweedie(power), rng, 30), expected, rtol=0.01)


def test_linear_quantile_regression_matches_scikit_learn(amounts, rng):
    x, y, weights = amounts
    expected = QuantileRegressor(quantile=0.8, alpha=0).fit(x, y, weights).predict(x)
    np.testing.assert_allclose(fit_predict(x, y, weights, Loss.pinball(0.8), rng), expected, atol=0.05)


def test_relative_error_is_stationary_at_the_fitted_scale(amounts, rng):
    x, y, weights = amounts
    predictions = fit_predict(x, y, weights, RELATIVE_ERROR, rng)
    errors = [np.average(np.abs(factor * predictions / y - 1), weights=weights) for factor in (0.97, 1, 1.03)]
    assert np.argmin(errors) == 1


def test_each_output_learns_its_own_quantile(rng):
    x = rng.uniform(0, 1, (3000, 1))
    y = (0.2 + x) * rng.normal(size=(3000, 1))
    data = replace(make_training_data(x, np.hstack([y, y])), regression_loss=Loss.pinball(0.1, 0.9))
    mlp = TrainableMlp(data, Architecture((8,), ("silu",)), rng)
    train_mlp(mlp, OPTIMIZERS["adamw"], OptimizerConfig(20), rng)
    is_below = y < apply_layers(mlp.build_layers(), x)
    for half in (x[:, 0] < 0.5, x[:, 0] >= 0.5):
        assert is_below[half].mean(axis=0) == pytest.approx([0.1, 0.9], abs=0.03)
