"""The scikit-learn estimators."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from evonet import EvoNetClassifier, EvoNetRegressor, EvoNetSelector, EvonetWarning, InputError, load, trials

pytestmark = pytest.mark.filterwarnings("ignore::evonet.EvonetWarning")
CHECK_OPTIONS = {"workers": 1, "trials": 1, "folds": 2, "repeats": 1}
FAST_OPTIONS = {"workers": 1, "trials": 3, "nets": "linear"}


def make_mixed_frame(row_count=200):
    rng = np.random.default_rng(0)
    size = rng.normal(size=row_count)
    shop = rng.integers(3, size=row_count)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(row_count) < 0.05, np.nan, size),
            "shop": pd.Categorical(shop),
            "colour": rng.choice(np.array(["red", "blue", None]), row_count),
            "noise": pd.array(rng.integers(50, size=row_count), "Int64"),
        },
        index=rng.permutation(row_count) + 1000,
    )
    return frame, pd.Series(size + 3 * (shop == 1), frame.index, name="price")


@parametrize_with_checks(
    [
        EvoNetClassifier(**CHECK_OPTIONS, nets="linear"),
        EvoNetRegressor(**CHECK_OPTIONS, nets="linear"),
        EvoNetSelector(**CHECK_OPTIONS),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows are split differently"
    },
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_the_api_and_the_command_give_the_same_model(run_cli, wine_path, tmp_path):
    run_cli(
        "search", wine_path, "--target", "cultivar", "--trials", 3, "--seed", 3, "--out", tmp_path / "run"
    )
    table = pd.read_csv(wine_path)
    fitted = EvoNetClassifier(trials=3, random_state=3).fit(table.drop(columns="cultivar"), table.cultivar)
    fitted.save(tmp_path / "api.evonet")
    # The files differ in one respect: a model from a text file also records how its numbers were written.
    saved, searched = (load(tmp_path / name).predict_proba(table) for name in ("api.evonet", "run"))
    assert saved.tolist() == searched.tolist()
    assert fitted.trials_.loss.tolist() == trials(tmp_path / "run").loss.tolist()
    ensemble = load(tmp_path / "run" / "ensemble.evonet").predict_proba(table)
    assert fitted.set_params(ensemble=True).predict_proba(table.iloc[:, :-1]) == pytest.approx(ensemble)


def test_frames_with_categories_and_missing_values_cross_validate():
    frame, price = make_mixed_frame()
    # A linear network can follow the shop only if its codes are read as categories.
    assert cross_val_score(EvoNetRegressor(**FAST_OPTIONS), frame, price, cv=2).min() > 0.9
    pipeline = make_pipeline(StandardScaler(), EvoNetClassifier(**FAST_OPTIONS))
    assert cross_val_score(pipeline, frame[["size"]], frame["size"] > 0, cv=2).min() > 0.9


def test_probabilities_follow_the_order_of_classes():
    frame, price = make_mixed_frame()
    labels = np.array(["10", "9", "B", "a"])[np.searchsorted([-0.5, 0.5, 2], price)]
    fitted = EvoNetClassifier(**FAST_OPTIONS).fit(frame, labels)
    assert fitted.classes_.tolist() == ["10", "9", "B", "a"]
    assert (fitted.classes_[fitted.predict_proba(frame).argmax(axis=1)] == labels).mean() > 0.85
    with pytest.raises(InputError, match="differ only in case"):
        fitted.fit(frame, np.select([labels == "B", labels == "a"], ["Yes", "yes"], labels))


def test_thresholds_give_none_and_intervals_reach_their_coverage():
    frame, price = make_mixed_frame(400)
    noisy = price + np.random.default_rng(1).normal(size=400)
    predictions = EvoNetClassifier(**FAST_OPTIONS, accept=0.9).fit(frame, noisy > 1).predict(frame)
    assert set(predictions) == {True, False, None}
    lower, upper = EvoNetRegressor(**FAST_OPTIONS, coverage=0.8).fit(frame, noisy).predict_interval(frame)
    assert noisy.between(lower, upper).mean() == pytest.approx(0.8, abs=0.05)


def test_a_model_fitted_on_an_array_is_loaded_for_such_arrays(tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 4))
    x[:, 0] = 1
    fitted = EvoNetRegressor(**FAST_OPTIONS, out=tmp_path / "run").fit(x, x[:, 2], groups=np.arange(100) // 4)
    assert load(tmp_path / "run").predict(x) == pytest.approx(fitted.predict(x))
    assert "x[2]" in (tmp_path / "run" / "report.html").read_text("utf-8")
    assert clone(fitted).fit(x, x[:, 2]).run_directory_ == tmp_path / "run-2"
    with pytest.raises(InputError, match="already exists"):
        clone(fitted).set_params(out=tmp_path).fit(x, x[:, 2])


def test_a_classifier_that_abstains_has_a_score():
    frame, price = make_mixed_frame()
    assert cross_val_score(EvoNetClassifier(**FAST_OPTIONS, accept=0.99), frame, price > 1, cv=2).min() > 0.85


def test_the_warnings_of_a_run_are_python_warnings():
    frame, _ = make_mixed_frame()
    with pytest.warns(EvonetWarning, match="baseline"):
        EvoNetRegressor(**FAST_OPTIONS).fit(frame, np.random.default_rng(1).normal(size=len(frame)))


def test_text_identifiers_and_constraints_are_parameters():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "note": rng.choice(["quite good", "quite bad"], 300),
            "store_id": rng.integers(30, size=300),
            "size": rng.normal(size=300),
        }
    )
    labels = ((frame.note == "quite bad") | (frame["size"] > 1)).astype(int)
    options = {"text": ["note"], "increasing": ["size"], "positive_class": 1}
    fitted = EvoNetClassifier(**FAST_OPTIONS, **options).fit(frame, labels)
    assert fitted.summary_.positive_class == "1"
    assert fitted.model_.model.monotonic == (("size", 1),)
    assert fitted.predict(frame[:2].assign(note=["bad", "good"], size=-1)).tolist() == [1, 0]


def test_the_selector_keeps_the_columns_that_matter():
    frame, price = make_mixed_frame()
    selector = EvoNetSelector(trials=30, max_inputs=2).fit(frame, price)
    assert selector.get_support().tolist() == [True, True, False, False]
    pd.testing.assert_frame_equal(selector.transform(frame), frame[["size", "shop"]])
    x = np.random.default_rng(0).normal(size=(200, 6))
    pipeline = make_pipeline(EvoNetSelector(method="forward"), LogisticRegression()).fit(x, x[:, 4] > 0)
    assert pipeline[0].get_feature_names_out().tolist() == ["x4"]


def test_mistyped_parameters_get_a_suggestion():
    with pytest.raises(TypeError, match="Did you mean 'time_limit'"):
        EvoNetClassifier(timelimit=3)
    with pytest.raises(InputError, match="Did you mean 'mlp'"):
        EvoNetRegressor(nets="mpl").fit(*make_mixed_frame())


SIDE_EFFECT_SCRIPT = """
import json, logging, os, random, signal, sys, warnings
import evonet
imports_lazily = not {"numpy", "pandas", "sklearn", "numba"} & set(sys.modules)
import numpy as np, scipy.linalg, sklearn.linear_model, threadpoolctl

def get_state():
    return repr([
        random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2], dict(os.environ),
        np.geterr(), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), logging.root.handlers,
        sorted((pool["filepath"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info()),
    ])

x = np.random.default_rng(0).normal(size=(200, 4))
x, y = x[:, :3], 3 * x[:, 0] + x[:, 3] > 0
before = get_state()
for searcher in ("ga", "tpe"):
    evonet.EvoNetClassifier(trials=14, population=4, nets="linear", searcher=searcher).fit(x, y).predict(x)
print(json.dumps([imports_lazily, get_state() == before]))
"""


def test_the_library_has_no_side_effects(tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", SIDE_EFFECT_SCRIPT], capture_output=True, text=True, cwd=tmp_path
    )
    assert process.stderr == ""
    assert json.loads(process.stdout) == [True, True]
    assert list(tmp_path.iterdir()) == []
