"""Search, export and predict, through the real commands."""

import io
import re
import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from evonet.cli.main import app
from evonet.errors import InputError
from evonet.export.exporter import export_model
from evonet.model.file import load_model
from tests.export.models import MODELS

ROW_COUNT = 300


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Return a directory with a run, and new.csv with unusual rows."""
    directory = tmp_path_factory.mktemp("searched")
    rng = np.random.default_rng(0)
    days = rng.integers(19000, 20000, ROW_COUNT)
    stores = rng.integers(30, size=ROW_COUNT)
    table = pd.DataFrame(
        {
            "body mass": rng.normal(70, 10, ROW_COUNT).round(1),
            "colour": rng.choice(["red", "grün", "01"], ROW_COUNT),
            "seen": days.astype("datetime64[D]").astype(str),
            "store_id": 1000 + stores,
        }
    )
    score = (
        np.abs(table["body mass"] - 70) / 8
        + (table["colour"] == "red")
        + (days - 19500) / 400
        + 2 * (stores % 2)
    )
    table["cost"] = (5 + score + rng.normal(0, 0.2, ROW_COUNT)).round(2)
    table.loc[::15, "body mass"] = np.nan
    table.to_csv(directory / "train.csv", index=False)
    table.loc[1, ["colour", "store_id"]] = ["blue", 5]
    table.loc[2, "colour"] = ""
    table.loc[3, "body mass"] = 1e9
    table.to_csv(directory / "new.csv", index=False)
    invoke(
        "search",
        directory / "train.csv",
        "--target=cost",
        "--trials=3",
        "--max-parameters=400",
        "--workers=1",
        "--out",
        directory / "run",
    )
    return directory


def test_exports_of_a_search_agree_with_predict(directory, tmp_path):
    path = directory / "run" / "best.evonet"
    expected = pd.read_csv(io.StringIO(invoke("predict", path, directory / "new.csv", "--intervals").stdout))
    table = pd.read_csv(directory / "new.csv", dtype={"colour": str})

    messages = invoke("export", path, "--out", tmp_path / "m.sql", "--table", "people").stderr
    assert re.search(r'identifiers.*\s\d+ of "store_id"', messages)
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("people", connection)
        actual = pd.read_sql((tmp_path / "m.sql").read_text(), connection)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6)

    invoke("export", path, "--out", tmp_path / "m.py")
    table["seen"] = (pd.to_datetime(table["seen"]) - pd.Timestamp(0)).dt.days
    actual = pd.DataFrame(map(runpy.run_path(tmp_path / "m.py")["predict"], table.to_dict("records")))
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6)


def test_reduced_precision_is_assessed_on_the_rows_of_the_run(directory, tmp_path):
    messages = invoke("export", directory / "run", "--out", tmp_path / "m.c", "--precision", "int8").stderr
    assert f"on {ROW_COUNT} rows of the run" in " ".join(messages.split())
    assert "bytes of stack" in " ".join(messages.split())


def test_a_format_without_a_tokenizer_names_a_kept_network_without_text(directory, tmp_path):
    with pytest.raises(InputError, match="the best kept network without text") as error:
        export_model(MODELS["text"], "sql", tmp_path / "m.sql", model_path=directory / "run" / "best.evonet")
    assert load_model(Path(re.search(r"export (\S+\.evonet)", str(error.value))[1])).schema.inputs
