import io
import json
import os
import tomllib

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score


@pytest.fixture(scope="module")
def search_run(run_cli, wine_path, tmp_path_factory):
    run = tmp_path_factory.mktemp("search") / "run"
    return run, run_cli("search", wine_path, "--target", "cultivar", "--trials", 4, "--out", run)


def test_a_search_prints_its_result_and_predicts(call_cli, wine_path, search_run):
    run, process = search_run
    summary = json.loads((run / "summary.json").read_text())
    assert (summary["task"], summary["metric"], summary["trials"]) == ("classification", "log_loss", 4)
    assert summary["best"]["test_loss"] < summary["baseline"]["test_loss"] / 3
    assert summary["best"]["description"] in process.stdout and "Baseline" in process.stdout
    assert "178 rows" in process.stderr and "best so far" not in process.stdout
    assert len((run / "journal.jsonl").read_text().splitlines()) == 4
    predictions = pd.read_csv(io.StringIO(call_cli("predict", run, wine_path).stdout))
    assert accuracy_score(pd.read_csv(wine_path).cultivar, predictions.prediction) > 0.95


def test_show_describes_a_run_and_a_model(call_cli, search_run):
    run, _ = search_run
    summary = json.loads(call_cli("show", run, "--json").stdout)
    assert summary == json.loads((run / "summary.json").read_text())
    assert (
        f"{summary['ensemble']['parameters']:,} parameters"
        in call_cli("show", run / "ensemble.evonet").stdout
    )


def test_the_recorded_settings_repeat_the_run_on_one_worker(call_cli, wine_path, search_run, tmp_path):
    run, _ = search_run
    assert tomllib.loads((run / "settings.toml").read_text())["trials"] == 4
    call_cli("search", wine_path, "--config", run / "settings.toml", "--workers", 1, cwd=tmp_path)
    for name in ("best.evonet", "ensemble.evonet"):
        assert (tmp_path / "run" / name).read_bytes() == (run / name).read_bytes()


def test_a_run_is_never_overwritten(call_cli, wine_path, search_run):
    run, _ = search_run
    before = (run / "best.evonet").read_bytes()
    assert (
        "already exists"
        in call_cli("search", wine_path, "--target", "cultivar", "--out", run, expected_status=2).stderr
    )
    assert (run / "best.evonet").read_bytes() == before


def test_the_shortest_limit_still_gives_a_usable_model(call_cli, diabetes_path, tmp_path):
    call_cli("search", diabetes_path, "--target", "progression", "--time-limit", 0.01, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["best"]["test_loss"] < summary["baseline"]["test_loss"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "table.csv"),
        ("", "table.csv"),
        ("a,b\n1,2\n3,4\n", "no column 'y'"),
        ("a,y\n" + "1,p\n2,p\n" * 9, "'p'"),
    ],
)
def test_an_unusable_table_gets_one_error_message(call_cli, tmp_path, content, message):
    if content is not None:
        (tmp_path / "table.csv").write_text(content)
    process = call_cli("search", "table.csv", "--target", "y", cwd=tmp_path, expected_status=2)
    assert message in process.stderr and len(process.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()


def test_unencodable_labels_are_escaped(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("size,town\n" + "1.5,Łódź\n2.5,Oslo\n3.5,Łódź\n" * 9, "utf-8")
    ascii_environment = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    run_cli(
        "train",
        tmp_path / "t.csv",
        "--target",
        "town",
        "--net",
        "linear",
        "--out",
        tmp_path / "run",
        **ascii_environment,
    )
    assert (
        r"\u0141\xf3d\u017a" in run_cli("show", tmp_path / "run" / "best.evonet", **ascii_environment).stdout
    )
