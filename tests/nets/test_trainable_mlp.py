import time
from dataclasses import replace

import numpy as np
import pytest

from evonet.nets.layers import Dense, PiecewiseLinearEmbedding
from evonet.nets.network import apply_layers
from evonet.nets.training.architecture import HIDDEN_ACTIVATIONS, Architecture
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp
from tests.tables import make_training_data

CONFIGS = {
    "adamw": OptimizerConfig(2000, learning_rate=0.05, batch_size=32, counts_steps=True),
    "muon": OptimizerConfig(1000, learning_rate=0.05, batch_size=32, counts_steps=True),
    "lbfgs": OptimizerConfig(400),
    "lm": OptimizerConfig(60),
}


def compute_reference_loss(layers, data):
    """Compute the loss in float64, with the layers that a saved model holds."""
    outputs = apply_layers(layers, data.x.astype(float))
    losses = -data.y * np.log(outputs) if data.is_classification else (outputs - data.y) ** 2 / 2
    return data.sample_weights @ losses.sum(axis=1) / len(outputs)


@pytest.mark.parametrize("activation", HIDDEN_ACTIVATIONS)
@pytest.mark.parametrize(("is_classification", "embedding_size"), [(False, 0), (True, 2)])
def test_gradient_matches_finite_differences(activation, is_classification, embedding_size):
    rng = np.random.default_rng(1)
    y = np.eye(3)[rng.integers(3, size=301)] if is_classification else rng.normal(size=(301, 2))
    data = make_training_data(rng.normal(size=(301, 5)), y, is_classification, rng.uniform(0.5, 2, 301))
    data = replace(data, is_continuous=np.array([True, False, True, True, False]))
    mlp = TrainableMlp(data, Architecture((19, 5), (activation, "tanh"), embedding_size, knot_count=6), rng)
    is_trainable = mlp.lr_scales > 0
    mlp.parameters[is_trainable] += 0.1 * rng.normal(size=is_trainable.sum())
    point = mlp.parameters.copy()
    loss, gradient = mlp.compute_gradient()
    assert loss == pytest.approx(compute_reference_loss(mlp.build_layers(), data), rel=1e-4)
    assert mlp.compute_loss() == pytest.approx(loss)
    for _ in range(3):
        direction = np.where(is_trainable, rng.normal(size=len(point)), 0)
        losses = []
        for step in (1e-4, -1e-4):
            mlp.parameters[:] = point + step * direction
            losses.append(compute_reference_loss(mlp.build_layers(), data))
        assert gradient @ direction == pytest.approx((losses[0] - losses[1]) / 2e-4, rel=0.02, abs=2e-3)


@pytest.mark.parametrize("name", CONFIGS)
def test_each_search_optimizer_learns_a_product(name, rng):
    x = rng.uniform(-1, 1, (400, 2))
    mlp = TrainableMlp(make_training_data(x, x[:, 0] * x[:, 1]), Architecture((8,), ("tanh",)), rng)
    train_mlp(mlp, OPTIMIZERS[name], CONFIGS[name], rng)
    new_x = rng.uniform(-1, 1, (200, 2))
    assert np.abs(apply_layers(mlp.build_layers(), new_x)[:, 0] - new_x.prod(axis=1)).mean() < 0.02


def test_embedding_learns_a_step_function(rng):
    x = rng.uniform(-1, 1, (1000, 1))
    y = np.abs(x) < 0.3
    mlp = TrainableMlp(make_training_data(x, y), Architecture((), (), embedding_size=1, knot_count=32), rng)
    train_mlp(mlp, OPTIMIZERS["adamw"], OptimizerConfig(1500, learning_rate=0.1, counts_steps=True), rng)
    assert [type(layer) for layer in mlp.build_layers()] == [PiecewiseLinearEmbedding, Dense]
    assert np.abs(apply_layers(mlp.build_layers(), x) - y).mean() < 0.06


def test_adamw_skips_steps_when_past_its_deadline(rng):
    x = rng.normal(size=(256, 3))
    calls = []
    data = replace(
        make_training_data(x, x[:, 0]), deadline=time.monotonic(), raise_if_cancelled=lambda: calls.append(1)
    )
    mlp = TrainableMlp(data, Architecture((64, 64), ("relu", "relu")), rng)
    train_mlp(mlp, OPTIMIZERS["adamw"], OptimizerConfig(10**6, learning_rate=0.01, batch_size=256), rng)
    assert len(calls) < 100  # the whole schedule takes thousands of kernel calls
