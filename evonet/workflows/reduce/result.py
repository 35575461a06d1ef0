"""The models, the summary and the report arrays of a `reduce` run."""

import math

import numpy as np

from evonet.arrays import Ints
from evonet.config.reduce import ReduceSettings
from evonet.data.diagnostics import Diagnostic
from evonet.engine.context import RunContext
from evonet.errors import EvonetError
from evonet.fitness.reduction import ComponentPenalty, FittedReducer, ReductionEvaluator, get_component_count
from evonet.model.model import Model
from evonet.model.reduction import AUTOENCODER_FAMILY, PCA_FAMILY, Reduction
from evonet.postprocessing.artifacts import EvaluatedModel, RowCounts, build_run_result
from evonet.search.study import Study
from evonet.storage.details import ComponentScore, ReduceDetails
from evonet.storage.result import RunResult
from evonet.storage.summary import LossSummary, ModelSummary
from evonet.workflows.reduce.final_fits import FinalFits, FinalFitsTask

RECONSTRUCTION_METRIC = "reconstruction_error"
# A row is novel above this quantile of the held-out novelty scores, times the margin.
_NOVELTY_QUANTILE = 0.995
_NOVELTY_MARGIN = 1.2
_MIN_RESIDUAL = 0.01  # in standard deviations; without a floor, an exact column would flag rounding errors


def build_reduce_result(
    context: RunContext[ReduceSettings], evaluator: ReductionEvaluator, study: Study, refinement_cost: float
) -> RunResult:
    """Fit the best trial of `study`, and principal components of the same count as its baseline."""
    assert isinstance(study.penalty, ComponentPenalty)
    best_trial = study.penalty.select_trial(study.results)
    genome = best_trial.genome
    component_count = get_component_count(genome)
    split = context.split
    pca_genome = study.space.make_genome(PCA_FAMILY, genome.inputs, genome.values)
    row_sets = [evaluator.limit_rows(rows, is_final=True) for rows in (split.train_validation, split.final)]
    tasks = [
        FinalFitsTask(task_genome, row_sets[0], row_sets[1], refinement_cost)
        for task_genome in dict.fromkeys([genome, pca_genome])
    ]
    results = context.run_tasks(tasks, required_count=len(tasks))
    fits = results[0]
    pca_fits = results[-1]
    if fits is None or pca_fits is None:
        raise EvonetError("The best network could not be fitted on the whole table. See failures.log.")

    test_rows = evaluator.limit_rows(split.test, is_final=True)
    reduction = _fit_reduction(evaluator, fits)
    best_model, holdout_model = (
        Model(
            context.dataset.schema, (fit.network,), genome=genome.to_json(), reduction=reduction
        ).drop_unused_inputs()
        for fit in (fits.final, fits.holdout)
    )
    test_novel_fraction = None
    if len(test_rows):
        scores = evaluator.reconstruct(fits.holdout, test_rows).compute_novelty_scores(
            reduction.residual_scales
        )
        test_novel_fraction = float(np.mean(scores > reduction.novelty_threshold))
    component_scores = _collect_component_scores(study)
    pca_cv_loss = next(
        score.pca_loss for score in component_scores if score.component_count == component_count
    )
    baseline = LossSummary(pca_cv_loss, _compute_test_loss(evaluator, pca_fits.holdout, test_rows))
    best_summary = ModelSummary(
        family=genome.family,
        description=best_model.describe(),
        inputs=tuple(best_model.schema.input_names),
        parameters=best_model.parameter_count,
        cv_loss=best_trial.loss,
        test_loss=_compute_test_loss(evaluator, fits.holdout, test_rows),
    )
    diagnostics = []
    if fits.final.row_count < len(split.final):
        reason = (
            "for memory"
            if fits.final.row_count == len(row_sets[1])
            else "as training on more did not improve it"
        )
        counts = f"{fits.final.row_count:,} of the {len(split.final):,} rows"
        diagnostics.append(Diagnostic(f"The saved network was fitted on {counts}, {reason}."))
    return build_run_result(
        task="reduce",
        metric=RECONSTRUCTION_METRIC,
        targets=(),
        best=EvaluatedModel(best_model, best_summary),
        holdout_model=holdout_model,
        baseline=baseline,
        row_counts=RowCounts(fits.holdout.row_count, len(test_rows), fits.final.row_count),
        dropped=[name for name in context.dataset.schema.input_names if name not in best_summary.inputs],
        details=ReduceDetails(component_count, test_novel_fraction, component_scores),
        diagnostics=diagnostics,
        report_arrays={"test_rows": test_rows},
    )


def _compute_test_loss(evaluator: ReductionEvaluator, fit: FittedReducer, test_rows: Ints) -> float | None:
    return evaluator.compute_loss(fit, test_rows) if len(test_rows) else None


def _fit_reduction(evaluator: ReductionEvaluator, fits: FinalFits) -> Reduction:
    """Calibrate novelty on held-out rows, which a network reconstructs worse than its training rows."""
    train_rows, validation_rows = evaluator.folds[-1]
    # The training rows add the tail that a small validation set lacks.
    reconstructions = [
        evaluator.reconstruct(fits.validation, validation_rows),
        evaluator.reconstruct(fits.final, train_rows),
    ]
    variances = np.max([np.square(item.residuals).mean(axis=0) for item in reconstructions], axis=0)
    residual_scales = 1 / np.maximum(np.sqrt(variances), _MIN_RESIDUAL)
    quantile = max(
        float(np.quantile(item.compute_novelty_scores(residual_scales), _NOVELTY_QUANTILE))
        for item in reconstructions
    )
    threshold = _NOVELTY_MARGIN * max(
        quantile, 1.0
    )  # 1 is the mean score, unless residuals are below the floor
    return Reduction(fits.final.encoder_layer_count, tuple(residual_scales.tolist()), threshold)


def _collect_component_scores(study: Study) -> tuple[ComponentScore, ...]:
    min_losses: dict[int, dict[str, float]] = {}
    for result in study.results:
        if result.status == "complete":
            losses = min_losses.setdefault(get_component_count(result.genome), {})
            losses[result.genome.family] = min(result.loss, losses.get(result.genome.family, math.inf))
    return tuple(
        ComponentScore(count, losses.get(PCA_FAMILY), losses.get(AUTOENCODER_FAMILY))
        for count, losses in sorted(min_losses.items())
    )
