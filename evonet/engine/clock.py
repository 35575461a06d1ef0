"""The time that counts against a run's limit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, limit: float, elapsed: float = 0.0) -> None:
        self.limit = limit
        self._start_time = time.monotonic() - elapsed

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start_time

    @property
    def remaining(self) -> float:
        return max(0.0, self.limit - self.elapsed)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Exclude start-up work from the elapsed time: imports, compilation, connecting to a cluster."""
        pause_time = time.monotonic()
        try:
            yield
        finally:
            self._start_time += time.monotonic() - pause_time
