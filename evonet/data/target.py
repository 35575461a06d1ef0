"""Parsing a target as classes or as numbers."""

import numpy as np

from evonet.arrays import Floats
from evonet.data.diagnostics import Diagnostic, format_name_list, quote
from evonet.data.limits import MAX_CLASSES
from evonet.data.parsing.categories import parse_categories
from evonet.data.parsing.columns import MAX_NUMERIC_LABELS, parse_column
from evonet.data.parsing.labels import normalize_name
from evonet.data.parsing.results import ParsedColumn
from evonet.data.raw_column import RawColumn, factorize, is_blank, is_text
from evonet.data.roles import ColumnRoles
from evonet.data.schema import ColumnKind, Task
from evonet.data.table import Table
from evonet.errors import InputError

_MAX_ARBITRARY_CODES = 5
_MAX_CONSECUTIVE_CODES = 10
_MAX_PADDED_CODES = 4 * MAX_NUMERIC_LABELS
_MIN_LAST_CODE_RATIO = 0.25  # of the largest code's frequency to the mean; counts have a thinner tail
_PROBE_ROWS = 2000
_ANSWER_TOKENS = ("none", "null", "missing", "-")  # missing among measurements, but classes among a few codes
_KINDS_BY_TASK: dict[Task | None, ColumnKind] = {"classification": "category", "regression": "number"}


def parse_targets(table: Table, roles: ColumnRoles, task: Task | None) -> list[ParsedColumn]:
    """Parse `roles.targets` for `task`, which is inferred if None. Rows without a target are NaN."""
    if len(roles.targets) > 1:
        if task == "classification":
            raise InputError("Several targets must all be numbers. For classes, give one --target.")
        task = "regression"
    kind = _KINDS_BY_TASK.get(task)
    return [_parse_target(table, name, kind or roles.kinds.get(name)) for name in roles.targets]


def _parse_target(table: Table, name: str, kind: ColumnKind | None) -> ParsedColumn:
    table = table.load_column(name)
    raw = table.columns[name]
    if is_blank(raw[:_PROBE_ROWS]).all() and is_blank(raw).all():
        raise InputError(f"The target {quote(name)} is empty in every row. Choose another --target.")
    if kind == "text":
        raise InputError(f"The target {quote(name)} cannot be --text. Predict classes or a number.")
    parsed = parse_column(table, name, kind)
    if parsed.column.kind == "time":
        parsed = parse_categories(name, raw)
    if parsed.column.kind == "date":
        raise InputError(
            f"The target {quote(name)} holds dates. Predict a number, such as a count of days, "
            "or add --task classification."
        )
    if parsed.column.kind == "number":
        numbers = parsed.values
        if kind == "number" or not _is_class_codes(numbers, raw):
            return parsed
        parsed = parse_categories(name, raw)
        if not any(normalize_name(level) in _ANSWER_TOKENS for level in parsed.column.levels):
            # Among codes such as 0 and 1, NA or inf is not a class.
            values = np.where(np.isnan(numbers), np.nan, parsed.values)
            parsed = parsed.with_values(values)
    if len(parsed.column.levels) > MAX_CLASSES:
        raise InputError(
            f"The target {quote(name)} has {len(parsed.column.levels):,} classes, and the limit is "
            f"{MAX_CLASSES}. Merge the rare ones, or add --task regression if it holds numbers."
        )
    return parsed


def _is_class_codes(values: Floats, raw: RawColumn) -> bool:
    """Return whether `values` are a few integers that are neither counts nor amounts."""
    observed = values[~np.isnan(values)]
    if len(np.unique(observed[:_PROBE_ROWS])) > MAX_CLASSES:
        return False
    codes, counts = np.unique(observed, return_counts=True)
    if len(codes) <= 2:
        return True
    if (codes != codes.round()).any() or len(observed) < 2 * len(codes):
        return False
    if is_text(raw) and any(
        text[:1] == "0" and text.isdigit() and len(text) > 1 for text in factorize(raw)[1]
    ):
        return len(codes) <= _MAX_PADDED_CODES  # quantities are not zero-padded
    if len(codes) <= _MAX_ARBITRARY_CODES:
        return True
    is_consecutive = codes[0] in (0, 1) and codes[-1] - codes[0] <= len(codes)
    has_thin_tail = counts[-1] < _MIN_LAST_CODE_RATIO * counts.mean()
    return bool(len(codes) <= _MAX_CONSECUTIVE_CODES and is_consecutive and not has_thin_tail)


def validate_target(target: ParsedColumn, task: Task | None) -> None:
    """Raise InputError if `target` is constant, or has mostly unique labels while `task` is inferred."""
    column = target.column
    name = quote(column.name)
    if len(column.levels) < 2 and column.low == column.high:
        value = quote(column.levels[0]) if column.levels else f"{column.low:g}"
        raise InputError(f"The target {name} is {value} in every usable row, so there is nothing to learn.")
    if len(column.levels) > max(len(target.values) / 2, _MAX_CONSECUTIVE_CODES) and not task:
        raise InputError(
            f"The target {name} has {len(column.levels)} different labels in {len(target.values)} rows, "
            f"such as {format_name_list(column.levels, 3)}. Choose another --target, or give --task."
        )


def describe_task(target: ParsedColumn, is_inferred: bool) -> Diagnostic:
    """Describe the task, with the option that overrides it if `is_inferred` and the values allow both."""
    column = target.column
    name = quote(column.name)
    if column.kind == "category":
        text = f"Classification: {name} has {len(column.levels)} classes, {format_name_list(column.levels)}."
        is_ambiguous = all(level.lstrip("-").replace(".", "").isdigit() for level in column.levels)
        other_task = "regression"
    else:
        text = f"Regression: {name} runs from {column.low:g} to {column.high:g}."
        is_ambiguous = bool((target.values == target.values.round()).all())
        other_task = "classification"
    return Diagnostic(f"{text} --task {other_task} overrides this." if is_ambiguous and is_inferred else text)
