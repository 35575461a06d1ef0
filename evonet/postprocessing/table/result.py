"""The summary, the diagnostics and the report arrays of a run on a table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from evonet.arrays import Floats, Ints
from evonet.data.diagnostics import Diagnostic
from evonet.fitness.scorer import Scorer
from evonet.fitness.significance import SIGNIFICANCE_LEVEL, compute_gain_p_value
from evonet.fitness.table import TableEvaluator
from evonet.postprocessing.artifacts import RowCounts, build_run_result
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.table.ensemble import TableEnsemble
from evonet.postprocessing.table.holdout import (
    compute_gains,
    is_better_than_baseline,
    summarize_identifiers,
    summarize_reference,
)
from evonet.postprocessing.table.models import ModelBuilder
from evonet.postprocessing.table.refit import TableCandidate
from evonet.storage.result import RunResult

# Ratios of the best network's test loss to the linear model's that are reported: the first if the difference
# is significant, and the second in any case, because a few extreme rows cause it without being significant.
_MIN_REPORTED_LOSS_RATIO = 1.05
_GROSS_LOSS_RATIO = 2.0
_MIN_REPORTED_BASELINE_FRACTION = 1e-3  # a smaller difference is negligible whatever its ratio
_RESULT_COST_PER_ROW = 1e-6
_INTERVAL_COST_PER_ROW = 1e-5
_MAX_INTERVAL_ROWS = 40_000


def estimate_result_cost(evaluator: TableEvaluator) -> float:
    """Return the cost of `build_table_result`, which runs on the driver alone."""
    scorer = evaluator.scorer
    row_count = len(scorer.validation_rows) + len(scorer.test_rows)
    cost = _RESULT_COST_PER_ROW * row_count * scorer.y.shape[1]
    if not scorer.is_classification:
        cost += _INTERVAL_COST_PER_ROW * min(row_count, _MAX_INTERVAL_ROWS) * scorer.y.shape[1]
    return float(cost)


def build_table_result(
    evaluator: TableEvaluator,
    decision_config: DecisionConfig,
    best: TableCandidate,
    *,
    front: Sequence[TableCandidate] = (),
    ensemble: TableEnsemble | None = None,
    linear: TableCandidate | None = None,
    forced: Sequence[int] = (),
    max_parameters: float = math.inf,
    details: msgspec.Struct | None = None,
    diagnostics: Sequence[Diagnostic] = (),
    report_arrays: Mapping[str, Any] | None = None,
    training_rows: Ints | None = None,
) -> RunResult:
    """Build the models of `best`, `front` and `ensemble`, and the summary.

    `linear` is the reference model of the summary. The `forced` inputs stay in each model even if unused.
    `max_parameters` limits `best` together with its intervals' spread network.
    `training_rows` are the rows of both fits of `best`, if it was not refitted.
    """
    assert best.holdout_fit and best.holdout_fit.test_predictions is not None
    scorer = evaluator.scorer
    schema = evaluator.schema
    test_predictions = best.holdout_fit.test_predictions
    holdout_fit_rows = (
        evaluator.get_train_rows("train_validation") if training_rows is None else training_rows
    )
    final_fit_rows = evaluator.get_train_rows("final") if training_rows is None else training_rows
    row_counts = RowCounts(len(holdout_fit_rows), len(scorer.test_rows), len(final_fit_rows))
    builder = ModelBuilder(
        evaluator, decision_config, row_counts.train_validation, row_counts.final, forced, max_parameters
    )
    best_model, holdout_model = builder.build_best_models(best)
    beats_baseline = is_better_than_baseline(scorer, best.result.predictions, test_predictions)
    warnings = [_describe_baseline_failure(scorer, ensemble)] if beats_baseline is False else []
    linear_losses = None
    if linear and linear.holdout_fit and linear.holdout_fit.test_predictions is not None:
        linear_predictions = linear.holdout_fit.test_predictions
        linear_losses = summarize_reference(scorer, linear.result.predictions, linear_predictions)
        test_losses = (best_model.summary.test_loss, linear_losses.test_loss)
        warnings += _compare_with_linear(scorer, (test_predictions, linear_predictions), *test_losses)
    baseline_losses = summarize_reference(
        scorer,
        scorer.predict_baseline(len(scorer.validation_rows)),
        scorer.predict_baseline(len(scorer.test_rows)),
    )
    used_inputs = set(best_model.summary.inputs)
    return build_run_result(
        task=schema.task,
        metric=scorer.metric.name,
        targets=[column.name for column in schema.targets],
        best=best_model,
        holdout_model=holdout_model,
        baseline=baseline_losses,
        row_counts=row_counts,
        ensemble=builder.build_ensemble_model(ensemble) if ensemble else None,
        front=[best_model if member is best else builder.build_front_model(member) for member in front],
        linear=linear_losses,
        beats_baseline=beats_baseline,
        dropped=[name for name in schema.input_names if name not in used_inputs],
        identifiers=summarize_identifiers(
            evaluator,
            best.holdout_fit,
            holdout_fit_rows,
            builder.get_unshifted_decision(holdout_model.decision),
        ),
        curve=[(point.step, point.training_loss, point.held_out_loss) for point in best.holdout_fit.curve],
        details=details,
        diagnostics=[*(Diagnostic(text, warning=True) for text in warnings), *diagnostics],
        report_arrays={
            "training_rows": holdout_fit_rows,
            "test_rows": scorer.test_rows,
            "validation_rows": scorer.validation_rows,
            "validation_outputs": builder.decode_outputs(best.result.predictions, scorer.validation_rows),
            **(report_arrays or {}),
        },
    )


def _describe_baseline_failure(scorer: Scorer, ensemble: TableEnsemble | None) -> str:
    if ensemble and is_better_than_baseline(scorer, ensemble.oof_predictions, ensemble.predict_test_rows()):
        return "Only the ensemble, not the best network, beat the baseline by more than chance."
    return "Nothing beat the baseline on the test rows by more than chance."


def _compare_with_linear(
    scorer: Scorer,
    test_predictions: tuple[Floats, Floats],
    best_loss: float | None,
    linear_loss: float | None,
) -> list[str]:
    """Return a warning if the linear model is clearly better. `test_predictions` are the best's, then its."""
    if best_loss is None or linear_loss is None or best_loss <= _MIN_REPORTED_LOSS_RATIO * linear_loss:
        return []
    baseline_loss = scorer.compute_loss(scorer.predict_baseline(len(scorer.test_rows)), scorer.test_rows)
    if best_loss - linear_loss < _MIN_REPORTED_BASELINE_FRACTION * baseline_loss:
        return []
    best_predictions, linear_predictions = test_predictions
    gains = compute_gains(scorer, linear_predictions, best_predictions, scorer.test_rows)
    is_gross = not scorer.is_classification and best_loss > _GROSS_LOSS_RATIO * linear_loss
    if not is_gross and compute_gain_p_value(gains) >= SIGNIFICANCE_LEVEL:
        return []
    return [
        f"On the test rows the best network's {scorer.metric.label} is {best_loss:,.5g}, "
        f"and a linear model's only {linear_loss:,.5g}. --nets linear saves that model."
    ]
