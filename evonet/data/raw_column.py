"""The values of one column before its kind is inferred: an Arrow array, whatever the source.

Its type is an integer, float, boolean, timestamp[us], time64[us], string or MIXED_TYPE. `conversion` maps
every source to these. Only strings are ever parsed: a typed value keeps its value.
"""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Bools, Floats, Ints
from evonet.data.diagnostics import quote

# Arrow ships no type information. Both are an Array or a ChunkedArray.
type RawColumn = Any
type Strings = Any

STRING_TYPE = pa.string()
# Typed numbers among other values. `text` is every value as a string; `number` is null unless it was typed.
MIXED_TYPE = pa.struct([("number", pa.float64()), ("text", STRING_TYPE)])
MAX_EXACT_INTEGER = 2**53
MAX_ROWS_IN_PYTHON = 32  # below this, a call of an Arrow kernel costs more than a Python loop


def is_typed_number(column: RawColumn) -> bool:
    dtype = column.type
    return bool(pa.types.is_floating(dtype) or pa.types.is_integer(dtype))


def is_text(column: RawColumn) -> bool:
    """Return whether `column` may contain strings."""
    dtype = column.type
    return bool(pa.types.is_string(dtype) or pa.types.is_struct(dtype))


def to_floats(column: RawColumn) -> Floats:
    """Return the typed numbers or booleans of `column` as float64, with NaN for null and for strings."""
    if pa.types.is_struct(column.type):
        column = pc.struct_field(column, "number")
    elif pa.types.is_boolean(column.type):
        column = column.cast(pa.float64())
    values: Floats = column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    return values


def get_untyped_strings(column: RawColumn) -> Strings:
    """Return `to_strings(column)`, with null in place of the typed numbers of a mixed column."""
    if pa.types.is_struct(column.type):
        return pc.if_else(pc.struct_field(column, "number").is_null(), pc.struct_field(column, "text"), None)
    return to_strings(column)


def to_strings(column: RawColumn) -> Strings:
    """Format `column` as in a CSV file. A missing value is null or blank."""
    dtype = column.type
    if pa.types.is_string(dtype):
        return column
    if pa.types.is_struct(dtype):
        return pc.struct_field(column, "text")
    if pa.types.is_integer(dtype):
        return column.cast(STRING_TYPE)
    if pa.types.is_floating(dtype):
        numbers = to_floats(column)
        # Arrow would write a long integer with an exponent.
        is_integer = (np.abs(numbers) < MAX_EXACT_INTEGER) & (numbers == np.trunc(numbers))
        integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64)).cast(STRING_TYPE)
        strings = pc.if_else(is_integer, integers, column.cast(STRING_TYPE))
        return pc.if_else(np.isnan(numbers), None, strings)
    codes, strings = factorize(column)
    return pa.array(strings, STRING_TYPE).take(codes)


def factorize(column: RawColumn) -> tuple[Ints, list[str]]:
    """Return each row's index into a list of labels, and that list.

    The labels are trimmed, so they may repeat. That of a missing value is empty.
    """
    if pa.types.is_struct(column.type):
        column = to_strings(column)
    if pa.types.is_string(column.type) and len(column) <= MAX_ROWS_IN_PYTHON:
        indices: dict[str | None, int] = {}
        codes: Ints = np.array(
            [indices.setdefault(value, len(indices)) for value in column.to_pylist()], np.int64
        )
        return codes, [(value or "").strip() for value in indices]
    codes, dictionary = _encode_dictionary(column)
    if pa.types.is_string(column.type):
        return codes, [(value or "").strip() for value in dictionary.to_pylist()]
    if pa.types.is_floating(column.type):
        labels = ["" if value != value else str(value) for value in dictionary.to_numpy(zero_copy_only=False)]
        if "" in labels and all(label.endswith(".0") for label in labels if label):
            labels = [label.removesuffix(".0") for label in labels]  # integers that NaN made floats
        return codes, labels
    return codes, [format_value(value) for value in dictionary.to_pylist()]


def format_value(value: object) -> str:
    """Format a Python scalar as in a CSV file."""
    if value is None:
        return ""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def dictionary_encode(strings: Strings) -> tuple[Ints, Strings]:
    """Return each row's index into the distinct `strings`, and those as an Arrow array with null as ""."""
    codes, dictionary = _encode_dictionary(strings)
    return codes, dictionary.fill_null("") if dictionary.null_count else dictionary


def _encode_dictionary(column: RawColumn) -> tuple[Ints, RawColumn]:
    encoded = column.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def sample_column(column: RawColumn, max_count: int) -> RawColumn:
    """Return at most `max_count` evenly spaced values that are not null, as one array."""
    if column.null_count:
        column = column.drop_null()
    step = max(1, -(-len(column) // max_count))
    # A take from a ChunkedArray would concatenate all its chunks first.
    parts = [pa.array([], column.type)]
    offset = 0
    for chunk in get_chunks(column):
        parts.append(chunk.take(np.arange(-offset % step, len(chunk), step)))
        offset += len(chunk)
    return pa.concat_arrays(parts)


def get_chunks(column: RawColumn) -> list[RawColumn]:
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def concatenate_columns(columns: list[RawColumn]) -> RawColumn:
    """Concatenate `columns`, whose types may differ, without turning a typed number into text."""
    dtypes = {column.type for column in columns if column.null_count < len(column)} or {columns[0].type}
    if len(dtypes) == 1:
        (dtype,) = dtypes
        columns = [column if column.type == dtype else pa.nulls(len(column), dtype) for column in columns]
    elif all(pa.types.is_floating(dtype) or pa.types.is_integer(dtype) for dtype in dtypes):
        dtype = pa.float64() if any(map(pa.types.is_floating, dtypes)) else pa.int64()
        columns = [
            column.cast(dtype, safe=False) if column.type in dtypes else pa.nulls(len(column), dtype)
            for column in columns
        ]
    else:
        dtype = MIXED_TYPE
        columns = [_to_mixed(chunk) for column in columns for chunk in get_chunks(column)]
    return pa.chunked_array([chunk for column in columns for chunk in get_chunks(column)], dtype)


def build_mixed_column(numbers: RawColumn, strings: Strings) -> RawColumn:
    return pa.StructArray.from_arrays([numbers, strings], fields=list(MIXED_TYPE))


def _to_mixed(array: RawColumn) -> RawColumn:
    if array.type == MIXED_TYPE:
        return array
    numbers = (
        array.cast(pa.float64(), safe=False) if is_typed_number(array) else pa.nulls(len(array), pa.float64())
    )
    return build_mixed_column(numbers, to_strings(array))


def to_numpy_mask(mask: Any) -> Bools:
    """Convert an Arrow boolean array, with null as False."""
    result: Bools = (mask.fill_null(False) if mask.null_count else mask).to_numpy(zero_copy_only=False)
    return result


def match_regex(strings: Strings, pattern: str) -> Bools:
    """Return a mask of the `strings` that contain a match of the RE2 `pattern`."""
    return to_numpy_mask(pc.match_substring_regex(strings, pattern))


def is_blank(column: RawColumn) -> Bools:
    """Return a mask of the values that are null, NaN or only whitespace."""
    if is_text(column):
        return ~to_numpy_mask(pc.not_equal(pc.utf8_trim_whitespace(to_strings(column)), ""))
    return to_numpy_mask(column.is_null(nan_is_null=True))


def describe_first_value(column: RawColumn, mask: Bools) -> str:
    """Return the first value under `mask`, formatted for an error message."""
    _, (value,) = factorize(column.slice(int(mask.argmax()), 1))
    return quote(value) if value else "an empty value"
