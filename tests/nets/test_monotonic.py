from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evonet.nets.families.registry import fit_network
from evonet.nets.layers import Encode, FeatureKind
from evonet.nets.lookups import KeyPart, Lookup
from evonet.nets.training.architecture import HIDDEN_ACTIVATIONS
from evonet.nets.training.loss import SQUARED_ERROR, Loss
from tests.tables import make_training_data

DIRECTIONS = np.array([1, -1, 0])
KINDS = [
    FeatureKind.SOFT_CLIPPED,
    FeatureKind.PERIODIC,
    FeatureKind.LINEAR,
    FeatureKind.MISSING,
    FeatureKind.LINEAR,
]
ENCODE = Encode(np.array([0, 0, 1, 1, 2]), np.array(KINDS), np.zeros(5), np.ones(5))
# A lookup on a constrained input, which is not monotonic in it.
LOOKUP = Lookup((KeyPart(0, "range", np.array([-0.5, 0.5])),), np.array([2]), np.ones((1, 1)), np.zeros(1))


def make_genes(depth=2, activation="relu", **genes):
    layers = {
        f"{name}{layer}": value
        for name, value in (("units", 12), ("activation", activation))
        for layer in (1, 2, 3)
    }
    return (
        {
            "depth": depth,
            "optimiser": "adamw",
            "steps": 150,
            "batch": 32,
            "rate": 0.05,
            "decay": 0.01,
            "dropout": 0.0,
            "prior": 0.1,
            "ridge": 1.0,
        }
        | layers
        | genes
    )


def fit_constrained(family, genes, x, y, rng, is_classification=False, loss=SQUARED_ERROR):
    data = make_training_data(np.hstack([ENCODE.apply(x), LOOKUP.apply(x)]), y, is_classification)
    is_continuous = np.array([True, False, True, False, True, False])
    data = replace(data, is_continuous=is_continuous, input_directions=DIRECTIONS, regression_loss=loss)
    return fit_network(family, genes, ENCODE, data, rng, lookups=(LOOKUP,))


@settings(max_examples=60, deadline=None)
@given(
    seed=st.integers(0, 999),
    family=st.sampled_from(["mlp", "mlp", "mlp", "linear"]),
    task=st.sampled_from(["squared", "tweedie", "classification"]),
    genes=st.builds(
        make_genes,
        depth=st.integers(1, 3),
        activation=st.sampled_from([name for name in HIDDEN_ACTIVATIONS if name != "exp"]),
        optimiser=st.sampled_from(["adamw", "muon", "lbfgs", "lm"]),
        curves=st.integers(0, 3),
        knots=st.just(8),
        dropout=st.sampled_from([0.0, 0.2]),
        components=st.sampled_from([0, 2]),
    ),
)
def test_outputs_are_monotonic_for_all_inputs_even_if_the_target_is_not(seed, family, task, genes):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 3))
    score = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * x[:, 0]
    x[:10, 1] = np.nan
    y = {
        "squared": score,
        "tweedie": np.exp(score / 2),
        "classification": np.eye(2)[(score > 0).astype(int)],
    }[task]
    loss = Loss.tweedie(1.5) if task == "tweedie" else SQUARED_ERROR
    network = fit_constrained(family, genes, x, y, rng, task == "classification", loss)
    probes = rng.normal(size=(500, 3)) * 10.0 ** rng.integers(-1, 3, (500, 3))
    probes[rng.random(probes.shape) < 0.05] = np.nan
    outputs = network.apply(probes)[:, -1]
    for column in (0, 1):
        moved = probes.copy()
        moved[:, column] += DIRECTIONS[column] * 10.0 ** rng.uniform(-3, 2, 500)
        assert (network.apply(moved)[:, -1] >= outputs - 1e-9 * (1 + np.abs(outputs))).all()


def test_constrained_network_learns_concave_shapes_and_interactions(rng):
    x = rng.uniform(-1.5, 1.5, (2000, 3))
    y = np.minimum(x[:, 0], -x[:, 1]) + np.cos(2 * x[:, 2])
    network = fit_constrained("mlp", make_genes(steps=3000, curves=2, knots=16), x, y, rng)
    assert np.std(network.apply(x)[:, 0] - y) < 0.1


def test_other_families_reject_constraints(rng):
    with pytest.raises(ValueError, match="monotonic"):
        fit_constrained("rbf", {}, rng.normal(size=(20, 3)), np.zeros(20), rng)
