"""Conversion of the containers that `Predictor` accepts to a `Table`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from evonet.data.diagnostics import format_count, format_name_list
from evonet.data.frames import open_frame
from evonet.data.table import Table
from evonet.errors import InputError

# A pandas, polars or Arrow table, a dict of one row or of columns, a list of dicts, or an array.
type Rows = Any


def get_positional_names(column_count: int) -> list[str]:
    """Return names for an array's columns. Unlike x1, x2, ..., no table is likely to use them."""
    return [f"x[{index}]" for index in range(column_count)]


def convert_rows(rows: Rows, input_names: Sequence[str]) -> Table:
    """Convert `rows` for a model that reads `input_names`. Only unnamed columns are read by position."""
    is_frame = isinstance(rows, pd.DataFrame)
    if is_frame and not isinstance(rows.columns, pd.RangeIndex):
        return Table.from_frame(rows)
    if hasattr(rows, "__arrow_c_stream__") and not is_frame:  # a stream may be readable only once
        return Table.from_frame(rows)
    frame = open_frame(rows)
    if frame.header is not None and not is_frame:
        return Table.from_frame(rows)
    positional_names = get_positional_names(frame.column_count)
    if set(input_names) <= set(positional_names):  # the model was fitted on such an array
        return Table.from_frame(rows, positional_names)
    if is_frame:
        return Table.from_frame(rows)
    if frame.column_count != len(input_names):
        raise InputError(
            f"The rows have {format_count(frame.column_count, 'column')}, but the model reads "
            f"{len(input_names)}: {format_name_list(input_names)}. Give exactly those, or name the columns."
        )
    return Table.from_frame(rows, input_names)
