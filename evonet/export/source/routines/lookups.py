"""Routines for lookups. One call handles all those of a network, whose tables are concatenated."""

from math import floor, isfinite

from evonet.export.source.routines.layers import clip_value
from evonet.export.source.routines.types import Buffer, IntTable, Reals, RealTable, WeightTable

EXACT_KEY = 0
RANGE_KEY = 1
CYCLE_KEY = 2
MAX_BUCKET = 1e18  # keeps an absurd date finite


def count_points(value: float, start: int, n: int, points: RealTable) -> int:
    """Count the n ascending points from start that are at most value."""
    low: int = 0
    while low < n:
        middle: int = low + (n - low) // 2
        if points[start + middle] <= value:
            low = middle + 1
        else:
            n = middle
    return low


def compute_key_codes(
    x: Reals, y: Buffer, n: int, source: IntTable, kind: IntTable, starts: IntTable, points: RealTable
) -> None:
    """Kinds: 0 exact, 1 range, 2 cycle, whose points are shift, scale and period. Missing values get 0."""
    for i in range(n):
        value: float = x[source[i]]
        start: int = starts[i]
        count: int = starts[i + 1] - start
        y[i] = 0.0
        if isfinite(value) and kind[i] == CYCLE_KEY:
            bucket: float = floor(
                clip_value((value - points[start]) * points[start + 1], -MAX_BUCKET, MAX_BUCKET)
            )
            y[i] = 1.0 + (bucket - floor((bucket + 0.5) / points[start + 2]) * points[start + 2])
        elif isfinite(value):
            rank: int = count_points(value, start, count, points)
            if kind[i] == RANGE_KEY:
                y[i] = float(rank + 1)
            else:
                y[i] = float(rank if rank > 0 and points[start + rank - 1] == value else count + 1)


def compare_keys(codes: Reals, code_start: int, key_start: int, n: int, keys: IntTable) -> int:
    """Return the sign of the first difference between n codes and a stored key."""
    for i in range(n):
        stored: float = float(keys[key_start + i])
        if codes[code_start + i] != stored:
            return 1 if codes[code_start + i] > stored else -1
    return 0


def find_entry(codes: Reals, code_start: int, key_start: int, n: int, count: int, keys: IntTable) -> int:
    """Search count ascending keys of n codes each. Return the index of the match, or count."""
    low: int = 0
    high: int = count
    while low < high:
        middle: int = low + (high - low) // 2
        comparison: int = compare_keys(codes, code_start, key_start + middle * n, n, keys)
        if comparison == 0:
            return middle
        if comparison > 0:
            low = middle + 1
        else:
            high = middle
    return count


def apply_lookups(
    codes: Reals,
    y: Buffer,
    n: int,
    y_starts: IntTable,
    widths: IntTable,
    part_counts: IntTable,
    entry_counts: IntTable,
    keys: IntTable,
    values: WeightTable,
) -> None:
    """Copy a row of values for each of n lookups. A lookup's last row is for unlisted keys."""
    code_start: int = 0
    key_start: int = 0
    value_start: int = 0
    for i in range(n):
        entry: int = find_entry(codes, code_start, key_start, part_counts[i], entry_counts[i], keys)
        for j in range(widths[i]):
            y[y_starts[i] + j] = values[value_start + entry * widths[i] + j]
        code_start += part_counts[i]
        key_start += entry_counts[i] * part_counts[i]
        value_start += (entry_counts[i] + 1) * widths[i]
