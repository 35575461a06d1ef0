import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.data.schema import Column, Schema
from evonet.errors import InputError
from evonet.model import file
from evonet.model.intervals import IntervalModel
from evonet.model.model import Model
from evonet.nets.layers import Activation, Decode, Dense, Radial
from evonet.nets.network import Network
from evonet.nets.preprocessing.encoding import fit_encoding


def make_model(seed=0, names=("a", "b")):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(20, len(names)))
    columns = tuple(map(Column, names))
    layers = (
        Radial(rng.uniform(size=len(names)), x[:4].astype(np.float32), np.ones(1), 1),
        Activation("exp"),
        Dense(rng.normal(size=(4, 1)), rng.normal(size=1)),
    )
    network = Network(
        "rbf", fit_encoding(x, np.arange(20), columns, "robust")[0], layers, memorized_row_count=4
    )
    head = (Decode(np.array([1e-9]), np.array([1e12]), np.array([-np.inf]), np.array([np.inf])),)
    return Model(
        Schema(columns, (Column("y"),)),
        (network,),
        head=head,
        intervals=IntervalModel.from_half_widths(0.9, [0.5]),
    ), x


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.evonet"


@given(st.integers(0, 1000), st.lists(st.text(), min_size=1, max_size=5, unique=True))
def test_a_saved_model_is_the_same_model(path, seed, names):
    model, x = make_model(seed, names)
    path.write_bytes(file.serialize_model(model))
    loaded = file.load_model(path)
    assert (loaded.schema, loaded.decision, loaded.memorized_row_count) == (model.schema, model.decision, 4)
    assert np.array_equal(loaded.predict(x), model.predict(x))
    assert file.serialize_model(loaded) == path.read_bytes()


@given(st.data())
def test_corruption_is_rejected_or_harmless(path, data):
    model, x = make_model()
    content = bytearray(file.serialize_model(model))
    index = data.draw(st.integers(0, len(content) - 1))
    content[index] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[:index] if data.draw(st.booleans()) else content)
    try:
        assert np.array_equal(file.load_model(path).predict(x), model.predict(x))
    except InputError as error:
        assert str(path) in str(error)


def build_modified_file(**changes):
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(file.serialize_model(make_model()[0]))) as source,
        zipfile.ZipFile(content, "w") as destination,
    ):
        destination.writestr("model.json", json.dumps(json.loads(source.read("model.json")) | changes))
        destination.writestr("numbers.bin", source.read("numbers.bin"))
    return content.getvalue()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99}, "newer evonet"),
        ({"networks": []}, "damaged"),
        ({"head": [{"layer": "dense", "weights": 0.5, "bias": 0}]}, "damaged"),
        ({"schema": {"inputs": [{"name": "a"}, {"name": "b"}], "targets": []}}, "damaged"),
        ({"head": [{"layer": "os.system"}]}, "damaged"),
    ],
)
def test_an_invalid_file_is_rejected(path, changes, message):
    path.write_bytes(build_modified_file(**changes))
    with pytest.raises(InputError, match=message):
        file.load_model(path)


@pytest.mark.parametrize(("part", "changes"), [("time", {"utc_offset": 1e12}), ("wirings", {"stride": 0})])
def test_a_corrupt_forecaster_is_rejected(path, part, changes):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored/0.1.0/forecaster.evonet") as source:
        document = json.loads(source.read("model.json"))
        entry = document["series"][part]
        (entry[0] if isinstance(entry, list) else entry).update(changes)
        with zipfile.ZipFile(path, "w") as destination:
            destination.writestr("model.json", json.dumps(document))
            destination.writestr("numbers.bin", source.read("numbers.bin"))
    with pytest.raises(InputError, match="damaged"):
        file.load_model(path)


def test_an_oversized_file_is_rejected_before_it_is_unpacked(path, monkeypatch):
    file.save_model(make_model()[0], path)
    monkeypatch.setattr(file, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit for a model"):
        file.load_model(path)
