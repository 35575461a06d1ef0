"""The timing, hashing and map scripts run on tiny generated data."""

import importlib
import re
from pathlib import Path

import pytest

from evonet.cli.main import app
from tests.tables import make_mixed_frame

EXPERIMENTS_DIRECTORY = Path(__file__).parents[2] / "experiments"


@pytest.fixture(autouse=True)
def _use_experiments_directory(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXPERIMENTS_DIRECTORY)
    monkeypatch.chdir(tmp_path)


def run_in_process(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)
    return 0.0, 0.0


def test_timings_runs_every_command(monkeypatch, tmp_path):
    timings = importlib.import_module("timings")
    monkeypatch.setattr(timings, "run_evonet", run_in_process)
    table_path = tmp_path / "table.csv"
    timings.generate_friedman(40, 5).to_csv(table_path, index=False)
    timings.load_dataset(table_path)
    assert "evonet map" in dict(timings.time_commands(table_path, tmp_path, 1))


def test_model_hashes_prints_a_hash_for_each_model(monkeypatch, tmp_path, capsys):
    model_hashes = importlib.import_module("model_hashes")
    monkeypatch.setattr(model_hashes, "run_command", lambda arguments, _: run_in_process(*arguments))
    monkeypatch.setattr("sys.argv", ["model_hashes.py", "train-rbf", "--keep", str(tmp_path)])
    model_hashes.main()
    assert re.search(r"^[0-9a-f]{16} train-rbf/best.evonet$", capsys.readouterr().out, re.MULTILINE)


def test_kohonen_compares_a_map_with_nearest_neighbors(tmp_path, capsys):
    frame = make_mixed_frame(150, class_count=2).dropna().drop(columns="colour")
    frame[:100].to_csv(tmp_path / "train.csv", index=False)
    frame[100:].to_csv(tmp_path / "test.csv", index=False)
    importlib.import_module("kohonen").measure_accuracy(tmp_path, frame[:100], frame[100:], "y")
    assert "5 neighbours" in capsys.readouterr().out
