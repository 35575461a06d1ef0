"""Pickling the broadcast object so that the workers of a node share one copy of its arrays."""

import ctypes
import io
import pickle
from collections.abc import Buffer, Sequence
from typing import Any

import numpy as np

MIN_SHARED_BYTES = 2**16  # a smaller array is copied into each worker


class _ArrayPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # NumPy pickles its subclasses in band.
        if isinstance(value, np.memmap):
            return np.asarray(value).__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return NotImplemented


def serialize_shared(shared: Any) -> tuple[bytes, list[Buffer]]:
    """Return the pickle of `shared`, and views of the large arrays that it leaves out."""
    buffers: list[Buffer] = []

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < MIN_SHARED_BYTES:
            return True
        buffers.append(pickle.PickleBuffer(buffer.raw()))
        return False

    payload = io.BytesIO()
    _ArrayPickler(payload, pickle.HIGHEST_PROTOCOL, buffer_callback=is_in_band).dump(shared)
    return payload.getvalue(), buffers


def deserialize_shared(payload: bytes, buffers: Sequence[Buffer]) -> Any:
    """Rebuild the object around `buffers`, which lie in the node's object store, without copying them."""
    return pickle.loads(payload, buffers=[_make_writable_view(buffer) for buffer in buffers])


def _make_writable_view(buffer: Buffer) -> Any:
    """Drop the read-only flag that Ray sets, for which Numba would compile every kernel again.

    Tasks do not write to broadcast arrays, since threads share them too.
    """
    array = np.frombuffer(buffer, np.uint8)
    view: Any = (ctypes.c_ubyte * array.size).from_address(array.ctypes.data)
    view.owner = array  # keeps the object store's memory mapped
    return view
