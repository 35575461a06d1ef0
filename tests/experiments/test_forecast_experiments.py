"""The forecasting benchmarks run on tiny generated data."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from evonet.cli.main import app
from tests.series import make_monthly_frame, make_panel_frame

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data")
    (path / "series").mkdir()
    (path / "panels").mkdir()
    make_monthly_frame().to_csv(path / "series/sales.csv", index=False)
    (path / "series/manifest.csv").write_text("name,target,time_column\nsales,sales,date\n")
    (path / "forecast_peers.csv").write_text(
        "name,target,horizon,origins,peer,mae\nsales,sales,3,2,auto_arima,9\n"
    )
    frame = make_panel_frame(2)
    panel = pd.DataFrame({"series_id": frame["product"] + frame["store"].astype(str), "date": frame["date"]})
    panel.assign(value=frame["sales"]).to_csv(path / "panels/shops.csv.gz", index=False)
    (path / "panels/manifest.csv").write_text("name,season,horizon\nshops,12,3\n")
    (path / "panel_peers.csv").write_text("name,peer,mase\nshops,ets,1.0\n")
    return path


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("forecasting.py", "DATA"), "x AutoARIMA (target"),
        (("textbook_forecaster.py", "DATA", "--only", "sales"), "MLP 30-80-1 logistic"),
        (("panels.py", "accuracy", "DATA"), "x the best peer, median"),
        (("panels.py", "scale", "--series", "20"), "forecast: "),
    ],
)
def test_the_script_prints_its_result(data_path, monkeypatch, capsys, arguments, expected):
    monkeypatch.syspath_prepend(EXPERIMENTS)
    monkeypatch.setattr("common.run_evonet", run_in_process)
    script, *options = (str(data_path) if argument == "DATA" else argument for argument in arguments)
    monkeypatch.setattr(sys, "argv", [script, *options, "--time-limit", "0.5"])
    runpy.run_path(str(EXPERIMENTS / script), run_name="__main__")
    assert expected in capsys.readouterr().out


def run_in_process(*arguments):
    """Replace `common.run_evonet`, whose processes spend most of their time on imports."""
    app(list(map(str, arguments)), standalone_mode=False)
    return 1.0, 1.0
