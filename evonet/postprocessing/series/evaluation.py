"""Building the model of a fitted forecaster, with its test losses and its prediction intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats
from evonet.data.dataset import Dataset
from evonet.data.series.layout import ROW_TIME_COLUMN, TARGET_INDEX, TIME_INDEX
from evonet.fitness.series.evaluator import FINAL_CUTOFF, SeriesEvaluator
from evonet.model.decision import Decision
from evonet.model.forecast_windows import cut_last_windows
from evonet.model.history import get_dataset_history
from evonet.model.model import Model
from evonet.model.rollout import Forecasts, compute_forecasts
from evonet.model.series import PredictionIntervals, SeriesPipeline
from evonet.postprocessing.artifacts import EvaluatedModel
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.ensemble_selection import average_predictions
from evonet.postprocessing.series.ensemble import ForecastEnsemble
from evonet.storage.summary import ModelSummary
from evonet.timeseries.forecaster import FittedForecaster
from evonet.timeseries.intervals import BacktestPoints, fit_prediction_intervals

_VOLATILITY_SEASONS = 2
_VOLATILITY_LENGTH_RANGE = (16, 48)
_MAX_VOLATILITY_LAG = 30


@dataclass(frozen=True, eq=False)
class HoldoutMetrics:
    """The metrics of the holdout fit on the test window."""

    loss: float
    loss_by_step: Floats  # [horizon]
    interval_coverage: float | None


@dataclass(frozen=True, eq=False)
class EvaluatedForecaster(EvaluatedModel):
    holdout_model: Model | None  # with all inputs of the dataset
    holdout_metrics: HoldoutMetrics | None


def evaluate_forecaster(
    evaluator: SeriesEvaluator, decision_config: DecisionConfig, ensemble: ForecastEnsemble
) -> EvaluatedForecaster:
    """Build the models of `ensemble`, without stored windows, and score its holdout fits on the test."""
    scorer = evaluator.scorer
    test_window = evaluator.test_window
    coverage = decision_config.options.coverage
    mean_predictions = average_predictions(
        [result.predictions for result in ensemble.results], ensemble.weights
    )
    oof_predictions, calibration = scorer.calibrate(mean_predictions)
    calibration_layers = calibration.build_layers() if calibration else ()
    prior_shift = decision_config.get_prior_shift(scorer)
    template = Model(
        evaluator.schema,
        (),
        ensemble.weights,
        head=(*calibration_layers, *(prior_shift.build_layers() if prior_shift else ())),
        decision=decision_config.fit_decision(scorer, oof_predictions)
        if scorer.is_classification
        else Decision(),
        genome=ensemble.results[0].genome.to_json() if len(ensemble.results) == 1 else "",
        metric=scorer.series_metric.name,
        quantile=scorer.metric.quantile,
    )
    intervals = _fit_intervals(evaluator, ensemble, coverage, oof_predictions)
    holdout_model = None
    metrics = None
    if ensemble.holdout_fits:
        holdout_model = _build_model(
            evaluator, template, ensemble.holdout_fits, intervals, evaluator.test_cutoff
        )
        if len(test_window.origins):
            # The priors describe another population than that of the test window.
            unshifted_model = replace(holdout_model, head=calibration_layers)
            forecasts = compute_forecasts(
                unshifted_model, evaluator.dataset.x, test_window.origins, evaluator.panel.offsets
            )
            metrics = _compute_holdout_metrics(evaluator, forecasts, template.decision)
            # Like the final fit, the intervals use the test window once it has been scored.
            test_outputs = forecasts.outputs[test_window.observed_mask]
            intervals = _fit_intervals(evaluator, ensemble, coverage, oof_predictions, test_outputs)
    model = _build_model(
        evaluator, template, ensemble.final_fits, intervals, FINAL_CUTOFF
    ).drop_unused_inputs()
    summary = ModelSummary(
        family=ensemble.results[0].genome.family,
        description=model.describe(),
        inputs=tuple(model.schema.input_names),
        parameters=model.parameter_count,
        cv_loss=scorer.compute_loss(oof_predictions, scorer.validation_rows),
        test_loss=metrics.loss if metrics else None,
        estimated=ensemble.results[0].distilled,
        stored_rows=model.memorized_row_count,
    )
    return EvaluatedForecaster(model, summary, holdout_model, metrics)


def store_last_windows(model: Model, dataset: Dataset, cutoff: float = FINAL_CUTOFF) -> Model:
    """Return `model` with the last window before `cutoff` of each series of `dataset`."""
    series = model.get_series()
    history = get_dataset_history(model.schema, series.series_columns, dataset)
    if cutoff != FINAL_CUTOFF:  # only a single series' holdout model is stored this way
        end = int(np.searchsorted(history.times, cutoff))
        history = replace(
            history, offsets=np.array([0, end]), times=history.times[:end], values=history.values[:end]
        )
    windows = cut_last_windows(series, history)
    series = replace(series, recent_values=windows.to_stored_values(), series_labels=windows.labels)
    return replace(model, series=series)


def _compute_holdout_metrics(
    evaluator: SeriesEvaluator, forecasts: Forecasts, decision: Decision
) -> HoldoutMetrics:
    scorer = evaluator.scorer
    is_observed = evaluator.test_window.observed_mask
    rows = evaluator.test_window.rows
    steps = evaluator.test_window.points[1]
    outputs = scorer.encode_forecasts(forecasts.outputs[is_observed], rows)
    indices_by_step = np.split(np.argsort(steps, kind="stable"), np.cumsum(np.bincount(steps))[:-1])
    loss_by_step = [
        scorer.compute_loss(outputs[indices], rows[indices], decision) if len(indices) else np.nan
        for indices in indices_by_step
    ]
    coverage = None
    if forecasts.lower is not None and forecasts.upper is not None:
        actual = scorer.actual[rows]
        is_covered = (forecasts.lower[is_observed] <= actual) & (actual <= forecasts.upper[is_observed])
        coverage = float(is_covered.mean())
    return HoldoutMetrics(scorer.compute_loss(outputs, rows, decision), np.array(loss_by_step), coverage)


def _fit_intervals(
    evaluator: SeriesEvaluator,
    ensemble: ForecastEnsemble,
    coverage: float,
    oof_predictions: Floats,
    test_outputs: Floats | None = None,
) -> PredictionIntervals:
    """Fit intervals to the errors of the encoded `oof_predictions` and of the decoded `test_outputs`."""
    scorer = evaluator.scorer
    if scorer.is_classification:
        return PredictionIntervals()
    panel = evaluator.panel
    windows = list(evaluator.validation_windows)
    predicted = scorer.decode(oof_predictions.astype(float), scorer.validation_rows)
    if test_outputs is not None:
        windows.append(evaluator.test_window)
        predicted = np.concatenate([predicted, test_outputs])
    origins, steps = np.concatenate([window.points for window in windows], axis=1)
    rows = origins + steps + 1
    template = _create_interval_template(evaluator, coverage)
    distinct_origins, origin_indices = np.unique(origins, return_inverse=True)
    volatility = template.compute_volatility(panel.channel_buffer[0], distinct_origins, panel.offsets)
    points = BacktestPoints(
        scorer.actual[rows], predicted[:, 0], origins, steps, panel.times[rows], volatility[origin_indices]
    )
    is_nonnegative = bool(evaluator.profile.min_target >= 0 and points.actual.min() >= 0)
    selection_bias = float(np.dot(ensemble.weights, [result.optimism for result in ensemble.results]))
    return fit_prediction_intervals(points, template, evaluator.spec.horizon, is_nonnegative, selection_bias)


def _create_interval_template(evaluator: SeriesEvaluator, coverage: float) -> PredictionIntervals:
    """Only a panel's intervals need each series' recent volatility."""
    if not evaluator.is_panel:
        return PredictionIntervals(coverage)
    season = evaluator.profile.naive_season
    is_seasonal = season <= min(_MAX_VOLATILITY_LAG, evaluator.profile.min_train_length // 3)
    lag = season if is_seasonal else 1
    length = int(np.clip(_VOLATILITY_SEASONS * lag, *_VOLATILITY_LENGTH_RANGE))
    return PredictionIntervals(coverage, volatility_length=length, volatility_lag=lag)


def _build_model(
    evaluator: SeriesEvaluator,
    template: Model,
    fits: Sequence[FittedForecaster],
    intervals: PredictionIntervals,
    cutoff: float,
) -> Model:
    spec = evaluator.spec
    panel = evaluator.panel
    is_trained = panel.is_observed & (panel.times < cutoff)
    time_column = evaluator.schema.inputs[TIME_INDEX]
    has_times = time_column != ROW_TIME_COLUMN
    pipeline = SeriesPipeline(
        horizon=spec.horizon,
        frequency=spec.frequency,
        time_column=time_column if has_times else None,
        lag_transforms=tuple(fit.lag_transform for fit in fits),
        is_future_covariate=spec.is_future_covariate,
        initial_values=panel.initial_values,
        is_nonnegative=bool(evaluator.dataset.x[is_trained, TARGET_INDEX].min() >= 0),
        intervals=intervals,
        recent_values=np.empty((0, 1 + len(evaluator.schema.inputs))),
        series_columns=spec.series_columns,
        last_train_time=float(panel.times[is_trained].max()) if has_times else None,
        season=evaluator.profile.naive_season,
    )
    return replace(template, networks=tuple(fit.network for fit in fits), series=pipeline)
