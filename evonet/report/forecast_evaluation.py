"""A forecaster's errors on later data, by rolling origin and without retraining."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.data.diagnostics import Diagnostic, format_count
from evonet.data.series.missing import forward_fill
from evonet.data.series.panel import get_series_indices
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.fitness.series.metrics import SeriesMetric, get_series_metric
from evonet.model.history import SeriesHistory, read_history
from evonet.model.model import Model
from evonet.model.rollout import compute_forecasts
from evonet.timeseries.splits import build_backtest_window

JSON_VERSION = 1
_MAX_POINTS = 2_000_000


@dataclass(frozen=True)
class ForecastEvaluation:
    model: Model
    metric: str
    series_count: int
    forecast_count: int
    value_count: int  # distinct values of the target that were forecast
    losses: dict[str, float]  # by metric
    loss_by_step: list[float | None]
    baseline_losses: dict[str, float]  # of a numeric target's naive forecasts
    coverage: float | None
    diagnostics: tuple[Diagnostic, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `evaluate --json` prints."""
        return {
            "task": self.model.schema.task,
            "rows": self.value_count,
            "series": self.series_count,
            "forecasts": self.forecast_count,
            "horizon": self.model.get_series().horizon,
            "metric": self.metric,
            "loss": self.losses[self.metric],
            **self.losses,
            **self.baseline_losses,
            "loss_by_step": self.loss_by_step,
            "coverage": self.coverage,
            "intended_coverage": self.model.get_series().intervals.coverage or None,
            "version": JSON_VERSION,
        }


def evaluate_forecasts(
    model: Model, table: Table, metric_name: str | None = None, weight_column: str | None = None
) -> ForecastEvaluation:
    """Forecast from each period of `table` after the end of training, and compare with the true values."""
    if weight_column:
        raise InputError("--weight-column is for tables, not for a forecaster. Leave it out.")
    series = model.get_series()
    task = model.schema.task
    metric_name = metric_name or model.metric
    metric = get_series_metric(task, metric_name, model.quantile if metric_name == "quantile" else None)
    diagnostics: list[Diagnostic] = []
    history = read_history(model, table, diagnostics)
    target = history.values[:, 0]
    is_scored = _select_scored_rows(model, history, table.name, diagnostics)
    window = build_backtest_window(
        np.flatnonzero(is_scored),
        is_scored,
        history.times,
        history.offsets,
        series.horizon,
        _MAX_POINTS // series.horizon,
    )
    forecasts = compute_forecasts(model, history.values, window.origins, history.offsets)
    outputs = forecasts.outputs[window.observed_mask]
    rows = window.rows
    origins, steps = window.points
    actual = target[rows]
    series_indices = get_series_indices(history.offsets)[rows]
    last_train_time = np.inf if series.last_train_time is None else series.last_train_time
    is_history = ~is_scored | (history.times <= last_train_time)

    def compute_scales(metric: SeriesMetric) -> Floats:
        scales = metric.compute_scales(target, is_history, history.offsets, series.season)
        fallback = metric.compute_scales(target, ~np.isnan(target), history.offsets, series.season)
        return scales if np.isfinite(scales[series_indices]).any() else fallback

    def compute_loss(metric: SeriesMetric, scales: Floats, predicted: Floats, points: Bools | slice) -> float:
        if task == "regression":
            return metric.compute_loss(actual[points], predicted[points, 0], series_indices[points], scales)
        one_hot = np.asarray(actual[points, None] == np.arange(predicted.shape[1]), float)
        return metric.base.compute_loss(one_hot, predicted[points], np.ones(len(one_hot)), model.decision)

    names = ("mae", "rmse", "wape", "mase", "rmsse") if task == "regression" else ("log_loss", "error")
    metrics = {name: get_series_metric(task, name) for name in names} | {metric.name: metric}
    scales = {name: compute_scales(one) for name, one in metrics.items() if one.is_scaled}
    if task == "regression" and not np.isfinite(scales["mase"][series_indices]).any():
        if metric.is_scaled:
            raise InputError(
                f"The target never changes in {table.name}, so {metric.name} is undefined. Use --metric mae."
            )
        metrics = {name: one for name, one in metrics.items() if not one.is_scaled}
    no_scales = np.empty(0)
    metric_scales = scales.get(metric.name, no_scales)
    every_point = slice(None)
    baseline_losses = {}
    coverage = None
    if forecasts.lower is not None and forecasts.upper is not None:
        filled = forward_fill(history.values[:, :1], 0.0, history.offsets)
        for name, lag in {"naive": 1, "seasonal_naive": series.season}.items():
            source_rows = np.maximum(origins + 1 + steps % lag - lag, history.offsets[series_indices])
            baseline_losses[name] = compute_loss(metric, metric_scales, filled[source_rows], every_point)
        is_covered = (forecasts.lower[window.observed_mask] <= actual) & (
            actual <= forecasts.upper[window.observed_mask]
        )
        coverage = float(is_covered.mean())
    step_masks = (steps == step for step in range(series.horizon))
    return ForecastEvaluation(
        model,
        metric.name,
        series_count=len(np.unique(series_indices)),
        forecast_count=len(window.origins),
        value_count=len(np.unique(rows)),
        losses={
            name: compute_loss(one, scales.get(name, no_scales), outputs, every_point)
            for name, one in metrics.items()
        },
        loss_by_step=[
            compute_loss(metric, metric_scales, outputs, mask) if mask.any() else None for mask in step_masks
        ],
        baseline_losses=baseline_losses,
        coverage=coverage,
        diagnostics=tuple(diagnostics),
    )


def _select_scored_rows(
    model: Model, history: SeriesHistory, table_name: str, diagnostics: list[Diagnostic]
) -> Bools:
    """Return the observed rows that have a history, and that lie after training if any does."""
    series = model.get_series()
    positions = np.arange(len(history.times)) - np.repeat(history.offsets[:-1], np.diff(history.offsets))
    is_observed = ~np.isnan(history.values[:, 0])
    is_scored: Bools = is_observed & (positions >= series.lookback)
    last_train_time = series.last_train_time
    if last_train_time is None and series.time_column:  # model format 1
        last_train_time = float(series.recent_values[series.lookback - 1, 0])
    is_later = np.zeros(len(positions), bool) if last_train_time is None else history.times > last_train_time
    if series.series_columns:  # a panel pads a short series
        has_earlier_rows = np.repeat(~is_later[history.offsets[:-1]], np.diff(history.offsets))
        is_scored |= is_observed & is_later & has_earlier_rows
    if (is_scored & is_later).any():
        return is_scored & is_later
    if not is_scored.any():
        raise InputError(
            f"{table_name} is too short: the model reads {format_count(series.lookback, 'period')} "
            "before its first forecast. Give the history together with the later values."
        )
    text = (
        "The table has no times, so"
        if last_train_time is None
        else "No value lies after the end of training, so"
    )
    diagnostics.append(
        Diagnostic(f"{text} these figures may include training data, and be too good.", warning=True)
    )
    return is_scored
