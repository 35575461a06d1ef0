"""Models with lookups: compaction, recoding and the model file."""

from copy import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.data.documents import Documents
from evonet.data.schema import Column, Schema
from evonet.errors import InputError
from evonet.model.compaction import compact_model, recode_inputs
from evonet.model.file import load_model, serialize_model
from evonet.model.intervals import IntervalModel
from evonet.model.model import Model
from evonet.nets.layers import Dense, Encode, FeatureKind
from evonet.nets.lookups import KeyPart, Lookup, TextLookup
from evonet.nets.network import Network

LEVEL_COUNT = 30
SCHEMA = Schema(
    (
        Column("unused"),
        Column("shop", "category", tuple(f"shop {i}" for i in range(LEVEL_COUNT)), is_identifier=True),
        Column("review", "text", tuple(f"term{i:02}" for i in range(LEVEL_COUNT))),
        Column("day", "date"),
        Column("years", is_exposure=True),
    ),
    (Column("y"),),
)


def make_model(rng, lists_missing_shop=False):
    def sample_levels(count):
        return np.sort(rng.choice(LEVEL_COUNT, count, replace=False))

    shop = KeyPart(1, "exact", sample_levels(4).astype(float))
    day = KeyPart.from_cycle(3, 1.0, 2**40, "day")
    shop_codes = np.arange(4) if lists_missing_shop else np.arange(1, 5)
    keys = shop_codes * day.code_count + rng.integers(1, 3, 4)
    lookups = (
        Lookup((shop, day), keys, rng.normal(size=(4, 2)), np.zeros(2)),
        TextLookup(2, sample_levels(5), rng.normal(size=(5, 1)), np.ones(1)),
    )
    encode = Encode(
        np.array([1]), np.array([FeatureKind.ONE_HOT]), sample_levels(1).astype(float), np.ones(1)
    )
    network = Network("linear", encode, (Dense(rng.normal(size=(4, 1)), np.zeros(1)),), lookups=lookups)
    return Model(SCHEMA, (network,), intervals=IntervalModel.from_half_widths(0.9, [0.5], low=0.0))


def make_rows(rng, row_count=200):
    terms = np.array([np.sort(rng.choice(LEVEL_COUNT, 6, replace=False)) for _ in range(row_count)])
    documents = Documents(6 * np.arange(row_count + 1), terms.ravel(), np.full(row_count, 9))
    x = rng.random((row_count, 5))
    x[:, 1] = rng.integers(LEVEL_COUNT, size=row_count)
    x[:, 2] = rng.permutation(row_count)
    x[:, 3] = rng.integers(2, size=row_count)
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, documents


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.evonet"


@given(st.integers(0, 1000), st.booleans())
def test_a_compacted_and_saved_model_predicts_the_same(path, seed, lists_missing_shop):
    rng = np.random.default_rng(seed)
    model = make_model(rng, lists_missing_shop)
    x, documents = make_rows(rng)
    path.write_bytes(serialize_model(compact_model(model)))
    loaded = load_model(path)
    outputs = loaded.predict(*recode_inputs(loaded.schema, SCHEMA, x, documents))
    np.testing.assert_allclose(outputs, model.predict(x, documents), rtol=1e-12)
    assert serialize_model(loaded) == path.read_bytes()


def test_unread_identifiers_terms_and_inputs_leave_the_schema():
    schema = compact_model(make_model(np.random.default_rng(0))).schema
    assert schema.input_names == ["shop", "review", "day", "years"]
    assert len(schema.inputs[0].levels) <= 5
    assert len(schema.inputs[1].levels) == 5


def test_the_prediction_is_proportional_to_the_exposure():
    rng = np.random.default_rng(0)
    model = make_model(rng)
    x, documents = make_rows(rng, 1)
    x = np.repeat(x, 4, axis=0)
    x[:, 4] = [1, 0.25, np.nan, -1]
    outputs = model.predict(x, documents)[:, 0]
    assert outputs[0] != 0
    assert outputs == pytest.approx(outputs[0] * np.array([1, 0.25, 1, 0]))


def test_a_lookup_with_unsorted_keys_is_rejected(path):
    model = make_model(np.random.default_rng(0))
    (network,) = model.networks
    lookup, text_lookup = network.lookups
    network = replace(network, lookups=(replace(lookup, keys=lookup.keys[::-1]), text_lookup))
    path.write_bytes(serialize_model(replace(model, networks=(network,))))
    with pytest.raises(InputError, match="damaged"):
        load_model(path)
