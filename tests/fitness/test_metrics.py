import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sklearn_metrics

from evonet.errors import InputError
from evonet.fitness.calibration import fit_calibration
from evonet.fitness.metrics import METRICS, get_metric
from evonet.model.decision import UNKNOWN_CLASS, Decision


def make_predictions(class_count, row_count=400, imbalance=1.0):
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(row_count, class_count)).round(1) - imbalance * np.arange(class_count)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return labels, softmax(logits, axis=1), rng.uniform(0.5, 2, row_count)


@pytest.mark.parametrize("class_count", [2, 4])
def test_classification_metrics_match_scikit_learn(class_count):
    labels, outputs, weights = make_predictions(class_count)
    y = np.eye(class_count)[labels]
    predicted = outputs.argmax(axis=1)
    expected = {
        "log_loss": sklearn_metrics.log_loss(labels, outputs, sample_weight=weights),
        "error": 1 - sklearn_metrics.accuracy_score(labels, predicted, sample_weight=weights),
        "balanced_error": 1
        - sklearn_metrics.balanced_accuracy_score(labels, predicted, sample_weight=weights),
        "auc": 1
        - sklearn_metrics.roc_auc_score(
            *((labels, outputs[:, 1]) if class_count == 2 else (y, outputs)), sample_weight=weights
        ),
        "f1": 1
        - sklearn_metrics.f1_score(
            labels, predicted, average="binary" if class_count == 2 else "macro", sample_weight=weights
        ),
    }
    assert {
        name: METRICS[name].compute_loss(y, outputs, weights, Decision()) for name in expected
    } == pytest.approx(expected)


def test_regression_metrics_match_scikit_learn():
    y, outputs, weights = np.random.default_rng(0).uniform(size=(3, 50, 1))
    assert METRICS["rmse"].compute_loss(y, outputs, weights[:, 0]) == pytest.approx(
        sklearn_metrics.root_mean_squared_error(y, outputs, sample_weight=weights[:, 0])
    )
    assert METRICS["mae"].compute_loss(y, outputs, weights[:, 0]) == pytest.approx(
        sklearn_metrics.mean_absolute_error(y, outputs, sample_weight=weights[:, 0])
    )


@pytest.mark.parametrize("name", ["f1", "balanced_error"])
def test_a_tuned_threshold_is_nearly_optimal(name):
    labels, outputs, weights = make_predictions(2, 5000, imbalance=4.0)
    y = np.eye(2)[labels]
    metric = METRICS[name]
    best = min(
        metric.compute_loss(y, outputs, weights, Decision(((0, threshold), (1 - threshold, 0))))
        for threshold in np.linspace(0.01, 0.99, 99)
    )
    assert metric.compute_loss(y, outputs, weights) < min(
        best + 0.015, metric.compute_loss(y, outputs, weights, Decision()) - 0.015
    )


def test_a_metric_of_the_other_task_is_rejected_with_the_valid_names():
    with pytest.raises(InputError, match="rmse, mae"):
        get_metric("regression", "auc")


def test_calibration_undoes_overconfidence():
    labels, outputs, weights = make_predictions(3, 5000)
    calibration = fit_calibration(
        softmax(2.5 * np.log(outputs) + [0, 1, 0], axis=1), np.eye(3)[labels], weights
    )
    assert calibration.gain == pytest.approx(0.4, abs=0.03)
    assert calibration.bias[1] - calibration.bias[0] == pytest.approx(-0.4, abs=0.1)


def test_decisions_follow_costs_and_thresholds():
    outputs = np.array([[0.1, 0.9], [0.2, 0.8], [0.6, 0.4]])
    assert Decision(((0, 5), (1, 0))).select_class(outputs).tolist() == [1, 0, 0]  # the break-even is at 1/6
    assert Decision(accept=0.7).select_class(outputs).tolist() == [1, 1, UNKNOWN_CLASS]
    assert Decision(reject=0.15).select_class(outputs).tolist() == [1, UNKNOWN_CLASS, UNKNOWN_CLASS]
