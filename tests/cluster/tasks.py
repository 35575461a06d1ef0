"""Tasks for any executor. Workers import them from this module."""

import os
import resource
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_info


@dataclass
class Multiply:
    factor: float

    def __call__(self, shared, raise_if_cancelled):
        return self.factor * shared["value"]


def count_calls(shared, raise_if_cancelled):
    shared["call_count"] = shared.get("call_count", 0) + 1
    return shared["call_count"]


def raise_error(shared, raise_if_cancelled):
    raise ArithmeticError("diverged")


def count_blas_threads(shared, raise_if_cancelled):
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def inspect_arrays(arrays, raise_if_cancelled):
    """Return each array's sum, whether it is writable, and the permissions of its memory mapping."""
    mappings = [line.split()[:2] for line in Path("/proc/self/maps").read_text().splitlines()]

    def get_permissions(address):
        for address_range, permissions in mappings:
            start, end = (int(text, 16) for text in address_range.split("-"))
            if start <= address < end:
                return permissions
        return None

    return [(array.sum(), array.flags.writeable, get_permissions(array.ctypes.data)) for array in arrays]


@dataclass
class RunUntilCancelled:
    state_path: Path

    def __call__(self, shared, raise_if_cancelled):
        self.state_path.write_text("started")
        try:
            while True:
                raise_if_cancelled()
                time.sleep(0.01)
        finally:
            self.state_path.write_text("ended")


def send_step_counts(shared, raise_if_cancelled, send_progress):
    for step in range(10**6):
        raise_if_cancelled()
        send_progress(step)
        time.sleep(0.01)


@dataclass
class FailWorker:
    """Ends or hangs its worker on the first `failure_count` attempts, then returns the attempt count."""

    failure_mode: str
    attempts_path: Path
    failure_count: int = 1

    def __call__(self, shared, raise_if_cancelled):
        with self.attempts_path.open("a") as file:
            file.write("x")
        if (attempt_count := self.attempts_path.stat().st_size) > self.failure_count:
            return attempt_count
        if self.failure_mode == "hang":
            time.sleep(3600)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # The kernel and Ray's memory monitor both send SIGKILL to a process that exhausts memory.
        if self.failure_mode == "memory":
            os.kill(os.getpid(), signal.SIGKILL)
        os.abort()
