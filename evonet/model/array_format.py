"""Arrays in the model file: a JSON reference in `model.json` that points into `numbers.bin`."""

import io
import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

StoredDtype = Literal["<f2", "<f4", "<f8", "<u2", "<i4", "<i8"]
_INTEGER_DTYPES: tuple[StoredDtype, ...] = ("<u2", "<i4", "<i8")
_FLOAT_DTYPES: tuple[StoredDtype, ...] = ("<f2", "<f4", "<f8")
_Size = Annotated[int, msgspec.Meta(ge=0)]


class ArrayReference(msgspec.Struct, frozen=True):
    dtype: StoredDtype = msgspec.field(name="type")
    shape: tuple[_Size, ...]
    offset: _Size  # in bytes


class ArrayWriter:
    """Accumulates the content of `numbers.bin`."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()

    def write_array(self, array: NDArray[Any]) -> ArrayReference:
        reference = ArrayReference(_select_narrowest_dtype(array), array.shape, self._buffer.tell())
        self._buffer.write(array.astype(reference.dtype).tobytes())
        return reference

    def write_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Write the arrays among `fields` in order, and return the fields with references instead."""
        return {
            name: self.write_array(value) if isinstance(value, np.ndarray) else value
            for name, value in fields.items()
        }

    def get_bytes(self) -> bytes:
        return self._buffer.getvalue()


class ArrayReader:
    """Resolves references into the content of `numbers.bin`."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def read_array(self, reference: ArrayReference) -> NDArray[Any]:
        """Return the array, widened to 64 bits once here instead of at each prediction."""
        flat = np.frombuffer(self._content, reference.dtype, math.prod(reference.shape), reference.offset)
        return flat.reshape(reference.shape).astype(np.float64 if flat.dtype.kind == "f" else np.int64)

    def read_fields(self, stored: dict[str, Any], attribute_names: dict[str, str]) -> dict[str, Any]:
        """Return `stored` keyed by `attribute_names[stored key]`, with its array references resolved."""
        return {
            attribute_names[key]: (
                self.read_array(msgspec.convert(value, ArrayReference)) if isinstance(value, dict) else value
            )
            for key, value in stored.items()
        }


def _select_narrowest_dtype(array: NDArray[Any]) -> StoredDtype:
    """Return the narrowest lossless type. Trained weights are float32 values, which halves their size."""
    *narrow_dtypes, widest_dtype = _INTEGER_DTYPES if array.dtype.kind in "iu" else _FLOAT_DTYPES
    with np.errstate(over="ignore"):
        for dtype in narrow_dtypes:
            if np.array_equal(array.astype(dtype), array, equal_nan=True):
                return dtype
    return widest_dtype
