"""Isolates DEAP's operators, which use the `random` module's global generator, from the caller's state."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()


@contextmanager
def seed_global_random(rng: random.Random) -> Iterator[None]:
    """Seed the global generator from `rng`, and restore its state on exit."""
    with _LOCK:
        previous_state = random.getstate()
        random.seed(rng.getrandbits(64))
        try:
            yield
        finally:
            random.setstate(previous_state)
