"""Writing CSV that a spreadsheet can open safely, with numbers that round-trip exactly."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.data.conversion import from_numpy
from evonet.data.parsing.numbers import is_numeric_text
from evonet.data.raw_column import RawColumn, Strings, is_typed_number, match_regex, to_strings


def format_csv_header(names: list[str]) -> bytes:
    return (",".join(_escape_fields(pa.array(names, pa.string())).to_pylist()) + "\n").encode()


def format_csv_rows(columns: Mapping[str, RawColumn]) -> bytes:
    """Return UTF-8 lines for `columns` of equal length: NumPy arrays of any dtype, or a table's columns."""
    fields = [_format_fields(column) for column in columns.values()]
    if not len(fields[0]):
        return b""
    lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
    if isinstance(lines, pa.ChunkedArray):
        lines = lines.combine_chunks()
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    content: bytes = joined[0].as_buffer().to_pybytes()
    return content + b"\n"


def _format_fields(column: RawColumn) -> Strings:
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "fiub":  # floats get their shortest exact digits
            return pa.array(column, from_pandas=True).cast(pa.string())
        column = from_numpy(column)
    return to_strings(column) if is_typed_number(column) else _escape_fields(to_strings(column))


def _escape_fields(strings: Strings) -> Strings:
    """Quote `strings`, and prefix an apostrophe to formulas. A signed number or a lone sign is no formula."""
    is_formula = match_regex(strings, r"^\s*[-+=@]\s*\S")
    if is_formula.any():
        candidates = strings.filter(is_formula)
        is_formula[is_formula] = ~(is_numeric_text(candidates) & match_regex(candidates, r"^\s*[-+]"))
        strings = pc.if_else(is_formula, pc.binary_join_element_wise("'", strings, ""), strings)
    # Semicolons and tabs are quoted too: some spreadsheets split at them, which could expose a formula.
    needs_quotes = match_regex(strings, '[",;\t\r\n]')
    if needs_quotes.any():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(strings, '"', '""'), '"', "")
        strings = pc.if_else(needs_quotes, quoted, strings)
    return strings
