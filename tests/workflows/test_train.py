import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from evonet.errors import InputError
from evonet.storage.file_names import BEST_MODEL_FILE, HOLDOUT_MODEL_FILE
from tests.workflows.frames import predict_frame, run_workflow


def make_regression_frame(row_count=300, noise=0.1):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(-2, 2, row_count), "b": rng.normal(50, 10, row_count)})
    frame["colour"] = rng.choice(["blue", "green", "red"], row_count)
    y = np.sin(2 * frame.a) + (frame.colour == "red") + noise * rng.normal(size=row_count)
    return frame.assign(y=1000 + 20 * y)


def make_classification_frame():
    frame = make_regression_frame()
    return frame.assign(y=pd.qcut(frame.y, 3, ["low", "middle", "high"]).astype(str))


def train_mlp(frame, output_directory=None, **options):
    design = {
        "target": "y",
        "net": "mlp",
        "layers": 8,
        "activation": "tanh",
        "algorithm": "lbfgs",
        "epochs": 80,
    }
    return run_workflow("train", frame, output_directory, **design | options)


def compute_rmse(result, frame, rows_name, file_name=BEST_MODEL_FILE):
    frame = frame.iloc[result.report_arrays[rows_name]]
    return np.sqrt(np.mean((predict_frame(result, frame, file_name)["prediction"] - frame.y) ** 2))


@pytest.mark.parametrize("output", ["identity", "logistic", "tanh", "exp", "relu", "sine"])
def test_any_output_activation_reaches_the_targets(output):
    result = train_mlp(make_regression_frame(), output_activation=output, scaling="minmax", epochs=150)
    assert result.summary.best.test_loss == pytest.approx(
        compute_rmse(result, make_regression_frame(), "test_rows"), rel=1e-3
    )
    assert result.summary.best.test_loss < 0.3 * result.summary.baseline.test_loss


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "squared"},
        {"output_activation": "tanh"},
        {"output_activation": "identity"},
        {"algorithm": "lm"},
    ],
)
def test_classes_get_probabilities_under_either_loss(options):
    predictions = predict_frame(
        train_mlp(make_classification_frame(), **options), make_classification_frame()
    )
    assert np.mean(predictions["prediction"] == make_classification_frame().y) > 0.75
    assert sum(predictions[f"probability_{label}"] for label in ("low", "middle", "high")) == pytest.approx(1)


def test_the_best_epoch_is_restored_and_the_curves_are_those_of_the_model():
    frame = make_regression_frame(120, noise=1)
    best, last = (train_mlp(frame, layers=30, epochs=200, restore=restore) for restore in ("best", "last"))
    curve = best.report_arrays["curve"]
    lowest = curve[1:][curve[1:, 2].argmin()]
    assert 0 < best.summary.details["best_epoch"] == lowest[0] < 100
    for result, point in ((best, lowest), (last, curve[-1])):
        errors = [compute_rmse(result, frame, rows) for rows in ("training_rows", "validation_rows")]
        assert errors == pytest.approx(point[1:], rel=0.01)


def test_it_stops_on_epochs_a_target_error_or_patience():
    assert train_mlp(make_regression_frame(), epochs=7).report_arrays["curve"][:, 0].tolist() == list(
        range(8)
    )
    training = train_mlp(make_regression_frame(), target_error=6).report_arrays["curve"][:, 1]
    assert training[-1] <= 6 < training[:-1].min()
    details = train_mlp(make_regression_frame(120, noise=1), epochs=500, patience=9).summary.details
    assert details["epochs"] == details["best_epoch"] + 9


def test_a_time_limit_ends_endless_training():
    details = train_mlp(
        make_regression_frame(), algorithm="quickprop", epochs=1_000_000, time_limit=0.3
    ).summary.details
    assert details["stopped_by"] == "the time limit"


@pytest.mark.parametrize("options", [{"refit": True}, {"folds": 3}])
def test_refitting_uses_every_row_and_tests_the_fit_before(options):
    result = train_mlp(make_regression_frame(), **options)
    assert result.summary.rows["final"] == 300
    assert result.summary.best.test_loss == pytest.approx(
        compute_rmse(result, make_regression_frame(), "test_rows", HOLDOUT_MODEL_FILE), rel=1e-3
    )


def test_rows_in_time_order_are_split_two_to_one():
    frame = make_regression_frame().assign(day=np.arange(300))
    report_arrays = train_mlp(frame, order_column="day", ignore="day", split="2:1", epochs=2).report_arrays
    partitions = [report_arrays[f"{name}_rows"].tolist() for name in ("training", "validation", "test")]
    assert partitions == [list(range(160)), list(range(160, 200)), list(range(200, 300))]


def test_a_linear_network_is_least_squares():
    frame = make_regression_frame().drop(columns="colour")
    result = run_workflow("train", frame, target="y", net="linear", decay=0)
    expected = LinearRegression().fit(frame[["a", "b"]], frame.y).predict(frame[["a", "b"]])
    assert predict_frame(result, frame)["prediction"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "description"),
    [
        ({"net": "rbf", "layers": 21}, "RBF 3-21-1"),
        ({"net": "grnn", "smoothing": 0.3}, "GRNN 3-300-1"),
        ({"net": "gmdh", "gene": ["depth=1", "width=8"], "ignore": "b"}, "GMDH 2-"),
        ({"net": "mlp", "layers": "12,5", "activation": "sine,relu"}, "MLP 3-12-5-1 sine/relu"),
        ({"net": "mlp", "gene": ["depth=1", "units1=10", "curves=2"]}, "MLP 3-10-1"),
    ],
)
def test_the_network_is_the_requested_one_and_can_be_retrained(options, description, tmp_path):
    first = run_workflow("train", make_regression_frame(), tmp_path / "run", target="y", **options).summary
    assert first.best.description.startswith(description)
    assert first.best.test_loss < first.baseline.test_loss
    assert (
        run_workflow("train", make_regression_frame(), retrain=str(tmp_path / "run")).summary.best
        == first.best
    )


@pytest.mark.parametrize("design", [{"output_activation": "logistic"}, {"components": 4}])
def test_continuing_starts_where_training_ended(design, tmp_path):
    first = train_mlp(make_regression_frame(), tmp_path / "run", epochs=5, **design)
    second = run_workflow(
        "train",
        make_regression_frame(),
        continue_from=str(tmp_path / "run"),
        algorithm="lm",
        epochs=20,
        seed=3,
    )
    assert second.report_arrays["curve"][0, 1:] == pytest.approx(
        first.report_arrays["curve"][-1, 1:], rel=1e-4
    )
    assert second.report_arrays["test_rows"].tolist() == first.report_arrays["test_rows"].tolist()
    assert second.summary.best.test_loss < first.summary.best.test_loss


@pytest.mark.parametrize(
    "options", [{"epochs": 30}, {"epochs": 30, "components": 10}, {"gene": ["curves=2"]}]
)
def test_a_category_of_many_levels_is_learned_and_continued(tmp_path, options):
    rng = np.random.default_rng(0)
    shop = rng.integers(80, size=2000)
    a = rng.normal(size=2000)
    frame = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "a": a, "y": rng.normal(size=80)[shop] + a})
    first = run_workflow("train", frame, tmp_path / "run", target="y", net="mlp", **options)
    second = run_workflow("train", frame, continue_from=str(tmp_path / "run"), epochs=3, rate=0.001)
    for result in (first, second):
        assert np.std(predict_frame(result, frame)["prediction"] - frame.y) < 0.3


def test_gmdh_needs_only_the_columns_that_it_pairs_and_those_forced():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), columns=list("abcdef"))
    frame["y"] = frame.a * frame.b
    result = run_workflow("train", frame, target="y", net="gmdh", gene=["depth=1", "width=1"], force=["f"])
    assert result.summary.best.inputs == ("a", "b", "f")
    assert np.corrcoef(predict_frame(result, frame)["prediction"], frame.y)[0, 1] > 0.98


def test_a_standalone_model_is_continued_on_other_categories_and_gets_no_test_figure(tmp_path):
    first = run_workflow(
        "train", make_classification_frame(), tmp_path / "run", target="y", net="mlp", gene=["curves=2"]
    )
    shutil.copy(tmp_path / "run" / BEST_MODEL_FILE, tmp_path / "standalone.evonet")
    frame = make_classification_frame().query("colour != 'blue' and y != 'high'")
    second = run_workflow(
        "train", frame, continue_from=str(tmp_path / "standalone.evonet"), rate=1e-9, epochs=1
    )
    assert second.summary.best.test_loss is None
    assert (
        np.mean(predict_frame(second, frame)["prediction"] == predict_frame(first, frame)["prediction"])
        > 0.85
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"momentum": 0.5}, "--momentum means nothing"),
        ({"loss": "cross-entropy"}, "is for classes"),
        ({"algorithm": "lm", "loss": "absolute"}, "squared"),
        ({"activation": "tahn"}, "Did you mean 'tanh'"),
        ({"activation": "tanh,relu"}, "one for each"),
        ({"algorithm": "bfgs", "layers": "100,100"}, "Use lbfgs"),
        ({"layers": "9000,9000"}, "the limit"),
        ({"net": "pnn"}, "Use grnn"),
        ({"net": "linear"}, "does not go with linear"),
        ({"algorithm": "backprop", "rate": 1000, "activation": "relu"}, "Lower --rate"),
    ],
)
def test_a_design_that_cannot_work_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        train_mlp(make_regression_frame(), **options)


@pytest.mark.parametrize("machine_arguments", ["", " --cluster local --workers 1"])
def test_an_interrupted_command_saves_the_best_epoch_so_far(diabetes_path, tmp_path, machine_arguments):
    design = "--target progression --net mlp --layers 80 --activation logistic --epochs 1000000"
    design += machine_arguments
    command = [
        sys.executable,
        "-m",
        "evonet",
        "train",
        diabetes_path,
        *design.split(),
        "--out",
        tmp_path / "run",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "best so far" in line)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (process.returncode, summary["status"]) == (130, "interrupted")
    assert summary["best"]["description"] == "MLP 10-80-1 logistic"
