"""The driver's queue of tasks, which it hands to workers in batches when they are short."""

import heapq
import math
from dataclasses import dataclass, field
from typing import Any

MAX_BATCH_SECONDS = 0.25  # after which a worker returns the rest of its batch, so a long task blocks none
_MAX_CALLS_PER_SECOND = 600  # to workers; each call costs the driver up to a millisecond
_MAX_BATCH_SIZE = 32
_DURATION_SMOOTHING = 0.02  # the weight of a new task in the moving average of durations


@dataclass(order=True)
class QueuedTask:
    number: int
    payload: bytes = field(compare=False)
    shared_reference: Any = field(compare=False)
    sends_progress: bool = field(default=False, compare=False)
    failed_attempts: int = field(default=0, compare=False)

    @property
    def runs_alone(self) -> bool:
        """Whether it may not share a batch. A retry runs alone, so that a crash has one suspect."""
        return self.sends_progress or self.failed_attempts > 0


class TaskQueue:
    """A priority queue by task number, so that a retried or returned task runs first."""

    def __init__(self) -> None:
        self._heap: list[QueuedTask] = []
        self._mean_seconds: float | None = None

    def __len__(self) -> int:
        return len(self._heap)

    def push(self, task: QueuedTask) -> None:
        heapq.heappush(self._heap, task)

    def clear(self) -> None:
        """Drop every task and the measured durations, since the next tasks may be of another kind."""
        self._heap.clear()
        self._mean_seconds = None

    def record_duration(self, seconds: float, task_count: int) -> None:
        """Record that `task_count` tasks took `seconds` together."""
        mean_seconds = seconds / task_count
        if self._mean_seconds is None:
            self._mean_seconds = mean_seconds
        weight = min(1.0, _DURATION_SMOOTHING * task_count)
        self._mean_seconds += weight * (mean_seconds - self._mean_seconds)

    def pop_batch(self, worker_count: int, idle_count: int) -> list[QueuedTask]:
        """Remove and return the tasks for one of `idle_count` idle workers, out of `worker_count`."""
        size = min(self._get_batch_size(worker_count), math.ceil(len(self._heap) / idle_count))
        batch = [heapq.heappop(self._heap)]
        first = batch[0]
        while len(batch) < size and not first.runs_alone:
            candidate = self._heap[0]
            if candidate.runs_alone or candidate.shared_reference is not first.shared_reference:
                break
            batch.append(heapq.heappop(self._heap))
        return batch

    def _get_batch_size(self, worker_count: int) -> int:
        """Return the smallest size at which the driver can keep `worker_count` workers busy."""
        if not self._mean_seconds:
            return 1
        tasks_per_second = worker_count / self._mean_seconds
        return min(math.ceil(tasks_per_second / _MAX_CALLS_PER_SECOND), _MAX_BATCH_SIZE)
