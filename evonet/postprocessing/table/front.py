"""The last fits of a search on a table: the best students at length, and the Pareto front."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evonet.cluster.executor import Task
from evonet.engine.context import RunContext
from evonet.fitness.penalty import Penalty
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.postprocessing.budget import ComputeBudget
from evonet.postprocessing.candidates import FittedCandidate, select_front_alternatives, subsample_front
from evonet.postprocessing.table.distillation import DistillationSearch, ScoredStudent
from evonet.postprocessing.table.refit import RefitResult, RefitTask, TableCandidate, validate_candidate
from evonet.postprocessing.table.student import StudentFit, StudentTask

# Fractions of the remaining budget.
_FINALIST_FRACTION = 0.85
_FRONT_FRACTION = 0.8
_FRONT_FRACTION_WITH_STUDENTS = 0.1
_DEADLINE_FRACTION = 1.1
_GRACE_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class _FinalFitPlan:
    result: TrialResult
    task: RefitTask | StudentTask
    cost: float


@dataclass(frozen=True, eq=False)
class FrontFitter:
    context: RunContext[Any]
    evaluator: TableEvaluator
    penalty: Penalty
    trial_results: Sequence[TrialResult]
    max_front_size: int
    distillation: DistillationSearch | None

    def fit_front(
        self, best: TableCandidate, budget: ComputeBudget
    ) -> tuple[TableCandidate, list[TableCandidate]]:
        """Return the fitter of the trial `best` and the best student, and the rest of the Pareto front."""
        students = self.distillation.students if self.distillation else []
        finalists = self.distillation.plan_finalists(budget, _FINALIST_FRACTION) if self.distillation else []
        fitted_numbers = {best.result.number, *(student.result.number for student, _, _ in finalists)}
        plans = self._plan_final_fits(students, fitted_numbers, budget)
        tasks: list[Task[Any]] = [task for _, *finalist_tasks in finalists for task in finalist_tasks]
        finalist_task_count = len(tasks)
        tasks += [plan.task for plan in plans]
        fits = self.context.run_tasks(tasks, budget.get_deadline(_DEADLINE_FRACTION) + _GRACE_SECONDS)

        # A student that misses its final fit is saved as it was fitted without the test rows.
        candidates = {student.result.number: student.to_candidate() for student in students}
        for plan, fit in zip(plans, fits[finalist_task_count:], strict=True):
            if fit:
                candidates[plan.result.number] = FittedCandidate(plan.result, _get_refit_result(fit))
        challengers = []
        for index, (student, holdout_task, _) in enumerate(finalists):
            challenger = self._complete_finalist(student, holdout_task, *fits[2 * index : 2 * index + 2])
            del candidates[student.result.number]
            challengers += [challenger] if challenger else []
        eligible = [best, *challengers, *filter(None, map(self._validate_candidate, candidates.values()))]
        best = self._select_best(best, challengers)
        by_number = {candidate.result.number: candidate for candidate in eligible}
        results = [candidate.result for candidate in eligible]
        alternatives = select_front_alternatives(self.penalty, best.result, results, self.max_front_size - 1)
        return best, [by_number[result.number] for result in alternatives]

    def _plan_final_fits(
        self, students: Sequence[ScoredStudent], fitted_numbers: set[int], budget: ComputeBudget
    ) -> list[_FinalFitPlan]:
        """Return the affordable final fits of the front, cheapest first, except those of `fitted_numbers`."""
        students_by_number = {student.result.number: student for student in students}
        results = [*self.trial_results, *(student.result for student in students)]
        front = self.penalty.get_pareto_front(self.penalty.rank_eligible(results))
        plans = []
        for result in subsample_front(front, self.max_front_size):
            if result.number in fitted_numbers:
                continue
            if self.distillation and result.distilled:
                student_task = self.distillation.create_final_task(students_by_number[result.number])
                plans.append(_FinalFitPlan(result, student_task, student_task.cost))
            else:
                task = RefitTask(result, "final", 0)
                plans.append(_FinalFitPlan(result, task, task.estimate_cost(self.evaluator)))
        plans.sort(key=lambda plan: (plan.result.distilled, plan.cost))
        if not budget.has_time_limit:
            return plans
        fraction = _FRONT_FRACTION_WITH_STUDENTS if students else _FRONT_FRACTION
        remaining_cost = fraction * budget.cost_per_worker * budget.worker_count
        affordable_plans = []
        for plan in plans:
            if plan.cost < remaining_cost:
                remaining_cost -= plan.cost
                affordable_plans.append(plan)
        return affordable_plans

    def _complete_finalist(
        self,
        student: ScoredStudent,
        holdout_task: StudentTask,
        holdout_fit: StudentFit | None,
        final_fit: StudentFit | None,
    ) -> TableCandidate | None:
        """Return `student` with those of its long fits that finished."""
        assert self.distillation
        if holdout_fit:
            student = self.distillation.score_student(holdout_task, holdout_fit)
        candidate = student.to_candidate()
        return self._validate_candidate(
            replace(candidate, final_fit=final_fit.fit) if final_fit else candidate
        )

    def _select_best(self, best_trial: TableCandidate, students: Sequence[TableCandidate]) -> TableCandidate:
        if not self.distillation or not students:
            return best_trial
        get_fitness = self.penalty.get_fitness
        student = min(students, key=lambda candidate: get_fitness(candidate.result))
        trial_fitness = get_fitness(best_trial.result) + self.distillation.estimate_selection_bias(
            best_trial.result
        )
        return student if get_fitness(student.result) < trial_fitness else best_trial

    def _validate_candidate(self, candidate: TableCandidate) -> TableCandidate | None:
        return validate_candidate(self.evaluator, self.penalty, candidate)


def _get_refit_result(fit: RefitResult | StudentFit) -> RefitResult:
    return fit.fit if isinstance(fit, StudentFit) else fit
