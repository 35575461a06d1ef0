"""Locating the header among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from evonet.data.diagnostics import Diagnostic, format_count, quote
from evonet.data.parsing.dates import is_date_text
from evonet.data.parsing.numbers import is_numeric_text
from evonet.errors import InputError

HEADER_SEARCH_ROWS = 100
_MAX_SAMPLED_COLUMNS = 100

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: Row
    first_data_row: int  # an index into the rows
    diagnostics: tuple[Diagnostic, ...] = ()


def find_header(rows: Sequence[Row], header_row: int | None, source: str) -> Header:
    """Return the header of `rows`. `header_row` is the value of --header-row."""
    nonempty_indices = [index for index, row in enumerate(rows) if _count_nonempty(row)]
    if not nonempty_indices:
        raise InputError(f"There is no table in {source}: it is empty.")
    nonempty_rows = [rows[index] for index in nonempty_indices]
    if header_row == 0:
        return Header([f"column_{index + 1}" for index in range(len(nonempty_rows[0]))], 0)
    if header_row is not None:
        if header_row - 1 not in nonempty_indices:
            raise InputError(f"Row {header_row} of {source} is empty or past the end. Check --header-row.")
        return Header(rows[header_row - 1], header_row)
    title_count = _count_title_rows(nonempty_rows)
    names = nonempty_rows[title_count]
    header_row = nonempty_indices[title_count] + 1
    diagnostics = []
    if title_count:
        title = next(value for value in nonempty_rows[0] if value.strip())
        text = (
            f"The header is row {header_row}. Skipped {format_count(title_count, 'title row')} above it, "
            f"starting {quote(title)}; --header-row overrides this."
        )
        diagnostics.append(Diagnostic(text))
    if _is_data_row(names, nonempty_rows[title_count + 1 : title_count + 6]):
        text = "The column names look like data. If there are none, add --header-row 0."
        diagnostics.append(Diagnostic(text, warning=True))
    return Header(names, header_row, tuple(diagnostics))


def _count_title_rows(rows: Sequence[Row]) -> int:
    """Return the index of the header in the non-empty `rows`. Titles have fewer values than the table."""
    widths = [_count_nonempty(row) for row in rows]
    if widths[0] >= max(widths):
        return 0
    width_counts = Counter(widths[len(widths) // 2 :])
    modal_width = max(width_counts, key=lambda width: (width_counts[width], width))
    header_index = next(
        index for index, row in enumerate(rows) if 2 * _get_header_width(row, widths[index]) > modal_width
    )
    # A title may have several values too. Then the header is the wider row of words above the numbers.
    for index in range(header_index + 1, len(rows) - 1):
        is_wider_text = widths[index] > widths[header_index] and not _count_data_values(rows[index])
        if is_wider_text and all(map(_count_data_values, rows[index + 1 : index + 4])):
            header_index = index
        if widths[index] >= modal_width:
            break
    # Rows of numbers that are wider than the first row are malformed rows, not a table below a title.
    is_all_data = _count_data_values(rows[header_index]) == min(widths[header_index], _MAX_SAMPLED_COLUMNS)
    return 0 if is_all_data else header_index


def _count_nonempty(row: Row) -> int:
    return sum(1 for value in row if value.strip())


def _get_header_width(row: Row, nonempty_count: int) -> int:
    """Count the index column too, whose name pandas and R leave empty."""
    return nonempty_count + 1 if len(row) == 2 and not row[0].strip() else nonempty_count


def _count_data_values(row: Row) -> int:
    """Return how many values of `row` are numbers or dates."""
    values = [value for value in row if value.strip()][:_MAX_SAMPLED_COLUMNS]
    if not any(character.isdigit() for value in values for character in value):
        return 0
    strings = pa.array(values, pa.string())
    return int((is_numeric_text(strings) | is_date_text(strings, ("day",))).sum())


def _is_data_row(row: Row, following_rows: Sequence[Row]) -> bool:
    if [value.strip() for value in row[:3]] in (["0", "1", "2"], ["", "0", "1"], ["1", "2", "3"]):
        return False  # numbered columns
    count = _count_data_values(row)
    return bool(count and following_rows and count >= max(map(_count_data_values, following_rows)))
