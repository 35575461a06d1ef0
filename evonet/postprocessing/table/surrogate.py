"""Replacing the ensemble's members that contain training rows by an MLP that imitates them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evonet.engine.context import RunContext
from evonet.fitness.table import Stage, TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.genome.space import SearchSpace
from evonet.postprocessing.budget import ComputeBudget
from evonet.postprocessing.table.ensemble import EnsembleMember, TableEnsemble
from evonet.postprocessing.table.refit import STAGES
from evonet.postprocessing.table.student import StudentTask
from evonet.postprocessing.table.student_genomes import StudentSpace
from evonet.postprocessing.table.synthetic import SyntheticDataSpec
from evonet.postprocessing.table.teacher import Teacher

_SURROGATE_NUMBER = -1  # no trial or student has it
_MIN_REPLACED_WEIGHT = 0.06  # members with less weight in total are just dropped
# A surrogate's error enters the ensemble's loss with the square of its weight, so its budget follows that.
_BUDGET_FRACTION_PER_WEIGHT = 0.7
_MAX_BUDGET_FRACTION = 0.4
_DEADLINE_FRACTION = 0.7
_MAX_REPLICAS = 4
_WEIGHT_FACTORS = (1.0, 0.7, 0.4, 0.15)  # a surrogate that imitates poorly gets less than the replaced weight


def replace_memorizing_members(
    context: RunContext[Any],
    evaluator: TableEvaluator,
    space: SearchSpace,
    members: Sequence[EnsembleMember],
    synthetic_data: Mapping[Stage, SyntheticDataSpec],
    budget: ComputeBudget,
) -> list[EnsembleMember]:
    """Return the `members` without training rows and, if it is fitted in time, a surrogate of the rest."""
    retained = [member for member in members if not member.has_memorized_rows]
    replaced = [member for member in members if member.has_memorized_rows]
    weight = sum(member.weight for member in replaced)
    if weight < _MIN_REPLACED_WEIGHT or not (teacher := Teacher.from_members(replaced, synthetic_data)):
        return retained
    genome = StudentSpace(space, replaced).make_wide_genome()
    fraction = min(_MAX_BUDGET_FRACTION, _BUDGET_FRACTION_PER_WEIGHT * weight)
    replica_count = max(1, min(_MAX_REPLICAS, budget.worker_count // len(STAGES)))
    cost, time_limit = budget.divide_among_tasks(fraction, replica_count * len(STAGES))
    tasks = [
        replace(
            StudentTask.from_budget(evaluator, genome, teacher.soft_targets[stage], cost, time_limit),
            replica=replica,
        )
        for stage in STAGES
        for replica in range(replica_count)
    ]
    student_fits = context.run_tasks(tasks, budget.get_deadline(_DEADLINE_FRACTION))
    budget.spend_cost(sum(task.cost for task in tasks))
    holdout_fits = tuple(student.fit for student in student_fits[:replica_count] if student)
    final_fits = tuple(student.fit for student in student_fits[replica_count:] if student)
    if not holdout_fits:
        return retained
    result = TrialResult(
        _SURROGATE_NUMBER, genome, "complete", distilled=True, predictions=teacher.oof_predictions
    )
    alternatives = [
        [*retained, EnsembleMember(result, factor * weight, holdout_fits, final_fits)]
        for factor in _WEIGHT_FACTORS
    ]
    return min(
        alternatives, key=lambda members: TableEnsemble.from_members(evaluator.scorer, members).cv_loss
    )
