"""Building a dataset from a table and the user's options. Every decision becomes a diagnostic."""

from collections.abc import Sequence
from copy import replace

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.config.data import TableOptions
from evonet.data.dataset import Dataset, SplitLabel
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.documents import Documents, concatenate_documents
from evonet.data.inputs import parse_inputs
from evonet.data.leakage import find_target_leaks
from evonet.data.limits import MIN_ROWS
from evonet.data.marginals import add_marginals, drop_singleton_identifiers
from evonet.data.matrix import map_in_threads, stack_columns
from evonet.data.parsing.results import ParsedColumn
from evonet.data.roles import (
    ColumnRoles,
    assign_roles,
    read_groups,
    read_order,
    read_split_labels,
    read_weights,
)
from evonet.data.schema import Schema
from evonet.data.screening import has_group_name, is_repeating_id
from evonet.data.table import Table
from evonet.data.target import describe_task, parse_targets, validate_target
from evonet.errors import InputError

_MIN_SORTED_DATES = 10  # distinct dates, below which a sorted column may be chance
_MIN_DATED_FRACTION = 0.9


def build_dataset(
    table: Table, options: TableOptions, required_inputs: Sequence[str] = (), target_is_label: bool = False
) -> Dataset:
    """Parse and screen the columns of `table`. No heuristic excludes the `required_inputs`.

    With `target_is_label` the target only annotates an unsupervised model, which cannot use lookups.
    """
    roles = assign_roles(table, options, required_inputs)
    is_supervised = bool(roles.targets) and not target_is_label
    diagnostics: list[Diagnostic] = []
    table, targets = _select_labeled_rows(table, roles, options, diagnostics)
    if roles.exposure and (not is_supervised or targets[0].column.kind == "category"):
        raise InputError("--exposure-column needs a numeric --target. Leave it out, or see --task.")
    inputs = _select_inputs(table, roles, is_supervised, diagnostics)
    if options.gaps == "drop" or not targets:
        mask = _select_complete_rows(inputs, options, diagnostics)
        table = table.filter_rows(mask)
        _validate_row_count(table, "Use --gaps impute, or --ignore the columns with most missing values.")
        inputs = [parsed.filter_rows(mask) for parsed in inputs]
        targets = [parsed.filter_rows(mask) for parsed in targets]
    for target in targets:
        validate_target(target, options.task)
        diagnostics.append(describe_task(target, is_inferred=not options.task and len(targets) == 1))
    order = _get_row_order(table, roles, options, inputs, diagnostics)
    diagnostics += _describe_inputs(inputs)
    inputs = [_mark_exposure(parsed, roles) for parsed in inputs]
    inputs = map_in_threads(
        lambda parsed: add_marginals(drop_singleton_identifiers(parsed)), inputs, table.row_count
    )
    schema = Schema(tuple(parsed.column for parsed in inputs), tuple(parsed.column for parsed in targets))
    x, documents = _stack_inputs(inputs, table.row_count)
    y = stack_columns([parsed.values for parsed in targets], table.row_count)
    diagnostics += _describe_leaks(schema, x, y, documents)
    column_diagnostics = [diagnostic for parsed in (*targets, *inputs) for diagnostic in parsed.diagnostics]
    return Dataset(
        schema,
        x,
        y,
        weights=read_weights(table, roles.weight) if roles.weight else None,
        groups=read_groups(table, roles.group) if roles.group else None,
        order=order,
        split_labels=read_split_labels(table, roles.split) if roles.split else None,
        diagnostics=(*table.diagnostics, *column_diagnostics, *diagnostics),
        documents=documents,
    )


def _select_labeled_rows(
    table: Table, roles: ColumnRoles, options: TableOptions, diagnostics: list[Diagnostic]
) -> tuple[Table, list[ParsedColumn]]:
    """Return the rows that are not ignored and have a positive weight and a target, and their targets."""
    if roles.split:
        mask = read_split_labels(table, roles.split) != SplitLabel.IGNORE
        diagnostics += _describe_dropped_rows(mask, "labelled ignore")
        table = table.filter_rows(mask)
    for name, noun in ((roles.weight, "weight"), (roles.exposure, "exposure")):
        if name:
            has_target = _has_all_values(parse_targets(table, roles, options.task), table.row_count)
            mask = np.ones(table.row_count, bool)
            mask[has_target] = read_weights(table.filter_rows(has_target), name, f"--{noun}-column") > 0
            diagnostics += _describe_dropped_rows(mask, f"of {noun} 0")
            table = table.filter_rows(mask)
    targets = parse_targets(table, roles, options.task)
    mask = _has_all_values(targets, table.row_count)
    diagnostics += _describe_dropped_rows(mask, "without a usable target")
    table = table.filter_rows(mask)
    _validate_row_count(table, "Add rows.")
    return table, [target.filter_rows(mask) for target in targets]


def _select_inputs(
    table: Table, roles: ColumnRoles, is_supervised: bool, diagnostics: list[Diagnostic]
) -> list[ParsedColumn]:
    inputs = parse_inputs(table, roles, is_supervised_table=is_supervised)
    if all(parsed.column.name == roles.exposure for parsed in inputs.columns):
        reasons = "".join(
            f" Left out as {reason}: {format_name_list(names)}." for reason, names in inputs.excluded.items()
        )
        raise InputError(
            f"No column of {table.name} is left to learn from.{reasons} "
            "Add input columns, or keep one with --numeric or --categorical."
        )
    diagnostics += inputs.describe_exclusions()
    for name in roles.candidates:
        if not roles.group and has_group_name(name) and is_repeating_id(table.columns[name]):
            text = (
                f"The ID {quote(name)} repeats. If new rows will have new IDs, add --group-column "
                f"{quote(name)}, or the test figure will be too good."
            )
            diagnostics.append(Diagnostic(text))
    return inputs.columns


def _select_complete_rows(
    inputs: list[ParsedColumn], options: TableOptions, diagnostics: list[Diagnostic]
) -> Bools:
    """Return a mask of the rows with all inputs under --gaps drop, and otherwise with any input."""
    missing_counts = np.asarray(sum(np.isnan(parsed.values).astype(np.int32) for parsed in inputs))
    if options.gaps == "drop":
        mask: Bools = missing_counts == 0
        diagnostics += _describe_dropped_rows(mask, "with a missing value")
    else:
        mask = missing_counts < len(inputs)
        diagnostics += _describe_dropped_rows(mask, "with only missing values")
    return mask


def _describe_inputs(inputs: list[ParsedColumn]) -> list[Diagnostic]:
    diagnostics = []
    columns = [parsed.column for parsed in inputs]
    if text_names := [column.name for column in columns if column.kind == "text"]:
        text = (
            f"Read as text: {format_name_list(text_names)}. Their words are stored in the model; --ignore "
            "prevents that."
        )
        diagnostics.append(Diagnostic(text))
    if time_names := [column.name for column in columns if column.kind == "time"]:
        diagnostics.append(Diagnostic(f"Read as a time of day: {format_name_list(time_names)}."))
    if incomplete_names := [column.name for column in columns if column.has_missing]:
        text = (
            f"Missing values are imputed in {format_name_list(incomplete_names)}; --gaps drop leaves out "
            "their rows."
        )
        diagnostics.append(Diagnostic(text))
    return diagnostics


def _mark_exposure(parsed: ParsedColumn, roles: ColumnRoles) -> ParsedColumn:
    if parsed.column.name != roles.exposure:
        return parsed
    return replace(parsed, column=replace(parsed.column, is_exposure=True))


def _stack_inputs(inputs: list[ParsedColumn], row_count: int) -> tuple[Floats, Documents | None]:
    """Return the input matrix, and the documents of all its text columns."""
    columns = []
    documents: list[Documents] = []
    for parsed in inputs:
        if parsed.documents is None:
            columns.append(parsed.values)
        else:
            columns.append(parsed.values.astype(np.float64) + sum(map(len, documents)))
            documents.append(parsed.documents)
    is_narrow = (
        all(parsed.values.dtype == np.float32 for parsed in inputs) and sum(map(len, documents)) <= 2**24
    )
    x = stack_columns(columns, row_count, np.float32 if is_narrow else np.float64)
    return x, concatenate_documents(documents) if documents else None


def _has_all_values(columns: list[ParsedColumn], row_count: int) -> Bools:
    return np.asarray(~np.isnan(stack_columns([parsed.values for parsed in columns], row_count)).any(axis=1))


def _describe_dropped_rows(retained_mask: Bools, reason: str) -> list[Diagnostic]:
    dropped_count = len(retained_mask) - np.count_nonzero(retained_mask)
    return [Diagnostic(f"Left out {format_count(dropped_count, 'row')} {reason}.")] if dropped_count else []


def _validate_row_count(table: Table, hint: str) -> None:
    if table.row_count < MIN_ROWS:
        raise InputError(
            f"Only {format_count(table.row_count, 'row')} of {table.name} can be used, and {MIN_ROWS} are "
            f"needed. {hint}"
        )


def _describe_leaks(schema: Schema, x: Floats, y: Floats, documents: Documents | None) -> list[Diagnostic]:
    diagnostics = []
    for values, target in zip(y.T, schema.targets, strict=True):
        if leaks := find_target_leaks(x, schema.inputs, values, target, documents):
            text = (
                f"{format_name_list(leaks)} alone {'determines' if len(leaks) == 1 else 'each determine'} "
                f"{quote(target.name)}. If that is not known when predicting, leave it out with --ignore."
            )
            diagnostics.append(Diagnostic(text, warning=True))
    return diagnostics


def _get_row_order(
    table: Table,
    roles: ColumnRoles,
    options: TableOptions,
    inputs: list[ParsedColumn],
    diagnostics: list[Diagnostic],
) -> Floats | None:
    """Return each row's time from --order-column, or from a date input by which the table is sorted."""
    if roles.order:
        return read_order(table, roles.order)
    if options.shuffle or not roles.targets or roles.group or roles.split:
        return None
    for parsed in inputs:
        if parsed.column.kind == "date" and (times := _get_sorted_times(parsed.instants)) is not None:
            text = (
                f"The rows are sorted by {quote(parsed.column.name)}, so the test rows are the latest and "
                "the folds are contiguous. --shuffle splits at random."
            )
            diagnostics.append(Diagnostic(text))
            return times
    return None


def _get_sorted_times(dates: Floats) -> Floats | None:
    """Return `dates`, forward-filled, if they are in ascending or descending order."""
    is_observed = ~np.isnan(dates)
    steps = np.diff(dates[is_observed])
    if is_observed.mean() < _MIN_DATED_FRACTION or np.count_nonzero(steps) < _MIN_SORTED_DATES - 1:
        return None
    if not ((steps >= 0).all() or (steps <= 0).all()):
        return None
    times: Floats = dates[is_observed][np.maximum(is_observed.cumsum() - 1, 0)].astype(np.float64)
    return times
