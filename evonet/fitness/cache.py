"""A cache for values that each worker process computes once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_filled: bool = False
    value: Any = None


class ProcessCache:
    """Thread-safe. A pickled copy is empty, so cached arrays never cross the network."""

    def __init__(self, max_size: int | None = None) -> None:
        """Beyond `max_size` values, the least recently used one is evicted."""
        self._max_size = max_size
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[ProcessCache], tuple[int | None]]:
        return ProcessCache, (self._max_size,)

    def get_or_create[T](self, key: Hashable, factory: Callable[[], T]) -> T:
        """Return the value of `key`. The first caller runs `factory`, and concurrent callers wait."""
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            if self._max_size and len(self._slots) > self._max_size:
                self._slots.popitem(last=False)
        with slot.lock:
            if not slot.is_filled:
                slot.value = factory()
                slot.is_filled = True
        value: T = slot.value
        return value
