"""Selecting an ensemble that fits in the compute budget, and the refits that it needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats
from evonet.fitness.penalty import Penalty
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.nets.preprocessing.encoding import is_high_cardinality
from evonet.postprocessing.ensemble_selection import (
    INITIAL_TRIAL_COUNT,
    compute_ensemble_weights,
    select_ensemble_pool,
)
from evonet.postprocessing.table.refit import STAGES, RefitTask, TableCandidate
from evonet.postprocessing.table.synthetic import SyntheticDataSpec

_POOL_SIZE_PER_FAMILY = 8
_MAX_LOG_LOSS_EXCESS = 0.8
_MAX_MEMBERS = 12
# The limit on members plus replicas rises from the first value to the second with the worker count.
_MAX_NETWORK_RANGE = (32, 96)
_MIN_REPLICA_WEIGHT = 0.64  # relative to an equal weight for each of the most networks allowed
# Relative to one worker's budget: the cost of a member's two refits, and the cost limit of each.
_MAX_MEMBER_COST_RATIO = 1.3
_REFITS_PER_WORKER = 3
# With distillation, the budget is divided between the refits and labelling the synthetic rows.
_REFIT_FRACTION = 0.7
_LABELLING_FRACTION = 0.3
_MIN_SYNTHETIC_ROWS = 3000
# Beyond a labelling budget of `_BASE_LABELLING_COST`, these two limits grow with its square root.
_MAX_SYNTHETIC_ROWS = 120_000
_MAX_SYNTHETIC_ELEMENTS = 1.2e7
_BASE_LABELLING_COST = 2.0
_MAX_SYNTHETIC_GROWTH = 4.0
_GENERATION_COST_PER_ROW = 2e-6
_ENCODING_COST_PER_ELEMENT = 1e-7


@dataclass(frozen=True, eq=False)
class EnsemblePlan:
    members: tuple[TrialResult, ...]
    weights: tuple[float, ...]
    tasks: tuple[RefitTask, ...]


def plan_ensemble(
    evaluator: TableEvaluator,
    penalty: Penalty,
    results: Sequence[TrialResult],
    best: TableCandidate,
    cost_per_worker: float,
    worker_count: int,
    relevance: Floats | None,
) -> EnsemblePlan:
    """Select members among `results` whose refits cost each of `worker_count` workers `cost_per_worker`.

    The fits of `best` are reused. With `relevance` [inputs], every fit also labels synthetic rows.
    """
    cost_limit = cost_per_worker / _REFITS_PER_WORKER

    def create_tasks(result: TrialResult) -> list[RefitTask]:
        fits = (best.holdout_fit, best.final_fit) if result.number == best.result.number else (None, None)
        return [
            RefitTask(result, stage, cost_limit, existing_fit=fit)
            for stage, fit in zip(STAGES, fits, strict=True)
        ]

    def estimate_member_cost(result: TrialResult) -> float:
        return sum(task.estimate_cost(evaluator) for task in create_tasks(result))

    pool = _select_pool(penalty, results)
    max_member_cost = _MAX_MEMBER_COST_RATIO * cost_per_worker
    members = [result for result in pool if estimate_member_cost(result) <= max_member_cost]
    members = members or [min(pool, key=estimate_member_cost)]
    refit_budget = cost_per_worker * worker_count * (1 if relevance is None else _REFIT_FRACTION)
    while True:
        weights = compute_ensemble_weights(evaluator.scorer, members, evaluator.seed)
        members = [member for member, weight in zip(members, weights, strict=True) if weight]
        weights = weights[weights > 0]
        costs = np.array([estimate_member_cost(member) for member in members])
        if len(members) == 1 or (len(members) <= _MAX_MEMBERS and costs.sum() <= refit_budget):
            break
        value_per_cost = weights**2 / (costs + refit_budget / _MAX_MEMBERS)
        retained_count = max(1, min(_MAX_MEMBERS, len(members) * 3 // 4))
        members = [members[index] for index in np.argsort(-value_per_cost, kind="stable")[:retained_count]]
    tasks = [task for member in members for task in create_tasks(member)]
    max_network_count = int(np.clip(worker_count, *_MAX_NETWORK_RANGE))
    # The kernel networks' part of the remainder is left to the students, which imitate them with difficulty.
    mlp_weight = weights[[member.genome.family == "mlp" for member in members]].sum()
    replica_budget = (refit_budget - costs.sum()) * mlp_weight**2
    tasks += _plan_replicas(evaluator, members, weights, cost_limit, replica_budget, max_network_count)
    if relevance is not None:
        labelling_budget = _LABELLING_FRACTION * cost_per_worker * worker_count
        tasks = _add_synthetic_data(evaluator, tasks, relevance, labelling_budget)
    # Longest first, so that no worker starts a long task last.
    tasks.sort(key=lambda task: (task.replica > 0, not task.existing_fit, -task.estimate_cost(evaluator)))
    return EnsemblePlan(tuple(members), tuple(weights.tolist()), tuple(tasks))


def _select_pool(penalty: Penalty, results: Sequence[TrialResult]) -> list[TrialResult]:
    complete_results = [result for result in results if result.status == "complete"]
    return select_ensemble_pool(
        penalty,
        complete_results,
        [result for result in complete_results if result.number < INITIAL_TRIAL_COUNT],
        get_group=lambda result: result.genome.family,
        count_per_group=_POOL_SIZE_PER_FAMILY,
        max_log_loss_excess=_MAX_LOG_LOSS_EXCESS,
    )


def _plan_replicas(
    evaluator: TableEvaluator,
    members: list[TrialResult],
    weights: Floats,
    cost_limit: float,
    budget: float,
    max_network_count: int,
) -> list[RefitTask]:
    """Spend `budget` on further fits of the MLP members, which average out their random initialization."""
    tasks: list[RefitTask] = []
    fit_counts = {index: 1 for index, member in enumerate(members) if member.genome.family == "mlp"}
    while fit_counts and len(members) + len(tasks) < max_network_count:
        index = max(fit_counts, key=lambda index: weights[index] / fit_counts[index])
        task = RefitTask(members[index], "final", cost_limit, replica=fit_counts[index])
        budget -= task.estimate_cost(evaluator)
        if budget < 0 or weights[index] / fit_counts[index] < _MIN_REPLICA_WEIGHT / max_network_count:
            break
        tasks.append(task)
        fit_counts[index] += 1
    return tasks


def _add_synthetic_data(
    evaluator: TableEvaluator, tasks: Sequence[RefitTask], relevance: Floats, budget: float
) -> list[RefitTask]:
    """Return `tasks` with as many synthetic rows to label as `budget` covers."""
    genomes = {task.result.genome for task in tasks}
    columns = evaluator.schema.inputs
    inputs = sorted({column for genome in genomes for column in genome.inputs})
    crossed_inputs = {key.column for genome in genomes for cross in genome.crosses for key in cross}
    perturbed_inputs = tuple(
        index
        for index in inputs
        if index not in crossed_inputs
        and columns[index].kind != "text"
        and not is_high_cardinality(columns[index])
    )
    feature_count = evaluator.get_shape(inputs).feature_count
    prediction_cost = sum(evaluator.estimate(task.result.genome).row_cost for task in tasks)
    row_cost = prediction_cost + _GENERATION_COST_PER_ROW + _ENCODING_COST_PER_ELEMENT * feature_count
    growth = np.clip(math.sqrt(budget / _BASE_LABELLING_COST), 1, _MAX_SYNTHETIC_GROWTH)
    max_rows = growth * min(_MAX_SYNTHETIC_ROWS, _MAX_SYNTHETIC_ELEMENTS / max(feature_count, len(columns)))
    row_count = int(np.clip(budget / row_cost, min(_MIN_SYNTHETIC_ROWS, max_rows), max_rows))
    if not perturbed_inputs:  # further rows would be copies, also of the held-out ones
        row_count = min(row_count, len(evaluator.get_train_rows("train_validation")))
    specs = {stage: SyntheticDataSpec(stage, row_count, perturbed_inputs, relevance) for stage in STAGES}
    return [replace(task, synthetic_data=specs[task.stage]) for task in tasks]
