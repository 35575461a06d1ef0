"""A model's statistics on a table whose targets are known."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.documents import Documents
from evonet.data.parsing.labels import normalize_name
from evonet.data.parsing.numbers import MISSING_TOKENS
from evonet.data.raw_column import factorize
from evonet.data.roles import read_weights
from evonet.data.row_encoder import RowEncoder
from evonet.data.schema import Schema
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.model import Model
from evonet.report.model_description import get_positive_label
from evonet.report.scored_rows import ScoredRows, get_model_metric, score_rows
from evonet.report.statistics import RegressionStatistics, Statistics, compute_statistics
from evonet.report.statistics_tables import get_class_counts, get_scores

JSON_VERSION = 1


@dataclass(frozen=True)
class Evaluation:
    model: Model
    metric: str
    rows: ScoredRows
    statistics: Statistics
    excluded_row_count: int
    diagnostics: tuple[Diagnostic, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `evaluate --json` prints."""
        statistics = self.statistics
        result: dict[str, Any] = {
            "task": self.model.schema.task,
            "rows": statistics.row_count,
            "rows_left_out": self.excluded_row_count,
            "metric": self.metric,
            "loss": statistics.losses.get(self.metric),
            **get_scores(statistics),
        }
        if classification := statistics.classification:
            costs = classification.cost_comparison
            result |= {
                "accuracy": 1 - statistics.losses["error"],
                "unknown": classification.unknown,
                "error_when_answered": classification.error_when_answered,
                "mean_cost": classification.mean_cost,
                "constant_cost": costs.constant_cost if costs else None,
                "constant_class": costs.constant_class if costs else None,
                "positive_class": get_positive_label(self.model),
                "classes": {
                    label: {name: int(count) for name, count in counts.items()}
                    for label, counts in get_class_counts(classification).items()
                },
                "confusion": classification.confusion[:, :-1].astype(int).tolist(),
            }
        else:
            targets = {name: _serialize_regression(values) for name, values in statistics.regression.items()}
            if len(targets) == 1:
                result |= next(iter(targets.values()))
            intervals = self.model.intervals
            result |= {"intended_coverage": intervals.coverage if intervals else None, "targets": targets}
        return result | {"version": JSON_VERSION}


def _serialize_regression(statistics: RegressionStatistics) -> dict[str, float | None]:
    return {
        "data_mean": statistics.data_mean,
        "data_sd": statistics.data_sd,
        "error_mean": statistics.error_mean,
        "error_sd": statistics.error_sd,
        "mae": statistics.mae,
        "rmse": statistics.rmse,
        "sd_ratio": statistics.sd_ratio,
        "correlation": statistics.correlation,
        "r2": statistics.r2,
        "gini": statistics.gini,
        "coverage": statistics.coverage,
        "interval_width": statistics.interval_width,
    }


@dataclass(frozen=True, eq=False)
class LabeledRows:
    """The rows of a chunk that have a usable target and a positive weight."""

    x: Floats
    documents: Documents | None
    rows: ScoredRows


class ChunkScorer:
    """Predicts the chunks of one table that holds the targets, and counts what is left out."""

    def __init__(self, model: Model, weight_column: str | None = None) -> None:
        model.require_tabular()
        if not model.schema.targets:
            raise InputError("This model has no target to compare with. Use `evonet predict`.")
        self._model = model
        self._weight_column = weight_column
        self._input_encoder = RowEncoder(model.schema.inputs)
        self._target_encoder = RowEncoder(model.schema.targets)
        self._parts: list[ScoredRows] = []
        self._diagnostics: list[Diagnostic] = []
        self._row_count = 0
        self._table_name = "the table"

    def score(self, chunk: Table) -> LabeledRows:
        self._row_count += chunk.row_count
        self._table_name = chunk.name
        self._diagnostics += chunk.diagnostics
        y = _encode_targets(self._model.schema, chunk, self._target_encoder)
        is_labeled = np.asarray(~np.isnan(y).any(axis=1))
        labeled = chunk.filter_rows(is_labeled)
        y = y[is_labeled]
        has_weights = self._weight_column and len(y)
        weights = read_weights(labeled, str(self._weight_column)) if has_weights else np.ones(len(y))
        x, documents = self._input_encoder.encode_with_documents(labeled)
        is_weighted = weights > 0
        x = x[is_weighted]
        self._parts.append(score_rows(self._model, x, documents, y[is_weighted], weights[is_weighted]))
        return LabeledRows(x, documents, self._parts[-1])

    def build_evaluation(self, metric_name: str | None = None) -> Evaluation:
        """Evaluate all the chunks so far. `metric_name` defaults to the model's own metric."""
        model = self._model
        metric = get_model_metric(model, metric_name)
        rows = ScoredRows.concatenate(self._parts)
        diagnostics = [*dict.fromkeys(self._diagnostics), *self._input_encoder.get_diagnostics()]
        if excluded_row_count := self._row_count - len(rows):
            excluded = format_count(excluded_row_count, "row")
            diagnostics.append(Diagnostic(f"Left out {excluded} without a usable target, or of weight 0."))
        diagnostics += _validate_targets(model.schema, rows.y, self._table_name)
        statistics = compute_statistics(model, rows)
        if metric.name not in statistics.losses:
            reason = "they have one class" if model.schema.classes else "a target or prediction is too low"
            text = f"The {metric.label} is undefined for these rows: {reason}. See --metric."
            diagnostics.append(Diagnostic(text, warning=True))
        return Evaluation(model, metric.name, rows, statistics, excluded_row_count, tuple(diagnostics))


def evaluate_chunks(
    model: Model, chunks: Iterable[Table], metric: str | None = None, weight_column: str | None = None
) -> Evaluation:
    """Evaluate `model` on the `chunks` of one table. Only targets, outputs and weights stay in memory."""
    scorer = ChunkScorer(model, weight_column)
    get_model_metric(model, metric)  # rejects a wrong name before the table is read
    for chunk in chunks:
        scorer.score(chunk)
    return scorer.build_evaluation(metric)


def _encode_targets(schema: Schema, table: Table, encoder: RowEncoder) -> Floats:
    """Return y [rows, targets], with NaN for a missing value and the class count for an unseen class."""
    for target in schema.targets:
        if table.find_column(target.name) is None:
            raise InputError(
                f"There is no column {quote(target.name)} in {table.name}, and its true values are needed. "
                "Add it, or use `evonet predict`."
            )
    y = encoder.encode(table)
    if schema.classes:
        codes, strings = factorize(table.columns[table.resolve_column(schema.targets[0].name)])
        is_present = np.array([normalize_name(string) not in MISSING_TOKENS for string in strings], bool)
        y[np.isnan(y[:, 0]) & is_present[codes]] = len(schema.classes)
    return y


def _validate_targets(schema: Schema, y: Floats, table_name: str) -> list[Diagnostic]:
    """Raise InputError if no row of `y` can be scored, and warn of unseen classes."""
    target_names = format_name_list([target.name for target in schema.targets])
    if not len(y):
        raise InputError(
            f"No row of {table_name} has a usable {target_names}. Give rows whose true values are known."
        )
    unseen_count = int((y == len(schema.classes)).sum()) if schema.classes else 0
    if unseen_count == len(y):
        raise InputError(
            f"Column {target_names} of {table_name} holds none of the model's classes. "
            f"Write them as {format_name_list(schema.classes)}."
        )
    if not unseen_count:
        return []
    subject = format_count(unseen_count, "row has", "rows have")
    return [
        Diagnostic(f"{subject} a class that the model never saw, which counts as an error.", warning=True)
    ]
