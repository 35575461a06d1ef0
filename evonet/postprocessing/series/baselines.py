"""The baselines of a forecast run, scored and fitted like its trials."""

from typing import Any

from evonet.engine.context import RunContext
from evonet.errors import EvonetError
from evonet.fitness.series.evaluator import FINAL_CUTOFF, ForecasterFitTask, SeriesEvaluator
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.series.ensemble import SeriesCandidate
from evonet.timeseries.baselines import build_baseline_genome, build_smoothing_genome

SIMPLE_BASELINES = ("naive", "seasonal_naive", "mean")


def create_fit_tasks(evaluator: SeriesEvaluator, result: TrialResult) -> list[ForecasterFitTask]:
    """Return the tasks of the holdout fit and of the final fit."""
    return [ForecasterFitTask(result.genome, cutoff) for cutoff in (evaluator.test_cutoff, FINAL_CUTOFF)]


def fit_baselines(context: RunContext[Any], evaluator: SeriesEvaluator) -> dict[str, SeriesCandidate]:
    """Return "naive", "seasonal_naive" and "mean", and for a numeric target "ets" and "theta"."""
    seasons = [lag.lag for lag in evaluator.profile.lags if lag.season == lag.lag > 0 and lag.span == 1]
    genomes: list[tuple[str, Genome]] = [("naive", build_baseline_genome(1))]
    # Without a season, the seasonal naive forecast is the naive one.
    genomes += [("seasonal_naive", build_baseline_genome(season)) for season in seasons or [1]]
    genomes.append(("mean", build_baseline_genome(0)))
    if not evaluator.scorer.is_classification:
        genomes += [("ets", build_smoothing_genome("ets")), ("theta", build_smoothing_genome("theta"))]
    trials = [Trial(-1 - index, genome) for index, (_, genome) in enumerate(genomes)]
    results: dict[str, TrialResult] = {}
    for (name, _), result in zip(genomes, context.run_tasks(trials, required_count=len(trials)), strict=True):
        if (
            result
            and result.status == "complete"
            and (name not in results or result.loss < results[name].loss)
        ):
            results[name] = result
    tasks = [task for result in results.values() for task in create_fit_tasks(evaluator, result)]
    fits = context.run_tasks(tasks, required_count=len(tasks))
    baselines = {
        name: FittedCandidate(result, final_fit, holdout_fit)
        for (name, result), holdout_fit, final_fit in zip(results.items(), fits[::2], fits[1::2], strict=True)
        if holdout_fit and final_fit
    }
    if missing_names := set(SIMPLE_BASELINES) - set(baselines):
        raise EvonetError(f"The baseline forecasts {sorted(missing_names)} could not be computed.")
    return baselines
