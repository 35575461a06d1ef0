import random

import numpy as np
import pytest

from evonet.nets.network import apply_layers
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.driver import train_mlp
from evonet.nets.training.objective import Objective
from evonet.nets.training.trainable_mlp import TrainableMlp
from evonet.workflows.train.optimizers import TRAIN_OPTIMIZERS, build_optimizer_config
from tests.tables import make_training_data


def make_mlp(x, y, hidden_sizes=()):
    architecture = Architecture(hidden_sizes, ("tanh",) * len(hidden_sizes))
    return TrainableMlp(make_training_data(x, y), architecture, np.random.default_rng(0))


def train_layers(name, mlp, callback=None, seed=1, **genes):
    optimizer = TRAIN_OPTIMIZERS[name]
    config = build_optimizer_config(optimizer.default_genes | genes)
    train_mlp(mlp, optimizer, config, np.random.default_rng(seed), callback)
    return mlp.build_layers()


@pytest.fixture(scope="module")
def linear_data():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 3))
    return x, (x @ [1.0, -2.0, 0.5] + 0.7 + 0.1 * rng.standard_normal(200))[:, None]


@pytest.mark.parametrize("name", TRAIN_OPTIMIZERS)
def test_optimizer_learns_exclusive_or(name):
    x = np.tile([[-1.0, -1], [-1, 1], [1, -1], [1, 1]], (16, 1))
    y = -x.prod(axis=1, keepdims=True)
    assert apply_layers(train_layers(name, make_mlp(x, y, (8,)), epochs=300), x) == pytest.approx(y, abs=0.1)


@pytest.mark.parametrize("name", [name for name in TRAIN_OPTIMIZERS if name not in ("adamw", "muon")])
def test_weight_decay_gives_the_ridge_solution(name, linear_data):
    x, y = linear_data
    design = np.column_stack([x, np.ones(len(x))])
    expected = np.linalg.solve(
        design.T @ design / len(x) + np.diag([0.3, 0.3, 0.3, 0]), design.T @ y / len(x)
    )
    (dense,) = train_layers(name, make_mlp(x, y), decay=0.3, epochs=150)
    assert np.append(dense.weights, dense.bias) == pytest.approx(expected.ravel(), abs=0.03)


@pytest.mark.parametrize("name", TRAIN_OPTIMIZERS)
def test_callback_runs_each_epoch_and_can_stop_training(name, linear_data):
    epochs = []
    train_layers(name, make_mlp(*linear_data, (3,)), lambda epoch, loss: epochs.append(epoch) or epoch == 3)
    assert epochs == [1, 2, 3]


def test_backprop_matches_the_textbook_update_rule(linear_data):
    objective = Objective(make_mlp(*linear_data, (3,)), 0.0)
    point = objective.initial_point
    step = 0
    for rate in (0.1, 0.06, 0.02):
        for rows in np.split(np.arange(200), 4):
            objective.set_parameters(point)
            step = 0.5 * step - rate * objective.mlp.compute_gradient(rows)[1][objective.trainable_indices]
            point = point + step
    mlp = make_mlp(*linear_data, (3,))
    train_layers(
        "backprop", mlp, epochs=3, batch=50, rate=0.1, final_rate=0.02, momentum=0.5, presentation="fixed"
    )
    assert mlp.parameters[objective.trainable_indices] == pytest.approx(point, abs=1e-4)


def test_backprop_depends_on_the_seed_only_when_shuffling(linear_data):
    def train_weights(presentation, seed):
        return train_layers(
            "backprop", make_mlp(*linear_data), seed=seed, epochs=1, presentation=presentation
        )[0].weights

    assert np.array_equal(train_weights("fixed", 1), train_weights("fixed", 2))
    assert not np.array_equal(train_weights("shuffled", 1), train_weights("shuffled", 2))


def test_evolution_is_reproducible_and_preserves_the_global_random_state(linear_data):
    state = random.getstate()
    first, second = (train_layers("evolve", make_mlp(*linear_data), epochs=3)[0].weights for _ in range(2))
    assert np.array_equal(first, second)
    assert random.getstate() == state
