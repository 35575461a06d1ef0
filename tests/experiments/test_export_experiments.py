"""Smoke tests of the experiments on exports."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evonet.data.schema import Column
from evonet.model.file import save_model
from tests.export.builders import NetworkBuilder, make_classifier
from tests.export.runtimes.harness import require_tool


@pytest.fixture
def run_experiment(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")

    def run_main(name, *arguments):
        import_module(name).main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run_main


def test_export_speed_times_c_and_onnx(run_experiment):
    require_tool("gcc")
    output = run_experiment("export_speed", "--inputs=2", "--rows=200", "--shapes=curves", "--no-peers")
    assert len(re.findall(r"float32 \d", output)) == 4


def test_sql_speed_compares_duckdb_with_predict(run_experiment):
    assert re.search(r"median \d", run_experiment("sql_speed", "--rows=100", "--shapes=relu"))


def test_microcontroller_measures_flash_and_runs_on_avr(run_experiment, tmp_path):
    for tool in "gcc", "arm-none-eabi-gcc", "avr-gcc", "simavr":
        require_tool(tool)
    inputs = (Column("a", low=-2, high=2), Column("b", low=-2, high=2))
    save_model(
        make_classifier(NetworkBuilder(0, inputs).add_dense(8).add("relu"), "mlp"), tmp_path / "m.evonet"
    )
    (tmp_path / "manifest.csv").write_text("name,target\ntiny,kind\n")
    (tmp_path / "tiny").mkdir()
    pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a", "b"]).to_csv(
        tmp_path / "tiny/test.csv"
    )
    output = run_experiment(
        "microcontroller", tmp_path, "--tables=tiny", "--model", tmp_path / "m.evonet", "--no-peers"
    )
    assert re.search(r"tiny .* True", output)
