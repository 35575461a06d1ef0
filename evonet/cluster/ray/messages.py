"""The messages between `RayExecutor` and its driver process, pickled on a pair of pipes.

Tasks, results and the broadcast object stay serialized in the driver, which loads no numerical code.
"""

import logging
import pickle
from collections.abc import Buffer, Iterable, Iterator
from typing import IO, NamedTuple

from evonet.cluster.errors import InfrastructureError

logger = logging.getLogger(__name__)


# From the executor to the driver.


class DriverConfig(NamedTuple):
    """The first message."""

    cluster: str
    max_workers: int | None
    timeout: float
    temporary_directory: str  # removed by whichever process ends last


class Broadcast(NamedTuple):
    payload: bytes
    buffers: list[Buffer]  # the payload's out-of-band arrays


class SubmitTask(NamedTuple):
    number: int
    task: bytes
    sends_progress: bool


class CancelAll(NamedTuple):
    pass


# From the driver to the executor.


class DriverStatus(NamedTuple):
    """Sent after each reply of the head node, so its absence means that the head is lost."""

    cluster_cpu_count: int
    worker_count: int
    is_ready: bool  # whether the initial workers have started


class TasksDone(NamedTuple):
    replies: list[tuple[int, bytes]]  # by task number, a pickled pair of the result and the exception


class TaskProgress(NamedTuple):
    number: int
    message: bytes


class TaskLost(NamedTuple):
    number: int
    cause: str


class LogMessage(NamedTuple):
    text: str


class DriverFailed(NamedTuple):
    error: InfrastructureError


def send_messages(pipe: IO[bytes], messages: Iterable[object]) -> None:
    try:
        for message in messages:
            pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()
    except BrokenPipeError:
        logger.debug("The peer has exited; the reader of the opposite pipe handles that.")


def receive_messages(pipe: IO[bytes]) -> Iterator[object]:
    """Yield messages until the peer closes the pipe or exits."""
    try:
        while True:
            yield pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError) as error:
        logger.debug("The pipe has ended: %r", error)
