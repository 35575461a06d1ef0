"""Statistics as tables, for the page and for `evaluate`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from evonet.fitness.metrics import METRICS
from evonet.model.model import Model
from evonet.report.blocks import Table, Width
from evonet.report.formatting import capitalize_first, format_number, format_percent, truncate_text
from evonet.report.statistics import ClassificationStatistics, RegressionStatistics, Statistics

SCORE_LABELS = {"auc": "AUC", "f1": "F1"}  # the search minimizes one minus these
_MAX_MATRIX_CLASSES = 26
_MAX_HALF_WIDTH_CLASSES = 12
_MAX_LISTED_CONFUSIONS = 20
_REGRESSION_ROWS: dict[str, Callable[[RegressionStatistics], float | None]] = {
    "Data mean": lambda statistics: statistics.data_mean,
    "Data S.D.": lambda statistics: statistics.data_sd,
    "Error mean": lambda statistics: statistics.error_mean,
    "Error S.D.": lambda statistics: statistics.error_sd,
    "Mean absolute error": lambda statistics: statistics.mae,
    "RMSE": lambda statistics: statistics.rmse,
    "R²": lambda statistics: statistics.r2,
    "S.D. ratio": lambda statistics: statistics.sd_ratio,
    "Correlation": lambda statistics: statistics.correlation,
    "Gini": lambda statistics: statistics.gini,
}


def get_scores(statistics: Statistics) -> dict[str, float | None]:
    """Return each metric of the task as it is usually quoted: for AUC and F1, higher is better."""
    task = "classification" if statistics.classification else "regression"
    losses = {name: statistics.losses.get(name) for name, metric in METRICS.items() if metric.task == task}
    return {
        name: 1 - loss if name in SCORE_LABELS and loss is not None else loss for name, loss in losses.items()
    }


def build_statistics_tables(model: Model, statistics_by_subset: Mapping[str, Statistics]) -> list[Table]:
    """Return one table for a classifier, or one for each numeric target, with a column per subset."""
    headings = ["", *statistics_by_subset]
    columns = list(statistics_by_subset.values())
    row_counts = ["Rows", *(f"{statistics.row_count:,}" for statistics in columns)]
    if model.schema.classes:
        return [Table("Statistics", headings, [row_counts, *_build_classification_rows(model, columns)])]
    caption = (
        "An error is the prediction minus the observed value. The S.D. ratio is the errors' S.D. over "
        "the data's. R² and the normalized Gini index are 1 for a perfect model, and 0 for the mean."
    )
    leading_rows = [row_counts]
    if model.metric not in ("", "rmse", "mae"):  # those two have rows of their own
        losses = (format_number(statistics.losses.get(model.metric)) for statistics in columns)
        leading_rows.append([capitalize_first(METRICS[model.metric].label), *losses])
    tables = []
    for target in columns[0].regression:
        rows = _build_regression_rows(model, [statistics.regression[target] for statistics in columns])
        tables.append(Table(f"Statistics of {target}", headings, [*leading_rows, *rows], caption))
    return tables


def _build_regression_rows(model: Model, columns: list[RegressionStatistics]) -> list[list[str]]:
    rows = [
        [label, *(format_number(get_value(statistics)) for statistics in columns)]
        for label, get_value in _REGRESSION_ROWS.items()
        if any(get_value(statistics) is not None for statistics in columns)
    ]
    if model.intervals:
        label = f"Within the {100 * model.intervals.coverage:g}% interval"
        rows.append([label, *(format_percent(statistics.coverage) for statistics in columns)])
        rows.append(["Mean width of the interval", *(format_number(s.interval_width) for s in columns)])
    return rows


def _build_classification_rows(model: Model, columns: list[Statistics]) -> list[list[str]]:
    scores = [get_scores(statistics) for statistics in columns]
    rows = []
    for name in sorted(scores[0], key=lambda name: name != model.metric):
        format_score = format_percent if name.endswith("error") else format_number
        label = SCORE_LABELS.get(name, capitalize_first(METRICS[name].label))
        rows.append([label, *(format_score(column[name]) for column in scores)])
    decisions = [statistics.classification for statistics in columns if statistics.classification]
    if model.decision.can_abstain:
        rows.append(["Answered as unknown", *(format_percent(d.unknown) for d in decisions)])
        rows.append(
            ["Error rate when it answers", *(format_percent(d.error_when_answered) for d in decisions)]
        )
    if model.decision.costs:
        constant_costs = (d.cost_comparison.constant_cost for d in decisions if d.cost_comparison)
        rows.append(["Mean cost of an answer", *(format_number(d.mean_cost) for d in decisions)])
        rows.append(["Mean cost of the best constant answer", *map(format_number, constant_costs)])
    return rows


def get_class_counts(statistics: ClassificationStatistics) -> dict[str, dict[str, float]]:
    """Return the total, right, wrong and unknown row counts of each true class."""
    confusion = statistics.confusion
    return {
        label: {
            "total": confusion[index].sum(),
            "right": confusion[index, index],
            "wrong": float(np.delete(confusion[index, :-1], index).sum()),
            "unknown": confusion[index, -1],
        }
        for index, label in enumerate(statistics.classes)
    }


def build_class_tables(
    statistics: ClassificationStatistics, subset_name: str = "", max_matrix_classes: int = _MAX_MATRIX_CLASSES
) -> list[Table]:
    """Return the counts by class, and the confusion matrix or, for too many classes, its largest entries."""
    rows = [
        [
            label,
            *map(_format_row_count, counts.values()),
            format_percent(counts["right"] / counts["total"] if counts["total"] else None),
        ]
        for label, counts in get_class_counts(statistics).items()
    ]
    has_matrix = len(rows) <= max_matrix_classes
    tables = [
        Table("Classes", ["Class", "Total", "Right", "Wrong", "Unknown", "Share right"], rows),
        _build_confusion_matrix(statistics) if has_matrix else _build_confusion_list(statistics),
    ]
    width: Width = "full" if has_matrix and len(rows) > _MAX_HALF_WIDTH_CLASSES else "half"
    suffix = f": {subset_name}" if subset_name else ""
    return [replace(table, title=table.title + suffix, width=width) for table in tables]


def _build_confusion_matrix(statistics: ClassificationStatistics) -> Table:
    counts = statistics.confusion if statistics.unknown else statistics.confusion[:, :-1]
    labels = [truncate_text(label, 16) for label in (*statistics.classes, "unknown")][: counts.shape[1]]
    signs = 2 * np.eye(*counts.shape) - 1
    shades = signs * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    shades[:, len(statistics.classes) :] = 0  # abstaining is no error
    rows = [[label, *map(_format_row_count, row)] for label, row in zip(labels, counts, strict=False)]
    cell_shades = [[0.0, *row] for row in shades.tolist()]
    return Table("Confusion matrix", ["True \\ answer", *labels], rows, shades=cell_shades)


def _build_confusion_list(statistics: ClassificationStatistics) -> Table:
    classes = statistics.classes
    counts = statistics.confusion[:, :-1] * (1 - np.eye(len(classes)))
    largest = np.argsort(-counts, None, "stable")[:_MAX_LISTED_CONFUSIONS]
    rows = [
        [classes[true], classes[predicted], _format_row_count(counts[true, predicted])]
        for true, predicted in zip(*np.unravel_index(largest, counts.shape), strict=True)
        if counts[true, predicted]
    ]
    return Table("Commonest confusions", ["True", "Answer", "Rows"], rows, text_column_count=2)


def _format_row_count(row_count: float) -> str:
    return f"{row_count:,.1f}".removesuffix(".0")
