"""Several models on one table, with paired confidence intervals for the differences of their losses."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list
from evonet.data.table import Table as DataTable
from evonet.errors import InputError
from evonet.fitness.metrics import Costs, Metric
from evonet.model.file import serialize_model
from evonet.model.model import Model
from evonet.random_streams import FIXED_SEED, make_rng
from evonet.report.blocks import Table
from evonet.report.evaluation import ChunkScorer, Evaluation, LabeledRows
from evonet.report.formatting import capitalize_first, format_margin, format_number, format_percent
from evonet.report.scored_rows import compute_loss, get_model_metric
from evonet.report.statistics import compare_costs

JSON_VERSION = 1
MAX_MODELS = 10  # each has a color of its own
_RESAMPLE_COUNT = 400
_MAX_RESAMPLE_ROWS = 5000
_NORMAL_QUANTILE = 1.96  # of a 95% interval
_MIN_ROWS = 10


@dataclass(frozen=True, eq=False)
class ComparedModel:
    name: str
    evaluation: Evaluation
    sample: LabeledRows  # the largest chunk, for response curves
    file_size: int  # bytes
    loss: float | None
    loss_margin: float | None  # half the width of a 95% interval
    difference: float | None  # the loss minus that of the first model
    difference_margin: float | None
    mean_cost: float | None  # under `Comparison.costs`, answering every row

    @property
    def verdict(self) -> str | None:
        """How the model compares with the first: "better", "worse", or "unclear" if the interval holds 0."""
        if self.difference is None or self.difference_margin is None:
            return None
        if abs(self.difference) <= self.difference_margin:
            return "unclear"
        return "better" if self.difference < 0 else "worse"


@dataclass(frozen=True, eq=False)
class Comparison:
    metric: Metric
    costs: Costs  # the first model's
    models: list[ComparedModel]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def row_count(self) -> int:
        return self.models[0].evaluation.statistics.row_count

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `compare --json` prints."""
        models = [
            {
                "model": entry.name,
                "description": entry.evaluation.model.describe(),
                "parameters": entry.evaluation.model.parameter_count,
                "inputs": len(entry.evaluation.model.schema.inputs),
                "bytes": entry.file_size,
                "loss": entry.loss,
                "loss_interval": _build_interval(entry.loss, entry.loss_margin),
                "difference": entry.difference,
                "difference_interval": _build_interval(entry.difference, entry.difference_margin),
                "verdict": entry.verdict,
                "mean_cost": entry.mean_cost,
                "evaluation": entry.evaluation.to_dict(),
            }
            for entry in self.models
        ]
        return {"metric": self.metric.name, "rows": self.row_count, "models": models, "version": JSON_VERSION}


def compare_models(
    models: Mapping[str, Model],
    chunks: Iterable[DataTable],
    metric_name: str | None = None,
    weight_column: str | None = None,
) -> Comparison:
    """Evaluate `models`, by name, on the `chunks` of one table. The first model is the reference."""
    if not 2 <= len(models) <= MAX_MODELS:
        raise InputError(f"A comparison takes 2 to {MAX_MODELS} different models, not {len(models)}.")
    scorers = [ChunkScorer(model, weight_column) for model in models.values()]
    _require_same_targets(models)
    reference = next(iter(models.values()))
    metric = get_model_metric(reference, metric_name)
    samples: list[LabeledRows] = []
    for chunk in chunks:
        chunk_rows = [scorer.score(chunk) for scorer in scorers]
        if not samples or len(chunk_rows[0].x) > len(samples[0].x):
            samples = chunk_rows
    evaluations = [scorer.build_evaluation(metric.name) for scorer in scorers]
    if any(not np.array_equal(e.rows.y, evaluations[0].rows.y) for e in evaluations):
        raise InputError("The models read the target's values differently. Give --decimal.")
    losses = [compute_loss(reference, metric, e.rows, e.model.decision) for e in evaluations]
    resampled_losses = _resample_losses(reference, metric, evaluations)
    row_count = len(evaluations[0].rows)
    costs = reference.decision.costs
    entries = []
    for index, (name, evaluation, loss) in enumerate(zip(models, evaluations, losses, strict=True)):
        difference = None
        difference_margin = None
        if index and loss is not None and losses[0] is not None:
            difference = loss - losses[0]
            difference_margin = _compute_margin(resampled_losses[index] - resampled_losses[0], row_count)
        entries.append(
            ComparedModel(
                name,
                evaluation,
                samples[index],
                file_size=len(serialize_model(evaluation.model)),
                loss=loss,
                loss_margin=None if loss is None else _compute_margin(resampled_losses[index], row_count),
                difference=difference,
                difference_margin=difference_margin,
                mean_cost=compare_costs(evaluation.model, evaluation.rows, costs).model_cost
                if costs
                else None,
            )
        )
    return Comparison(metric, costs, entries, _merge_diagnostics(entries))


def build_comparison_tables(comparison: Comparison) -> list[Table]:
    """Return the table of losses, and that of sizes and further statistics."""
    reference = comparison.models[0]
    loss_rows = [
        [
            entry.name,
            _format_with_margin(entry.loss, entry.loss_margin),
            "" if entry is reference else _format_with_margin(entry.difference, entry.difference_margin, "+"),
            "reference" if entry is reference else entry.verdict or "-",
        ]
        for entry in comparison.models
    ]
    caption = (
        f"On {format_count(comparison.row_count, 'row')}; lower is better. ± gives a 95% interval. "
        "A difference is from the first model, and is paired: both are resampled on the same rows."
    )
    headings = ["Model", capitalize_first(comparison.metric.label), "Difference", "Verdict"]
    columns = [_get_detail_column(entry) for entry in comparison.models]
    detail_rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    return [
        Table("Losses", headings, loss_rows, caption),
        Table("Sizes and statistics", ["", *(entry.name for entry in comparison.models)], detail_rows),
    ]


def _get_detail_column(entry: ComparedModel) -> dict[str, str]:
    model = entry.evaluation.model
    statistics = entry.evaluation.statistics
    column = {
        "Network": model.describe(),
        "Inputs": f"{len(model.schema.inputs):,}",
        "Parameters": f"{model.parameter_count:,}",
        "File size": f"{entry.file_size / 1000:,.1f} kB",
    }
    if statistics.classification:
        auc_loss = statistics.losses.get("auc")
        column["Accuracy"] = format_percent(1 - statistics.losses["error"])
        column["AUC"] = format_number(None if auc_loss is None else 1 - auc_loss)
        column["Unknown"] = format_percent(statistics.classification.unknown)
        if entry.mean_cost is not None:
            column["Mean cost, at the first model's costs"] = format_number(entry.mean_cost)
    for target, values in statistics.regression.items():
        suffix = f" of {target}" if len(statistics.regression) > 1 else ""
        column[f"MAE{suffix}"] = format_number(values.mae)
        column[f"R²{suffix}"] = format_number(values.r2)
        column[f"Gini{suffix}"] = format_number(values.gini)
        column[f"Interval coverage{suffix}"] = format_percent(values.coverage)
    return column


def _require_same_targets(models: Mapping[str, Model]) -> None:
    def describe(model: Model) -> str:
        names = format_name_list([target.name for target in model.schema.targets])
        return f"{names} as {format_name_list(model.schema.classes)}" if model.schema.classes else names

    (first_name, first), *others = models.items()
    for name, model in others:
        keys = ([(target.name, target.levels) for target in m.schema.targets] for m in (first, model))
        if next(keys) != next(keys):
            raise InputError(
                f"{first_name} predicts {describe(first)}, but {name} predicts {describe(model)}. "
                "Compare models of the same target."
            )


def _resample_losses(reference: Model, metric: Metric, evaluations: list[Evaluation]) -> Floats:
    """Return bootstrap losses [models, resamples], NaN where undefined. All models get the same rows."""
    row_count = len(evaluations[0].rows)
    rng = make_rng(FIXED_SEED)
    losses = np.full((len(evaluations), _RESAMPLE_COUNT), np.nan)
    for resample in range(_RESAMPLE_COUNT if row_count >= _MIN_ROWS else 0):
        indices = rng.integers(row_count, size=min(row_count, _MAX_RESAMPLE_ROWS))
        for index, evaluation in enumerate(evaluations):
            loss = compute_loss(reference, metric, evaluation.rows.select(indices), evaluation.model.decision)
            losses[index, resample] = np.nan if loss is None else loss
    return losses


def _compute_margin(resampled_values: Floats, row_count: int) -> float | None:
    """Smaller resamples than the table are scaled to its size (the m-out-of-n bootstrap)."""
    values = resampled_values[~np.isnan(resampled_values)]
    if len(values) < _RESAMPLE_COUNT / 2:
        return None
    return _NORMAL_QUANTILE * float(values.std(ddof=1)) * math.sqrt(min(1, _MAX_RESAMPLE_ROWS / row_count))


def _merge_diagnostics(entries: list[ComparedModel]) -> tuple[Diagnostic, ...]:
    """List once what concerns every model, and name the model in the rest."""
    by_model = {entry.name: entry.evaluation.diagnostics for entry in entries}
    merged = (
        diagnostic
        if all(diagnostic in others for others in by_model.values())
        else Diagnostic(f"{name}: {diagnostic.text}", diagnostic.warning)
        for name, diagnostics in by_model.items()
        for diagnostic in diagnostics
    )
    return tuple(dict.fromkeys(merged))


def _build_interval(value: float | None, margin: float | None) -> list[float] | None:
    return None if value is None or margin is None else [value - margin, value + margin]


def _format_with_margin(value: float | None, margin: float | None, positive_sign: str = "") -> str:
    sign = positive_sign if value and value > 0 else ""
    return sign + format_number(value) + format_margin(margin)
