"""`evonet evaluate`, against scikit-learn's metrics on models whose outputs are known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from evonet import EvonetWarning, InputError, Predictor
from evonet.data.schema import Column, Schema
from evonet.data.table import Table
from evonet.model.decision import Decision
from evonet.model.file import save_model
from evonet.model.intervals import IntervalModel
from evonet.model.model import Model
from evonet.nets.layers import Decode, Dense, Encode, Softmax
from evonet.nets.network import Network
from evonet.report.evaluation import evaluate_chunks

LABELS = np.array(["01", "NA", "[red]x"])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
ROWS = pd.DataFrame(X, columns=list("abc"))
TRUE_CLASSES = (X + RNG.normal(size=X.shape)).argmax(axis=1)
CLASSIFICATION_ROWS = ROWS.assign(y=LABELS[TRUE_CLASSES], w=RNG.uniform(0.5, 3, 200))
REGRESSION_ROWS = ROWS.assign(y=10 * X[:, 0] + RNG.normal(1, 4, 200), z=X[:, 1] + RNG.normal(size=200))


def make_identity_model(targets, output_count, *final_layers, **model_fields):
    """Return a model that applies `final_layers` to its first `output_count` inputs."""
    encode = Encode(np.arange(3), np.zeros(3, int), np.zeros(3), np.ones(3))
    network = Network(
        "linear", encode, (Dense(np.eye(3, output_count), np.zeros(output_count)), *final_layers)
    )
    return Model(
        Schema(tuple(Column(name, low=-4, high=4) for name in "abc"), targets), (network,), **model_fields
    )


def make_regressor(*names):
    target_count = len(names)
    head = (
        Decode(
            np.array([10.0, 1.0][:target_count]),
            np.zeros(target_count),
            np.full(target_count, -np.inf),
            np.full(target_count, np.inf),
        ),
    )
    intervals = IntervalModel.from_half_widths(0.9, (6.0, 1.5)[:target_count])
    return make_identity_model(tuple(map(Column, names)), target_count, head=head, intervals=intervals)


CLASSIFIER = make_identity_model((Column("y", "category", tuple(LABELS.tolist())),), 3, Softmax())


def test_the_command_gives_scikit_learns_metrics(call_cli, tmp_path):
    save_model(replace(CLASSIFIER, metric="auc"), tmp_path / "m.evonet")
    CLASSIFICATION_ROWS.to_csv(tmp_path / "rows.csv", sep="|", index=False)
    arguments = ("evaluate", tmp_path / "m.evonet", tmp_path / "rows.csv", "--delimiter", "|")
    result = json.loads(call_cli(*arguments, "--json").stdout)
    probabilities = softmax(X, axis=1)
    predicted = X.argmax(axis=1)
    auc = metrics.roc_auc_score(TRUE_CLASSES, probabilities, multi_class="ovr")
    expected = {
        "loss": 1 - auc,
        "auc": auc,
        "log_loss": metrics.log_loss(TRUE_CLASSES, probabilities),
        "error": 1 - metrics.accuracy_score(TRUE_CLASSES, predicted),
        "balanced_error": 1 - metrics.balanced_accuracy_score(TRUE_CLASSES, predicted),
        "f1": metrics.f1_score(TRUE_CLASSES, predicted, average="macro"),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert (result["task"], result["rows"], result["metric"]) == ("classification", 200, "auc")
    assert result["confusion"] == metrics.confusion_matrix(TRUE_CLASSES, predicted).tolist()
    output = call_cli(*arguments).stdout
    assert f"{auc:.4f}" in output
    assert "[red]x" in output


def test_weights_count_in_the_losses_but_not_in_the_counts():
    result = Predictor(CLASSIFIER).evaluate(CLASSIFICATION_ROWS, weight_column="w")
    assert result["loss"] == pytest.approx(
        metrics.log_loss(TRUE_CLASSES, softmax(X, axis=1), sample_weight=CLASSIFICATION_ROWS.w)
    )
    assert [entry["total"] for entry in result["classes"].values()] == np.bincount(TRUE_CLASSES).tolist()


def test_costs_and_thresholds_are_honoured():
    costs = np.array([[0, 5, 5], [1, 0, 1], [1, 2, 0]], float)
    decision = Decision(tuple(map(tuple, costs.tolist())), accept=0.4)
    result = Predictor(replace(CLASSIFIER, decision=decision)).evaluate(CLASSIFICATION_ROWS)
    probabilities = softmax(X, axis=1)
    predicted = (probabilities @ costs).argmin(axis=1)
    is_accepted = probabilities[np.arange(200), predicted] >= 0.4
    assert 0 < result["unknown"] == pytest.approx(1 - is_accepted.mean())
    assert result["error"] == pytest.approx((predicted != TRUE_CLASSES).mean())
    assert result["error_when_answered"] == pytest.approx((predicted != TRUE_CLASSES)[is_accepted].mean())
    assert result["mean_cost"] == pytest.approx(costs[TRUE_CLASSES, predicted][is_accepted].mean())
    assert result["constant_cost"] == pytest.approx(costs[TRUE_CLASSES].mean(axis=0).min())
    assert result["classes"]["NA"]["unknown"] == (~is_accepted & (TRUE_CLASSES == 1)).sum()


def test_a_new_class_is_wrong_and_an_empty_one_is_left_out():
    rows = CLASSIFICATION_ROWS.assign(y=["new"] * 20 + [None] * 10 + LABELS[TRUE_CLASSES[30:]].tolist())
    with pytest.warns(EvonetWarning, match="never saw"):
        result = Predictor(CLASSIFIER).evaluate(rows)
    assert (result["rows"], result["rows_left_out"]) == (190, 10)
    assert result["accuracy"] == pytest.approx((X.argmax(axis=1) == TRUE_CLASSES)[30:].sum() / 190)
    assert result["classes"]["(other)"] == {"total": 20, "right": 0, "wrong": 20, "unknown": 0}


def test_regression_statistics():
    result = Predictor(make_regressor("y")).evaluate(REGRESSION_ROWS)
    errors = 10 * X[:, 0] - REGRESSION_ROWS.y.to_numpy()
    expected = {
        "loss": metrics.root_mean_squared_error(REGRESSION_ROWS.y, 10 * X[:, 0]),
        "mae": np.abs(errors).mean(),
        "data_mean": REGRESSION_ROWS.y.mean(),
        "data_sd": REGRESSION_ROWS.y.std(ddof=0),
        "error_mean": errors.mean(),
        "error_sd": errors.std(),
        "sd_ratio": errors.std() / REGRESSION_ROWS.y.std(ddof=0),
        "correlation": np.corrcoef(REGRESSION_ROWS.y, X[:, 0])[0, 1],
        "r2": metrics.r2_score(REGRESSION_ROWS.y, 10 * X[:, 0]),
        "interval_width": 12,
        "coverage": (np.abs(errors) <= 6).mean(),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)


def test_amounts_get_deviances_and_a_gini_index():
    rows = REGRESSION_ROWS.assign(a=X[:, 0] + 5, y=REGRESSION_ROWS.y + 50)
    result = Predictor(make_regressor("y")).evaluate(rows, metric="tweedie")
    assert result["loss"] == pytest.approx(metrics.mean_tweedie_deviance(rows.y, 10 * rows.a, power=1.5))
    # The Gini index is proportional to the covariance of the target with its rank in the ordering.
    covariances = [np.cov(rows.y, order.rank())[0, 1] for order in (rows.a, rows.y)]
    assert result["gini"] == pytest.approx(covariances[0] / covariances[1])


def test_f1_refers_to_the_stored_positive_class():
    model = make_identity_model((Column("y", "category", ("no", "yes")),), 2, Softmax())
    rows = ROWS.assign(y=np.where(TRUE_CLASSES == 0, "no", "yes"))
    predicted = np.where(X[:, 0] > X[:, 1], "no", "yes")
    for index, label in enumerate(("no", "yes")):
        result = Predictor(replace(model, decision=Decision(positive_class=index))).evaluate(rows)
        assert result["f1"] == pytest.approx(metrics.f1_score(rows.y, predicted, pos_label=label))


def test_several_targets_are_scaled_by_their_standard_deviations():
    result = Predictor(make_regressor("y", "z")).evaluate(REGRESSION_ROWS, metric="mae")
    errors = np.abs(X[:, :2] * [10, 1] - REGRESSION_ROWS[["y", "z"]].to_numpy()).mean(axis=0)
    assert [entry["mae"] for entry in result["targets"].values()] == pytest.approx(errors)
    assert result["loss"] == pytest.approx((errors / [10, 1]).mean())


def test_one_row_gives_none_for_undefined_metrics():
    assert Predictor(CLASSIFIER).evaluate(CLASSIFICATION_ROWS[:1])["auc"] is None
    assert Predictor(make_regressor("y")).evaluate(REGRESSION_ROWS[:1])["correlation"] is None


def test_chunks_give_the_loss_of_the_whole_table():
    chunks = [
        Table.from_frame(chunk)
        for chunk in (
            CLASSIFICATION_ROWS[:70],
            CLASSIFICATION_ROWS[:30].assign(y=None),
            CLASSIFICATION_ROWS[70:],
        )
    ]
    assert evaluate_chunks(CLASSIFIER, chunks).to_dict()["loss"] == pytest.approx(
        Predictor(CLASSIFIER).evaluate(CLASSIFICATION_ROWS)["loss"]
    )


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        (ROWS, None, "no column 'y'"),
        (CLASSIFICATION_ROWS.drop(columns="b"), None, "'b'"),
        (CLASSIFICATION_ROWS[:0], None, "No row"),
        (CLASSIFICATION_ROWS.assign(y="other"), None, "none of the model's classes"),
        (CLASSIFICATION_ROWS, "rmse", "not valid for classification"),
    ],
)
def test_unscorable_input_is_rejected(rows, metric, message):
    with pytest.raises(InputError, match=message):
        Predictor(CLASSIFIER).evaluate(rows, metric)
