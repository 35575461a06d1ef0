"""`evonet edit`"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evonet import EvonetWarning, InputError, Predictor, load
from evonet.nets.layers import Activation, Dense, Radial
from evonet.nets.lookups import KeyPart, Lookup
from tests.api.models import (
    FEATURES,
    INPUTS,
    ROWS,
    make_linear_classifier,
    make_linear_regressor,
    make_mlp_regressor,
    make_model,
)

pytestmark = pytest.mark.filterwarnings("ignore::evonet.EvonetWarning")
CLASSIFIER = Predictor(make_linear_classifier())
PROBABILITIES = CLASSIFIER.predict_proba(INPUTS)[:, 0]


def export_weights(predictor, path):
    predictor.export(path)
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_command_writes_a_model_with_another_threshold(run_cli, tmp_path):
    CLASSIFIER.save(tmp_path / "old.evonet")
    arguments = ("edit", "old.evonet", "--threshold", ".2", "--overwrite", "--out")
    assert (
        "“bad”, predicted above a probability of 0.2"
        in run_cli(*arguments, "new.evonet", cwd=tmp_path).stdout
    )
    assert ((load(tmp_path / "new.evonet").predict(INPUTS) == "bad") == (PROBABILITIES > 0.2)).all()
    assert "is an input" in run_cli(*arguments, "old.evonet", cwd=tmp_path, expected_status=2).stderr


def test_each_decision_option_changes_only_its_part():
    edited = CLASSIFIER.edit(cost="bad:good=4").edit(accept=0.3)
    expected = np.where(PROBABILITIES > 0.2, np.where(PROBABILITIES >= 0.3, "bad", None), "good")
    assert edited.predict(INPUTS).tolist() == expected.tolist()
    assert None not in edited.edit(accept=0).predict(INPUTS)
    reversed_labels = CLASSIFIER.edit(threshold=0.8, positive_class="good").predict(INPUTS)
    assert reversed_labels.tolist() == edited.edit(accept=0).predict(INPUTS).tolist()


@pytest.mark.parametrize("network_count", [1, 2])
def test_priors_follow_bayes_rule_and_replace_earlier_ones(network_count):
    model = CLASSIFIER.model
    model = replace(
        model, networks=model.networks * network_count, weights=(1 / network_count,) * network_count
    )
    frequency = (ROWS.risk == "bad").mean()
    odds = PROBABILITIES / (1 - PROBABILITIES) * (0.05 / 0.95) / (frequency / (1 - frequency))
    edited = Predictor(model).edit(prior="equal").edit(prior="bad=0.05")
    assert edited.predict_proba(INPUTS)[:, 0] == pytest.approx(odds / (1 + odds), rel=1e-5)


@pytest.mark.parametrize("csv_format", [{}, {"sep": ";", "decimal": ","}])
def test_an_edited_weights_table_is_read_back(tmp_path, csv_format):
    predictor = Predictor(replace(make_linear_regressor(), monotonic=(("debt", 1),)))
    table = export_weights(predictor, tmp_path / "w.csv").astype({"value": float})
    table.loc[(table.array == "weights") & (table.label == "debt"), "value"] = -1.125
    table.to_csv(tmp_path / "w.csv", index=False, **csv_format)
    with pytest.warns(EvonetWarning, match="monotonic"):
        edited = predictor.edit(weights=tmp_path / "w.csv")
    assert edited.predict(INPUTS) == pytest.approx(predictor.predict(INPUTS) - 2.125 * INPUTS.debt)
    assert edited.model.monotonic == ()


def test_a_partial_table_can_edit_a_lookup(tmp_path):
    model = make_model("loss", "linear", Dense(np.eye(5)[:, 4:], np.zeros(1)))
    lookup = Lookup((KeyPart(3, "exact", np.array([1.0])),), np.array([1]), np.ones((1, 1)), np.zeros(1))
    predictor = Predictor(replace(model, networks=(replace(model.networks[0], lookups=(lookup,)),)))
    table = export_weights(predictor, tmp_path / "w.csv")
    table[table.array == "values"].assign(value=7).to_csv(tmp_path / "w.csv", index=False)
    assert predictor.edit(weights=tmp_path / "w.csv").predict(INPUTS) == pytest.approx(7 * FEATURES[:, 3])


@pytest.mark.parametrize(
    ("array", "column", "value", "message"),
    [
        ("source", "value", "3", "structure"),
        ("bias", "value", "high", "Give a number"),
        ("bias", "row", "99", "model lacks"),
    ],
)
def test_an_invalid_weights_table_is_rejected(tmp_path, array, column, value, message):
    table = export_weights(CLASSIFIER, tmp_path / "w.csv")
    table.loc[table.array == array, column] = value
    table.to_csv(tmp_path / "w.csv", index=False)
    with pytest.raises(InputError, match=message):
        CLASSIFIER.edit(weights=tmp_path / "w.csv")


def test_a_removed_unit_is_replaced_by_its_mean():
    model = make_mlp_regressor()
    hidden, _, output = model.networks[0].layers
    activations = np.tanh(hidden.apply(FEATURES))
    activations[:, [2, 5]] = activations[:, [2, 5]].mean(axis=0)
    edited = Predictor(model).edit(remove_unit="2,1:5")
    assert edited.model.describe() == "MLP 4-6-1 tanh"
    assert edited.predict(INPUTS) == pytest.approx(output.apply(activations)[:, 0], abs=0.05)


def test_pruning_removes_the_unit_that_contributes_least(tmp_path):
    radial = Radial(np.ones(4), np.eye(4)[:3], np.array([0.5]), 2)
    output = Dense(np.array([[1.0], [1e-6], [2.0]]), np.zeros(1))
    predictor = Predictor(make_model("loss", "rbf", radial, Activation("exp"), output))
    predictor.edit(prune_units=1).save(tmp_path / "pruned.evonet")
    pruned = load(tmp_path / "pruned.evonet")
    assert pruned.model.describe() == "RBF 4-2-1"
    assert pruned.predict(INPUTS) == pytest.approx(predictor.predict(INPUTS), abs=1e-5)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (make_linear_classifier, {}, "nothing to change"),
        (make_linear_classifier, {"threshold": 1.5}, "--threshold"),
        (make_linear_classifier, {"threshold": 0.3, "cost": "bad:good=2"}, "Give one"),
        (make_linear_classifier, {"remove_unit": "0"}, "MLP or RBF"),
        (make_mlp_regressor, {"threshold": 0.3}, "predicts a number"),
        (make_mlp_regressor, {"remove_unit": "8"}, "1:0 to 1:7"),
        (make_mlp_regressor, {"prune_units": 8}, "at most 7"),
    ],
)
def test_an_impossible_edit_is_rejected(make, options, message):
    with pytest.raises(InputError, match=message):
        Predictor(make()).edit(**options)
