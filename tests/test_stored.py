"""Models and runs of earlier releases still open. Each directory of `stored` was written by that release.

`NAME.csv` and `NAME.run.csv` hold the release's own output for the model and the run `NAME`.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import evonet
from evonet.cli.main import app

STORED_DIRECTORY = Path(__file__).with_name("stored")
MODEL_PATHS = sorted(STORED_DIRECTORY.glob("*/*.evonet"))
RUN_PATHS = sorted(path.parent for path in STORED_DIRECTORY.glob("*/*/run.json"))


def get_test_id(path):
    return str(path.relative_to(STORED_DIRECTORY))


def run_command(*arguments):
    """Run `evonet` in this process, and return its standard output."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def assert_same_output(path, expected_path):
    model = evonet.load(path)
    expected = pd.read_csv(expected_path, na_filter=False)
    if model.model.series:
        actual = model.forecast().astype({"date": str})
    else:
        rows = pd.read_csv(expected_path.with_name("rows.csv"))
        actual = model.predict_frame(rows, intervals="lower" in expected)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("path", MODEL_PATHS, ids=get_test_id)
def test_model_predicts_as_in_its_release(path):
    assert_same_output(path, path.with_suffix(".csv"))


@pytest.mark.parametrize("path", sorted(STORED_DIRECTORY.glob("*/*.run.csv")), ids=get_test_id)
def test_run_predicts_as_in_its_release(path):
    assert_same_output(path.with_name(path.name.removesuffix(".run.csv")), path)


@pytest.mark.parametrize("path", RUN_PATHS, ids=get_test_id)
def test_run_is_shown_whole_and_reported(path, tmp_path):
    run_directory = shutil.copytree(path, tmp_path / "run")
    stored_summary = json.loads((path / "summary.json").read_text("utf-8"))
    assert_contains(json.loads(run_command("show", run_directory, "--json")), stored_summary)
    run_command("report", run_directory)
    assert evonet.load(run_directory).inputs[0] in (run_directory / "report.html").read_text("utf-8")


def assert_contains(actual, expected):
    """Assert that `actual` has every key and value of `expected`, at any depth. It may have more keys."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"version"}:
            assert_contains(actual[key], expected[key])
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


@pytest.mark.parametrize("path", RUN_PATHS, ids=get_test_id)
def test_run_resumes_and_keeps_its_trials(path, tmp_path):
    run_directory = shutil.copytree(path, tmp_path / "run")
    stored_trials = evonet.trials(path)
    run_command("resume", run_directory, "--trials", len(stored_trials) + 1, "--workers", 1)
    summary = json.loads((run_directory / "summary.json").read_text("utf-8"))
    trials = evonet.trials(run_directory)
    assert summary["status"] == "finished"
    assert trials.loss[: len(stored_trials)].tolist() == stored_trials.loss.tolist()
    if summary["kind"] not in ("train", "map", "reduce"):
        assert len(trials) == len(stored_trials) + 1
