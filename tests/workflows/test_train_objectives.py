"""`train` with constraints, exposure, quantiles, crosses and text."""

import numpy as np
import pandas as pd
import pytest

from evonet.api.predictor import Predictor
from evonet.errors import InputError
from evonet.genome.genome import Genome
from tests.workflows.frames import run_workflow


def predict_best(result, frame):
    return Predictor(result.models["best.evonet"]).predict(frame)


def make_wave_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(0, 3, 500), "b": rng.normal(size=500)})
    return frame.assign(y=frame.a + np.sin(5 * frame.a) + 0.3 * rng.normal(size=500))


@pytest.mark.parametrize("options", [{"epochs": 60}, {"gene": ["depth=1"]}])
def test_a_monotonic_constraint_holds_and_is_inherited_by_retraining(options, tmp_path):
    frame = make_wave_frame()
    first = run_workflow("train", frame, tmp_path / "run", target="y", net="mlp", increasing=["a"], **options)
    second = run_workflow("train", frame, retrain=str(tmp_path / "run"))
    grid = pd.DataFrame({"a": np.linspace(-1, 4, 200), "b": 0.0})
    for result in (first, second):
        predictions = predict_best(result, grid)
        assert np.diff(predictions).min() > -1e-6 and predictions[-1] > predictions[0] + 1


def test_a_family_that_cannot_keep_a_constraint_is_rejected():
    with pytest.raises(InputError, match="--increasing"):
        run_workflow("train", make_wave_frame(), target="y", net="grnn", increasing=["a"])


def test_a_quantile_is_trained_and_continued(tmp_path):
    frame = make_wave_frame()
    options = {"target": "y", "net": "mlp", "metric": "quantile", "quantile": 0.9, "epochs": 60}
    first = run_workflow("train", frame, tmp_path / "run", **options)
    second = run_workflow("train", frame, continue_from=str(tmp_path / "run"), epochs=10)
    for result in (first, second):
        assert np.mean(frame.y <= predict_best(result, frame)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("options", [{"net": "mlp", "epochs": 30}, {"net": "linear"}])
def test_an_exposure_multiplies_the_prediction_and_is_inherited(options, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"years": rng.uniform(0.5, 3, 500), "a": rng.normal(size=500)})
    frame["y"] = rng.poisson(5 * frame.years * np.exp(0.5 * frame.a))
    options = {
        "target": "y",
        "task": "regression",
        "metric": "poisson",
        "exposure_column": "years",
        **options,
    }
    first = run_workflow("train", frame, tmp_path / "run", **options)
    second = run_workflow("train", frame, retrain=str(tmp_path / "run"))
    for result in (first, second):
        predictions = predict_best(result, pd.DataFrame({"years": [1.0, 2.0], "a": 0.0}))
        assert predictions[0] == pytest.approx(5, rel=0.2) and predictions[1] == pytest.approx(
            2 * predictions[0]
        )


def test_an_exposure_that_the_base_model_lacks_is_rejected(tmp_path):
    frame = make_wave_frame().abs().assign(years=np.linspace(1, 2, 500) ** 2)
    run_workflow("train", frame, tmp_path / "run", target="y", net="linear", ignore=["years"])
    with pytest.raises(InputError, match="not trained with that exposure"):
        run_workflow("train", frame, retrain=str(tmp_path / "run"), exposure_column="years")


def test_retraining_keeps_the_crosses_of_a_search(tmp_path):
    rng = np.random.default_rng(0)
    shop, item = rng.integers(15, size=(2, 5000))
    frame = pd.DataFrame({"noise": rng.normal(size=5000), "shop": shop.astype(str), "item": item.astype(str)})
    frame["y"] = rng.normal(size=(15, 15))[shop, item] + 0.3 * rng.normal(size=5000)
    options = {"target": "y", "categorical": ["shop", "item"], "nets": "linear", "trials": 4}
    first = run_workflow("search", frame, tmp_path / "run", **options)
    assert Genome.from_json(first.models["best.evonet"].genome).crosses
    assert run_workflow("train", frame, retrain=str(tmp_path / "run")).summary.best.test_loss < 0.4


def test_a_text_model_is_continued_on_rows_with_another_vocabulary(tmp_path):
    def make_review_frame(seed, extra_words):
        rng = np.random.default_rng(seed)
        texts = [
            " ".join(rng.choice(["good", "bad", "the", "fit", "was", "very", *extra_words], 8))
            for _ in range(600)
        ]
        return pd.DataFrame(
            {"review": texts, "y": [2.5 * ("good" in text) - 1.5 * ("bad" in text) for text in texts]}
        )

    options = {"target": "y", "task": "regression", "text": ["review"], "net": "mlp", "epochs": 30}
    run_workflow("train", make_review_frame(0, ["size", "color"]), tmp_path / "run", **options)
    frame = make_review_frame(1, ["a", "an", "also"])
    result = run_workflow("train", frame, continue_from=str(tmp_path / "run"), epochs=1, rate=1e-6)
    assert np.corrcoef(predict_best(result, frame), frame.y)[0, 1] > 0.8
