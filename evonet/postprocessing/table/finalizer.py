"""The finalization steps for a table: refits, the ensemble, distillation and the Pareto front."""

import math
from collections.abc import Sequence
from typing import override

from evonet.config.settings import SearchSettings
from evonet.data.diagnostics import Diagnostic
from evonet.engine.context import RunContext
from evonet.fitness.table import TableEvaluator
from evonet.postprocessing.budget import ComputeBudget
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.finalization import Finalizer
from evonet.postprocessing.table.distillation import DistillationSearch
from evonet.postprocessing.table.ensemble import TableEnsemble, blend_with_best, collect_members
from evonet.postprocessing.table.ensemble_plan import plan_ensemble
from evonet.postprocessing.table.front import FrontFitter
from evonet.postprocessing.table.refit import (
    STAGES,
    RefitResult,
    RefitTask,
    TableCandidate,
    refit_best_network,
)
from evonet.postprocessing.table.result import build_table_result, estimate_result_cost
from evonet.postprocessing.table.surrogate import replace_memorizing_members
from evonet.postprocessing.table.teacher import Teacher
from evonet.search.study import Study
from evonet.storage.result import RunResult

# Fractions of the budget that remains when each step starts.
_BEST_REFIT_FRACTION = 0.3
_BEST_REFIT_TIME_FRACTION = 0.6  # beyond it, an underestimated refit shortens its training
_ENSEMBLE_FRACTION = 0.8
_ENSEMBLE_FRACTION_WITH_STUDENTS = 0.55
_LINEAR_REFIT_FRACTION = 0.2
_STUDENT_SEARCH_FRACTION = 0.4
_ENSEMBLE_DEADLINE_FRACTION = 0.95
_NEGLIGIBLE_COST = 0.05
_MIN_BEST_REFIT_SECONDS = 1.0


class TableFinalizer(Finalizer[RefitResult, TableEnsemble]):
    def __init__(self, context: RunContext[SearchSettings], evaluator: TableEvaluator, study: Study) -> None:
        super().__init__(context, study)
        self._evaluator = evaluator
        self._linear_reference: TableCandidate | None = None
        self._teacher: Teacher | None = None

    @override
    def _fit_best(self, budget: ComputeBudget | None) -> TableCandidate:
        evaluator = self._evaluator
        results = self._study.results
        if not budget:
            return refit_best_network(self._context, evaluator, self._penalty, results)
        budget.reserve_cost(estimate_result_cost(evaluator))
        cost_limit = _BEST_REFIT_FRACTION * budget.cost_per_worker
        _, time_limit = budget.divide_among_tasks(_BEST_REFIT_TIME_FRACTION, len(STAGES))
        time_limit = max(time_limit, _MIN_BEST_REFIT_SECONDS)
        best = refit_best_network(self._context, evaluator, self._penalty, results, cost_limit, time_limit)
        budget.spend_cost(
            sum(RefitTask(best.result, stage, cost_limit).estimate_cost(evaluator) for stage in STAGES)
        )
        return best

    @override
    def _fit_ensemble(self, best: TableCandidate, budget: ComputeBudget) -> TableEnsemble | None:
        """Return the ensemble to save. Its teacher version may have members that contain training rows."""
        evaluator = self._evaluator
        space = self._study.space
        has_students = "mlp" in space.genes
        fraction = _ENSEMBLE_FRACTION_WITH_STUDENTS if has_students else _ENSEMBLE_FRACTION
        plan = plan_ensemble(
            evaluator,
            self._penalty,
            self._study.results,
            best,
            fraction * budget.cost_per_worker,
            budget.worker_count,
            space.relevance if has_students else None,
        )
        linear_tasks = self._plan_linear_reference(budget)
        fits = self._context.run_tasks(
            [*linear_tasks, *plan.tasks], budget.get_deadline(_ENSEMBLE_DEADLINE_FRACTION)
        )
        budget.spend_cost(sum(task.estimate_cost(evaluator) for task in plan.tasks))
        if linear_tasks and fits[0]:
            self._linear_reference = FittedCandidate(linear_tasks[0].result, fits[0], fits[0])
        members = collect_members(plan, fits[len(linear_tasks) :])
        if not members:
            return None
        ensemble = TableEnsemble.from_members(evaluator.scorer, members)
        synthetic_data = {task.stage: task.synthetic_data for task in plan.tasks if task.synthetic_data}
        self._teacher = Teacher.from_members(ensemble.members, synthetic_data, ensemble.calibration)
        if self._penalty.allow_stored_rows or not any(member.has_memorized_rows for member in members):
            return ensemble
        members = replace_memorizing_members(
            self._context, evaluator, space, ensemble.members, synthetic_data, budget
        )
        return TableEnsemble.from_members(evaluator.scorer, members) if members else None

    def _plan_linear_reference(self, budget: ComputeBudget) -> list[RefitTask]:
        """Return the holdout fit of the best linear model, if there is one and `budget` covers it."""
        linear_results = [
            result
            for result in self._study.results
            if result.status == "complete" and result.genome.family == "linear"
        ]
        if not linear_results:
            return []
        task = RefitTask(min(linear_results, key=self._penalty.get_adjusted_log_loss), "train_validation")
        max_cost = max(_LINEAR_REFIT_FRACTION * budget.cost_per_worker, _NEGLIGIBLE_COST)
        return [task] if task.estimate_cost(self._evaluator) < max_cost else []

    @override
    def _fit_front(
        self, best: TableCandidate, ensemble: TableEnsemble | None, budget: ComputeBudget
    ) -> tuple[TableCandidate, list[TableCandidate]]:
        distillation = None
        if self._teacher:
            distillation = DistillationSearch(
                self._evaluator, self._study.space, self._penalty, self._teacher
            )
            distillation.run_rounds(self._context, budget, _STUDENT_SEARCH_FRACTION)
        fitter = FrontFitter(
            self._context,
            self._evaluator,
            self._penalty,
            self._study.results,
            self._max_front_size,
            distillation,
        )
        return fitter.fit_front(best, budget)

    @override
    def _build_result(
        self, best: TableCandidate, ensemble: TableEnsemble | None, front: Sequence[TableCandidate]
    ) -> RunResult:
        used_row_count = len(self._evaluator.get_train_rows("final"))
        row_count = len(self._context.split.final)
        diagnostics = []
        if used_row_count < row_count:
            text = (
                f"The networks were fitted on {used_row_count:,} of the {row_count:,} rows. "
                "A longer time limit uses more."
            )
            diagnostics.append(Diagnostic(text))
        scorer = self._evaluator.scorer
        return build_table_result(
            self._evaluator,
            self._decision_config,
            best,
            front=front,
            ensemble=blend_with_best(scorer, ensemble, best)
            if ensemble
            else TableEnsemble.from_candidate(best),
            linear=self._linear_reference,
            forced=self._study.space.forced_inputs,
            max_parameters=self._penalty.max_parameters or math.inf,
            diagnostics=diagnostics,
        )
