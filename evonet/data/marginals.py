"""Completing the metadata of input columns once their rows are final."""

from copy import replace

import numpy as np

from evonet.data.parsing.results import ParsedColumn
from evonet.data.screening import is_identifier

QUANTILE_COUNT = 20
_MAX_SAMPLE_ROWS = 5_000  # for the quantiles
_MIN_IDENTIFIER_ROWS = 2


def drop_singleton_identifiers(parsed: ParsedColumn) -> ParsedColumn:
    """Flag an identifier column, and read each identifier of a single row as missing, like an unseen one."""
    if parsed.column.kind != "category":
        return parsed
    is_repeated = parsed.count_levels() >= _MIN_IDENTIFIER_ROWS
    if not is_identifier(parsed.column, int(np.count_nonzero(~is_repeated))):
        return parsed
    parsed = replace(parsed, column=replace(parsed.column, is_identifier=True))
    return parsed.select_levels(is_repeated) if is_repeated.any() else parsed


def add_marginals(parsed: ParsedColumn) -> ParsedColumn:
    """Record the distribution of the column, which explanations use as their reference."""
    values = parsed.values
    column = replace(
        parsed.column, row_count=len(values), missing_count=int(np.count_nonzero(np.isnan(values)))
    )
    if column.kind == "category":
        column = replace(column, level_counts=tuple(parsed.count_levels().tolist()))
    elif parsed.documents is not None:
        documents = parsed.documents
        row_counts = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=len(documents))
        weights = np.repeat(row_counts, np.diff(documents.offsets))
        counts = np.bincount(documents.term_indices, weights, minlength=len(column.levels))
        column = replace(column, level_counts=tuple(counts.astype(np.int64).tolist()))
    elif column.missing_count < len(values):
        observed = values[~np.isnan(values)] if column.missing_count else values
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(np.nan_to_num(observed.mean(dtype=np.float64)))
        # Multiples of the golden ratio sample the rows evenly without aliasing a periodic order.
        if len(observed) > _MAX_SAMPLE_ROWS:
            positions = np.arange(_MAX_SAMPLE_ROWS) * (5**0.5 - 1) / 2 % 1
            observed = observed[(positions * len(observed)).astype(np.int64)]
        ranks = ((np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT * len(observed)).astype(np.int64)
        column = replace(column, mean=mean, quantiles=tuple(np.sort(observed)[ranks].tolist()))
    return replace(parsed, column=column)
