"""Routines for text. They match terms one character at a time, so they need no string buffer.

The vocabulary is sorted, and term i is the code points `characters[starts[i]:starts[i + 1]]`. The terms that
begin with the text read so far are a range of it, which each further character narrows.
"""

from math import isfinite, nan, sqrt

from evonet.export.source.routines.inputs import is_null
from evonet.export.source.routines.types import Buffer, Flags, IntTable, WeightTable

LETTER = 0
SEPARATOR = 1
CHARACTER_TOKEN = 2
SPACE = 32


def get_length(content: str) -> int:
    """Return the number of code units."""
    return len(content)


def get_code_unit(content: str, position: int) -> int:
    return ord(content[position])


def count_code_units(content: str, position: int, length: int) -> int:
    """Return the length of the character at position."""
    return 1


def read_code_point(content: str, position: int, n: int) -> int:
    return get_code_unit(content, position)


def find_character_range(code: int, n: int, range_starts: IntTable) -> int:
    low: int = 0
    while n - low > 1:
        middle: int = low + (n - low) // 2
        if range_starts[middle] <= code:
            low = middle
        else:
            n = middle
    return low


def find_first_term(
    low: int, high: int, depth: int, code: int, starts: IntTable, characters: IntTable
) -> int:
    """Return the first term from low to high whose character at depth is at least code."""
    while low < high:
        middle: int = low + (high - low) // 2
        if starts[middle] + depth < starts[middle + 1] and characters[starts[middle] + depth] >= code:
            high = middle
        else:
            low = middle + 1
    return low


def mark_term(flags: Flags, low: int, high: int, depth: int, starts: IntTable) -> None:
    """Set the flag of the first term from low to high, if it ends at depth."""
    if low < high and starts[low] + depth == starts[low + 1]:
        flags[low] = 1


def read_text(
    content: str,
    flags: Flags,
    first_term: int,
    term_stop: int,
    range_count: int,
    starts: IntTable,
    characters: IntTable,
    range_starts: IntTable,
    range_kinds: IntTable,
    case_strides: IntTable,
    case_offsets: IntTable,
) -> float:
    """Set the flag of each word and word pair in content. Return the number of tokens, or NaN for none."""
    if is_null(content):
        return nan
    length: int = get_length(content)
    position: int = 0
    token_count: int = 0
    previous_kind: int = SEPARATOR
    word_low: int = first_term
    word_high: int = term_stop
    word_depth: int = 0
    pair_low: int = 0
    pair_high: int = 0
    pair_depth: int = 0
    while position <= length:
        unit_count: int = count_code_units(content, position, length) if position < length else 1
        code: int = read_code_point(content, position, unit_count) if position < length else SPACE
        position += unit_count
        k: int = find_character_range(code, range_count, range_starts)
        if word_depth > 0 and previous_kind + range_kinds[k] != LETTER:
            token_count += 1
            mark_term(flags, word_low, word_high, word_depth, starts)
            mark_term(flags, pair_low, pair_high, pair_depth, starts)
            pair_low = find_first_term(word_low, word_high, word_depth, SPACE, starts, characters)
            pair_high = find_first_term(pair_low, word_high, word_depth, SPACE + 1, starts, characters)
            pair_depth = word_depth + 1
            word_low = first_term
            word_high = term_stop
            word_depth = 0
        previous_kind = range_kinds[k]
        if previous_kind != SEPARATOR:
            distance: int = code - range_starts[k]
            code += case_offsets[k] if (distance // case_strides[k]) * case_strides[k] == distance else 0
            word_low = find_first_term(word_low, word_high, word_depth, code, starts, characters)
            word_high = find_first_term(word_low, word_high, word_depth, code + 1, starts, characters)
            word_depth += 1
            pair_low = find_first_term(pair_low, pair_high, pair_depth, code, starts, characters)
            pair_high = find_first_term(pair_low, pair_high, pair_depth, code + 1, starts, characters)
            pair_depth += 1
    return float(token_count) if token_count > 0 else nan


def apply_text_lookup(
    flags: Flags,
    token_count: float,
    y: Buffer,
    y_start: int,
    n: int,
    m: int,
    terms: IntTable,
    values: WeightTable,
) -> None:
    """Add the m values of those of n terms that are flagged, over sqrt(token_count), to the last row."""
    scale: float = 1.0 / sqrt(token_count) if isfinite(token_count) else 0.0
    for j in range(m):
        y[y_start + j] = values[n * m + j]
    for i in range(n):
        if flags[terms[i]] != 0:
            for j in range(m):
                y[y_start + j] += scale * values[i * m + j]
