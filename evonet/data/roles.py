"""The role of each column, and readers for the columns that control training and validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.config.data import TableOptions
from evonet.data.dataset import SplitLabel
from evonet.data.diagnostics import format_count, format_name_list, quote
from evonet.data.parsing.columns import parse_column
from evonet.data.parsing.labels import normalize_name
from evonet.data.raw_column import describe_first_value, factorize
from evonet.data.schema import ColumnKind
from evonet.data.table import Table
from evonet.errors import InputError

_SPLIT_LABELS = {
    **dict.fromkeys(("train", "training", "learn"), SplitLabel.TRAIN),
    **dict.fromkeys(
        ("validation", "valid", "validate", "val", "dev", "selection", "select", "verify"),
        SplitLabel.VALIDATION,
    ),
    **dict.fromkeys(("test", "testing", "holdout"), SplitLabel.TEST),
    **dict.fromkeys(("ignore", "ignored", "skip", "exclude", ""), SplitLabel.IGNORE),
}
_KINDS_BY_FLAG: dict[str, ColumnKind] = {
    "--numeric": "number",
    "--categorical": "category",
    "--date": "date",
    "--text": "text",
}


@dataclass(frozen=True)
class ColumnRoles:
    """The column options, resolved to the table's own column names."""

    targets: list[str]
    weight: str | None
    group: str | None
    order: str | None
    split: str | None
    exposure: str | None
    kinds: dict[str, ColumnKind]  # the types that the user specified
    required_inputs: set[str]  # no heuristic may exclude these
    candidates: list[str]  # the possible inputs, in table order


def assign_roles(table: Table, options: TableOptions, required_inputs: Sequence[str] = ()) -> ColumnRoles:
    """Resolve the column names in `options` and `required_inputs`. Raise InputError if roles conflict."""

    def resolve_list(requested_names: Sequence[str], flag: str) -> dict[str, list[str]]:
        return {flag: table.resolve_columns(requested_names, flag)}

    def resolve_one(requested_name: str | None, flag: str) -> dict[str, list[str]]:
        return {flag: [] if requested_name is None else [table.resolve_column(requested_name, flag)]}

    targets = resolve_list(options.target, "--target")
    ignored = resolve_list(options.ignore, "--ignore")
    controls = (
        resolve_one(options.weight_column, "--weight-column")
        | resolve_one(options.group_column, "--group-column")
        | resolve_one(options.order_column, "--order-column")
        | resolve_one(options.split_column, "--split-column")
        | resolve_one(options.exposure_column, "--exposure-column")
    )
    typed = (
        resolve_list(options.numeric, "--numeric")
        | resolve_list(options.categorical, "--categorical")
        | resolve_list(options.date, "--date")
        | resolve_list(options.text, "--text")
    )
    _map_columns_to_flags(targets | controls)
    excluded = set(_map_columns_to_flags(targets | ignored))
    kinds = {name: _KINDS_BY_FLAG[flag] for name, flag in _map_columns_to_flags(typed).items()}
    required = [table.resolve_column(name) for name in required_inputs]
    if conflicts := [name for name in required if name in excluded]:
        raise InputError(f"Column {quote(conflicts[0])} cannot be an input and also the target or ignored.")
    weight, group, order, split, exposure = (names[0] if names else None for names in controls.values())
    if exposure and (exposure in excluded or kinds.setdefault(exposure, "number") != "number"):
        raise InputError(f"--exposure-column {quote(exposure)} must be a number column that is not ignored.")
    forced = {*kinds, *required}
    excluded |= {name for name in (weight, group, split) if name and name not in forced}
    candidates = [name for name in table.columns if name not in excluded]
    return ColumnRoles(targets["--target"], weight, group, order, split, exposure, kinds, forced, candidates)


def _map_columns_to_flags(names_by_flag: dict[str, list[str]]) -> dict[str, str]:
    """Invert `names_by_flag`. Raise InputError if two flags name one column."""
    flags: dict[str, str] = {}
    for flag, names in names_by_flag.items():
        for name in names:
            if flags.setdefault(name, flag) != flag:
                raise InputError(f"Column {quote(name)} cannot be both {flags[name]} and {flag}.")
    return flags


def read_split_labels(table: Table, name: str) -> Ints:
    """Return each row's SplitLabel from column `name`."""
    codes, labels = factorize(table.columns[name])
    if unknown := [label for label in labels if normalize_name(label) not in _SPLIT_LABELS]:
        raise InputError(
            f"--split-column {quote(name)} holds {format_name_list(unknown, 3)}. "
            "Label each row as train, validation, test or ignore."
        )
    split_labels = np.array([_SPLIT_LABELS[normalize_name(label)] for label in labels], np.int64)[codes]
    if not (split_labels == SplitLabel.TRAIN).any():
        raise InputError(f"--split-column {quote(name)} labels no row as train. Label the training rows.")
    return split_labels


def read_weights(table: Table, name: str, flag: str = "--weight-column") -> Floats:
    """Return each row's non-negative number from column `name`, which the option `flag` named."""
    weights = parse_column(table, name, "number").values
    if (is_invalid := ~(weights >= 0)).any():
        example = describe_first_value(table.columns[table.resolve_column(name)], is_invalid)
        raise InputError(
            f"{flag} {quote(name)} is negative or no number in "
            f"{format_count(is_invalid.sum(), 'row')}, "
            f"such as one with {example}. Give every row a number; 0 excludes it."
        )
    return weights


def read_groups(table: Table, name: str) -> Ints:
    """Return each row's group, numbered by first appearance. A missing value is a group of its own."""
    codes, labels = factorize(table.columns[name])
    indices: dict[str, int] = {"": -1}
    groups = np.array([indices.setdefault(normalize_name(label), len(indices)) for label in labels], np.int64)
    groups = groups[codes]
    groups = np.where(groups < 0, -1 - np.arange(len(groups)), groups)
    _, first_rows, inverse = np.unique(groups, return_index=True, return_inverse=True)
    if len(first_rows) < 2:
        raise InputError(f"--group-column {quote(name)} has one value, so its rows cannot be split.")
    return np.argsort(np.argsort(first_rows))[inverse]


def read_order(table: Table, name: str) -> Floats:
    """Return each row's number or date from column `name`."""
    parsed = parse_column(table, name)
    if parsed.column.kind == "category":
        raise InputError(
            f"--order-column {quote(name)} holds neither numbers nor dates. Choose one that does."
        )
    if (is_missing := np.isnan(parsed.values)).any():
        example = describe_first_value(table.columns[name], is_missing)
        raise InputError(
            f"--order-column {quote(name)} has no number or date in {format_count(is_missing.sum(), 'row')}, "
            f"such as one with {example}. Fill them in, or remove those rows."
        )
    return parsed.instants
