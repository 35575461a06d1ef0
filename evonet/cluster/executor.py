"""The `Executor` protocol and its task types."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

import numpy as np

type ProgressCallback = Callable[[Any], None]
# A picklable callable of the broadcast object and `raise_if_cancelled`, which it must call often.
type Task[T] = Callable[[Any, Callable[[], None]], T]
# A task that also takes `send_progress`, which accepts any picklable message.
type ProgressTask[T] = Callable[[Any, Callable[[], None], ProgressCallback], T]


class Executor(Protocol):
    @property
    def worker_count(self) -> int:
        """The number of tasks that can currently run at once."""

    def broadcast(self, shared: Any) -> None:
        """Pass `shared` to every task submitted later. It is transferred to each worker once."""

    def submit[T](self, task: Task[T]) -> Future[T]:
        """Queue `task`. Tasks start in submission order.

        The future raises the task's exception, or `InfrastructureError` if the executor has failed.
        """

    def submit_with_progress[T](self, task: ProgressTask[T], on_progress: ProgressCallback) -> Future[T]:
        """Queue `task`, and call `on_progress` on another thread with the messages that it sends.

        A message may be superseded by a later one before it is delivered.
        """

    def cancel_all(self) -> None:
        """Cancel every unfinished task, without waiting for it."""

    def close(self) -> None:
        """Cancel all tasks, and end the executor's threads and processes."""


def run_task[T](
    task: Callable[..., T],
    shared: Any,
    raise_if_cancelled: Callable[[], None],
    send_progress: ProgressCallback | None = None,
) -> T:
    """Run `task` on the calling worker. `send_progress` is given for a `ProgressTask` only."""
    raise_if_cancelled()
    with np.errstate(all="ignore"):  # divergence is reported in the task's result
        if send_progress is None:
            return task(shared, raise_if_cancelled)
        return task(shared, raise_if_cancelled, send_progress)
