"""Dropping the rows of a file that are not data: repeated headers, totals and footers."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evonet.arrays import Bools
from evonet.data.diagnostics import Diagnostic, format_count, quote
from evonet.data.parsing.columns import parse_values
from evonet.data.parsing.labels import normalize_name
from evonet.data.raw_column import factorize, is_blank, is_text, match_regex, to_strings
from evonet.data.schema import Column
from evonet.data.table import Table, concatenate_tables
from evonet.errors import InputError

logger = logging.getLogger(__name__)

# Valid for both RE2 and `re`.
_TOTAL = (
    r"(?i)^\s*(?:(?:grand |overall )?totals?|total g[eé]n[eé]ral|totale|sum|summe|gesamt(?:ergebnis)?"
    r"|razem|итого|合计|合計|総計)\s*(?:\(.*\))?:?\s*$"
)
_FOOTER = re.compile(
    r"(?i)\s*(?:(?:data )?sources?\s*:|notes?\s*\d*\s*:|quelle\s*:|©|\*+\s*\w|copyright\b|\(\d+ rows?\b"
    r"|(?:report )?(?:generated|exported|printed|downloaded|last updated)"
    r"(?::| on\b| at\b| by\b| \d)|end of report\b)"
)
_SUBTOTAL = r"(?i)^\s*sub-? ?total\b"
_STATISTIC = re.compile(r"(?i)(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count):?")
_POSSIBLE_TOTAL = re.compile(
    r"(?i)|all|overall|(?:grand )?(?:totals?|sum)\b.*|.*\btotal"
)  # needs matching sums
_MIN_SUMMED_VALUES = 3
_MAX_CHECKED_SUBTOTALS = 5
_MAX_SUMMED_ROWS = 1000
_MAX_SUMMED_COLUMNS = 50
_SUM_TOLERANCE = 0.002  # relative, for rounded values
_LABEL_COLUMNS = 2  # the leading columns in which a total is labelled
_MAX_TRAILER_ROWS = 12  # totals and footer lines
_MIN_DATA_ROWS = 2


def is_footer_line(text: str) -> bool:
    return _FOOTER.match(text) is not None


def find_empty_rows(table: Table) -> Bools:
    is_empty = np.ones(table.row_count, bool)
    for column in table.columns.values():
        is_empty &= is_blank(column)
        if not is_empty.any():
            break
    return is_empty


def drop_non_data_rows(chunks: Iterable[Table], model_columns: Sequence[Column] = ()) -> Iterator[Table]:
    """Yield the `chunks` of one file without repeated headers, subtotals, and its final totals and footer.

    A label such as "Total" is data if an earlier row has it too, or if it is a level of `model_columns`.
    Labels such as "Subtotal" are data unless one of their first rows holds the sums of the rows above it.
    """
    has_subtotals = False if any(map(_has_subtotal_level, model_columns)) else None  # None: not yet decided
    data_labels = {
        (normalize_name(column.name), normalize_name(level))
        for column in model_columns
        if column.kind == "category"
        for level in _find_total_labels(pa.array(column.levels, pa.string()))
    }
    header_count = 0
    subtotal_count = 0
    previous_row_count = 0
    pending: Table | None = None
    for chunk in chunks:
        is_header = _find_repeated_headers(chunk)
        header_count += int(is_header.sum())
        is_subtotal = _find_subtotal_labels(chunk)
        if has_subtotals is None and is_subtotal.any():
            recent_rows = chunk if pending is None else concatenate_tables([pending, chunk])
            has_subtotals = _has_subtotal_sums(recent_rows, previous_row_count > 0)
        is_subtotal &= bool(has_subtotals)
        subtotal_count += int(is_subtotal.sum())
        chunk = chunk.filter_rows(~is_header & ~is_subtotal)
        if pending is None:
            pending = chunk
        elif np.count_nonzero(~find_empty_rows(chunk)) < _MAX_TRAILER_ROWS:  # the trailer may span both
            pending = concatenate_tables([pending, chunk])
        else:
            data_labels |= _collect_total_labels(pending)
            previous_row_count += pending.row_count
            yield pending
            pending = chunk
    if pending is not None:
        pending = _drop_trailer(pending, data_labels, previous_row_count)
        if header_count:
            text = (
                f"Left out {format_count(header_count, 'row that repeats', 'rows that repeat')} the header."
            )
            pending = replace(pending, diagnostics=(*pending.diagnostics, Diagnostic(text)))
        if subtotal_count:
            text = f"Left out {format_count(subtotal_count, 'subtotal row')}."
            pending = replace(pending, diagnostics=(*pending.diagnostics, Diagnostic(text)))
        yield pending


def _find_repeated_headers(table: Table) -> Bools:
    is_header = np.zeros(table.row_count, bool)
    names = [name for name in table.columns if not name.startswith("Unnamed: ")]
    if len(names) < 2 or not all(is_text(table.columns[name]) for name in names):
        return is_header
    # Searching for one word of one name leaves few rows to compare in full.
    word = max(names[0].split(), key=len)
    matches = pc.match_substring(to_strings(table.columns[names[0]]), word)
    rows = np.flatnonzero(matches.fill_null(False).to_numpy(zero_copy_only=False))
    for name in names:
        if not len(rows):
            break
        codes, labels = factorize(table.columns[name].take(rows))
        # A duplicate name has gained a suffix, and an appended file may start with a byte order mark.
        expected = {normalize_name(name), normalize_name(re.sub(r"\.\d+$", "", name))}
        is_name = [normalize_name(label.lstrip("\ufeff").strip('"')) in expected for label in labels]
        rows = rows[np.array(is_name, bool)[codes]]
    is_header[rows] = True
    return is_header


def _find_total_labels(strings: pa.Array) -> list[str]:
    labels: list[str] = strings.filter(match_regex(strings, _TOTAL)).unique().to_pylist()
    return labels


def _collect_total_labels(table: Table) -> set[tuple[str, str]]:
    """Return the column and the label of each value such as "Total" in the leading columns of `table`."""
    return {
        (normalize_name(name), normalize_name(label))
        for name in table.column_names[:_LABEL_COLUMNS]
        if is_text(table.columns[name])
        for label in _find_total_labels(to_strings(table.columns[name]))
    }


def _is_sum_row(table: Table, row: int, values: list[str], has_previous_chunks: bool) -> bool:
    """Return whether `row` has no label or one like "All", and holds the sums of the columns."""
    return bool(_POSSIBLE_TOTAL.fullmatch(values[0])) and _has_sums(table, 0, row, has_previous_chunks)


def _get_row_values(table: Table, row: int) -> list[str]:
    return [factorize(column.slice(row, 1))[1][0] for column in table.columns.values()]


def _has_sums(table: Table, first_row: int, row: int, has_previous_chunks: bool) -> bool:
    """Return whether at least half the numbers of `row` are the sums of the rows from `first_row` on."""
    # In a long file only the last rows are in memory, and a total must exceed their sum.
    start = max(first_row, row - _MAX_SUMMED_ROWS)
    is_truncated = start > first_row or has_previous_chunks
    values = _get_row_values(table, row)
    names = [name for name, value in zip(table.columns, values, strict=True) if value][:_MAX_SUMMED_COLUMNS]
    columns = {name: table.columns[name].slice(start, row + 1 - start) for name in names}
    window = replace(table, columns=columns, row_count=row + 1 - start)
    matches = []
    for name in names:
        try:
            numbers = parse_values(window, name, "number").values
        except InputError as error:  # an ambiguous separator, which typing the column reports
            logger.debug("Column %r is no evidence for a total: %s", name, error)
            continue
        summands = numbers[:-1][np.isfinite(numbers[:-1]) & (numbers[:-1] != 0)]
        if np.isfinite(numbers[-1]) and len(summands) >= _MIN_SUMMED_VALUES:
            total = summands.sum()
            is_partial_sum = is_truncated and summands.min() > 0 and numbers[-1] > total
            matches.append(is_partial_sum or abs(numbers[-1] - total) < _SUM_TOLERANCE * abs(total))
    return any(matches) and 2 * sum(matches) >= len(matches)


def _has_subtotal_level(column: Column) -> bool:
    return (
        column.kind == "category"
        and match_regex(pa.array(column.levels, pa.string()), _SUBTOTAL).any().item()
    )


def _has_subtotal_sums(table: Table, has_previous_chunks: bool) -> bool:
    """Return whether one of the first rows labeled as a subtotal sums the rows since the previous one."""
    rows = np.flatnonzero(_find_subtotal_labels(table))[:_MAX_CHECKED_SUBTOTALS].tolist()
    first_rows = [0, *(row + 1 for row in rows[:-1])]
    return any(
        _has_sums(table, first_row, row, has_previous_chunks and first_row == 0)
        for first_row, row in zip(first_rows, rows, strict=True)
    )


def _find_subtotal_labels(table: Table) -> Bools:
    is_subtotal = np.zeros(table.row_count, bool)
    for name in table.column_names[:_LABEL_COLUMNS]:
        if is_text(table.columns[name]):
            is_subtotal |= match_regex(to_strings(table.columns[name]), _SUBTOTAL)
    return is_subtotal


def _drop_trailer(table: Table, data_labels: set[tuple[str, str]], previous_row_count: int) -> Table:
    """Drop the last rows as far as they are totals or footer lines, or notes and statistics below one."""
    rows = np.flatnonzero(~find_empty_rows(table))
    rows = rows[max(len(rows) - _MAX_TRAILER_ROWS, _MIN_DATA_ROWS - previous_row_count, 0) :]
    end = table.row_count
    first_value = ""
    for row in rows[::-1].tolist():
        values = _get_row_values(table, row)
        present = [value for value in values if value]
        labels = {
            (normalize_name(name), normalize_name(value))
            for name, value in zip(table.column_names[:_LABEL_COLUMNS], values, strict=False)
            if re.match(_TOTAL, value)
        }
        is_single_value = len(present) == 1 and len(values) > 1
        is_statistic = any(map(_STATISTIC.fullmatch, values[:_LABEL_COLUMNS]))
        if labels and not labels & (data_labels | _collect_total_labels(table.slice_rows(row))):
            first_value = next(value for value in values if re.match(_TOTAL, value))
            end = row
        elif (is_single_value and is_footer_line(present[0])) or _is_sum_row(
            table, row, values, previous_row_count > 0
        ):
            first_value = present[0]
            end = row
        elif not is_single_value and not is_statistic:
            break
    if end == table.row_count:
        return table
    count = int((rows >= end).sum())
    subject = "the last row, which is" if count == 1 else f"the last {count} rows, from the one"
    diagnostic = Diagnostic(f"Left out {subject} marked {quote(first_value)}.")
    return replace(table.slice_rows(end), diagnostics=(*table.diagnostics, diagnostic))
