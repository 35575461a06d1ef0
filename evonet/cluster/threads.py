"""The in-process executor. Kernels release the GIL, so threads use every core without copying data."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from evonet.cluster.errors import TaskCancelled
from evonet.cluster.executor import ProgressCallback, ProgressTask, Task, run_task


class ThreadExecutor:
    def __init__(self, worker_count: int) -> None:
        self.worker_count = worker_count
        self._pool = ThreadPoolExecutor(worker_count, "evonet")
        self._shared: Any = None
        self._cancelled = threading.Event()

    def broadcast(self, shared: Any) -> None:
        self._shared = shared

    def submit[T](self, task: Task[T]) -> Future[T]:
        return self._submit(task, None)

    def submit_with_progress[T](self, task: ProgressTask[T], on_progress: ProgressCallback) -> Future[T]:
        return self._submit(task, on_progress)

    def cancel_all(self) -> None:
        self._cancelled.set()
        self._cancelled = threading.Event()

    def close(self) -> None:
        self.cancel_all()
        self._pool.shutdown(cancel_futures=True)

    def _submit[T](self, task: Callable[..., T], on_progress: ProgressCallback | None) -> Future[T]:
        cancelled = self._cancelled

        def raise_if_cancelled() -> None:
            if cancelled.is_set():
                raise TaskCancelled

        return self._pool.submit(run_task, task, self._shared, raise_if_cancelled, on_progress)
