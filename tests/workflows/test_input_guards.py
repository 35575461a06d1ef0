"""Option combinations that could give a wrong model, or store values that no network needs."""

import numpy as np
import pandas as pd
import pytest

import evonet
from evonet.config.forecast import ForecastSettings
from evonet.config.map import MapSettings
from evonet.config.options import build_options
from evonet.config.select import SelectSettings
from evonet.config.settings import SearchSettings
from evonet.config.train import TrainSettings
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.errors import InputError
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.series.setup import build_series_evaluator, split_series
from evonet.workflows.registry import get_workflow
from evonet.workflows.runner import start_run

ROW_COUNT = 120


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=ROW_COUNT),
            "years": rng.uniform(0.2, 1, ROW_COUNT),
            "y": rng.integers(0, 3, ROW_COUNT),
        }
    )


def prepare_dataset(kind, settings_type, frame, **options):
    return get_workflow(kind).prepare_dataset(Table.from_frame(frame), build_options(settings_type, options))


def run_workflow(kind, settings_type, frame, output_directory=None, **options):
    settings = build_options(settings_type, {"target": "y", "workers": 1, **options})
    return start_run(kind, Table.from_frame(frame), settings, output_directory, RunCallback())


@pytest.mark.parametrize("options", [{"metric": "poisson"}, {"exposure_column": "years"}, {"quantile": 0.9}])
def test_an_option_for_amounts_makes_small_counts_numbers(frame, options):
    assert prepare_dataset("search", SearchSettings, frame, target="y", **options).schema.task == "regression"


def test_exposure_is_rejected_for_classes(frame):
    with pytest.raises(InputError, match="--exposure-column needs a numeric"):
        prepare_dataset(
            "search", SearchSettings, frame, target="y", task="classification", exposure_column="years"
        )


def test_a_labeled_map_leaves_text_out(frame):
    frame["comment"] = [
        f"the parcel number {index} arrived late and was damaged" for index in range(ROW_COUNT)
    ]
    assert prepare_dataset("map", MapSettings, frame, label="y").schema.input_names == ["x", "years"]


def test_retraining_stores_no_contact_details_that_the_first_run_dropped(frame, tmp_path):
    frame["desk"] = [f"desk {index % 8}" if index % 9 else "ann@example.org" for index in range(ROW_COUNT)]
    run_workflow("train", TrainSettings, frame, tmp_path / "run", net="linear")
    result = run_workflow("train", TrainSettings, frame, retrain=str(tmp_path / "run"))
    (desk,) = (column for column in result.models["best.evonet"].schema.inputs if column.name == "desk")
    assert desk.levels == tuple(f"desk {index}" for index in range(8))


def test_a_forecaster_does_not_read_a_series_column_of_addresses():
    rng = np.random.default_rng(0)
    dates = pd.date_range("2020-01-01", periods=40, freq="MS")
    panel = pd.concat(
        pd.DataFrame({"who": f"u{index}@example.org", "date": dates, "y": rng.normal(50, 5, len(dates))})
        for index in range(6)
    )
    options = {"target": "y", "horizon": 3, "series_column": "who"}
    dataset = prepare_dataset("forecast", ForecastSettings, panel, **options)
    settings = build_options(ForecastSettings, options)
    evaluator = build_series_evaluator(
        dataset, split_series(dataset, settings), settings, 1.0, SeriesEvaluator
    )
    assert "who" not in {dataset.schema.input_names[lag.column] for lag in evaluator.profile.lags}


def test_estimators_keep_meaningful_letter_case_and_take_a_date_order(frame):
    inputs = frame[["x"]].assign(
        day=[f"0{1 + index % 9}/0{1 + index % 7}/2025" for index in range(ROW_COUNT)]
    )
    labels = np.array(["AA", "Aa", "aa"])[frame.y]
    model = evonet.EvoNetClassifier(trials=1, nets="linear", workers=1, date_order="dmy").fit(inputs, labels)
    assert sorted(model.best_.classes_) == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("options", [{"metric": "poisson"}, {"increasing": "x", "task": "regression"}])
def test_select_on_folds_takes_amount_metrics_and_constraints(frame, options):
    summary = run_workflow("select", SelectSettings, frame, trials=3, folds=2, **options).summary
    assert summary.failed_trials == 0


def test_the_test_loss_under_priors_is_that_of_the_saved_rule():
    rng = np.random.default_rng(0)
    is_positive = rng.random(3000) < 0.05
    frame = pd.DataFrame({"x": is_positive + rng.normal(size=3000), "y": is_positive})
    options = {"trials": 1, "nets": "linear", "metric": "balanced_error", "prior": "equal"}
    # The optimum for classes one standard deviation apart is 0.31. An unshifted rule scores about 0.5.
    assert run_workflow("search", SearchSettings, frame, **options).summary.best.test_loss < 0.42


def test_the_test_margin_counts_groups_not_rows():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 40)
    x = rng.normal(size=len(groups))
    frame = pd.DataFrame({"g": groups, "x": x, "y": x + rng.normal(size=100)[groups]})
    options = {"trials": 1, "nets": "linear", "group_column": "g"}
    best = run_workflow("search", SearchSettings, frame, **options).summary.best
    # The relative margin of an RMSE is about 1.96 / sqrt(2 n): 0.36 for 15 groups, and 0.06 for 600 rows.
    assert best.test_margin / best.test_loss > 0.12
