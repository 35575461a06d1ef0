"""A run's trials as a DataFrame, as CSV and as an Optuna study."""

import io
import json

import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from evonet import trials
from tests.report.runs import MARKUP


def test_the_csv_matches_the_frame(get_run, run_cli):
    frame = trials(get_run("binary"))
    csv_frame = pd.read_csv(io.StringIO(run_cli("trials", get_run("binary")).stdout))
    assert frame.number.tolist() == csv_frame.number.tolist() == list(range(8))
    assert csv_frame.loss.tolist() == pytest.approx(frame.loss.tolist())
    assert csv_frame.inputs.map(json.loads).tolist() == frame.inputs.tolist()
    assert csv_frame.crosses.map(json.loads).tolist() == frame.crosses.tolist()
    assert MARKUP[0] in frame.inputs[0]
    assert frame.gene_optimiser.notna().tolist() == (frame.family == "mlp").tolist()


def test_optuna_opens_the_storage_file(get_run, run_cli, tmp_path):
    path = tmp_path / "trials.log"
    frame = trials(get_run("binary"))
    run_cli("trials", get_run("binary"), "--optuna", "--out", path)
    study = optuna.load_study(study_name="evonet", storage=JournalStorage(JournalFileBackend(str(path))))
    assert [trial.params["family"] for trial in study.trials] == frame.family.tolist()
    assert study.best_value == frame.loss[frame.status == "complete"].min()
    assert "--overwrite" in run_cli("trials", get_run("binary"), "--out", path, expected_status=2).stderr
