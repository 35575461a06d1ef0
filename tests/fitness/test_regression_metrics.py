from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from evonet.errors import InputError
from evonet.fitness.metrics import get_metric

REFERENCES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
    "gamma": metrics.mean_gamma_deviance,
    "rmsle": metrics.root_mean_squared_log_error,
    "mape": metrics.mean_absolute_percentage_error,
    "quantile": partial(metrics.mean_pinball_loss, alpha=0.8),
}


def make_metric(name):
    return get_metric("regression", name, 0.8 if name == "quantile" else None)


@pytest.mark.parametrize("name", REFERENCES)
def test_metric_matches_scikit_learn(name):
    rng = np.random.default_rng(0)
    metric = make_metric(name)
    y = rng.lognormal(2, 2, (300, 1))
    if metric.target_range != "positive":
        y[:100] = 0
    outputs = rng.lognormal(2, 1, (300, 1))
    weights = rng.uniform(0.1, 3, 300)
    assert metric.is_defined_for(y, outputs)
    expected = REFERENCES[name](y[:, 0], outputs[:, 0], sample_weight=weights)
    assert metric.compute_loss(y, outputs, weights) == pytest.approx(expected)


@pytest.mark.parametrize("name", [name for name in REFERENCES if name != "rmsle"])
def test_loss_of_an_amount_is_that_of_its_rate_times_a_power_of_the_exposure(name):
    metric = make_metric(name)
    rate, prediction, exposure = np.random.default_rng(0).uniform(0.1, 3, (3, 50, 1))
    expected = exposure[:, 0] ** metric.exposure_power * metric.compute_row_losses(rate, prediction)
    assert metric.compute_row_losses(rate * exposure, prediction * exposure) == pytest.approx(expected)


def test_quantile_implies_its_metric_and_conflicts_with_others():
    assert get_metric("regression", None, 0.9).quantile == 0.9
    assert get_metric("regression", "quantile").quantile == 0.5
    with pytest.raises(InputError, match="not mae"):
        get_metric("regression", "mae", 0.9)
    with pytest.raises(InputError, match="numeric target"):
        get_metric("classification", None, 0.9)


@pytest.mark.parametrize("positive_class", [0, 1])
def test_f1_follows_the_positive_class(positive_class):
    confusion = np.array([[50.0, 10, 0], [5, 15, 0]])
    expected = metrics.f1_score(
        [0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[50, 10, 5, 15], pos_label=positive_class
    )
    metric = get_metric("classification", "f1").with_positive_class(positive_class)
    assert 1 - metric.from_confusion(confusion) == pytest.approx(expected)
