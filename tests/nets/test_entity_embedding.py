from dataclasses import replace

import numpy as np
import pytest

from evonet.nets.families.mlp import estimate_cost
from evonet.nets.families.registry import fit_network
from evonet.nets.inference import predict_float32
from evonet.nets.layers import Encode
from evonet.nets.lookups import KeyPart
from evonet.nets.training.data import DataShape
from evonet.nets.training.entity_embedding import EntityKey
from tests.tables import make_training_data

GENES = {
    "depth": 2,
    "units1": 24,
    "units2": 16,
    "activation1": "silu",
    "activation2": "silu",
    "optimiser": "muon",
    "steps": 2000,
    "batch": 64,
    "rate": 0.1,
    "decay": 0.01,
    "dropout": 0.0,
    "curves": 2,
    "knots": 8,
    "embedding": 4,
    "embedding_prior": 10.0,
}
ENCODE = Encode(np.array([2]), np.array([0]), np.zeros(1), np.ones(1))
TRAIN_ROWS = 5000


@pytest.fixture(scope="module")
def ratings():
    """Return rows of a user, an item and a number, their targets, and a network trained on most of them."""
    rng = np.random.default_rng(0)
    users, items = rng.integers(60, size=(2, TRAIN_ROWS + 500))
    x = np.column_stack([users, items, rng.normal(size=len(users))])
    y = rng.choice([-1, 1], 60)[users] * rng.choice([-1, 1], 60)[items] + np.abs(x[:, 2])
    keys = tuple(
        EntityKey.fit([KeyPart(column, "exact", np.arange(60.0))], x[:TRAIN_ROWS]) for column in (0, 1)
    )
    data = replace(make_training_data(ENCODE.apply(x[:TRAIN_ROWS]), y[:TRAIN_ROWS]), entity_keys=keys)
    return x, y, fit_network("mlp", GENES, ENCODE, data, rng)


def test_embeddings_learn_an_interaction_without_main_effects(ratings):
    x, y, network = ratings
    assert np.std(network.apply(x[TRAIN_ROWS:])[:, 0] - y[TRAIN_ROWS:]) < 0.3
    np.testing.assert_allclose(predict_float32(network, x, np.arange(100)), network.apply(x[:100]), atol=1e-3)


def test_unseen_and_missing_identifiers_get_the_mean_over_identifiers(ratings):
    x, _, network = ratings
    unseen = np.column_stack([np.full(500, 99.0), x[TRAIN_ROWS:, 1:]])
    outputs = network.apply(unseen)
    assert np.sqrt(np.mean((outputs[:, 0] - np.abs(unseen[:, 2])) ** 2)) < 0.35
    unseen[:, 0] = np.nan
    np.testing.assert_array_equal(network.apply(unseen), outputs)


def test_estimate_counts_the_embeddings(ratings):
    estimate = estimate_cost(
        DataShape(TRAIN_ROWS, 1, 1, 1, False, entity_count=2, entity_entry_count=120), GENES
    )
    assert estimate.parameter_count == pytest.approx(ratings[2].parameter_count, abs=15)


def test_no_entry_rests_on_one_row_or_on_missing_or_unlisted_values():
    x = np.array([[0.0], [0], [1], [2], [2], [np.nan], [np.nan], [7], [8]])
    key = EntityKey.fit([KeyPart(0, "exact", np.arange(3.0))], x)
    assert key.keys.tolist() == [1, 3]
    assert key.entry_indices.tolist() == [0, 0, 2, 1, 1, 2, 2, 2, 2]
