"""Converting Python objects, and the arrays of NumPy, pandas and Arrow, to the types of a RawColumn."""

import datetime
import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evonet.data.raw_column import (
    MAX_ROWS_IN_PYTHON,
    MIXED_TYPE,
    STRING_TYPE,
    RawColumn,
    build_mixed_column,
    format_value,
    get_chunks,
)

_TIMESTAMP_TYPE = pa.timestamp("us")
_TIME_TYPE = pa.time64("us")
_NONE_TYPE = type(None)
# Years 1 to 9999, in seconds since 1970. Databases store "infinity" beyond them.
_MIN_SECONDS = -62_135_596_800
_MAX_SECONDS = 253_402_300_800
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def from_objects(values: Sequence[Any]) -> RawColumn:
    """Convert a sequence of scalars. None, NaN, NaT and NA are missing."""
    types = set(map(type, values))
    if types <= {float} or types == {np.float32}:
        return pa.array(np.array(values))
    if not types <= {str, int, bool, _NONE_TYPE}:
        values = [_normalize_scalar(value) for value in values]
        types = set(map(type, values))
    types.discard(_NONE_TYPE)
    if types == {str}:
        return pa.array(values, STRING_TYPE)
    if types == {bool}:
        return pa.array(values, pa.bool_())
    if types == {int}:
        if all(-(2**63) <= value < 2**63 for value in values if value is not None):
            return pa.array(values, pa.int64())
    elif types <= {int, float}:
        return pa.array(np.array(values, np.float64))
    elif types in ({datetime.datetime}, {datetime.time}) and not any(
        value and value.tzinfo for value in values
    ):
        return pa.array(values, _TIME_TYPE if types == {datetime.time} else _TIMESTAMP_TYPE)
    # Dates, times and their offsets are unambiguous as ISO text.
    strings = pa.array([None if value is None else format_value(value) for value in values], STRING_TYPE)
    if not types & {int, float, decimal.Decimal}:
        return strings
    numbers = [float(value) if type(value) in (int, float, decimal.Decimal) else None for value in values]
    return build_mixed_column(pa.array(numbers, pa.float64()), strings)


def _normalize_scalar(value: Any) -> Any:
    """Return None, or a str, bool, int, float, Decimal, datetime or time."""
    if type(value) in (str, int, bool, _NONE_TYPE):
        return value
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, pd.Period):
        value = value.start_time
    elif isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime(warn=False)
    if isinstance(value, datetime.datetime | datetime.time | decimal.Decimal):
        return value
    if isinstance(value, datetime.date):
        return datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(pd.Timedelta(value) / pd.Timedelta(seconds=1))
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def from_numpy(array: NDArray[Any]) -> RawColumn:
    """Convert a one-dimensional array."""
    if array.dtype.kind == "M":
        return pa.array(array.astype("M8[us]"))
    if array.dtype.kind in "fiub" and array.dtype.itemsize <= 8 and array.dtype.isnative:
        return from_arrow(pa.array(array))
    return from_objects(list(array) if array.dtype.kind == "m" else array.tolist())


def from_array(values: Any) -> RawColumn:
    """Convert a one-dimensional container of NumPy, pandas, Arrow, polars or Python."""
    if isinstance(values, list):
        return from_objects(values)
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return from_numpy(values)
    if isinstance(values, pd.Series | pd.Index):
        return from_array(values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _from_extension_array(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return from_arrow(values)
    if hasattr(values, "__arrow_c_stream__"):
        return from_arrow(pa.chunked_array(values))
    return from_objects(list(values))


def _from_extension_array(array: Any) -> RawColumn:
    dtype = array.dtype
    if isinstance(dtype, np.dtype):  # datetimes and durations
        return from_numpy(np.asarray(array))
    if isinstance(dtype, pd.CategoricalDtype):
        return from_array(dtype.categories).take(pa.array(array.codes, mask=array.codes < 0))
    if isinstance(dtype, pd.PeriodDtype):
        return from_array(array.start_time)
    if isinstance(dtype, pd.IntervalDtype | pd.SparseDtype):
        return from_objects(list(array))
    return from_arrow(
        array.__arrow_array__() if hasattr(array, "__arrow_array__") else pa.array(pd.Series(array))
    )


def from_arrow(array: Any) -> RawColumn:
    """Convert an Arrow array of any type."""
    dtype = array.type
    if pa.types.is_string(dtype):
        return array
    if pa.types.is_large_string(dtype) or pa.types.is_string_view(dtype):
        is_short = len(array) <= MAX_ROWS_IN_PYTHON
        return pa.array(array.to_pylist(), STRING_TYPE) if is_short else array.cast(STRING_TYPE)
    if pa.types.is_float16(dtype) or pa.types.is_null(dtype):
        return array.cast(pa.float32())
    if pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_boolean(dtype):
        return array
    if pa.types.is_dictionary(dtype):
        chunks = [from_arrow(chunk.dictionary).take(chunk.indices) for chunk in get_chunks(array)]
        return pa.chunked_array(chunks) if chunks else pa.array([], STRING_TYPE)
    if pa.types.is_date(dtype):
        return _convert_timestamps(array.cast(pa.timestamp("ms")))
    if pa.types.is_timestamp(dtype):
        return _convert_timestamps(array)
    if pa.types.is_time(dtype):
        return array.cast(_TIME_TYPE, safe=False)
    if pa.types.is_duration(dtype):
        ticks = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, float(_TICKS_PER_SECOND[dtype.unit]))
    if pa.types.is_decimal(dtype):  # the text gives the nearest float, and keeps the digits for --keep
        strings = get_chunks(array.cast(STRING_TYPE))
        return pa.chunked_array(
            [build_mixed_column(part.cast(pa.float64()), part) for part in strings], MIXED_TYPE
        )
    if isinstance(dtype, pa.BaseExtensionType) and dtype.extension_name.startswith("pandas."):
        return from_array(dtype.to_pandas_dtype().__from_arrow__(array))
    return from_objects(array.to_pylist())


def _convert_timestamps(array: Any) -> RawColumn:
    dtype = array.type
    if dtype.unit != "ns":  # nanoseconds cannot leave the range
        scale = _TICKS_PER_SECOND[dtype.unit]
        ticks = array.cast(pa.int64())
        is_valid = pc.and_(
            pc.greater_equal(ticks, _MIN_SECONDS * scale), pc.less(ticks, _MAX_SECONDS * scale)
        )
        array = pc.if_else(is_valid, array, None)
    return array.cast(pa.timestamp("us", dtype.tz), safe=False)
