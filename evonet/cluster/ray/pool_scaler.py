"""Adjusting a search's worker count as nodes and other searches arrive and leave."""

import time
from collections.abc import Callable

from evonet.cluster.errors import InfrastructureError
from evonet.cluster.ray import messages
from evonet.cluster.ray.actor_pool import ActorPool
from evonet.cluster.ray.connection import ClusterStatus
from evonet.cluster.ray.fair_share import ResourceRequest, compute_fair_share, count_workers_to_release

_BACKOFF_SECONDS = 2.0  # without starting workers, so that a waiting search gets the released CPUs
_WORKER_START_SECONDS = 15.0  # that a scheduled actor may need before its first reply
_STRAGGLER_SECONDS = 10.0  # that a run's start waits for further workers once one is ready


class PoolScaler:
    def __init__(
        self,
        search_id: str,
        config: messages.DriverConfig,
        pool: ActorPool,
        send_message: Callable[[object], None],
    ) -> None:
        self._search_id = search_id
        self._config = config
        self._pool = pool
        self._send_message = send_message
        self._initial_status: ClusterStatus | None = None
        self._is_ready = False
        self._has_reported_waiting = False
        self._has_seen_capacity = False
        self._reported_nodes: set[str] = set()
        self._backoff_end_time = 0.0
        now = time.monotonic()
        self._last_running_time = now  # when it last had a CPU, or was waiting for its turn
        self._last_balanced_time = now  # when it last had no workers to release
        self._last_unready_time = now  # when it last had no ready worker

    def get_request(self) -> ResourceRequest:
        """Return the current request, which desires no more workers than there have been tasks at once."""
        initial_cpu_count = self._initial_status.cpu_count if self._initial_status else 1
        useful_count = max(self._pool.peak_task_count, initial_cpu_count, 1)
        return ResourceRequest(
            self._search_id,
            desired_count=min(useful_count, self._config.max_workers or useful_count),
            started_count=self._pool.count_workers("pending", "preparing", "ready"),
            running_count=self._pool.count_workers("preparing", "ready"),
            may_scale_cluster=self._config.max_workers is not None and self._config.cluster != "local",
        )

    def update(self, status: ClusterStatus) -> None:
        """Resize the pool for `status`, and send the executor a `DriverStatus`."""
        self._initial_status = self._initial_status or status
        self._report_excluded_nodes()
        self._pool.check_heartbeats()
        self._resize_pool(status)
        self._check_starvation(status)
        now = time.monotonic()
        ready_count = self._pool.count_workers("ready")
        expected_count = min(self.get_request().started_count, self._initial_status.free_cpu_count)
        if not ready_count:
            self._last_unready_time = now
        elif ready_count >= expected_count or now - self._last_unready_time > _STRAGGLER_SECONDS:
            self._is_ready = True
        self._send_message(messages.DriverStatus(status.cpu_count, ready_count, self._is_ready))

    def _report_excluded_nodes(self) -> None:
        """Fail on an unusable node before the run starts. Only log one that joins later."""
        for node_id, reason in self._pool.excluded_nodes.items():
            if not self._is_ready:
                raise InfrastructureError(reason)
            if node_id not in self._reported_nodes:
                self._reported_nodes.add(node_id)
                self._send_message(messages.LogMessage(f"{reason} The run continues without that node."))

    def _resize_pool(self, status: ClusterStatus) -> None:
        now = time.monotonic()
        request = self.get_request()
        fair_share = compute_fair_share(status.cpu_count, request, status.other_requests)
        release_count = count_workers_to_release(request, status.other_requests)
        if not release_count:
            self._last_balanced_time = now
        if request.started_count > fair_share:
            self._pool.stop_workers(request.started_count - fair_share)
        elif now - self._last_balanced_time > self._config.timeout and self._pool.count_workers("ready"):
            self._pool.stop_workers(release_count, include_pending=False)
            self._last_balanced_time = now
            self._backoff_end_time = now + _BACKOFF_SECONDS
        elif any(worker.is_stopping for worker in self._pool.workers):
            self._backoff_end_time = now + _BACKOFF_SECONDS
        elif now >= self._backoff_end_time:
            for _ in range(fair_share - request.started_count):
                self._pool.start_worker()

    def _check_starvation(self, status: ClusterStatus) -> None:
        """Raise `InfrastructureError` once the search has had no CPU for the timeout."""
        now = time.monotonic()
        running_count = self.get_request().running_count
        if status.free_cpu_count or running_count:
            self._has_seen_capacity = True
        if running_count or any(worker.batch for worker in self._pool.workers):
            self._last_running_time = now
            self._has_reported_waiting = False
            return
        if any(other.running_count for other in status.other_requests) and not status.free_cpu_count:
            self._last_running_time = now  # other searches release workers after the timeout
            self._report_waiting("Waiting for other searches to release CPUs on the cluster.")
            return
        may_be_starting = self._has_seen_capacity and status.cpu_count > 0
        timeout = self._config.timeout + (_WORKER_START_SECONDS if may_be_starting else 0.0)
        waited_seconds = now - self._last_running_time
        if waited_seconds > timeout:
            raise InfrastructureError(
                f"The Ray cluster has had no free CPUs for {waited_seconds:.0f} s: "
                f"{_describe_shortage(status)}. "
                "Add a node or end other work, or wait longer with --cluster-timeout."
            )
        if not may_be_starting:
            self._report_waiting(f"Waiting for a free CPU on the cluster: {_describe_shortage(status)}.")

    def _report_waiting(self, text: str) -> None:
        if not self._has_reported_waiting:
            self._has_reported_waiting = True
            self._send_message(messages.LogMessage(text))


def _describe_shortage(status: ClusterStatus) -> str:
    if status.free_cpu_count:
        return "no worker starts on those that it has"
    return f"other work holds all {status.cpu_count}" if status.cpu_count else "none of its nodes has any"
