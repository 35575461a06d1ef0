"""Small hand-built models on a generated table, with the table's marginals in their schemas."""

import numpy as np
import pandas as pd

from evonet.config.data import TableOptions
from evonet.data.builder import build_dataset
from evonet.data.table import Table
from evonet.model.decision import Decision
from evonet.model.model import Model
from evonet.nets.layers import Activation, Dense, Encode, FeatureKind, Softmax
from evonet.nets.network import Network

_RNG = np.random.default_rng(0)
INPUTS = pd.DataFrame(
    {
        "age": _RNG.normal(size=600),
        "debt": _RNG.exponential(size=600),
        "is_foreign": (_RNG.random(600) < 0.02).astype(int),
        "home": _RNG.choice(["own", "rent"], 600, p=[0.9, 0.1]),
    }
)
FEATURES = INPUTS.assign(home=INPUTS.home == "rent").to_numpy(float)
COEFFICIENTS = np.array([-0.5, 1.0, 2.0, 1.5])
_LOG_ODDS = FEATURES @ COEFFICIENTS - 2
ROWS = INPUTS.assign(
    risk=np.where(_LOG_ODDS + _RNG.logistic(size=600) > 0, "bad", "good"),
    loss=_LOG_ODDS + _RNG.normal(size=600),
)
_ENCODE = Encode(
    np.arange(4),
    np.array([*[FeatureKind.LINEAR] * 3, FeatureKind.ONE_HOT]),
    np.array([0.0, 0, 0, 1]),
    np.ones(4),
)


def make_model(target, family, *layers):
    dataset = build_dataset(Table.from_frame(ROWS[[*INPUTS, target]]), TableOptions((target,)))
    decision = Decision()
    if dataset.schema.classes:
        frequencies = ROWS[target].value_counts(normalize=True).sort_index()
        decision = Decision(positive_class=0, class_frequencies=tuple(frequencies))
    return Model(dataset.schema, (Network(family, _ENCODE, layers),), decision=decision)


def make_linear_regressor(coefficients=COEFFICIENTS):
    return make_model("loss", "linear", Dense(coefficients[:, None], np.array([-2.0])))


def make_linear_classifier(coefficients=COEFFICIENTS):
    """Return a model whose log odds of "bad" are FEATURES @ coefficients - 2."""
    return make_model("risk", "linear", Dense(coefficients[:, None] * [1, 0], np.array([-2.0, 0])), Softmax())


def make_mlp_regressor(unit_count=8):
    rng = np.random.default_rng(1)
    hidden = Dense(rng.normal(size=(4, unit_count)), rng.normal(size=unit_count))
    return make_model(
        "loss", "mlp", hidden, Activation("tanh"), Dense(rng.normal(size=(unit_count, 1)), np.zeros(1))
    )
