"""The summary and the report arrays of a run on a time series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.panel import get_dataset_offsets
from evonet.engine.context import RunContext
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.model.lag_transform import NAIVE_FAMILY
from evonet.postprocessing.artifacts import RowCounts, build_run_result
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.series.baselines import SIMPLE_BASELINES
from evonet.postprocessing.series.ensemble import ForecastEnsemble, SeriesCandidate
from evonet.postprocessing.series.evaluation import (
    EvaluatedForecaster,
    evaluate_forecaster,
    store_last_windows,
)
from evonet.postprocessing.series.report_arrays import compute_panel_arrays, compute_series_arrays
from evonet.storage.details import BaselineSummary, ForecastDetails
from evonet.storage.result import RunResult
from evonet.storage.summary import LossSummary, ModelSummary


def build_series_result(
    context: RunContext[Any],
    evaluator: SeriesEvaluator,
    best: SeriesCandidate,
    *,
    baselines: Mapping[str, SeriesCandidate],
    ensemble: ForecastEnsemble | None = None,
    front: Sequence[SeriesCandidate] = (),
    fittest_trial: TrialResult | None = None,
) -> RunResult:
    """Build the models of `best`, `ensemble` and `front`, and the summary.

    `baselines` is as `fit_baselines` returns it. `fittest_trial` is named if `best` is a baseline.
    """
    decision_config = DecisionConfig.from_options(context.settings.decision, evaluator.schema)
    is_single = not evaluator.spec.series_columns

    def evaluate_members(members: ForecastEnsemble) -> EvaluatedForecaster:
        evaluated = evaluate_forecaster(evaluator, decision_config, members)
        if is_single or context.settings.privacy.include_rows:
            return replace(evaluated, model=store_last_windows(evaluated.model, context.dataset))
        return evaluated

    best_model = evaluate_members(ForecastEnsemble.from_candidate(best))
    assert best_model.holdout_model
    ensemble_model = evaluate_members(ensemble) if ensemble else best_model
    evaluated_baselines = {
        name: evaluate_forecaster(evaluator, decision_config, ForecastEnsemble.from_candidate(baseline))
        for name, baseline in baselines.items()
    }
    beats_baseline = _is_better_than_baselines(best_model.summary, evaluated_baselines)
    forecasters = {"best": best_model, "ensemble": ensemble_model, **evaluated_baselines}
    report_arrays = {
        f"{name}_by_step": forecaster.holdout_metrics.loss_by_step
        for name, forecaster in forecasters.items()
        if forecaster.holdout_metrics
    }
    holdout_model = best_model.holdout_model.drop_unused_inputs()
    if is_single:
        report_arrays |= compute_series_arrays(evaluator, best_model.holdout_model)
        holdout_model = store_last_windows(holdout_model, context.dataset, evaluator.test_cutoff)
    elif seasonal_naive := evaluated_baselines["seasonal_naive"].holdout_model:
        report_arrays |= compute_panel_arrays(evaluator, best_model.holdout_model, seasonal_naive)
    input_names = evaluator.schema.input_names
    mean = evaluated_baselines["mean"].summary
    test_count = len(evaluator.scorer.test_rows)
    final_count = int(evaluator.panel.is_observed.sum())
    return build_run_result(
        task=evaluator.schema.task,
        metric=evaluator.scorer.series_metric.name,
        targets=[input_names[TARGET_INDEX]],
        best=best_model,
        holdout_model=holdout_model,
        baseline=LossSummary(mean.cv_loss, mean.test_loss),
        row_counts=RowCounts(final_count - test_count, test_count, final_count),
        ensemble=ensemble_model,
        front=[
            best_model if member is best else evaluate_members(ForecastEnsemble.from_candidate(member))
            for member in front
        ],
        beats_baseline=beats_baseline,
        dropped=[
            name
            for name in input_names[TIME_INDEX + 1 :]
            if name not in (*best_model.summary.inputs, *evaluator.spec.series_columns)
        ],
        details=_build_details(
            context.dataset, evaluator, best.result.genome, best_model, evaluated_baselines
        ),
        diagnostics=_diagnose_result(best_model.summary, beats_baseline, fittest_trial),
        report_arrays=report_arrays,
    )


def _is_better_than_baselines(
    best: ModelSummary, baselines: Mapping[str, EvaluatedForecaster]
) -> bool | None:
    """Compare the test loss of `best` with those of the naive forecasts and the mean."""
    references = [baselines[name].summary for name in SIMPLE_BASELINES]
    if any(best.description == reference.description for reference in references):
        return False
    if best.test_loss is None:
        return None
    return all(best.test_loss < (reference.test_loss or 0.0) for reference in references)


def _diagnose_result(
    best: ModelSummary, beats_baseline: bool | None, fittest_trial: TrialResult | None
) -> list[Diagnostic]:
    if best.family == NAIVE_FAMILY:
        text = (
            f"No network beat the {best.description.lower()} forecast by more than chance in the "
            "back-tests, so best.evonet is that forecast."
        )
        if fittest_trial:
            text += f" The closest was {fittest_trial.description}."
        return [Diagnostic(text, warning=not beats_baseline)]
    if beats_baseline is False:
        text = (
            "The network did not beat the naive forecasts and the mean in the test period. The series may "
            "have changed, or that period may be too short to tell."
        )
        return [Diagnostic(text, warning=True)]
    return []


def _build_details(
    dataset: Dataset,
    evaluator: SeriesEvaluator,
    genome: Genome,
    best: EvaluatedForecaster,
    baselines: Mapping[str, EvaluatedForecaster],
) -> ForecastDetails:
    pipeline = best.model.get_series()
    time_column = pipeline.time_column.name if pipeline.time_column else None
    lags = _describe_lags(evaluator, genome)
    future_covariates = [
        name
        for name, is_future in zip(best.summary.inputs, pipeline.is_future_covariate, strict=True)
        if is_future and name in lags and name != time_column
    ]
    return ForecastDetails(
        horizon=pipeline.horizon,
        time_column=time_column,
        frequency=pipeline.frequency.describe(),
        seasons=tuple(evaluator.profile.seasons),
        future_covariates=tuple(future_covariates),
        lookback=pipeline.lookback,
        lags=lags,
        coverage=pipeline.intervals.coverage or None,
        test_coverage=best.holdout_metrics.interval_coverage if best.holdout_metrics else None,
        naive=_summarize_baseline(baselines["naive"].summary),
        seasonal_naive=_summarize_baseline(baselines["seasonal_naive"].summary),
        ets=_summarize_baseline(baselines["ets"].summary) if "ets" in baselines else None,
        theta=_summarize_baseline(baselines["theta"].summary) if "theta" in baselines else None,
        series_columns=pipeline.series_columns,
        series_count=len(get_dataset_offsets(dataset)) - 1,
    )


def _summarize_baseline(summary: ModelSummary) -> BaselineSummary:
    return BaselineSummary(summary.description, summary.cv_loss, summary.test_loss)


def _describe_lags(evaluator: SeriesEvaluator, genome: Genome) -> dict[str, list[str]]:
    """Return the distinct descriptions of the lag features of `genome`, by column name."""
    lags = [] if genome.family == NAIVE_FAMILY else evaluator.get_lag_config(genome).all_lags
    descriptions: dict[str, list[str]] = {}
    for lag in sorted(lags, key=lambda lag: (lag.column, lag.kind != "value", lag.span, lag.lag)):
        descriptions.setdefault(evaluator.schema.input_names[lag.column], []).append(lag.describe())
    return {name: list(dict.fromkeys(texts)) for name, texts in descriptions.items()}
