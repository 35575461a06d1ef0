"""Runs the search's experiment scripts on tiny generated tables."""

import importlib
import sys
from pathlib import Path

import pytest

from tests.tables import make_mixed_frame


@pytest.fixture
def run_script(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        importlib.import_module(name).main()
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    (directory / "mixed").mkdir()
    (directory / "manifest.csv").write_text("name,task,target\nmixed,regression,y\n")
    for seed, name in enumerate(("train.csv", "test.csv")):
        make_mixed_frame(120, seed=seed).to_csv(directory / "mixed" / name, index=False)
    return directory


def test_business_tables_reports_both_models_of_both_generated_tables(run_script):
    output = run_script("business_tables", "--generated", 600, "--limits", 0.5, "--peers")
    assert all(
        text in output for text in ("ratings", "transactions", "best 0.5 s", "ensemble 0.5 s", "worst")
    )


def test_ablation_reports_ratios(run_script, tables):
    output = run_script(
        "ablation",
        tables,
        "--only",
        "mixed",
        "--limit",
        0.3,
        "--techniques",
        "initial population",
        "distillation",
    )
    assert "Without initial population" in output
    assert "Without distillation" in output


def test_searchers_compares_searchers_and_worker_counts(run_script, tables):
    assert "tpe needs a median" in run_script("searchers", tables, "--seconds", 0.2)
    assert "Two workers finish" in run_script("searchers", tables, "--workers", 2)


def test_selection_counts_the_exact_recoveries(run_script):
    assert "of 1 seeds" in run_script("selection", "friedman", "--seeds", 1, "--trials", 3, "--rows", 60)


def test_accuracy_runs_the_commands_and_a_peer(run_script, tables, monkeypatch):
    assert "ensemble 0.3 s" in run_script("accuracy", tables, "--limits", 0.3)
    peers = importlib.import_module("peers")
    monkeypatch.setattr(peers, "TIME_LIMIT", 0.01)
    output_path = tables / "peer.csv"
    peers.main(
        "optuna_sklearn_mlp",
        tables / "mixed/train.csv",
        tables / "mixed/test.csv",
        "y",
        "regression",
        output_path,
    )
    assert len(output_path.read_text().splitlines()) == 121


def test_tall_table_reports_memory_and_loss(run_script):
    assert "MB, 1 trials" in run_script("tall_table", "--rows", 1000, "--levels", 60, "--trials", 1)
