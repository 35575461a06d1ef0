"""Shapley values against `shap`, and importance against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import shap
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss

from evonet import InputError, Predictor
from evonet.data.schema import Column
from evonet.nets.layers import Decode, Dense
from tests.api.models import (
    COEFFICIENTS,
    FEATURES,
    INPUTS,
    ROWS,
    make_linear_classifier,
    make_linear_regressor,
    make_mlp_regressor,
)


def test_a_linear_model_gets_its_exact_shapley_values():
    expected = (FEATURES - FEATURES.mean(axis=0)) * COEFFICIENTS
    for model in (make_linear_regressor(), make_linear_classifier()):
        assert Predictor(model).explain(INPUTS).to_numpy() == pytest.approx(expected, abs=1e-5)
    assert Predictor(model).explain(INPUTS, "good").to_numpy() == pytest.approx(-expected, abs=1e-5)


def test_a_network_agrees_with_the_exact_explainer_of_shap():
    model = make_mlp_regressor()
    masker = shap.maskers.Independent(FEATURES, max_samples=len(FEATURES))
    expected = shap.ExactExplainer(lambda x: model.predict(x)[:, 0], masker)(FEATURES[:30]).values
    values = Predictor(model).explain(INPUTS[:30]).to_numpy()
    assert np.linalg.norm(values - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("floor", [None, -4.5])
def test_values_add_up_and_do_not_depend_on_the_batch(floor):
    model = make_mlp_regressor()
    if floor:  # it binds only in the extreme row
        head = Decode(np.ones(1), np.zeros(1), np.array([floor]), np.array([np.inf]))
        model = replace(make_linear_regressor(), head=(head,))
    predictor = Predictor(model)
    rows = INPUTS[:300].copy()
    rows.loc[0, "age"] = 20
    rows.loc[1, "debt"] = np.nan
    values = predictor.explain(rows)
    assert values.sum(axis=1).to_numpy() + values.attrs["base_value"] == pytest.approx(
        predictor.predict(rows)
    )
    assert predictor.explain(rows[299:]).to_numpy() == pytest.approx(values[299:].to_numpy())


def test_the_reasons_that_support_the_decision_come_first_with_their_values():
    predictor = Predictor(make_linear_classifier()).edit(cost="bad:good=20")
    row = predictor.predict_frame(
        {"age": 3, "debt": "1.50", "is_foreign": 0, "home": "own"}, explain=True
    ).iloc[0]
    assert (row.prediction, row.reason_1, row.value_1) == ("bad", "debt", "1.50")
    assert (row.reason_2, row.value_2) == ("age", "3")
    assert 0 < row.effect_1 < -row.effect_2


def test_each_target_has_its_own_reasons():
    model = make_linear_regressor()
    network = replace(model.networks[0], layers=(Dense(np.eye(4, 2), np.zeros(2)),))
    schema = type(model.schema)(model.schema.inputs, (Column("y"), Column("z")))
    predictor = Predictor(replace(model, schema=schema, networks=(network,)))
    row = predictor.predict_frame(INPUTS[:1], explain=True).iloc[0]
    assert (row.reason_1_y, row.reason_2_y, row.value_2_y, row.reason_1_z) == ("age", "", "", "debt")
    with pytest.raises(InputError, match="the class or target to explain"):
        predictor.explain(INPUTS)


def test_importance_agrees_with_scikit_learn_for_rare_levels_too():
    predictor = Predictor(make_linear_classifier())

    def score(_, inputs, y):
        return -log_loss(y, predictor.predict_proba(inputs))

    expected = permutation_importance(
        DummyRegressor(), INPUTS, ROWS.risk, scoring=score, n_repeats=20, random_state=0
    )
    importance = predictor.compute_importance(ROWS, repeats=20)
    assert importance[list(INPUTS)].to_numpy() == pytest.approx(expected.importances_mean, abs=0.015)
    assert importance.index[0] == "debt"
