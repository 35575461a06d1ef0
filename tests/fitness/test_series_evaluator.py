"""Backtests read no future value, and linear forecasters match their closed form."""

import pickle

import numpy as np
import pytest

from evonet.data.table import Table
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.series.setup import build_series_evaluator, split_series
from evonet.fitness.trial import Trial
from evonet.nets.cancellation import no_cancel
from evonet.timeseries.lags import LagFeature
from evonet.workflows.forecast.space import build_series_space
from evonet.workflows.forecast.workflow import prepare_dataset
from tests.series import build_forecast_settings, make_panel_frame, make_shop_frame

HORIZON = 10


def make_evaluator(frame, **options):
    settings = build_forecast_settings("sales", HORIZON, **options)
    dataset = prepare_dataset(Table.from_frame(frame), settings)
    evaluator = build_series_evaluator(
        dataset, split_series(dataset, settings), settings, 1.0, SeriesEvaluator
    )
    return evaluator, build_series_space(evaluator, settings.search)


def forecast_from(evaluator, genome, origin):
    forecaster = evaluator.fit_forecaster(genome, evaluator.panel.times[origin + 1], no_cancel)
    return evaluator.forecast(forecaster, np.array([origin]), no_cancel)[0]


@pytest.mark.parametrize("seasonal", [0, 7])
@pytest.mark.parametrize("strategy", ["recursive", "direct", "stepwise"])
def test_a_forecast_reads_only_future_covariates_after_its_origin(strategy, seasonal):
    frame = make_shop_frame()
    origin = 249
    frame.loc[[100, origin - 1, origin], ["sales", "visits"]] = np.nan
    is_future = frame.index > origin
    changed = frame.assign(
        sales=frame["sales"] + 500 * is_future, visits=frame["visits"] * (1 + 9 * is_future)
    )
    reference, space = make_evaluator(frame, known="price")
    genes = {"strategy": strategy, "seasonal": seasonal, "difference": "mean", "transform": "log"}
    genome = space.make_genome("linear", range(len(reference.profile.lags)), genes)
    forecasts = []
    for table in frame, changed:
        evaluator, _ = make_evaluator(table, known="price")
        evaluator.profile = reference.profile  # so that the genome means the same
        forecasts.append(forecast_from(evaluator, genome, origin))
    np.testing.assert_array_equal(forecasts[0], forecasts[1])
    # All candidates together are collinear and overfit, so the response is measured on the price alone.
    price_lag = LagFeature(reference.schema.input_names.index("price"))
    genome = space.make_genome("linear", [reference.profile.lags.index(price_lag)], genes)
    expected = forecast_from(reference, genome, origin)
    for step in 0, 4, 9:  # one at a time, or a direct network's ten noisy coefficients would add up
        is_repriced = frame.index == origin + 1 + step
        repriced, _ = make_evaluator(frame.assign(price=frame["price"] + 3 * is_repriced), known="price")
        repriced.profile = reference.profile
        assert forecast_from(repriced, genome, origin)[step] < 0.9 * expected[step]


def test_each_fold_validates_after_its_training_periods_and_before_the_test():
    evaluator, _ = make_evaluator(make_shop_frame())
    assert evaluator.scorer.test_rows.tolist() == list(range(340, 400))
    for window in evaluator.validation_windows:
        assert evaluator.get_train_lengths(window.cutoff)[0] <= window.rows.min()
        assert window.rows.max() < 340


def test_a_linear_recursive_network_is_the_least_squares_autoregression():
    evaluator, space = make_evaluator(make_shop_frame()[["date", "sales"]])
    genome = space.make_genome("linear", [0], {"window": 3, "ridge": 1e-6})
    y = evaluator.dataset.x[:300, 0]
    design = np.column_stack([y[2:-1], y[1:-2], y[:-3], np.ones(297)])
    coefficients = np.linalg.lstsq(design, y[3:])[0]
    expected = list(y)
    for _ in range(HORIZON):
        expected.append(coefficients @ [*expected[:-4:-1], 1])
    forecasts = forecast_from(evaluator, genome, 299)
    np.testing.assert_allclose(forecasts[:, 0], expected[300:], 1e-5)


def test_a_pickled_evaluator_gives_the_same_result():
    evaluator, space = make_evaluator(make_shop_frame(), known="price")
    trial = Trial(0, space.make_genome("linear", range(9), {"strategy": "direct"}))
    assert trial(evaluator, no_cancel).status == "complete"
    assert trial(pickle.loads(pickle.dumps(evaluator)), no_cancel) == trial(evaluator, no_cancel)


@pytest.mark.parametrize("strategy", ["recursive", "direct", "stepwise"])
def test_no_series_future_reaches_a_panel_fit(strategy):
    frame = make_panel_frame()
    frame.loc[::17, "sales"] = np.nan
    cutoff = frame["date"].unique().max() - np.timedelta64(400, "D")
    changed = frame.assign(sales=frame["sales"].where(frame["date"] < cutoff, 7 * frame["sales"] + 3))
    reference, space = make_evaluator(frame, series_column=("store", "product"))
    genes = {"strategy": strategy, "window": 12, "difference": "ewma", "normalize": 24}
    genome = space.make_genome("linear", range(len(reference.profile.lags)), genes)
    cutoff_days = cutoff.timestamp() / 86_400
    lengths = reference.get_train_lengths(cutoff_days)
    origins = (reference.panel.offsets[:-1] + lengths - 1)[lengths > 0]
    forecasts = []
    for table in frame, changed:
        evaluator, _ = make_evaluator(table, series_column=("store", "product"))
        evaluator.profile = reference.profile
        forecasts.append(
            evaluator.forecast(evaluator.fit_forecaster(genome, cutoff_days, no_cancel), origins, no_cancel)
        )
    np.testing.assert_array_equal(*forecasts)
