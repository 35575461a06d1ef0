"""The real commands, from a series to its forecast."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from evonet.model.file import save_model
from tests import series
from tests.export.models import MODELS


@pytest.fixture(scope="module")
def directory(run_cli, tmp_path_factory):
    directory = tmp_path_factory.mktemp("series")
    frame = series.make_monthly_frame().rename(columns={"sales": "<sales>"})
    frame[:120][::-1].to_csv(directory / "sales.csv", index=False)
    frame[:126].to_csv(directory / "later.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    options = ("--target", "<sales>", "--time-column", "date", "--horizon", 6, "--trials", 10)
    (directory / "stdout.txt").write_text(run_cli("search", "sales.csv", *options, cwd=directory).stdout)
    return directory


def test_a_search_reports_the_naive_forecasts_beside_its_own(directory):
    output = (directory / "stdout.txt").read_text()
    summary = json.loads((directory / "run/summary.json").read_text())
    assert "Naive" in output
    assert "Seasonal naive (12)" in output
    for name in "best", "ensemble":
        assert set(summary[name]["inputs"]) <= {"<sales>", "date"}
        assert summary[name]["test_loss"] < summary["baseline"]["test_loss"]


def test_the_report_shows_the_back_test_the_errors_and_the_lags(directory):
    page = (directory / "run/report.html").read_text()
    for text in "History", "Back-test", "2011-06-30", "Error by step ahead", "The lags chosen":
        assert text in page
    assert "<sales>" not in page


def test_a_forecast_starts_where_training_or_the_history_ends(run_cli, directory):
    actual = series.make_monthly_frame()
    first = pd.read_csv(io.StringIO(run_cli("forecast", "run", cwd=directory).stdout))
    run_cli("forecast", "run/best.evonet", "later.csv", "--out", "next.csv", cwd=directory)
    for forecast, rows in (first, actual[120:126]), (pd.read_csv(directory / "next.csv"), actual[126:]):
        assert list(forecast) == ["date", "prediction", "lower", "upper"]
        assert forecast["date"].tolist() == rows["date"].dt.strftime("%Y-%m-%d").tolist()
        np.testing.assert_allclose(forecast["prediction"], rows["sales"], 0.1)


def test_the_wrong_command_names_the_right_one(run_cli, directory):
    assert (
        "evonet forecast" in run_cli("predict", "run", "later.csv", cwd=directory, expected_status=2).stderr
    )
    save_model(MODELS["costs"], directory / "table.evonet")
    assert "evonet predict" in run_cli("forecast", "table.evonet", cwd=directory, expected_status=2).stderr
