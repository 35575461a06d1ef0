"""Metrics. Each is a loss: lower is better.

`y` is [rows, outputs], one-hot for classification. `outputs` has the same shape, and `weights` is [rows].
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.schema import Task
from evonet.errors import InputError
from evonet.fitness import regression_losses
from evonet.model.decision import Decision
from evonet.nets.training.loss import ABSOLUTE_ERROR, RELATIVE_ERROR, SQUARED_ERROR, Loss, LossKind

type Costs = tuple[tuple[float, ...], ...]  # [true class, predicted class]
_MIN_PROBABILITY = 1e-7  # in the log loss
TWEEDIE_POWER = 1.5


def compute_row_losses(y: Floats, outputs: Floats, is_classification: bool) -> Floats:
    """Return each row's log loss or mean squared error."""
    if is_classification:
        return np.asarray(-np.log(np.maximum(np.einsum("ij,ij->i", y, outputs), _MIN_PROBABILITY)))
    return np.asarray(((outputs - y) ** 2).mean(axis=1))


def compute_confusion_matrix(y: Floats, predicted_classes: Ints, weights: Floats) -> Floats:
    """Return the total weight by [true class, predicted class]. An extra last column holds abstentions."""
    class_count = y.shape[1]
    column_count = class_count + 1
    flat_indices = y.argmax(axis=1) * column_count + predicted_classes % column_count
    totals = np.bincount(flat_indices, weights, class_count * column_count)
    return np.asarray(totals, float).reshape(class_count, column_count)


def compute_cumulative_counts(
    is_positive: Floats, scores: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the distinct `scores`, descending, and the true and false positive weight at each threshold."""
    order = np.argsort(-scores, kind="stable")
    group_ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    true_positives, false_positives = (
        np.cumsum((weights * mask)[order], dtype=float)[group_ends] for mask in (is_positive, 1 - is_positive)
    )
    return scores[order][group_ends], true_positives, false_positives


def _average(values: Floats, weights: Floats) -> float:
    return float(weights.astype(float) @ values / weights.sum(dtype=float))


def _compute_log_loss(y: Floats, outputs: Floats, weights: Floats) -> float:
    return _average(compute_row_losses(y, outputs, is_classification=True), weights)


def _compute_auc_loss(y: Floats, outputs: Floats, weights: Floats) -> float:
    """Return 1 minus the area under the ROC curve, averaged over the classes one-vs-rest."""
    class_count = y.shape[1]
    areas = []
    for index in [1] if class_count == 2 else range(class_count):
        _, true_positives, false_positives = compute_cumulative_counts(
            y[:, index], outputs[:, index], weights
        )
        if true_positives[-1] and false_positives[-1]:
            area = np.trapezoid(np.append(0, true_positives), np.append(0, false_positives))
            areas.append(area / (true_positives[-1] * false_positives[-1]))
    return float(1 - np.mean(areas or [0.5]))


def _compute_error_rate(confusion: Floats) -> float:
    return float(1 - np.trace(confusion) / confusion.sum())


def _compute_balanced_error(confusion: Floats) -> float:
    class_totals = confusion.sum(axis=1)
    is_present = class_totals > 0
    return float(1 - (confusion.diagonal()[is_present] / class_totals[is_present]).mean())


def _compute_f1_loss(confusion: Floats, positive_class: int | None = None) -> float:
    """Return 1 minus F1: of the positive class if there are two, and otherwise the macro average."""
    class_totals = confusion.sum(axis=1)
    denominators = class_totals + confusion.sum(axis=0)[:-1]
    scores = 2 * confusion.diagonal() / np.maximum(denominators, 1e-300)
    if len(confusion) == 2:
        return float(1 - scores[_get_positive_class(class_totals, positive_class)])
    return float(1 - scores[denominators > 0].mean())


def _get_positive_class(class_totals: Floats, positive_class: int | None) -> int:
    """Return `positive_class`, which defaults to the rarer of two."""
    if positive_class is not None:
        return positive_class
    return 1 if class_totals[1] <= class_totals[0] else 0


@dataclass(frozen=True)
class Metric:
    """Exactly one of `from_outputs`, `from_confusion` and `from_elements` is set."""

    name: str
    label: str
    task: Task
    from_outputs: Callable[[Floats, Floats, Floats], float] | None = None
    from_confusion: Callable[[Floats], float] | None = None
    from_elements: Callable[[Floats, Floats], Floats] | None = None  # the loss is the mean of its result,
    is_root: bool = False  # or the square root of that mean
    training_loss: Loss = SQUARED_ERROR  # of a regression metric
    is_log_scaled: bool = False  # networks learn log(1 + y)
    target_range: Literal["real", "nonnegative", "positive"] = "real"
    exposure_power: float = 2  # the loss of an amount is exposure ** this times the loss of its rate
    positive_class: int | None = None

    @property
    def quantile(self) -> float | None:
        return self.training_loss.quantiles[0] if self.name == "quantile" else None

    @property
    def is_shift_invariant(self) -> bool:
        """Whether the loss depends on the errors alone, and so can be computed on standardized targets."""
        return self.target_range == "real"

    def find_invalid_targets(self, y: Floats) -> Bools:
        if self.target_range == "real":
            return np.zeros(y.shape, bool)
        return y <= 0 if self.target_range == "positive" else y < 0

    def is_defined_for(self, y: Floats, outputs: Floats) -> bool:
        """Return whether `y` lies in the metric's range, and for a deviance all `outputs` are positive."""
        is_deviance = self.training_loss.kind == LossKind.TWEEDIE
        return not self.find_invalid_targets(y).any() and not (is_deviance and (outputs <= 0).any())

    def with_positive_class(self, positive_class: int | None) -> Metric:
        """Return the metric for which this one of two classes is the positive one. Only F1 depends on it."""
        if self.name != "f1":
            return self
        from_confusion = partial(_compute_f1_loss, positive_class=positive_class)
        return replace(self, from_confusion=from_confusion, positive_class=positive_class)

    def compute_row_losses(self, y: Floats, outputs: Floats) -> Floats:
        """Return [rows]: the terms that the metric averages, or for classes always the log loss."""
        if self.from_elements:
            return np.asarray(self.from_elements(y, outputs).mean(axis=1))
        return compute_row_losses(y, outputs, self.task == "classification")

    def compute_loss(
        self, y: Floats, outputs: Floats, weights: Floats, decision: Decision | None = None
    ) -> float:
        """Return the loss. `decision` defaults to the one that `tune_costs` finds on the same rows."""
        if self.from_outputs:
            return self.from_outputs(y, outputs, weights)
        if self.from_elements:
            mean = _average(self.compute_row_losses(y, outputs), weights)
            return math.sqrt(mean) if self.is_root else mean
        assert self.from_confusion
        decision = decision or Decision(self.tune_costs(y, outputs, weights))
        return self.from_confusion(compute_confusion_matrix(y, decision.select_best_class(outputs), weights))

    def tune_costs(self, y: Floats, probabilities: Floats, weights: Floats) -> Costs:
        """Return the misclassification costs that minimize this metric, or () if the argmax does."""
        if self.name not in ("balanced_error", "f1"):
            return ()
        frequencies = np.maximum(weights @ y / weights.sum(), 1e-9)
        if self.name == "balanced_error":
            # Optimal for calibrated probabilities; a search would only add noise.
            class_costs = [1 / frequencies]
        elif len(frequencies) == 2:
            positive = _get_positive_class(frequencies, self.positive_class)
            threshold = _find_f1_threshold(y[:, positive], probabilities[:, positive], weights)
            class_costs = [np.where(np.arange(2) == positive, 1 - threshold, threshold)]
        else:
            class_costs = [frequencies**-power for power in (0, 0.25, 0.5, 0.75, 1)]
        return min(
            map(_build_cost_matrix, class_costs),
            key=lambda costs: self.compute_loss(y, probabilities, weights, Decision(costs)),
        )


def _find_f1_threshold(is_positive: Floats, probabilities: Floats, weights: Floats) -> float:
    """Return half of the best F1, which is the optimal threshold (Lipton et al. 2014)."""
    _, true_positives, false_positives = compute_cumulative_counts(is_positive, probabilities, weights)
    half_f1 = true_positives / (true_positives + false_positives + true_positives[-1])
    return float(np.clip(half_f1.max(), 0.005, 0.5))


def _build_cost_matrix(class_costs: Floats) -> Costs:
    """Return the matrix in which misclassifying class i costs `class_costs[i]`, scaled to a minimum of 1."""
    matrix = (1 - np.eye(len(class_costs))) * (class_costs / class_costs.min())[:, None]
    return tuple(map(tuple, matrix.tolist()))


def _build_quantile_metric(quantile: float) -> Metric:
    from_elements = partial(regression_losses.compute_pinball_losses, quantile=quantile)
    return Metric(
        "quantile",
        "pinball loss",
        "regression",
        from_elements=from_elements,
        training_loss=Loss.pinball(quantile),
        exposure_power=1,
    )


def _build_deviance_metric(name: str, label: str, power: float) -> Metric:
    return Metric(
        name,
        label,
        "regression",
        from_elements=partial(regression_losses.compute_deviances, power=power),
        training_loss=Loss.tweedie(power),
        target_range="positive" if power == 2 else "nonnegative",
        exposure_power=2 - power,
    )


# The first metric of each task is its default.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "log loss", "classification", _compute_log_loss),
        Metric("error", "error rate", "classification", from_confusion=_compute_error_rate),
        Metric("balanced_error", "balanced error", "classification", from_confusion=_compute_balanced_error),
        Metric("auc", "1 - AUC", "classification", _compute_auc_loss),
        Metric("f1", "1 - F1", "classification", from_confusion=_compute_f1_loss),
        Metric(
            "rmse", "RMSE", "regression", from_elements=regression_losses.compute_squared_errors, is_root=True
        ),
        Metric(
            "mae",
            "MAE",
            "regression",
            from_elements=regression_losses.compute_absolute_errors,
            training_loss=ABSOLUTE_ERROR,
            exposure_power=1,
        ),
        _build_deviance_metric("poisson", "Poisson deviance", 1),
        _build_deviance_metric("tweedie", "Tweedie deviance", TWEEDIE_POWER),
        _build_deviance_metric("gamma", "gamma deviance", 2),
        # The exposure power of RMSLE is exact only for amounts far above 1.
        Metric(
            "rmsle",
            "RMSLE",
            "regression",
            from_elements=regression_losses.compute_squared_log_errors,
            is_root=True,
            is_log_scaled=True,
            target_range="nonnegative",
            exposure_power=0,
        ),
        Metric(
            "mape",
            "MAPE",
            "regression",
            from_elements=regression_losses.compute_relative_errors,
            training_loss=RELATIVE_ERROR,
            target_range="positive",
            exposure_power=0,
        ),
        _build_quantile_metric(0.5),
    )
}
_ALIASES = {
    "error_rate": "error",
    "accuracy": "error",
    "logloss": "log_loss",
    "pinball": "quantile",
    "roc_auc": "auc",
    "balanced_accuracy": "balanced_error",
}


def find_metric(name: str) -> Metric | None:
    """Return the metric that the user's `name` or its alias denotes, if there is one."""
    normalized = name.strip().lower().replace("-", "_").replace(" ", "_")
    return METRICS.get(_ALIASES.get(normalized, normalized))


def get_metric(task: Task, name: str | None, quantile: float | None = None) -> Metric:
    """Return the metric that the user's `name` denotes, or the default metric of `task`."""
    if quantile is not None:
        if task != "regression":
            raise InputError("--quantile needs a numeric target. Leave it out, or see --task.")
        if get_metric(task, name or "quantile").name != "quantile":
            raise InputError(f"--quantile is for --metric quantile, not {name}. Leave out one of them.")
        return _build_quantile_metric(quantile)
    valid_names = [metric.name for metric in METRICS.values() if metric.task == task]
    metric = find_metric(name or valid_names[0])
    if metric is None or metric.task != task:
        raise InputError(
            f"--metric {name} is not valid for {task}. Choose from {', '.join(valid_names)}, or see --task."
        )
    return metric
