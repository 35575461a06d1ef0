"""The compute budget of finalization, in the cost units of the families' estimates."""

import math
from dataclasses import dataclass
from typing import Any

from evonet.engine.clock import Clock
from evonet.engine.context import RunContext
from evonet.search.study import Study

# Time reserved for building the summary and writing the files.
_RESERVED_SECONDS = 0.04
_RESERVED_FRACTION = 0.004
_MAX_RESERVED_FRACTION = 0.2
_TASK_OVERHEAD_SECONDS = 0.02
# Without a time limit the plan must not depend on the machine.
_UNTIMED_WORKER_COUNT = 2
# A search that used less than this fraction of its time ended by its trial count or by stalling.
_EARLY_END_FRACTION = 0.95


@dataclass
class ComputeBudget:
    """The remaining time at the measured speed or, without a time limit, a fraction of the search's cost."""

    clock: Clock
    worker_count: int
    cost_per_second: float  # on one worker
    max_cost_per_worker: float
    reserved_seconds: float = _RESERVED_SECONDS

    @classmethod
    def from_study(
        cls, context: RunContext[Any], study: Study, finalization_fraction: float
    ) -> ComputeBudget:
        """Return the budget after `study`, if finalization takes `finalization_fraction` of the whole run."""
        clock = context.clock
        total_cost = finalization_fraction / (1 - finalization_fraction) * study.total_cost
        if clock.limit == math.inf:
            return cls(clock, _UNTIMED_WORKER_COUNT, 1.0, total_cost / _UNTIMED_WORKER_COUNT)
        timed_results = [result for result in study.results if result.status != "failed"]
        timed_cost = sum(result.cost for result in timed_results)
        cost_per_second = timed_cost / sum(result.seconds for result in timed_results)
        worker_count = context.executor.worker_count
        has_ended_early = clock.elapsed < _EARLY_END_FRACTION * (1 - finalization_fraction) * clock.limit
        max_cost_per_worker = total_cost / worker_count if has_ended_early else math.inf
        return cls(clock, worker_count, cost_per_second, max_cost_per_worker)

    @property
    def has_time_limit(self) -> bool:
        return self.clock.limit < math.inf

    @property
    def remaining_seconds(self) -> float:
        end_time = self.clock.limit * (1 - _RESERVED_FRACTION) - self.reserved_seconds
        return max(0.0, end_time - self.clock.elapsed)

    @property
    def cost_per_worker(self) -> float:
        """The cost that each worker can still spend."""
        return max(0.0, min(self.max_cost_per_worker, self.remaining_seconds * self.cost_per_second))

    def get_deadline(self, fraction: float) -> float:
        """Return the clock time at which `fraction` of the remaining seconds has elapsed."""
        return self.clock.elapsed + fraction * self.remaining_seconds

    def divide_among_tasks(self, fraction: float, task_count: int) -> tuple[float, float]:
        """Return the cost and seconds of each of `task_count` tasks that share `fraction` of the budget."""
        tasks_per_worker = math.ceil(task_count / self.worker_count)
        seconds = fraction * self.remaining_seconds - _TASK_OVERHEAD_SECONDS
        return fraction * self.cost_per_worker / tasks_per_worker, seconds / tasks_per_worker

    def reserve_cost(self, cost: float) -> None:
        """Set aside the time for work of this `cost` that follows the last task."""
        self.reserved_seconds += min(
            cost / self.cost_per_second, _MAX_RESERVED_FRACTION * self.remaining_seconds
        )

    def spend_cost(self, total_cost: float) -> None:
        """Subtract `total_cost`, divided evenly among the workers."""
        self.max_cost_per_worker -= total_cost / self.worker_count
