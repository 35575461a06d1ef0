"""The process that holds Ray's driver for one run. It exits when its standard input closes."""

import ctypes
import logging
import os
import shutil
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import IO, NoReturn

import psutil
from ray.exceptions import RayError

from evonet.cluster.errors import InfrastructureError
from evonet.cluster.ray import messages
from evonet.cluster.ray.actor_pool import ActorPool
from evonet.cluster.ray.connection import AutoscalerRequest, connect_to_cluster, exchange_status
from evonet.cluster.ray.fair_share import ResourceRequest
from evonet.cluster.ray.pool_scaler import PoolScaler

logger = logging.getLogger(__name__)

_STATUS_INTERVAL_SECONDS = 0.25
_WITHDRAW_TIMEOUT_SECONDS = 3.0  # the head may be unreachable
_PR_SET_CHILD_SUBREAPER = 36


class Driver:
    """An event loop. Other threads only queue calls for it."""

    def __init__(self, config: messages.DriverConfig, output_pipe: IO[bytes]) -> None:
        self._config = config
        self._output_pipe = output_pipe
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._outbox: list[object] = []
        self._autoscaler_request = AutoscalerRequest()

    def serve(self, inbox: Iterator[object]) -> NoReturn:
        threading.Thread(target=self._read_messages, args=[inbox], daemon=True).start()
        connect_to_cluster(self._config)
        _ignore_termination_signals()
        search_id = uuid.uuid4().hex
        self._pool = ActorPool(search_id, self._config.timeout, self._calls.put, self._outbox.append)
        self._scaler = PoolScaler(search_id, self._config, self._pool, self._outbox.append)
        threading.Thread(target=self._poll_status, daemon=True).start()
        while True:
            # Handling all queued calls before dispatching lets tasks that arrive together share a batch.
            for _ in range(max(1, self._calls.qsize())):
                self._calls.get()()
            self._pool.dispatch_tasks()
            messages.send_messages(self._output_pipe, self._outbox)
            self._outbox.clear()

    def _read_messages(self, inbox: Iterator[object]) -> None:
        for message in inbox:
            self._calls.put(partial(self._handle_message, message))
            del message  # a broadcast can be as large as the table
        self._exit()

    def _handle_message(self, message: object) -> None:
        match message:
            case messages.SubmitTask(number, task, sends_progress):
                self._pool.submit(number, task, sends_progress)
            case messages.Broadcast(payload, buffers):
                self._pool.broadcast(payload, buffers)
            case messages.CancelAll():
                self._pool.cancel_all()

    def _poll_status(self) -> None:
        """Query the head on a thread of its own, because the calls block while it is unreachable."""
        requests: SimpleQueue[ResourceRequest] = SimpleQueue()
        while True:
            self._calls.put(lambda: requests.put(self._scaler.get_request()))
            request = requests.get()
            try:
                status = exchange_status(request)
                self._calls.put(partial(self._scaler.update, status))
                self._autoscaler_request.update(request, status)
            except (RayError, ConnectionError) as error:  # the executor's watchdog enforces the timeout
                logger.warning("The head did not answer: %r", error)
            time.sleep(_STATUS_INTERVAL_SECONDS)

    def _exit(self) -> NoReturn:
        """Kill a private cluster's processes and exit. An existing cluster ends a driver's actors itself."""
        withdrawal = threading.Thread(target=self._autoscaler_request.withdraw, daemon=True)
        withdrawal.start()
        withdrawal.join(_WITHDRAW_TIMEOUT_SECONDS)
        # Suspend them all first: Ray would exit this process as soon as its node is gone.
        descendants: set[psutil.Process] = set()
        while new_descendants := set(psutil.Process().children(recursive=True)) - descendants:
            descendants |= new_descendants
            _signal_processes(new_descendants, signal.SIGSTOP)
        shutil.rmtree(self._config.temporary_directory, ignore_errors=True)
        _signal_processes(descendants, signal.SIGKILL)
        try:
            while True:
                os.wait()
        except ChildProcessError:
            os._exit(0)


def _signal_processes(processes: set[psutil.Process], signal_number: signal.Signals) -> None:
    for process in processes:
        try:
            process.send_signal(signal_number)
        except psutil.Error as error:
            logger.debug("Cannot send %s: %s", signal_number.name, error)


def _ignore_termination_signals() -> None:
    """Ray Jobs and SLURM signal every process of a job, but the run needs workers to save its result."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: None)


def main() -> None:
    if sys.platform == "linux":  # adopt orphans, which a container's first process may never reap
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    output_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Ray's own output goes to the log
    inbox = messages.receive_messages(os.fdopen(os.dup(0), "rb"))
    config = next(inbox)
    assert isinstance(config, messages.DriverConfig)
    try:
        Driver(config, output_pipe).serve(inbox)
    except Exception as error:
        logger.exception("The driver failed")
        failure = InfrastructureError(f"Ray failed: {error!r}")
        if isinstance(error, InfrastructureError):
            failure = error
        messages.send_messages(output_pipe, [messages.DriverFailed(failure)])
        threading.Event().wait()  # until the executor closes standard input


if __name__ == "__main__":
    main()
