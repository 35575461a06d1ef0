from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from evonet.errors import InputError
from tests.workflows.frames import run_workflow


def make_frame(row_count=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("abcd")).assign(
        kind=rng.choice(["p", "q"], row_count)
    )
    return frame.assign(y=frame.a + frame.b**2 + 0.1 * rng.normal(size=row_count))


def get_test_targets(result, frame):
    return set(frame.y.iloc[result.report_arrays["test_rows"]])


@pytest.fixture(scope="module")
def selection(tmp_path_factory):
    path = tmp_path_factory.mktemp("selection") / "run"
    result = run_workflow("select", make_frame(), path, target="y", trials=12, seed=5)
    return SimpleNamespace(path=str(path), test_targets=get_test_targets(result, make_frame()))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("search", {"trials": 2, "nets": "linear"}),
        ("train", {"net": "linear"}),
        ("train", {"net": "linear", "split": "2:1:1"}),
    ],
)
def test_the_inputs_and_the_test_rows_are_inherited_with_any_seed(selection, kind, options):
    result = run_workflow(
        kind, make_frame(), target="y", inputs_from=selection.path, seed=9, force="d", **options
    )
    assert {*result.summary.best.inputs, *result.summary.dropped} == {"a", "b", "d"}
    assert get_test_targets(result, make_frame()) == selection.test_targets
    assert result.summary.rows["final"] == 200


def test_the_parents_rows_are_matched_in_a_shuffled_and_longer_table(selection):
    frame = pd.concat([make_frame(), make_frame(100, 1)]).sample(frac=1, random_state=0).iloc[:, ::-1]
    test_targets = get_test_targets(
        run_workflow("train", frame, target="y", net="linear", inputs_from=selection.path), frame
    )
    assert test_targets & set(make_frame().y) == selection.test_targets
    assert len(test_targets) > len(selection.test_targets)


def test_an_unrelated_table_gets_the_default_split(selection):
    frame = make_frame(seed=2)
    child_result = run_workflow("train", frame, target="y", net="linear", inputs_from=selection.path)
    independent_result = run_workflow("train", frame, target="y", net="linear")
    assert get_test_targets(child_result, frame) == get_test_targets(independent_result, frame)


def test_the_parents_training_rows_cannot_be_labelled_as_test(selection):
    frame = make_frame().assign(part=["train", "test"] * 100)
    with pytest.raises(InputError, match="learned from"):
        run_workflow(
            "train", frame, target="y", net="linear", inputs_from=selection.path, split_column="part"
        )


def test_a_missing_input_is_named(selection):
    with pytest.raises(InputError, match="'b'"):
        run_workflow(
            "train", make_frame().drop(columns="b"), target="y", net="linear", inputs_from=selection.path
        )


def test_rows_that_the_user_marked_as_test_stay_out_of_training(tmp_path):
    frame = make_frame().assign(part=["train"] * 150 + ["test"] * 50)
    options = {"target": "y", "net": "linear"}
    run_workflow("train", frame, tmp_path / "run", split_column="part", **options)
    with pytest.raises(InputError, match="--split-column 'part'"):
        run_workflow("train", frame, inputs_from=str(tmp_path / "run"), **options)
    child_result = run_workflow(
        "train", frame, inputs_from=str(tmp_path / "run"), split_column="part", **options
    )
    assert child_result.summary.rows["final"] == 150


@pytest.mark.parametrize("scale", [1, 100])
def test_rows_are_matched_by_value_after_a_sort_within_classes(tmp_path, scale):
    frame = make_frame().assign(y=lambda frame: np.where(frame.y > 1, "high", "low")).sort_values("y")
    options = {"target": "y", "net": "linear"}
    parent = run_workflow("train", frame, tmp_path / "run", **options)
    resorted = frame.sort_values(["y", "c"]).assign(a=lambda frame: scale * frame.a)
    child = run_workflow("train", resorted, inputs_from=str(tmp_path / "run"), **options)
    assert set(resorted.index[child.report_arrays["test_rows"]]) == set(
        frame.index[parent.report_arrays["test_rows"]]
    )


def test_rows_are_matched_by_their_identifiers(tmp_path):
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.choice(80 * 70, 600, replace=False), 70)
    frame = pd.DataFrame({"user_id": users, "item_id": items, "y": np.where(users % 2, "good", "bad")})
    options = {"target": "y", "net": "linear", "force": ("user_id", "item_id")}
    parent = run_workflow("train", frame, tmp_path / "run", **options)
    shuffled = frame.sample(frac=1, random_state=0)
    child = run_workflow("train", shuffled, inputs_from=str(tmp_path / "run"), **options)
    parent_test_rows = set(frame.index[parent.report_arrays["test_rows"]])
    test_rows = set(shuffled.index[child.report_arrays["test_rows"]])
    assert test_rows <= parent_test_rows and len(test_rows) > 0.9 * len(parent_test_rows)


def test_the_exposure_column_is_retained(selection):
    frame = make_frame().assign(years=np.linspace(0.1, 1, 200))
    options = {"target": "y", "net": "linear", "inputs_from": selection.path, "exposure_column": "years"}
    assert run_workflow("train", frame, **options).models["best.evonet"].exposure_input is not None
