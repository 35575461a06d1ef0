"""The finalization steps for a time series: the test against the baselines, the ensemble and the front."""

from collections.abc import Sequence
from functools import cached_property
from typing import override

import numpy as np

from evonet.arrays import Floats
from evonet.config.forecast import ForecastSettings
from evonet.engine.context import RunContext
from evonet.errors import EvonetError, InputError
from evonet.fitness.series.evaluator import FINAL_CUTOFF, ForecasterFitTask, SeriesEvaluator
from evonet.fitness.series.significance import select_fallback_baseline, shrink_losses_to_consensus
from evonet.fitness.trial import TrialResult
from evonet.model.lag_transform import NAIVE_FAMILY
from evonet.postprocessing.budget import ComputeBudget
from evonet.postprocessing.candidates import (
    FittedCandidate,
    refit_first_eligible,
    select_front_alternatives,
    update_size,
)
from evonet.postprocessing.ensemble_selection import (
    average_predictions,
    compute_ensemble_weights,
    select_ensemble_pool,
)
from evonet.postprocessing.finalization import Finalizer
from evonet.postprocessing.series.baselines import create_fit_tasks, fit_baselines
from evonet.postprocessing.series.distillation import distill_ensemble
from evonet.postprocessing.series.ensemble import ForecastEnsemble, SeriesCandidate
from evonet.postprocessing.series.result import build_series_result
from evonet.search.study import Study
from evonet.storage.result import RunResult
from evonet.timeseries.forecaster import FittedForecaster

_INITIAL_TRIAL_COUNT = 40
_POOL_SIZE_PER_GROUP = 4
_MAX_LOG_LOSS_EXCESS = 0.5
_MAX_MEMBERS = 10
_MIN_FITTED_WEIGHT = 0.4  # of the members whose refits must finish for the ensemble to be used
_REFIT_COST_IN_FOLDS = 3  # of the holdout fit and the final fit together
_PANEL_REFIT_COST_IN_FOLDS = 2.1
_MAX_RERANKED_TRIALS = 200  # the fittest trials, which are ranked again by their distance from the ensemble
_MAX_REFIT_ATTEMPTS = 10
_STUDENT_ADVANTAGE = 0.01  # in fitness: a panel's best trial was selected on few distinct periods
# Fractions of the budget that remains when each step starts.
_ENSEMBLE_FRACTION = 0.7
_PANEL_ENSEMBLE_FRACTION = 0.5
_STUDENT_FRACTION = 0.85
_FRONT_FRACTION = 0.4


class SeriesFinalizer(Finalizer[FittedForecaster, ForecastEnsemble]):
    """Create it before the trials: it fits the baselines, which an interrupted run needs too."""

    def __init__(
        self, context: RunContext[ForecastSettings], evaluator: SeriesEvaluator, study: Study
    ) -> None:
        super().__init__(context, study)
        self._evaluator = evaluator
        self._baselines = fit_baselines(context, evaluator)

    def _create_tasks(self, result: TrialResult) -> list[ForecasterFitTask]:
        return create_fit_tasks(self._evaluator, result)

    def _validate_candidate(self, candidate: SeriesCandidate) -> SeriesCandidate | None:
        result = update_size(
            candidate.result, candidate.final_fit.network, self._evaluator.head_parameter_count
        )
        return candidate if self._penalty.is_eligible(result) else None

    @cached_property
    def _weighted_pool(self) -> tuple[list[TrialResult], Floats]:
        """The ensemble's candidates and their weights. Read it only after the trials."""
        complete_results = [
            result
            for result in self._study.results
            if result.status == "complete" and (self._penalty.allow_stored_rows or not result.stored_rows)
        ]
        smoothing_results = [
            self._baselines[name].result for name in ("ets", "theta") if name in self._baselines
        ]
        if self._evaluator.scorer.metric.quantile is not None or self._context.settings.search.nets:
            smoothing_results = []
        pool = select_ensemble_pool(
            self._penalty,
            complete_results,
            [*complete_results[:_INITIAL_TRIAL_COUNT], *smoothing_results],
            get_group=lambda result: (result.genome.family, result.genome.values["strategy"]),
            count_per_group=_POOL_SIZE_PER_GROUP,
            max_log_loss_excess=_MAX_LOG_LOSS_EXCESS,
        )
        return pool, compute_ensemble_weights(self._evaluator.scorer, pool, self._evaluator.seed)

    def _rank_trials(self) -> list[TrialResult]:
        fittest = self._penalty.rank_eligible(self._study.results)[:_MAX_RERANKED_TRIALS]
        if not fittest:
            return []
        pool, weights = self._weighted_pool
        consensus = average_predictions([result.predictions for result in pool], weights)
        shrunk_results = shrink_losses_to_consensus(self._evaluator, fittest, consensus)
        by_number = {result.number: result for result in fittest}
        return [by_number[result.number] for result in self._penalty.rank_eligible(shrunk_results)]

    @override
    def _fit_best(self, budget: ComputeBudget | None) -> SeriesCandidate:
        """Return the fittest network, or a baseline if no network is significantly better."""
        ranked = self._rank_trials()
        if not ranked:
            raise InputError("No network kept to --max-parameters and --nets. Loosen them, or search longer.")
        initial_results = [
            result for result in self._study.results[:_INITIAL_TRIAL_COUNT] if result.status == "complete"
        ]
        baseline_results = {name: baseline.result for name, baseline in self._baselines.items()}
        if self._evaluator.is_panel:  # a small network is no bargain if a baseline is more accurate
            baseline_loss = min(result.loss for result in baseline_results.values())
            ranked = [result for result in ranked if result.loss < baseline_loss] or ranked
        name = select_fallback_baseline(self._evaluator, ranked[0], initial_results, baseline_results)
        if name and self._evaluator.scorer.metric.quantile in (
            None,
            0.5,
        ):  # a baseline gives no other quantile
            return self._baselines[name]
        best = refit_first_eligible(
            self._context, ranked[:_MAX_REFIT_ATTEMPTS], self._create_tasks, self._validate_candidate
        )
        if best is None:
            raise EvonetError("None of the best forecasters could be fitted on the whole series.")
        return best

    @override
    def _fit_ensemble(self, best: SeriesCandidate, budget: ComputeBudget) -> ForecastEnsemble | None:
        if best.result.genome.family == NAIVE_FAMILY and "smoothing" not in best.result.genome.values:
            return None
        pool, weights = self._weighted_pool
        fraction = _PANEL_ENSEMBLE_FRACTION if self._evaluator.is_panel else _ENSEMBLE_FRACTION
        remaining_cost = fraction * budget.cost_per_worker * budget.worker_count
        fitted = {candidate.result.number: candidate for candidate in (best, *self._baselines.values())}
        ranking = np.argsort(-weights, kind="stable")[: min(_MAX_MEMBERS, np.count_nonzero(weights))]
        cost_in_folds = _PANEL_REFIT_COST_IN_FOLDS if self._evaluator.is_panel else _REFIT_COST_IN_FOLDS
        unfitted = []
        for result in (pool[index] for index in ranking if pool[index].number not in fitted):
            cost = cost_in_folds * result.cost / len(self._evaluator.validation_windows)
            if cost <= remaining_cost or not budget.has_time_limit:
                remaining_cost -= cost
                unfitted.append(result)
        tasks = [task for result in unfitted for task in self._create_tasks(result)]
        fits = self._context.run_tasks(tasks, budget.get_deadline(fraction))
        for result, holdout_fit, final_fit in zip(unfitted, fits[::2], fits[1::2], strict=True):
            if final_fit and (self._penalty.allow_stored_rows or not final_fit.network.memorized_row_count):
                fitted[result.number] = FittedCandidate(result, final_fit, holdout_fit)
        members = [
            (index, candidate.holdout_fit, candidate.final_fit)
            for index in ranking
            if (candidate := fitted.get(pool[index].number)) and candidate.holdout_fit
        ]
        total_weight = sum(weights[index] for index, _, _ in members)
        if total_weight < _MIN_FITTED_WEIGHT:
            return None
        indices, holdout_fits, final_fits = zip(*members, strict=True)
        return ForecastEnsemble(
            results=tuple(pool[index] for index in indices),
            weights=tuple(float(weights[index] / total_weight) for index in indices),
            holdout_fits=holdout_fits,
            final_fits=final_fits,
        )

    @override
    def _fit_front(
        self, best: SeriesCandidate, ensemble: ForecastEnsemble | None, budget: ComputeBudget
    ) -> tuple[SeriesCandidate, list[SeriesCandidate]]:
        if ensemble and self._evaluator.is_panel and not self._evaluator.scorer.is_classification:
            best = self._distill(best, ensemble, budget)
        if best.result.genome.family == NAIVE_FAMILY:
            return best, []
        results = select_front_alternatives(
            self._penalty, best.result, self._study.results, self._max_front_size - 1
        )
        tasks = [ForecasterFitTask(result.genome, FINAL_CUTOFF) for result in results]
        fits = self._context.run_tasks(tasks, budget.get_deadline(_FRONT_FRACTION))
        candidates = [FittedCandidate(result, fit) for result, fit in zip(results, fits, strict=True) if fit]
        return best, [candidate for candidate in candidates if self._validate_candidate(candidate)]

    def _distill(
        self, best: SeriesCandidate, ensemble: ForecastEnsemble, budget: ComputeBudget
    ) -> SeriesCandidate:
        """Return a student of `ensemble`, unless its estimated loss is clearly worse than that of `best`."""
        deadline = budget.get_deadline(_STUDENT_FRACTION)
        student = distill_ensemble(self._context, self._evaluator, self._study.space, ensemble, deadline)
        if student is None or not self._penalty.is_eligible(student.result):
            return best
        if best.result.genome.family == NAIVE_FAMILY:
            return student if student.result.loss < best.result.loss else best
        get_fitness = self._penalty.get_fitness
        return (
            student if get_fitness(student.result) < get_fitness(best.result) + _STUDENT_ADVANTAGE else best
        )

    @override
    def _build_result(
        self, best: SeriesCandidate, ensemble: ForecastEnsemble | None, front: Sequence[SeriesCandidate]
    ) -> RunResult:
        return build_series_result(
            self._context,
            self._evaluator,
            best,
            ensemble=ensemble,
            front=front,
            baselines=self._baselines,
            fittest_trial=self._study.best,
        )
