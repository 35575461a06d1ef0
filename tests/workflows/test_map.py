import io

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evonet.errors import InputError
from evonet.storage.file_names import BEST_MODEL_FILE
from tests.workflows.frames import predict_frame, run_workflow


def make_blob_frames():
    x, blob = make_blobs(800, 3, centers=3, random_state=1)
    frame = pd.DataFrame(x * [1, 100, 0.01], columns=list("abc")).assign(blob=np.array(list("pqr"))[blob])
    return frame[:500], frame[500:]


def test_only_novel_rows_are_flagged():
    train, test = make_blob_frames()
    result = run_workflow("map", train, ignore="blob")
    assert list(predict_frame(result, test)) == ["unit", "distance", "novel"]
    assert predict_frame(result, test)["novel"].mean() < 0.03
    assert predict_frame(result, test.assign(b=test.b + 4000))["novel"].all()
    assert result.models[BEST_MODEL_FILE].memorized_row_count == 0


def test_the_errors_and_report_arrays_describe_the_saved_map():
    train = make_blob_frames()[0]
    result = run_workflow("map", train, grid="4x6")
    predictions = predict_frame(result, train)
    arrays = result.report_arrays
    assert arrays["hits"].tolist() == np.bincount(predictions["unit"], minlength=24).reshape(4, 6).tolist()
    assert result.summary.details["quantisation_error"] == pytest.approx(
        predictions["distance"].mean(), rel=1e-4
    )
    for node, rows in train.groupby(predictions["unit"]):
        if len(rows) > 10:
            assert arrays["planes"][1].flat[node] == pytest.approx(rows.b.mean(), abs=5)
            assert "pqr"[int(arrays["planes"][3].flat[node])] == rows.blob.mode()[0]


def test_a_map_with_a_node_for_each_row_reports_memorized_rows():
    result = run_workflow("map", make_blob_frames()[0][:12], grid="40x40", include_rows=True)
    assert result.summary.best.stored_rows > 0


def test_a_numeric_label_is_the_mean_of_the_nodes_rows():
    train = make_blob_frames()[0]
    result = run_workflow("map", train, label="b", include_rows=True)
    predictions = predict_frame(result, train)
    assert "b" not in result.summary.best.inputs
    assert predictions["prediction"] == pytest.approx(
        train.b.groupby(predictions["unit"]).transform("mean"), abs=1e-4
    )


def test_a_labelled_map_is_nearly_as_accurate_as_nearest_neighbors_and_lvq_helps_a_small_one():
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    train = digits[:1200]
    test = digits[1200:]
    neighbors = make_pipeline(StandardScaler(), KNeighborsClassifier(5)).fit(train.iloc[:, :-1], train.target)

    def compute_accuracy(**options):
        result = run_workflow("map", train, label="target", task="classification", **options)
        return np.mean(predict_frame(result, test)["prediction"].astype(int) == test.target)

    assert compute_accuracy() > neighbors.score(test.iloc[:, :-1], test.target) - 0.08
    assert compute_accuracy(grid="5x5", lvq=True) > compute_accuracy(grid="5x5")


def test_the_grid_grows_only_where_the_error_falls():
    rng = np.random.default_rng(0)
    planar, high_dimensional = (
        run_workflow("map", pd.DataFrame(rng.random((400, dimension))).add_prefix("x")).summary.details
        for dimension in (2, 40)
    )
    assert planar["rows"] * planar["columns"] > 2 * high_dimensional["rows"] * high_dimensional["columns"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": "big"}, "such as 12x8"),
        ({"grid": "500x500"}, "10,000 units"),
        ({"lvq": True}, "--label"),
        ({"lvq": True, "label": "a"}, "is for classes"),
        ({"label": "blub"}, "Did you mean 'blob'"),
        ({"target": "blob"}, "no target"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        run_workflow("map", make_blob_frames()[0], **options)


def test_the_command_makes_a_map_that_predicts_and_exports(run_cli, wine_path, tmp_path):
    assert (
        "topographic error"
        in run_cli("map", wine_path, "--label", "cultivar", "--out", tmp_path / "run").stdout
    )
    predictions = pd.read_csv(io.StringIO(run_cli("predict", tmp_path / "run", wine_path).stdout))
    assert {"unit", "distance", "novel"} < set(predictions)
    assert np.mean(predictions.prediction == pd.read_csv(wine_path).cultivar) > 0.9
    run_cli("export", tmp_path / "run", "--format", "c", "--out", tmp_path / "map.c")
    assert "unlike any seen" in (tmp_path / "map.c").read_text()


@pytest.mark.parametrize("include_rows", [False, True])
def test_a_map_with_more_units_than_rows_reveals_rows_only_on_request(include_rows):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 7)), columns=list("abcdefy"))
    result = run_workflow("map", frame, label="y", grid="15x15", radius=0.1, include_rows=include_rows)
    predictions = predict_frame(result, frame)
    label_errors = np.abs(predictions["prediction"] - frame.y)
    if include_rows:
        assert np.median(predictions["distance"]) < 0.1 and np.median(label_errors) < 1e-3
    else:
        assert predictions["distance"].min() > 0.2 and np.median(label_errors) > 0.1
        assert result.summary.best.stored_rows == 0
