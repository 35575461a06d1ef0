"""Access to the columns of in-memory data: data frames, Arrow tables, dictionaries, records and arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from evonet.errors import InputError

_SCALAR_TYPES = (float, int, str, bool, type(None))


class Frame(NamedTuple):
    header: Sequence[Any] | None  # None if the columns have no names
    column_count: int
    row_count: int
    get_column: Callable[[int], Any]  # returns what `conversion.from_array` accepts


def open_frame(data: Any) -> Frame:
    """Describe `data` without converting any column."""
    if isinstance(data, pd.DataFrame):
        header = data.columns.tolist()
        # The private method builds no Series, which would be most of the time of a one-row prediction.
        get_column = getattr(data, "_get_column_array", lambda index: data.iloc[:, index])
        return Frame(header, len(header), len(data), get_column)
    if isinstance(data, Mapping | pd.Series):
        return _open_mapping(dict(data))
    if hasattr(data, "__arrow_c_stream__"):  # polars, Arrow, DuckDB
        table = pa.table(data)
        return Frame(table.column_names, table.num_columns, table.num_rows, table.column)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _open_mapping({name: data[name] for name in data.dtype.names})
    if isinstance(data, Sequence) and data and all(isinstance(row, Mapping) for row in data):
        header = list(dict.fromkeys(name for row in data for name in row))
        return Frame(header, len(header), len(data), lambda index: [row.get(header[index]) for row in data])
    matrix = np.asarray(data, object if isinstance(data, Sequence) else None)
    if matrix.ndim != 2:
        raise InputError(
            "The rows must be a data frame, a dictionary or a two-dimensional array, not "
            f"{type(data).__name__} of shape {matrix.shape}."
        )
    return Frame(None, matrix.shape[1], len(matrix), lambda index: matrix[:, index])


def _open_mapping(mapping: dict[Any, Any]) -> Frame:
    """Read each entry as a column. A scalar is repeated in every row."""
    entries = list(mapping.values())
    is_scalar = [type(entry) in _SCALAR_TYPES or not pd.api.types.is_list_like(entry) for entry in entries]
    lengths = {len(entry) for entry, scalar in zip(entries, is_scalar, strict=True) if not scalar} or {1}
    if len(lengths) > 1:
        raise InputError(f"The columns must have one length, but have the lengths {sorted(lengths)}.")
    (row_count,) = lengths

    def get_column(index: int) -> Any:
        entry = entries[index]
        if not is_scalar[index]:
            return entry
        return np.array([entry] * row_count) if type(entry) is float else [entry] * row_count

    return Frame(list(mapping), len(entries), row_count, get_column)
