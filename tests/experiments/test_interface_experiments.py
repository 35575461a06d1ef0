"""Smoke tests of the experiments on explanations and one-row latency."""

from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from tests.api.models import ROWS


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    (tmp_path / "tiny").mkdir()
    frame = ROWS.drop(columns="loss")
    frame[:200].to_csv(tmp_path / "tiny" / "train.csv", index=False)
    frame[200:300].to_csv(tmp_path / "tiny" / "test.csv", index=False)
    pd.DataFrame([{"name": "tiny", "target": "risk"}]).to_csv(tmp_path / "manifest.csv", index=False)
    return tmp_path


def test_explanations_prints_the_median_and_the_worst_case(data_directory, capsys):
    import_module("explanations").main([str(data_directory), "--time-limit", "0.3", "--rows", "2"])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]] == [
        "tiny",
        "median",
        "worst",
    ]


def test_one_row_times_both_models(data_directory, capsys):
    table_path = data_directory / "tiny" / "train.csv"
    import_module("one_row").main(["--table", str(table_path), "--target", "risk", "--seconds", "0.3"])
    assert capsys.readouterr().out.count(" ms  evonet ") == 2
