"""Metrics with links, exposure and monotonic constraints, through whole runs."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from evonet.config.options import build_options
from evonet.config.train import TrainSettings
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.errors import InputError
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.workflows.runner import start_run
from tests.tables import compute_outputs, run_search

FAST_SEARCH = {"trials": 5, "workers": 1, "folds": 3, "repeats": 1}


def generate_policies(row_count=700, seed=0):
    """Return inputs with an exposure, and the true rate."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(size=row_count),
            "power": rng.uniform(-1, 1, row_count),
            "fuel": rng.choice(["diesel", "petrol"], row_count),
            "years": rng.uniform(0.05, 1, row_count),
        }
    )
    return frame, 4 * np.exp(0.7 * frame.power - 0.5 * frame.age + np.where(frame.fuel == "diesel", 0.4, 0))


def run_train(frame, **options):
    settings = build_options(TrainSettings, {"target": "y", "workers": 1, **options})
    return start_run("train", Table.from_frame(frame), settings, None, RunCallback())


def predict_best(result, frame):
    return compute_outputs(result.models[BEST_MODEL_FILE], frame)[:, -1]


@pytest.mark.parametrize("metric", ["poisson", "tweedie", "rmse"])
def test_predictions_are_proportional_to_the_exposure(metric):
    frame, rates = generate_policies()
    counts = np.random.default_rng(1).poisson(rates * frame.years)
    result = run_search(frame.assign(y=counts), metric=metric, exposure_column="years", **FAST_SEARCH)
    new_frame, new_rates = generate_policies(seed=2)
    for model in result.models.values():
        annual = compute_outputs(model, new_frame.assign(years=1.0))
        np.testing.assert_allclose(compute_outputs(model, new_frame.assign(years=1 / 365)), annual / 365)
        assert annual.min() >= 0 if metric == "rmse" else annual.min() > 0
    assert np.median(np.abs(predict_best(result, new_frame.assign(years=1.0)) / new_rates - 1)) < 0.15


@pytest.mark.parametrize(
    ("options", "factor"),
    [
        ({"metric": "gamma"}, np.exp(0.5**2 / 2)),
        ({"metric": "mape"}, np.exp(-(0.5**2))),
        ({"metric": "rmsle"}, 1.0),
        ({"quantile": 0.9}, np.exp(1.2816 * 0.5)),
    ],
)
def test_each_metric_predicts_its_own_optimum_under_lognormal_noise(options, factor):
    frame, rates = generate_policies(1500)
    y = 100 * rates * np.random.default_rng(1).lognormal(0, 0.5, len(frame))
    result = run_search(frame.assign(y=y), **options, **FAST_SEARCH)
    assert np.median(predict_best(result, frame) / (100 * rates)) == pytest.approx(factor, rel=0.07)


@pytest.mark.parametrize("network_options", [{"net": "mlp", "epochs": 20}, {"net": "linear"}])
def test_train_reports_the_deviance_of_the_amounts(network_options):
    frame, rates = generate_policies()
    counts = np.random.default_rng(1).poisson(rates * frame.years)
    labels = np.where(np.arange(len(frame)) < 500, "train", "test")
    options = {"metric": "poisson", "exposure_column": "years", "split_column": "subset", **network_options}
    result = run_train(frame.assign(y=counts, subset=labels), **options)
    outputs = compute_outputs(result.models["tested.evonet"], frame[500:])[:, 0]
    expected = metrics.mean_poisson_deviance(counts[500:], outputs)
    assert result.summary.best.test_loss == pytest.approx(expected, rel=1e-3)
    assert expected < 1.1 * metrics.mean_poisson_deviance(counts[500:], (rates * frame.years)[500:])


@pytest.mark.parametrize("positive_class", [None, "high", "low"])
@pytest.mark.parametrize("workflow", ["search", "train"])
def test_every_saved_model_obeys_the_constraints(workflow, positive_class):
    frame, _ = generate_policies(400)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400), "D")
    score = frame.power + np.sin(4 * frame.power) + frame.age**2 - frame.age + (frame.day.dt.day_of_week > 4)
    options = {"increasing": ("power", "day"), "decreasing": ("age",)}
    if positive_class:
        options["positive_class"] = positive_class
        score = np.where(score > 1, "high", "low")
    if workflow == "search":
        result = run_search(frame.assign(y=score), **options, **FAST_SEARCH)
    else:
        result = run_train(frame.assign(y=score), net="mlp", epochs=30, **options)
    steps = np.random.default_rng(1).lognormal(-1, 2, len(frame))
    moved_frames = [
        frame.assign(power=frame.power + steps),
        frame.assign(age=frame.age - steps),
        frame.assign(day=frame.day + pd.Timedelta(days=2)),
    ]
    for model in result.models.values():
        assert dict(model.monotonic) == {"power": 1, "day": 1, "age": -1}
        output = model.schema.classes.index(positive_class) if positive_class else 0
        for moved in moved_frames:
            assert (compute_outputs(model, moved) - compute_outputs(model, frame))[:, output].min() >= -1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "gamma"}, "needs a positive target.*tweedie or poisson"),
        ({"increasing": ("fuel",)}, "ordered column"),
        ({"increasing": ("powr",)}, "power"),
        ({"increasing": ("age",), "decreasing": ("age",)}, "both"),
        ({"increasing": ("age",), "nets": ("rbf",)}, "linear or mlp"),
        ({"metric": "poisson", "nets": ("grnn",)}, "linear or mlp"),
        ({"increasing": ("years",), "exposure_column": "years"}, "proportional"),
        ({"positive_class": "yes"}, "two classes"),
    ],
)
def test_unsuitable_options_are_rejected_with_their_cause(options, message):
    frame, rates = generate_policies(100)
    with pytest.raises(InputError, match=message):
        run_search(frame.assign(y=np.maximum(rates - 3, 0)), **options, **FAST_SEARCH)
