"""Smoke tests of the experiments on kernels, optimizers, amounts and monotonic constraints."""

from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def run_experiment(monkeypatch, capsys, tmp_path):
    """Return a function that runs a script's `main`, with DATA standing for a directory of one tiny table."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    frame = (
        import_module("common")
        .generate_friedman(200, 6)
        .assign(x5=lambda frame: frame.x5 + 0.5, y=lambda frame: frame.y.abs())
    )
    (tmp_path / "tiny").mkdir()
    frame[:150].to_csv(tmp_path / "tiny" / "train.csv", index=False)
    frame[150:].to_csv(tmp_path / "tiny" / "test.csv", index=False)
    pd.DataFrame([{"name": "tiny", "task": "regression", "target": "y"}]).to_csv(
        tmp_path / "manifest.csv", index=False
    )

    def run_main(name, arguments):
        import_module(name).main([str(tmp_path) if word == "DATA" else word for word in arguments.split()])
        return capsys.readouterr().out

    return run_main


def test_kernels_times_both_architectures(run_experiment):
    assert run_experiment("kernels", "--mlp-rows 128 --grnn-rows 0 --repeats 1").count("times faster") == 2


def test_optimizers_compares_muon_with_adamw(run_experiment):
    assert "muon over adamw" in run_experiment("optimizers", "DATA --steps 20 --seeds 1")


def test_amounts_compares_with_the_glm(run_experiment):
    assert "evonet over glm" in run_experiment("amounts", "DATA tiny:x5 --trials 2 --workers 1 --no-lightgbm")


def test_monotonic_finds_no_violation(run_experiment):
    output = run_experiment("monotonic", "DATA tiny:+x3,-x2 --trials 2 --workers 1 --no-lightgbm")
    assert "; 0 violations in 100 pairs" in output
