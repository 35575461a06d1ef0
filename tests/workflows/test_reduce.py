import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import evonet
from evonet.errors import InputError
from evonet.fitness.leverage import estimate_leverages
from tests.workflows.frames import predict_frame, run_workflow
from tests.workflows.runs import InterruptingCallback, read_model_files, resume_search

NOISE = 0.05
TRIAL_COUNT = 6


def make_surface_frame(row_count=2000, seed=0):
    """Return a curved surface in 20 columns of different units."""
    rng = np.random.default_rng(0)
    frequencies = rng.normal(0, 1.3, (2, 20))
    phases = rng.uniform(0, 6, 20)
    rng = np.random.default_rng(seed + 1)
    values = np.sin(rng.uniform(-1, 1, (row_count, 2)) @ frequencies + phases)
    values += NOISE * rng.normal(size=values.shape)
    return pd.DataFrame(values * np.arange(1, 21) + 100, columns=list("abcdefghijklmnopqrst"))


@pytest.fixture(scope="module")
def surface_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("reduce") / "run"
    run_workflow("reduce", make_surface_frame(), path, trials=TRIAL_COUNT)
    return path


def test_a_curved_surface_needs_few_components_and_beats_pca(surface_run):
    summary = json.loads((surface_run / "summary.json").read_text())
    assert summary["details"]["components"] in (2, 3)
    assert summary["best"]["test_loss"] < 0.3 * summary["baseline"]["test_loss"]
    test_rows = np.load(surface_run / "evidence.npz")["test_rows"]
    predictions = evonet.load(surface_run / "tested.evonet").predict_frame(
        make_surface_frame().iloc[test_rows]
    )
    assert predictions["reconstruction_error"].mean() == pytest.approx(summary["best"]["test_loss"])


def test_components_are_centered_uncorrelated_and_ordered(surface_run):
    components = evonet.load(surface_run).predict(make_surface_frame())
    covariance = np.cov(components.T)
    assert np.abs(components.mean(axis=0)).max() < 0.1 and abs(covariance[0, 1]) < 0.1
    assert covariance[0, 0] > covariance[1, 1]


def test_a_faulty_column_is_flagged_and_named_with_its_deviation(surface_run):
    model = evonet.load(surface_run)
    frame = make_surface_frame(seed=1)
    assert model.predict_frame(frame)["novel"].mean() < 0.02
    faulty_columns = np.arange(len(frame)) % 20
    faults = -10 * NOISE * np.diag(np.arange(1, 21))[faulty_columns]
    predictions = model.predict_frame(frame + faults, explain=True)
    assert predictions["novel"].mean() > 0.9
    assert np.mean(predictions["reason_1"] == frame.columns[faulty_columns]) > 0.9
    assert 0.7 < np.median(predictions["effect_1"] / faults.sum(axis=1)) < 1


def test_an_interrupted_run_resumes_to_the_same_models(surface_run, tmp_path):
    options = {"trials": TRIAL_COUNT, "workers": 1}
    result = run_workflow(
        "reduce", make_surface_frame(), tmp_path / "run", InterruptingCallback(2), **options
    )
    assert result.summary.status == "interrupted"
    resume_search(tmp_path / "run")
    assert read_model_files(tmp_path / "run") == read_model_files(surface_run)


def test_the_leverages_of_principal_components_are_the_diagonal_of_their_projection():
    frame = make_surface_frame(300)
    network = run_workflow("reduce", frame, components=3, trials=1).models["best.evonet"].networks[0]
    features = network.encode.apply(frame.to_numpy()).astype(np.float32)
    expected = np.square(PCA(3).fit(features).components_).sum(axis=0)
    assert estimate_leverages(network, features, 20) == pytest.approx(expected, abs=1e-3)


def test_the_linear_candidate_is_principal_components():
    frame = make_surface_frame()
    result = run_workflow("reduce", frame, components=3, trials=1)
    scaled = (frame - frame.mean()) / frame.std()
    pca = PCA(3).fit(scaled)
    predictions = predict_frame(result, frame)
    for index, scores in enumerate(pca.transform(scaled).T, 1):
        assert abs(np.corrcoef(scores, predictions[f"component_{index}"])[0, 1]) > 0.99
    expected_error = np.mean(np.square(np.asarray(scaled - pca.inverse_transform(pca.transform(scaled)))))
    assert predictions["reconstruction_error"].mean() == pytest.approx(expected_error, rel=0.05)
    assert result.summary.best.test_loss == result.summary.baseline.test_loss


def test_dates_are_left_out_and_missing_values_are_not_novel():
    frame = make_surface_frame(1600)
    frame["state"] = np.where(frame.a > frame.a.median(), "high", "low")
    frame["day"] = pd.date_range("2020-01-01", periods=len(frame))
    frame.loc[::5, "c"] = np.nan
    result = run_workflow("reduce", frame, components=2, trials=2)
    assert "day" not in result.summary.best.inputs and "state" in result.summary.best.inputs
    assert any("Left out 'day'" in note.text for note in result.summary.notes)
    predictions = pd.DataFrame(predict_frame(result, frame))
    assert predictions["novel"][::5].mean() < 0.05
    assert (
        predictions["reconstruction_error"][::5].median() < 2 * predictions["reconstruction_error"].median()
    )


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [("abc", {"components": 3}, "at most 2"), ("a", {}, "two columns"), ("abc", {"target": "a"}, "--ignore")],
)
def test_an_impossible_request_is_rejected(names, options, message):
    with pytest.raises(InputError, match=message):
        run_workflow("reduce", make_surface_frame()[list(names)], trials=1, **options)


def test_the_reducer_is_a_scikit_learn_transformer():
    frame = make_surface_frame()
    reducer = clone(evonet.EvoNetReducer(components=4, trials=1)).set_output(transform="pandas")
    pipeline = make_pipeline(reducer, LinearRegression()).fit(frame, frame.a)
    assert pipeline.score(frame, frame.a) > 0.5
    assert list(reducer.transform(frame)) == [f"component_{number}" for number in range(1, 5)]
    array_reducer = evonet.EvoNetReducer(components=4, trials=1)
    assert array_reducer.fit_transform(frame.to_numpy()) == pytest.approx(reducer.transform(frame).to_numpy())


def test_the_command_reports_and_predicts(run_cli, wine_path, tmp_path):
    run_path = tmp_path / "run"
    output = run_cli("reduce", wine_path, "--ignore", "cultivar", "--trials", 3, "--out", run_path).stdout
    assert "reconstruction error" in output
    report = (run_path / "report.html").read_text()
    assert "The components" in report and "Error against the component count" in report
    header = run_cli("predict", run_path, wine_path).stdout.splitlines()[0]
    assert header.startswith("component_1,") and header.endswith(",reconstruction_error,novel")
