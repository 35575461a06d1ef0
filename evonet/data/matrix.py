"""Assembling columns into a matrix."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from evonet.arrays import Floats

_MIN_ROWS_FOR_THREADS = 50_000
_MAX_THREADS = 4
_BLOCK_ELEMENTS = 2**17  # a block of this size is transposed within the CPU cache
_MIN_BLOCK_ROWS = 512
_MAX_FLOAT64_ELEMENTS = 2**26  # 512 MiB
_MAX_RELATIVE_ERROR = 1e-4  # of a rounded value, to the standard deviation of its column
_SAMPLE_ROWS = 10_000


def is_large_matrix(row_count: int, column_count: int) -> bool:
    """Return whether a matrix of this shape is worth storing as float32."""
    return row_count * column_count > _MAX_FLOAT64_ELEMENTS


def narrow_to_float32(values: Floats, allows_rounding: bool) -> Floats:
    """Return `values` as float32 if that is exact, or with `allows_rounding` far finer than their spread.

    Integers are never rounded, because they may be codes.
    """
    with np.errstate(over="ignore"):
        narrowed = values.astype(np.float32)
    max_error = np.fmax.reduce(np.abs(narrowed - values), initial=0.0)
    if not max_error:
        return narrowed
    sample = values[:: 1 + len(values) // _SAMPLE_ROWS]
    sample = sample[~np.isnan(sample)]
    is_fractional = (sample != np.trunc(sample)).any()
    return (
        narrowed
        if allows_rounding and is_fractional and max_error < _MAX_RELATIVE_ERROR * sample.std()
        else values
    )


def stack_columns(
    columns: list[Floats], row_count: int, dtype: type[np.floating[Any]] = np.float64
) -> Floats:
    """Return the row-major matrix [row_count, columns]. Infinities become NaN, and -0 becomes 0."""
    matrix = np.empty((row_count, len(columns)), dtype)
    block_rows = max(_MIN_BLOCK_ROWS, _BLOCK_ELEMENTS // max(len(columns), 1))

    def fill_block(start: int) -> None:
        block = np.array(
            columns if row_count <= block_rows else [column[start : start + block_rows] for column in columns]
        )
        block[~np.isfinite(block)] = np.nan
        np.add(block.T, 0.0, out=matrix[start : start + block_rows])

    map_in_threads(fill_block, range(0, row_count if columns else 0, block_rows), row_count)
    return matrix


def map_in_threads[T, U](function: Callable[[T], U], items: Iterable[T], row_count: int) -> list[U]:
    """Map `function` over `items`, in threads if `row_count` is large enough to repay their overhead."""
    if row_count < _MIN_ROWS_FOR_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(_MAX_THREADS, pa.cpu_count())) as pool:
        return list(pool.map(function, items))
