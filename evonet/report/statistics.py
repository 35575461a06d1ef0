"""Detailed statistics of a model's predictions, for `evaluate`, `compare` and the report."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.fitness.metrics import METRICS, Costs, compute_confusion_matrix
from evonet.model.model import Model
from evonet.report.scored_rows import ScoredRows, compute_loss, encode_true_classes, get_model_metric

OTHER_CLASS = "(other)"  # stands for every true class that is not in the model's schema


@dataclass(frozen=True)
class CostComparison:
    """Mean costs when every row is answered."""

    model_cost: float
    constant_cost: float  # of giving every row the one answer that costs least
    constant_class: str


@dataclass(frozen=True)
class ClassificationStatistics:
    """`confusion` counts rows. The fractions and the costs are weighted."""

    classes: tuple[str, ...]  # the model's, then OTHER_CLASS if any row has it
    confusion: Floats  # [true class, predicted class], with an extra last column for abstentions
    unknown: float  # the fraction of abstentions
    error_when_answered: float | None
    mean_cost: float | None  # excluding abstentions; None if the model has no costs
    cost_comparison: CostComparison | None


@dataclass(frozen=True)
class RegressionStatistics:
    """Statistics of one target, in its units. An error is the prediction minus the observed value."""

    data_mean: float
    data_sd: float
    error_mean: float
    error_sd: float
    mae: float
    rmse: float
    sd_ratio: float | None
    correlation: float | None
    r2: float | None
    gini: float | None  # normalized; only for a target that is never negative
    coverage: float | None  # the fraction of rows within the prediction interval
    interval_width: float | None  # the mean


@dataclass(frozen=True)
class Statistics:
    row_count: int
    losses: Mapping[str, float]  # by metric name, without the metrics that are undefined for these rows
    classification: ClassificationStatistics | None
    regression: Mapping[str, RegressionStatistics]  # by target name


def compute_statistics(model: Model, rows: ScoredRows, row_fractions: Floats | None = None) -> Statistics:
    """With repeated folds a row occurs several times in `rows`, and its `row_fractions` sum to 1."""
    row_fractions = np.ones(len(rows)) if row_fractions is None else row_fractions
    row_count = round(row_fractions.sum())
    losses = {
        name: loss
        for name, metric in METRICS.items()
        if metric.task == model.schema.task
        and (loss := compute_loss(model, get_model_metric(model, name), rows)) is not None
    }
    if model.schema.classes:
        return Statistics(row_count, losses, _compute_classification(model, rows, row_fractions), {})
    regression = {
        target.name: _compute_regression(rows, index) for index, target in enumerate(model.schema.targets)
    }
    return Statistics(row_count, losses, None, regression)


def compare_costs(model: Model, rows: ScoredRows, costs: Costs) -> CostComparison:
    """Price the answers of `model`, and the best constant answer, with `costs` [true, predicted]."""
    row_costs = _get_row_costs(rows, costs)
    predicted_classes = model.decision.select_best_class(rows.outputs)
    model_cost = np.average(row_costs[np.arange(len(rows)), predicted_classes], weights=rows.weights)
    constant_costs = np.average(row_costs, axis=0, weights=rows.weights)
    constant_class = model.schema.classes[int(constant_costs.argmin())]
    return CostComparison(float(model_cost), float(constant_costs.min()), constant_class)


def compute_lorenz_curve(rows: ScoredRows, target_index: int, amounts: Floats) -> tuple[Floats, Floats]:
    """Return the cumulative fractions of exposure and of the target, by ascending `amounts` per exposure."""
    rates = amounts / np.maximum(rows.exposures, np.finfo(float).tiny ** 0.5)
    groups = np.unique(rates, return_inverse=True)[1]  # rows with equal rates have no order
    exposures, totals = (
        np.append(0, np.cumsum(np.bincount(groups, rows.weights * values)))
        for values in (rows.exposures, rows.y[:, target_index])
    )
    return exposures / exposures[-1], totals / totals[-1]


def is_amount(rows: ScoredRows, target_index: int) -> bool:
    """Return whether the target is nonnegative and varies, so that fractions of its total are meaningful."""
    values = rows.y[:, target_index]
    return bool(0 <= values.min() < values.max() and rows.exposures.any())


def _get_row_costs(rows: ScoredRows, costs: Costs) -> Floats:
    """Return the cost [rows, classes] of each answer. Every answer costs 1 for an unseen class."""
    return np.vstack([costs, np.ones(len(costs))]).take(rows.y[:, 0].astype(int), axis=0)


def _compute_classification(
    model: Model, rows: ScoredRows, row_fractions: Floats
) -> ClassificationStatistics:
    costs = model.decision.costs
    one_hot = encode_true_classes(model, rows)
    predicted_classes = model.decision.select_class(rows.outputs)
    is_answered = predicted_classes >= 0
    answered_weight = float(rows.weights @ is_answered)
    error_when_answered = None
    mean_cost = None
    if answered_weight:
        answer_weights = rows.weights * is_answered / answered_weight
        error_when_answered = float(answer_weights @ (predicted_classes != rows.y[:, 0]))
        if costs:
            mean_cost = float(
                answer_weights @ _get_row_costs(rows, costs)[np.arange(len(rows)), predicted_classes]
            )
    return ClassificationStatistics(
        (*model.schema.classes, OTHER_CLASS)[: one_hot.shape[1]],
        compute_confusion_matrix(one_hot, predicted_classes, row_fractions),
        unknown=float(np.average(~is_answered, weights=rows.weights)),
        error_when_answered=error_when_answered,
        mean_cost=mean_cost,
        cost_comparison=compare_costs(model, rows, costs) if costs else None,
    )


def _compute_regression(rows: ScoredRows, target_index: int) -> RegressionStatistics:
    def average(values: Floats) -> float:
        return float(np.average(values, weights=rows.weights))

    def center(values: Floats) -> Floats:
        shifted: Floats = values - values[0]  # so that a constant has a standard deviation of exactly 0
        return shifted - average(shifted)

    observed = rows.y[:, target_index]
    predicted = rows.outputs[:, target_index]
    errors = predicted - observed
    data_sd, prediction_sd, error_sd = (
        average(center(values) ** 2) ** 0.5 for values in (observed, predicted, errors)
    )
    covariance = average(center(observed) * center(predicted))
    rmse = average(errors**2) ** 0.5
    coverage = None
    interval_width = None
    if rows.lower.shape[1]:
        lower = rows.lower[:, target_index]
        upper = rows.upper[:, target_index]
        coverage = average(((lower <= observed) & (observed <= upper)).astype(float))
        interval_width = average(upper - lower)
    return RegressionStatistics(
        data_mean=average(observed),
        data_sd=data_sd,
        error_mean=average(errors),
        error_sd=error_sd,
        mae=average(np.abs(errors)),
        rmse=rmse,
        sd_ratio=error_sd / data_sd if data_sd else None,
        correlation=covariance / (data_sd * prediction_sd) if data_sd and prediction_sd else None,
        r2=1 - (rmse / data_sd) ** 2 if data_sd else None,
        gini=_compute_normalized_gini(rows, target_index),
        coverage=coverage,
        interval_width=interval_width,
    )


def _compute_normalized_gini(rows: ScoredRows, target_index: int) -> float | None:
    """Return the Gini index of the predicted order, divided by that of the observed order."""
    if not is_amount(rows, target_index):
        return None
    curves = (
        compute_lorenz_curve(rows, target_index, order[:, target_index]) for order in (rows.outputs, rows.y)
    )
    gini, max_gini = (1 - 2 * float(np.trapezoid(totals, exposures)) for exposures, totals in curves)
    return gini / max_gini if max_gini > 0 else None
