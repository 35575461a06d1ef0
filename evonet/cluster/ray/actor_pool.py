"""The driver's workers: dispatching tasks to them, monitoring them, and retrying after their loss."""

import itertools
import pickle
import time
from collections import Counter
from collections.abc import Buffer, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import ray
from ray.exceptions import OutOfMemoryError, RayTaskError

from evonet.cluster import version
from evonet.cluster.errors import InfrastructureError
from evonet.cluster.ray import messages
from evonet.cluster.ray import worker as worker_module
from evonet.cluster.ray.task_queue import MAX_BATCH_SECONDS, QueuedTask, TaskQueue

MAX_ATTEMPTS = 3  # so that a node's failure is not attributed to the task that ran on it
_PREPARE_TIMEOUT_SECONDS = 900.0  # a new node compiles the kernels first
_MAX_NODE_START_FAILURES = 3  # consecutive, after which the node is excluded
_MAX_ANONYMOUS_START_FAILURES = 30  # of workers that failed before they named their node
_HEARTBEATS_PER_TIMEOUT = 4

type WorkerPhase = Literal["pending", "preparing", "ready"]


@dataclass(eq=False)
class WorkerState:
    actor: Any
    phase: WorkerPhase = "pending"
    node_id: str = ""
    node_name: str = "a node"
    batch: list[QueuedTask] = field(default_factory=list)
    last_activity_time: float = field(default_factory=time.monotonic)
    awaits_heartbeat: bool = False
    is_suspect: bool = False  # its node has just lost a worker, so it gets no task until it replies
    is_stopping: bool = False  # it is removed when its batch ends


class ActorPool:
    """Every method runs on the driver's main thread, to which `schedule_call` passes a call from another."""

    def __init__(
        self,
        search_id: str,
        timeout: float,
        schedule_call: Callable[[Callable[[], None]], None],
        send_message: Callable[[object], None],
    ) -> None:
        self.workers: set[WorkerState] = set()
        self.excluded_nodes: dict[str, str] = {}  # the reason, by node id
        self.peak_task_count = 0  # the most tasks that were unfinished at once
        self._search_id = search_id
        self._timeout = timeout
        self._schedule_call = schedule_call
        self._send_message = send_message
        self._idle_workers: list[WorkerState] = []
        self._queue = TaskQueue()
        self._shared_reference = ray.put((pickle.dumps(None), list[Buffer]()))
        self._last_task_number = -1
        self._last_cancelled_number = -1
        self._max_batch_seconds = 0.0
        self._start_failure_counts: Counter[str] = Counter()
        self._actor_numbers = itertools.count()
        self._version = version.get_installed_version()
        for module in (version, worker_module):
            ray.cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
        self._actor_class: Any = ray.remote(worker_module.Worker)

    def count_workers(self, *phases: WorkerPhase) -> int:
        return sum(worker.phase in phases and not worker.is_stopping for worker in self.workers)

    def broadcast(self, payload: bytes, buffers: list[Buffer]) -> None:
        # Ray stores a PickleBuffer out of band, so workers map it instead of copying it.
        self._shared_reference = ray.put((payload, [pickle.PickleBuffer(buffer) for buffer in buffers]))

    def submit(self, number: int, payload: bytes, sends_progress: bool) -> None:
        """Queue a task. It starts at the next call of `dispatch_tasks`."""
        self._last_task_number = number
        self._queue.push(QueuedTask(number, payload, self._shared_reference, sends_progress))
        busy_count = len(self.workers) - len(self._idle_workers)
        self.peak_task_count = max(self.peak_task_count, len(self._queue) + busy_count)

    def cancel_all(self) -> None:
        self._queue.clear()
        for worker in self.workers:
            if worker.batch and worker.batch[-1].number > self._last_cancelled_number:
                worker.actor.cancel_through.remote(self._last_task_number)
        self._last_cancelled_number = self._last_task_number

    def dispatch_tasks(self) -> None:
        while self._queue:
            worker = next((idle for idle in reversed(self._idle_workers) if not idle.is_suspect), None)
            if worker is None:
                return
            worker.batch = self._queue.pop_batch(len(self.workers), len(self._idle_workers))
            worker.last_activity_time = time.monotonic()
            self._idle_workers.remove(worker)
            tasks = [(task.number, task.payload, task.sends_progress) for task in worker.batch]
            reply = worker.actor.run_batch.remote(
                tasks, [worker.batch[0].shared_reference], MAX_BATCH_SECONDS
            )
            self._await_reply(worker, reply, self._on_batch_done)

    def start_worker(self) -> None:
        selector = (
            {"ray.io/node-id": f"!in({','.join(self.excluded_nodes)})"} if self.excluded_nodes else None
        )
        name = f"{self._search_id}/{next(self._actor_numbers)}"
        options = self._actor_class.options(name=name, num_cpus=1, max_concurrency=2, label_selector=selector)
        worker = WorkerState(options.remote())
        self.workers.add(worker)
        self._await_reply(worker, worker.actor.get_node_info.remote(), self._on_node_info)

    def stop_workers(self, count: int, include_pending: bool = True) -> None:
        """Stop the `count` least useful workers. A busy one finishes its batch first."""
        candidates = [
            worker
            for worker in self.workers
            if not worker.is_stopping and (include_pending or worker.phase != "pending")
        ]
        candidates.sort(key=lambda item: (item.phase != "pending", item.phase == "ready", bool(item.batch)))
        for worker in candidates[:count]:
            worker.is_stopping = True
            if not worker.batch:
                self._remove_worker(worker)

    def check_heartbeats(self) -> None:
        """Remove hung or unreachable workers, and poll for heartbeats and progress. Call it periodically."""
        now = time.monotonic()
        for worker in list(self.workers):
            inactive_seconds = now - worker.last_activity_time
            if worker.phase == "preparing" and inactive_seconds > _PREPARE_TIMEOUT_SECONDS:
                self._on_worker_lost(worker, "never became ready")
            elif worker.phase != "ready":
                continue
            elif inactive_seconds > self._get_heartbeat_timeout(worker):
                self._on_worker_lost(worker, f"hung or was unreachable for {inactive_seconds:.0f} s")
            elif not worker.awaits_heartbeat and (
                worker.is_suspect
                or inactive_seconds > self._timeout / _HEARTBEATS_PER_TIMEOUT
                or any(task.sends_progress for task in worker.batch)
            ):
                worker.awaits_heartbeat = True
                self._await_reply(worker, worker.actor.get_heartbeat.remote(), self._on_heartbeat)

    def _get_heartbeat_timeout(self, worker: WorkerState) -> float:
        """Return the seconds without activity after which `worker` counts as hung.

        On a large table a kernel runs long between cancellation checks, so the timeout grows with the
        longest completed batch and with the current task's failed attempts.
        """
        failed_attempts = worker.batch[0].failed_attempts if worker.batch else 0
        return max(2 * self._timeout, 3 * self._max_batch_seconds) * (1 + failed_attempts)

    def _await_reply(
        self, worker: WorkerState, reference: Any, on_reply: Callable[[WorkerState, Any], None]
    ) -> None:
        def handle_reply(future: Any, _reference: Any) -> None:  # the argument keeps the reference alive
            if worker not in self.workers:
                return
            if error := future.exception():
                self._on_worker_lost(worker, _describe_worker_error(error))
            else:
                worker.is_suspect = False
                on_reply(worker, future.result())

        reference.future().add_done_callback(
            lambda future: self._schedule_call(partial(handle_reply, future, reference))
        )

    def _on_node_info(self, worker: WorkerState, node_info: tuple[str, str, str]) -> None:
        worker.node_id, worker.node_name, node_version = node_info
        worker.phase = "preparing"
        worker.last_activity_time = time.monotonic()
        if node_version == self._version:
            self._await_reply(worker, worker.actor.prepare.remote(), lambda *_: self._on_idle(worker))
        else:
            self._remove_worker(worker)
            self.excluded_nodes[worker.node_id] = (
                f"The node {worker.node_name} has {node_version}, and this machine has {self._version}. "
                "Install the same version on every node."
            )

    def _on_idle(self, worker: WorkerState) -> None:
        worker.phase = "ready"
        worker.batch = []
        worker.last_activity_time = time.monotonic()
        self._start_failure_counts.pop(worker.node_id, None)
        if worker.is_stopping:
            self._remove_worker(worker)
        else:
            self._idle_workers.append(worker)

    def _on_heartbeat(self, worker: WorkerState, heartbeat: tuple[float, list[tuple[int, bytes]]]) -> None:
        inactive_seconds, progress = heartbeat
        worker.awaits_heartbeat = False
        worker.last_activity_time = max(worker.last_activity_time, time.monotonic() - inactive_seconds)
        for number, message in progress:
            self._send_message(messages.TaskProgress(number, message))

    def _on_batch_done(self, worker: WorkerState, result: tuple[list[bytes], float]) -> None:
        # The worker measures the time: the driver's own backlog would make tasks look long, and unbatch them.
        replies, seconds = result
        self._max_batch_seconds = max(self._max_batch_seconds, seconds)
        if worker.batch[0].number > self._last_cancelled_number:
            self._queue.record_duration(seconds, len(replies))
            numbers = [task.number for task in worker.batch]
            self._send_message(messages.TasksDone(list(zip(numbers, replies, strict=False))))
            for unstarted_task in worker.batch[len(replies) :]:
                self._queue.push(unstarted_task)
        self._on_idle(worker)

    def _on_worker_lost(self, worker: WorkerState, cause: str) -> None:
        self._remove_worker(worker)
        if worker.phase != "ready":
            self._on_start_failure(worker, cause)
            return
        self._send_message(messages.LogMessage(f"A worker on {worker.node_name} {cause}. Replacing it."))
        for other in self.workers:
            if other.node_id == worker.node_id:
                other.is_suspect = True
        for task in worker.batch:
            if task.number <= self._last_cancelled_number:
                continue
            task.failed_attempts += 1
            if task.failed_attempts < MAX_ATTEMPTS:
                self._queue.push(task)
            else:
                text = f"its worker {cause}, on the last of {MAX_ATTEMPTS} attempts"
                self._send_message(messages.TaskLost(task.number, text))

    def _on_start_failure(self, worker: WorkerState, cause: str) -> None:
        self._start_failure_counts[worker.node_id] += 1
        failure_count = self._start_failure_counts[worker.node_id]
        reason = f"Workers cannot start on {worker.node_name}: the last one {cause}."
        if worker.node_id and failure_count >= _MAX_NODE_START_FAILURES:
            self.excluded_nodes[worker.node_id] = reason
        elif failure_count >= _MAX_ANONYMOUS_START_FAILURES and not self.count_workers("ready"):
            raise InfrastructureError(reason)

    def _remove_worker(self, worker: WorkerState) -> None:
        self.workers.discard(worker)
        if worker in self._idle_workers:
            self._idle_workers.remove(worker)
        ray.kill(worker.actor)


def _describe_worker_error(error: BaseException) -> str:
    if isinstance(error, OutOfMemoryError) or "low on memory" in str(error):
        return "ran out of memory"
    if isinstance(error, RayTaskError):
        return f"failed with {error.cause!r}"
    return "died with its node" if "node has died" in str(error) else "crashed, or lost its connection"
