"""Trials with their refitted networks: the best one, and those of the Pareto front."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evonet.cluster.executor import Task
from evonet.engine.context import RunContext
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.nets.network import Network


@dataclass(frozen=True, eq=False)
class FittedCandidate[Fit]:
    """A trial with its fit on all rows and, if it gets a test loss, its fit without the test rows."""

    result: TrialResult
    final_fit: Fit
    holdout_fit: Fit | None = None


def update_size(result: TrialResult, network: Network, head_parameter_count: int) -> TrialResult:
    """Return `result` with the size of the refitted `network`, which may exceed that of the folds' fits."""
    parameter_count = network.parameter_count + head_parameter_count
    return replace(result, parameters=parameter_count, stored_rows=network.memorized_row_count)


def refit_first_eligible[Fit](
    context: RunContext[Any],
    ranked_results: Iterable[TrialResult],
    create_tasks: Callable[[TrialResult], Sequence[Task[Fit]]],
    validate: Callable[[FittedCandidate[Fit]], FittedCandidate[Fit] | None],
) -> FittedCandidate[Fit] | None:
    """Refit `ranked_results` in order, and return the first candidate that `validate` accepts.

    `create_tasks` returns the task of the holdout fit and that of the final fit.
    """
    for result in ranked_results:
        holdout_fit, final_fit = context.run_tasks(create_tasks(result), required_count=2)
        if holdout_fit is None or final_fit is None:
            continue
        if candidate := validate(FittedCandidate(result, final_fit, holdout_fit)):
            return candidate
    return None


def subsample_front(front: Sequence[TrialResult], max_count: int) -> list[TrialResult]:
    """Return at most `max_count` results, evenly spaced from the simplest to the most accurate."""
    count = max(0, min(max_count, len(front)))
    indices = np.linspace(0, len(front) - 1, count).round().astype(int)
    return [front[index] for index in indices]


def select_front_alternatives(
    penalty: Penalty, best: TrialResult, results: Iterable[TrialResult], max_count: int
) -> list[TrialResult]:
    """Return at most `max_count` eligible `results` that share the Pareto front with `best`.

    A result with a better fitness than `best` was rejected for selection bias or missed its refit. It is
    excluded, because it would contradict the choice of `best`.
    """
    best_fitness = penalty.get_fitness(best)
    runners_up = [
        result for result in penalty.rank_eligible(results) if penalty.get_fitness(result) > best_fitness
    ]
    front = penalty.get_pareto_front([best, *runners_up])
    return subsample_front([result for result in front if result is not best], max_count)
