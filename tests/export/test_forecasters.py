"""What is particular to exported forecasters. `test_agreement.py` checks their outputs."""

import csv

import pytest

from evonet.errors import InputError
from evonet.export.exporter import export_model
from tests.export.cases import assert_agreement
from tests.export.forecasters import FORECASTERS
from tests.export.runtimes import scripts
from tests.export.runtimes.harness import Case


@pytest.mark.parametrize("format", ["pmml", "sql"])
def test_a_format_without_loops_rejects_a_forecaster_and_names_an_alternative(format, tmp_path):
    with pytest.raises(InputError, match=r"cannot hold a forecaster.*onnx"):
        export_model(FORECASTERS["naive"], format, tmp_path / "naive")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("run_cases", [scripts.run_python, scripts.run_javascript])
def test_a_short_series_of_a_panel_is_padded_with_its_first_value(run_cases, tmp_path):
    model = FORECASTERS["panel"]
    short = {"sales": [9.0, 14.0, 11.0], "offer": ["small"]}
    padded = {
        "sales": [9.0] * model.series.lookback + [14.0, 11.0],
        "offer": ["small"] * model.series.lookback,
    }
    short_result, padded_result = run_cases(tmp_path, {"panel": Case(model, [short, padded])})["panel"]
    assert_agreement([short_result], [padded_result], "panel")


def test_the_weights_of_a_seasonal_naive_forecast_name_its_lag(tmp_path):
    export_model(FORECASTERS["seasonal_naive"], "weights", tmp_path / "weights.csv")
    with (tmp_path / "weights.csv").open() as file:
        (base,) = (row for row in csv.DictReader(file) if row["kind"] == "base")
    assert (base["label"], base["column"], base["array"], base["value"]) == ("sales", "-2", "moving", "1.0")
