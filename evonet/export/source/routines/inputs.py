"""Routines that read the caller's numbers and strings. Each language has its own string operations."""

from math import nan

from evonet.export.source.routines.types import Buffer, IntTable, RealTable, Strings, StringTable


def is_null(value: str | None) -> bool:
    return value is None


def is_same_string(value: str, level: str) -> bool:
    return value == level


def is_later_string(value: str, level: str) -> bool:
    """Compare by code unit."""
    return value > level


def find_level(value: str, low: int, high: int, levels: StringTable, codes: IntTable) -> float:
    """Search the sorted levels from low to high for a category. Return its code, or NaN if it is unknown."""
    if is_null(value):
        return nan
    limit: int = high
    while low < high:
        middle: int = low + (high - low) // 2
        if is_later_string(value, levels[middle]):
            low = middle + 1
        else:
            high = middle
    return float(codes[low]) if low < limit and is_same_string(value, levels[low]) else nan


def read_categories(
    x: Strings, y: Buffer, y_start: int, n: int, starts: IntTable, levels: StringTable, codes: IntTable
) -> None:
    for i in range(n):
        y[y_start + i] = find_level(x[i], starts[i], starts[i + 1], levels, codes)


def subtract_offsets(
    x: Buffer, n: int, source: IntTable, high: RealTable, low: RealTable, relative_limit: RealTable
) -> None:
    """Subtract high + low, unless a value is within its limit: then the caller has subtracted it."""
    for i in range(n):
        value: float = x[source[i]]
        if (value if value > 0.0 else -value) >= relative_limit[i]:
            x[source[i]] = value - high[i] - low[i]
