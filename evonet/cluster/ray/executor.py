"""The executor that runs tasks on a Ray cluster.

Ray's driver runs in a child process. Ray replaces signal handlers, reads its settings from the environment
at import, and exits its process when it loses the head, none of which may happen to evonet's caller.
"""

import itertools
import logging
import pickle
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import IO, Any

from evonet.cluster.errors import InfrastructureError, TaskCancelled, WorkerLostError
from evonet.cluster.executor import ProgressCallback, ProgressTask, Task
from evonet.cluster.ray import messages
from evonet.cluster.ray.environment import create_temporary_directory, prepare_driver_environment
from evonet.cluster.ray.serialization import serialize_shared

logger = logging.getLogger(__name__)

_STARTUP_SECONDS = 60.0  # added to the timeout, for importing Ray and starting a private cluster
_SCHEDULING_DELAY_SECONDS = 3.0  # by which a busy machine may delay the driver
_EXIT_SECONDS = 5.0
_WATCHDOG_INTERVAL_SECONDS = 0.25
_SUSPENSION_SECONDS = 1.0  # a longer watchdog interval means that this process was suspended
_DRIVER_LOG_FILE = "driver.log"


class RayExecutor:
    def __init__(
        self, cluster: str, max_workers: int | None, timeout: float, log_message: Callable[[str], None]
    ) -> None:
        """Start or join `cluster`, and wait for its first workers."""
        self.cluster_cpu_count = 0
        self.worker_count = 1
        self._cluster_name = (
            "the private Ray" if cluster == "local" else f"the Ray cluster (--cluster {cluster})"
        )
        self._timeout = timeout
        self._log_message = log_message
        self._task_numbers = itertools.count()
        self._lock = threading.Lock()
        self._pending: dict[int, tuple[Future[Any], ProgressCallback | None]] = {}
        self._failure: InfrastructureError | None = None
        self._ready = threading.Event()
        self._closed = threading.Event()
        self._status_deadline = time.monotonic() + _STARTUP_SECONDS + timeout
        self._outbox: SimpleQueue[object] = SimpleQueue()  # None closes the pipe
        self._temporary_directory = create_temporary_directory()
        with (self._temporary_directory / _DRIVER_LOG_FILE).open("wb") as log_file:
            self.driver_process = subprocess.Popen(
                [sys.executable, "-P", "-m", "evonet.cluster.ray.driver"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log_file,
                env=prepare_driver_environment(cluster, self._temporary_directory),
                start_new_session=True,  # after Ctrl-C the run still needs workers to save its best network
            )
        self._threads = [
            threading.Thread(target=self._write_messages, args=[self.driver_process.stdin], daemon=True),
            threading.Thread(target=self._read_messages, args=[self.driver_process.stdout], daemon=True),
            threading.Thread(target=self._run_watchdog, daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        try:
            config = messages.DriverConfig(cluster, max_workers, timeout, str(self._temporary_directory))
            self._outbox.put(config)
            self._ready.wait()
            if self._failure:
                raise self._failure
        except BaseException:
            self.close()
            raise

    def broadcast(self, shared: Any) -> None:
        self._outbox.put(messages.Broadcast(*serialize_shared(shared)))

    def submit[T](self, task: Task[T]) -> Future[T]:
        return self._submit(task, None)

    def submit_with_progress[T](self, task: ProgressTask[T], on_progress: ProgressCallback) -> Future[T]:
        return self._submit(task, on_progress)

    def cancel_all(self) -> None:
        self._outbox.put(messages.CancelAll())
        self._fail_pending_tasks(TaskCancelled())

    def close(self) -> None:
        self._closed.set()
        self.cancel_all()
        self._outbox.put(None)
        try:
            self.driver_process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:  # a private cluster's processes exit with the driver
            self.driver_process.kill()
            self.driver_process.wait()
        for thread in self._threads:
            thread.join()
        shutil.rmtree(self._temporary_directory, ignore_errors=True)

    def _submit[T](self, task: Callable[..., T], on_progress: ProgressCallback | None) -> Future[T]:
        number = next(self._task_numbers)
        pickled_task = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._failure:
                future.set_exception(self._failure)
            else:
                self._pending[number] = (future, on_progress)
                self._outbox.put(messages.SubmitTask(number, pickled_task, on_progress is not None))
        return future

    def _write_messages(self, pipe: IO[bytes]) -> None:
        """Write on a thread of its own, so that an interrupt cannot truncate a message."""
        is_closing = False
        while not is_closing:
            batch = [self._outbox.get()]
            batch.extend(self._outbox.get() for _ in range(self._outbox.qsize()))
            is_closing = any(message is None for message in batch)
            messages.send_messages(pipe, itertools.takewhile(lambda message: message is not None, batch))
        try:
            pipe.close()
        except BrokenPipeError:
            logger.debug("The driver exited before it had read every message.")

    def _read_messages(self, pipe: IO[bytes]) -> None:
        with pipe:
            for message in messages.receive_messages(pipe):
                self._handle_message(message)
        detail = "" if self._ready.is_set() else self._describe_driver_log()
        text = f"Lost {self._cluster_name}: its head, or its node on this machine, exited.{detail}"
        self._fail(InfrastructureError(text))

    def _handle_message(self, message: object) -> None:
        match message:
            case messages.TasksDone(replies):
                for number, reply in replies:
                    try:
                        result, error = pickle.loads(reply)
                    except Exception as unpickling_error:
                        self._complete_task(number, None, unpickling_error)
                    else:
                        self._complete_task(number, result, error)
            case messages.DriverStatus(cluster_cpu_count, worker_count, is_ready):
                self.cluster_cpu_count = cluster_cpu_count
                self.worker_count = max(1, worker_count)
                self._status_deadline = time.monotonic() + self._timeout + _SCHEDULING_DELAY_SECONDS
                if is_ready:
                    self._ready.set()
            case messages.TaskProgress(number, progress):
                _, on_progress = self._pending.get(number, (None, None))
                if on_progress:
                    on_progress(pickle.loads(progress))
            case messages.TaskLost(number, cause):
                self._complete_task(number, None, WorkerLostError(cause))
            case messages.LogMessage(text):
                self._log_message(text)
            case messages.DriverFailed(failure):
                self._fail(failure)

    def _run_watchdog(self) -> None:
        """Fail the executor when no status has arrived within the timeout."""
        previous_time = time.monotonic()
        while not self._closed.wait(_WATCHDOG_INTERVAL_SECONDS):
            now = time.monotonic()
            if now - previous_time > _SUSPENSION_SECONDS:
                self._status_deadline += now - previous_time
            elif now > self._status_deadline:
                self._fail(
                    InfrastructureError(
                        f"Lost the head of {self._cluster_name}: it has not answered for "
                        f"{self._timeout:g} s. Check that it is running and reachable."
                    )
                )
            previous_time = now

    def _describe_driver_log(self) -> str:
        try:
            lines = (self._temporary_directory / _DRIVER_LOG_FILE).read_text(errors="replace").splitlines()
        except OSError:  # the driver removes the directory when it exits normally
            return ""
        return f" Ray's last log line: {lines[-1]}" if lines else ""

    def _complete_task(self, number: int, result: Any, error: BaseException | None) -> None:
        with self._lock:
            future, _ = self._pending.pop(number, (None, None))
        if future is None:  # it was cancelled
            return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    def _fail_pending_tasks(self, error: BaseException) -> None:
        with self._lock:
            pending = self._pending
            self._pending = {}
        for future, _ in pending.values():
            future.set_exception(error)

    def _fail(self, error: InfrastructureError) -> None:
        with self._lock:
            self._failure = self._failure or error
        self._fail_pending_tasks(self._failure)
        self._ready.set()
