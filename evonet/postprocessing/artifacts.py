"""The artifacts of a run: its models by file name, its summary and the arrays for its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from evonet.data.diagnostics import Diagnostic
from evonet.model.model import Model
from evonet.storage.details import encode_details
from evonet.storage.file_names import (
    BEST_MODEL_FILE,
    ENSEMBLE_MODEL_FILE,
    HOLDOUT_MODEL_FILE,
    get_pareto_model_file,
)
from evonet.storage.result import RunResult
from evonet.storage.summary import IdentifierSummary, LossSummary, ModelSummary, RunSummary


@dataclass(frozen=True, eq=False)
class EvaluatedModel:
    """A model to save, with its entry in the summary."""

    model: Model
    summary: ModelSummary


@dataclass(frozen=True)
class RowCounts:
    """The row counts of the holdout fit, of the test set and of the final fit."""

    train_validation: int
    test: int
    final: int


def build_run_result(
    *,
    task: str,
    metric: str,
    targets: Sequence[str],
    best: EvaluatedModel,
    holdout_model: Model,
    baseline: LossSummary,
    row_counts: RowCounts,
    ensemble: EvaluatedModel | None = None,
    front: Sequence[EvaluatedModel] = (),
    linear: LossSummary | None = None,
    beats_baseline: bool | None = None,
    dropped: Sequence[str] = (),
    identifiers: Sequence[IdentifierSummary] = (),
    curve: Sequence[tuple[int, float, float | None]] = (),
    details: msgspec.Struct | None = None,
    diagnostics: Sequence[Diagnostic] = (),
    report_arrays: Mapping[str, Any] | None = None,
) -> RunResult:
    """Assign a file to each model and build the summary, whose fields the other parameters are.

    `holdout_model` is `best` as fitted without the test rows. `front` may contain `best` itself.
    """
    models = {BEST_MODEL_FILE: best.model, HOLDOUT_MODEL_FILE: holdout_model}
    best_summary = replace(best.summary, file=BEST_MODEL_FILE)
    front_summaries = []
    for rank, member in enumerate(front, 1):
        file_name = get_pareto_model_file(rank)
        models[file_name] = member.model
        front_summaries.append(best_summary if member is best else replace(member.summary, file=file_name))
    ensemble_summary = None
    if ensemble:
        models[ENSEMBLE_MODEL_FILE] = ensemble.model
        ensemble_summary = replace(ensemble.summary, family="ensemble", file=ENSEMBLE_MODEL_FILE)
    positive_class = best.model.decision.positive_class
    saved_summaries = [best_summary, *filter(None, [ensemble_summary]), *front_summaries]
    summary = RunSummary(
        task=task,
        metric=metric,
        targets=tuple(targets),
        best=best_summary,
        baseline=baseline,
        linear=linear,
        ensemble=ensemble_summary,
        beats_baseline=beats_baseline,
        front=tuple(front_summaries),
        dropped=tuple(dropped),
        rows={"development": row_counts.train_validation, "test": row_counts.test, "final": row_counts.final},
        curve=tuple(curve),
        details=encode_details(details) if details else {},
        notes=(*diagnostics, *_describe_missed_refits(saved_summaries, row_counts.final)),
        positive_class=None if positive_class is None else best.model.schema.classes[positive_class],
        identifiers=tuple(identifiers),
    )
    return RunResult(summary, models, report_arrays or {})


def _describe_missed_refits(summaries: Sequence[ModelSummary], final_row_count: int) -> list[Diagnostic]:
    file_names = [
        summary.file
        for summary in summaries
        if summary.file and summary.training_rows and summary.training_rows < final_row_count
    ]
    if not file_names:
        return []
    names = ", ".join(dict.fromkeys(file_names))
    return [Diagnostic(f"Not refitted with the test rows, wholly or in part, for lack of time: {names}.")]
