"""A loaded model."""

import io
import pickle

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest

from evonet import EvonetWarning, InputError, Predictor, load
from evonet.data.schema import Column, Schema
from evonet.model.model import Model
from evonet.nets.layers import Dense, Encode, FeatureKind, Softmax
from evonet.nets.network import Network

INPUTS = (
    Column("age", low=0, high=99),
    Column("<b>pay", low=0, high=9),
    Column("=shop", "category", ("a", "b")),
)
ENCODE = Encode(
    np.arange(3),
    np.array([FeatureKind.LINEAR, FeatureKind.LINEAR, FeatureKind.ONE_HOT]),
    np.array([40.0, 5, 1]),
    np.ones(3),
)
WEIGHTS = np.array([[0.1], [-1.0], [4.0]])
# y = 0.1 (age - 40) - (pay - 5) + 4 if the shop is b
LINEAR = Model(Schema(INPUTS, (Column("y"),)), (Network("linear", ENCODE, (Dense(WEIGHTS, np.zeros(1)),)),))
ROWS = pd.DataFrame({"=shop": ["b", "a"], "age": [90, 40], "<b>pay": [6, 2]}, index=["p", "q"])


def make_classifier(*labels):
    """The log odds of the second label are LINEAR's y."""
    layers = (Dense(WEIGHTS * [0, 1], np.zeros(2)), Softmax())
    return Predictor(
        Model(Schema(INPUTS, (Column("y", "category", labels),)), (Network("linear", ENCODE, layers),))
    )


def test_rows_may_come_in_many_shapes():
    model = Predictor(LINEAR)
    wide = ROWS.assign(**{f"other{i}": "?" for i in range(40)})
    for rows in (ROWS, wide, ROWS.to_dict("list"), ROWS.to_dict("records"), [[90, 6, "b"], [40, 2, "a"]]):
        assert model.predict(rows) == pytest.approx([8, 3])
    for row in (ROWS.iloc[0], ROWS.iloc[0].to_dict(), wide.rename(columns={"age": "Age"})[:1]):
        assert model.predict(row) == pytest.approx([8])
    with pytest.raises(InputError, match="'age'"):
        model.predict(wide.drop(columns="age"))
    with pytest.raises(InputError, match="reads 3"):
        model.predict(np.zeros((2, 4)))
    with pytest.raises(InputError, match="no classes"):
        model.predict_proba(ROWS)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (("0", "1"), 1),
        (("False", "True"), True),
        (("0.5", "1.5"), 1.5),
        (("00", "01"), "01"),
        (("1.0", "nan"), "nan"),
    ],
)
def test_labels_come_back_as_they_were_written(labels, expected):
    prediction = make_classifier(*labels).predict(ROWS).tolist()[0]
    assert (prediction, type(prediction)) == (expected, type(expected))


def test_it_saves_exports_and_pickles(tmp_path):
    model = make_classifier("no", "yes")
    model.save(tmp_path / "m.evonet")
    for restored in (load(str(tmp_path / "m.evonet")), pickle.loads(pickle.dumps(model))):
        assert restored.predict_proba(ROWS)[:, 1] == pytest.approx(1 / (1 + np.exp([-8, -3])))
    with pytest.raises(InputError, match="already exists"):
        model.save(tmp_path / "m.evonet")
    model.export(tmp_path / "m.pmml")
    assert "<NeuralNetwork" in (tmp_path / "m.pmml").read_text()


def test_its_displays_name_the_columns_as_text():
    assert "'<b>pay'" in repr(Predictor(LINEAR))
    assert "&lt;b&gt;pay" in Predictor(LINEAR)._repr_html_()


def test_new_categories_are_noted():
    notes = Predictor(LINEAR).predict_frame(ROWS.replace("a", "z")).attrs["notes"]
    assert "training never saw" in notes[0]


def test_polars_and_arrow_tables_are_read_by_name():
    for rows in (polars.from_pandas(ROWS), pyarrow.Table.from_pandas(ROWS)):
        assert Predictor(LINEAR).predict(rows) == pytest.approx([8, 3])


def test_an_unusable_input_is_a_python_warning():
    with pytest.warns(EvonetWarning, match="No value of '=shop'") as records:
        Predictor(LINEAR).predict(ROWS.assign(**{"=shop": "z"}))
    assert records[0].filename == __file__


def test_the_command_explains_too(run_cli, tmp_path):
    Predictor(LINEAR).save(tmp_path / "m.evonet")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    output = run_cli("predict", tmp_path / "m.evonet", tmp_path / "rows.csv", "--explain").stdout
    frame = pd.read_csv(io.StringIO(output))
    assert frame.effect_1.tolist() == pytest.approx([5, 3])
    assert frame.value_1.tolist() == [90, 2]
    assert frame.reason_2.tolist() == ["'=shop"] * 2  # no formula for a spreadsheet
