"""The worker: a Ray actor that holds one CPU and the broadcast object, and runs one task at a time.

This module and `version` are pickled by value and import the rest of evonet only inside methods, so that
a node with another version, or with none, can still identify itself.
"""

import pickle
import socket
import time
import traceback
from typing import Any

import ray

from evonet.cluster.version import get_installed_version


class Worker:
    """`get_heartbeat` and `cancel_through` run on a second thread while a task runs."""

    def __init__(self) -> None:
        self._shared: Any = None
        self._shared_reference: Any = None
        self._last_cancelled_number = -1
        self._last_activity_time: float | None = None  # the running task's last cancellation check
        self._progress: list[tuple[int, Any]] = []  # the latest message, if it is undelivered

    def get_node_info(self) -> tuple[str, str, str]:
        """Return the node's id, its display name, and its version of evonet."""
        address = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        node_id = ray.get_runtime_context().get_node_id()
        return node_id, f"{socket.gethostname()} ({address})", get_installed_version()

    def prepare(self) -> None:
        """Import and compile what most tasks need, before the run's clock starts."""
        from threadpoolctl import threadpool_limits

        import evonet.fitness.table  # noqa: F401
        from evonet.nets.warm_up import compile_kernels

        compile_kernels()
        threadpool_limits(1)

    def run_batch(
        self, tasks: list[tuple[int, bytes, bool]], shared_reference: list[Any], max_seconds: float
    ) -> tuple[list[bytes], float]:
        """Run `tasks` in order, starting none after `max_seconds`. Return their replies and total seconds.

        Each task is its number, its pickle, and whether it sends progress. `shared_reference` wraps an object
        reference in a list, so that Ray does not resolve it for every call.
        """
        from evonet.cluster.ray.serialization import deserialize_shared

        if self._shared_reference != shared_reference[0]:
            self._shared = deserialize_shared(*ray.get(shared_reference[0]))
            self._shared_reference = shared_reference[0]
        start_time = time.monotonic()
        replies = []
        for number, task, sends_progress in tasks:
            replies.append(self._run_task(number, task, sends_progress))
            if time.monotonic() - start_time > max_seconds:
                break
        return replies, time.monotonic() - start_time

    def cancel_through(self, number: int) -> None:
        """Cancel every task up to and including `number`."""
        self._last_cancelled_number = max(self._last_cancelled_number, number)

    def get_heartbeat(self) -> tuple[float, list[tuple[int, bytes]]]:
        """Return the seconds since the running task's last cancellation check, and any new progress."""
        last_activity_time = self._last_activity_time
        inactive_seconds = 0.0 if last_activity_time is None else time.monotonic() - last_activity_time
        progress = self._progress
        self._progress = []
        return inactive_seconds, [(number, pickle.dumps(message)) for number, message in progress]

    def _run_task(self, number: int, task: bytes, sends_progress: bool) -> bytes:
        """Return a pickled pair of the result and the exception, one of which is None."""
        from evonet.cluster.errors import TaskCancelled
        from evonet.cluster.executor import run_task

        def raise_if_cancelled() -> None:
            self._last_activity_time = time.monotonic()
            if number <= self._last_cancelled_number:
                raise TaskCancelled

        def send_progress(message: Any) -> None:
            self._progress = [(number, message)]

        try:
            callback = send_progress if sends_progress else None
            result = run_task(pickle.loads(task), self._shared, raise_if_cancelled, callback)
            return pickle.dumps((result, None), pickle.HIGHEST_PROTOCOL)
        except (Exception, TaskCancelled) as error:
            return _serialize_error(error)
        finally:
            self._last_activity_time = None


def _serialize_error(error: BaseException) -> bytes:
    """Pickle `error` as a reply, with its traceback as a note, because pickling drops tracebacks."""
    note = f"On the worker at {socket.gethostname()}:\n{''.join(traceback.format_exception(error))}"
    error.add_note(note)
    try:
        return pickle.dumps((None, error))
    except Exception:
        substitute = RuntimeError(repr(error))
        substitute.add_note(note)
        return pickle.dumps((None, substitute))
