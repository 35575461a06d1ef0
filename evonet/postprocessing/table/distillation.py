"""A small search over the sizes, activations, inputs and lookups of MLPs that imitate the ensemble."""

import itertools
import math
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np

from evonet.engine.context import RunContext
from evonet.fitness.penalty import Penalty
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.postprocessing.budget import ComputeBudget
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.table.divergence import LossEstimator, compute_divergence
from evonet.postprocessing.table.refit import STAGES, TableCandidate
from evonet.postprocessing.table.student import StudentFit, StudentTask
from evonet.postprocessing.table.student_genomes import StudentSpace
from evonet.postprocessing.table.teacher import Teacher

_FIRST_STUDENT_NUMBER = 10**9  # keeps the students' numbers distinct from the trials'
_MAX_ROUND_SIZE_RANGE = (6, 64)  # between these, a round has a student for each worker
_MAX_ROUNDS = 12
_COST_PER_STUDENT_PAIR = 0.3
_ROUNDS_PER_ROOT_COST = 1.2
_ROUND_DEADLINE_FRACTION = 0.8
_TIME_LIMIT_TOLERANCE = 1.1
_PROPOSALS_PER_STUDENT = 4  # some proposals have been tried already
_PARENT_RANK_RATE = 1.2  # of the exponential distribution of a parent's rank
# A student whose loss exceeds its teacher's by these ratios lacks capacity: a wider one is tried next, or
# takes its place in the long training.
_GROWTH_LOSS_RATIO = 1.015
_FINALIST_GROWTH_LOSS_RATIO = 1.04
_MAX_FINALISTS = 16


@dataclass(frozen=True)
class ScoredStudent:
    result: TrialResult
    task: StudentTask
    student_fit: StudentFit

    def to_candidate(self) -> TableCandidate:
        """Return the student with its holdout fit in place of a final fit."""
        return FittedCandidate(self.result, self.student_fit.fit, self.student_fit.fit)


class DistillationSearch:
    """Proposes, trains and scores students of `teacher`."""

    def __init__(
        self, evaluator: TableEvaluator, space: SearchSpace, penalty: Penalty, teacher: Teacher
    ) -> None:
        self.students: list[ScoredStudent] = []
        self._evaluator = evaluator
        self._space = StudentSpace(space, teacher.members)
        self._penalty = penalty
        self._teacher = teacher
        self._rng = Random(evaluator.seed)
        self._numbers = itertools.count(_FIRST_STUDENT_NUMBER)
        self._loss_estimator = LossEstimator(evaluator.scorer, teacher.oof_predictions)

    def run_rounds(self, context: RunContext[Any], budget: ComputeBudget, fraction: float) -> None:
        """Spend `fraction` of `budget` on rounds of briefly trained students."""
        cost_per_worker = fraction * budget.cost_per_worker
        deadline = budget.get_deadline(fraction)
        max_round_size = int(np.clip(budget.worker_count, *_MAX_ROUND_SIZE_RANGE))
        pair_count = round(cost_per_worker * budget.worker_count / _COST_PER_STUDENT_PAIR)
        round_size = min(max_round_size, max(2, 2 * pair_count))
        tasks_per_worker = math.ceil(round_size / budget.worker_count)
        sequential_cost = cost_per_worker * min(budget.worker_count, _MAX_ROUND_SIZE_RANGE[0])
        round_count = int(np.clip(math.sqrt(sequential_cost) * _ROUNDS_PER_ROOT_COST, 1, _MAX_ROUNDS))
        task_cost = cost_per_worker / round_count / tasks_per_worker
        soft_targets = self._teacher.soft_targets["train_validation"]
        initial_genomes = self._space.make_initial_genomes()
        tried_genomes: set[Genome] = set()
        for remaining_rounds in range(round_count, 0, -1):
            proposals = initial_genomes
            if self.students:
                # A third of each round goes to the initial architectures until all have been tried.
                untried = [genome for genome in initial_genomes if genome not in tried_genomes]
                proposals = untried[: round_size // 3] + self._propose_offspring(round_size)
            genomes = [genome for genome in dict.fromkeys(proposals) if genome not in tried_genomes][
                :round_size
            ]
            tried_genomes.update(genomes)
            task_seconds = (deadline - context.clock.elapsed) / remaining_rounds / tasks_per_worker
            time_limit = _TIME_LIMIT_TOLERANCE * task_seconds
            tasks = [
                StudentTask.from_budget(self._evaluator, genome, soft_targets, task_cost, time_limit)
                for genome in genomes
            ]
            fits = context.run_tasks(tasks, budget.get_deadline(_ROUND_DEADLINE_FRACTION))
            self.students += [
                self.score_student(task, fit) for task, fit in zip(tasks, fits, strict=True) if fit
            ]
            budget.spend_cost(sum(min(task.cost, task_cost) for task in tasks))
            if context.clock.elapsed >= deadline:
                break

    def plan_finalists(
        self, budget: ComputeBudget, fraction: float
    ) -> list[tuple[ScoredStudent, StudentTask, StudentTask]]:
        """Return the fittest students, one for each two workers, with their long holdout and final fits."""
        eligible = [student for student in self._rank_students() if self._penalty.is_eligible(student.result)]
        finalists = eligible[: max(1, min(_MAX_FINALISTS, budget.worker_count // len(STAGES)))]
        cost, time_limit = budget.divide_among_tasks(fraction, len(STAGES) * max(1, len(finalists)))
        plans = []
        for student in finalists:
            genome = student.task.genome
            if self._get_loss_ratio(student) > _FINALIST_GROWTH_LOSS_RATIO:
                genome = self._space.grow_genome(genome)
            holdout_task, final_task = (
                StudentTask.from_budget(
                    self._evaluator,
                    genome,
                    self._teacher.soft_targets[stage],
                    cost,
                    time_limit,
                )
                for stage in STAGES
            )
            plans.append((student, replace(holdout_task, records_curve=True), final_task))
        return plans

    def create_final_task(self, student: ScoredStudent) -> StudentTask:
        """Return the task that repeats the brief training of `student` with the teacher of all rows."""
        return replace(student.task, soft_targets=self._teacher.soft_targets["final"], time_limit=math.inf)

    def score_student(self, task: StudentTask, student_fit: StudentFit) -> ScoredStudent:
        network = student_fit.fit.network
        result = TrialResult(
            next(self._numbers),
            task.genome,
            "complete",
            (self._loss_estimator.estimate_loss(student_fit.fit.divergence),),
            description=network.describe(),
            parameters=network.parameter_count + self._evaluator.head_parameter_count,
            hidden_units=network.hidden_unit_count,
            optimism=self._teacher.optimism,
            distilled=True,
            predictions=self._teacher.oof_predictions,
        )
        return ScoredStudent(result, task, student_fit)

    def estimate_selection_bias(self, trial: TrialResult) -> float:
        """Return the term to add to the fitness of the best `trial` before comparing it with a student.

        Among hundreds of trials, one fits the folds by chance. Scored like a student, by its divergence from
        the teacher, it loses that gain. It retains any gain beyond the sampling noise of the validation rows.
        """
        scorer = self._evaluator.scorer
        teacher_predictions = self._teacher.oof_predictions
        divergence = compute_divergence(
            scorer, trial.predictions, teacher_predictions, scorer.validation_rows
        )
        loss_floor = self._penalty.loss_floor
        gain = math.log(
            (self._loss_estimator.estimate_loss(divergence) + loss_floor) / (trial.loss + loss_floor)
        )
        return min(max(gain, 0.0), 1 / math.sqrt(scorer.validation_row_count))

    def _rank_students(self) -> list[ScoredStudent]:
        penalty = self._penalty
        return sorted(
            self.students,
            key=lambda student: (
                not penalty.is_eligible(student.result),
                penalty.get_fitness(student.result),
            ),
        )

    def _get_loss_ratio(self, student: ScoredStudent) -> float:
        return self._loss_estimator.compute_loss_ratio(student.student_fit.fit.divergence)

    def _propose_offspring(self, round_size: int) -> list[Genome]:
        """Return variations of the fittest students. Every third one drops its least important inputs."""
        ranked = self._rank_students()
        offspring = []
        if self._get_loss_ratio(ranked[0]) > _GROWTH_LOSS_RATIO:
            offspring.append(self._space.grow_genome(ranked[0].result.genome))
        for index in range(_PROPOSALS_PER_STUDENT * round_size):
            parent = ranked[min(int(self._rng.expovariate(_PARENT_RANK_RATE)), len(ranked) - 1)]
            genome = parent.result.genome
            if index % 3 == 0:
                offspring.append(
                    self._space.drop_inputs(genome, parent.student_fit.input_importance, self._rng)
                )
            else:
                offspring.append(self._space.mutate_genome(genome, self._rng))
        return offspring
