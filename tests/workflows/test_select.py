import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1

from evonet.engine.callbacks import RunCallback
from evonet.errors import InputError
from evonet.workflows.runner import resume_run
from tests.workflows.frames import run_workflow

RELEVANT_INPUTS = {"x0", "x1", "x2", "x3", "x4"}


def make_friedman_frame(row_count=500, column_count=12):
    x, y = make_friedman1(row_count, column_count, noise=0.5, random_state=0)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def get_column_details(result):
    return {column["name"]: column for column in result.summary.details["columns"]}


@pytest.mark.parametrize("method", ["ga", "forward", "backward"])
def test_each_method_keeps_exactly_the_true_inputs(method):
    result = run_workflow("select", make_friedman_frame(), target="y", method=method, trials=80)
    assert set(result.summary.best.inputs) == RELEVANT_INPUTS
    for name, column in get_column_details(result).items():
        assert column["kept"] == (name in RELEVANT_INPUTS)
        assert (column["cost"] > 0.1) == (name in RELEVANT_INPUTS)
    assert result.summary.best.test_loss < 0.5 * result.summary.baseline.test_loss


def test_two_columns_that_only_matter_together_are_found_among_many():
    frame = make_friedman_frame(600, 120)
    frame["y"] = np.where((frame.x7 > 0.5) == (frame.x90 > 0.5), "same", "other")
    assert set(run_workflow("select", frame, target="y", trials=30).summary.best.inputs) == {"x7", "x90"}


def test_a_duplicate_is_dropped_and_listed_as_a_substitute():
    frame = make_friedman_frame(column_count=6)
    frame["twin"] = 100 - 3 * frame.x3 + np.random.default_rng(0).normal(0, 0.01, len(frame))
    columns = get_column_details(run_workflow("select", frame, target="y", trials=40))
    assert columns["twin"]["kept"] != columns["x3"]["kept"]
    assert {name: column["stand_ins"] for name, column in columns.items() if column["stand_ins"]} == {
        "x3": ["twin"],
        "twin": ["x3"],
    }


@pytest.mark.parametrize("method", ["ga", "forward", "backward"])
def test_forced_inputs_and_max_inputs_are_respected(method):
    result = run_workflow(
        "select", make_friedman_frame(300, 8), target="y", method=method, force="x7", max_inputs=2, trials=50
    )
    assert set(result.summary.best.inputs) == {"x3", "x7"}
    assert get_column_details(result)["x7"]["forced"]


def test_a_higher_penalty_keeps_fewer():
    assert (
        len(
            run_workflow(
                "select", make_friedman_frame(300, 6), target="y", penalty=0.5, trials=20
            ).summary.best.inputs
        )
        == 1
    )


def test_a_fixed_smoothing_factor_gives_spechts_leave_one_out_error():
    frame = make_friedman_frame(200, 5)
    summary = run_workflow("select", frame, target="y", smoothing=0.6, split="1:0", trials=10).summary
    x = frame[list(summary.best.inputs)].to_numpy()
    weights = np.exp(-cdist(x / x.std(axis=0), x / x.std(axis=0), "sqeuclidean") / (2 * 0.6**2)) - np.eye(200)
    errors = weights @ frame.y / weights.sum(axis=1) - frame.y
    assert summary.details["loss"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)


def test_a_column_that_only_identifies_its_group_is_dropped():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 6)
    signal = rng.normal(size=360)
    frame = pd.DataFrame({"group": group, "badge": rng.random(60)[group], "signal": signal})
    frame["y"] = signal + rng.normal(size=60)[group]
    summary = run_workflow("select", frame, target="y", group_column="group", trials=3).summary
    assert (summary.best.inputs, summary.details["validation"]) == (("signal",), "folds")


def test_the_result_depends_neither_on_workers_nor_on_being_resumed(tmp_path):
    frame = make_friedman_frame(200)
    uninterrupted = run_workflow("select", frame, target="y", trials=30, workers=1)
    run_workflow("select", frame, tmp_path / "run", target="y", trials=15, workers=2)
    resumed = resume_run(tmp_path / "run", {"trials": 30}, RunCallback())
    assert resumed.trial_results == uninterrupted.trial_results
    assert resumed.summary.details == uninterrupted.summary.details


def test_evolution_options_are_rejected_by_a_stepwise_method():
    with pytest.raises(InputError, match="--method ga"):
        run_workflow("select", make_friedman_frame(50), target="y", method="forward", population=5)


def test_the_command_prints_a_status_for_each_column(run_cli, wine_path, tmp_path):
    options = ("--population", 6, "--generations", 3, "--out", tmp_path / "run")
    lines = run_cli("select", wine_path, "--target", "cultivar", *options).stdout.splitlines()
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["trials"] == 18
    for name in pd.read_csv(wine_path).columns[:-1]:
        status = "kept" if name in summary["best"]["inputs"] else "dropped"
        assert [name, status] in [line.split()[:2] for line in lines]
