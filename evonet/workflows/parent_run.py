"""Building on a parent run. The rows that influenced its choices can never be test rows again."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.config.data import SplitOptions
from evonet.config.options import build_options
from evonet.config.settings import Settings
from evonet.data.dataset import Dataset, Split, SplitLabel
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.schema import Column
from evonet.data.splitting import split_dataset
from evonet.errors import InputError
from evonet.storage.run_directory import RunDirectory
from evonet.storage.summary import RunSummary
from evonet.workflows.registry import get_workflow
from evonet.workflows.workflow import build_default_split

_UNMATCHED_LABEL = -1  # a row that the parent's table does not have


@dataclass(frozen=True, eq=False)
class ParentRun:
    path: Path
    summary: RunSummary
    dataset: Dataset
    split_labels: Ints  # [rows of `dataset`], the set that each row was in
    split_column: str | None

    @classmethod
    def load(cls, path: Path) -> ParentRun:
        """Load the finished run of `search`, `select` or `train` at `path`."""
        run_directory = RunDirectory(path)
        summary = run_directory.load_summary()
        if summary.kind not in ("search", "select", "train"):
            raise InputError(f"{path} is a {summary.kind} run. Name a run of select, search or train.")
        dataset = run_directory.load_dataset()
        workflow = get_workflow(summary.kind)
        settings = build_options(workflow.settings_type, run_directory.load_options())
        split = workflow.split_dataset(dataset, settings)
        split_labels = np.full(len(dataset.x), SplitLabel.TRAIN)
        split_labels[split.test] = SplitLabel.TEST
        if len(split.folds) == 1:
            _, validation_rows = split.folds[0]
            split_labels[validation_rows] = SplitLabel.VALIDATION
        return cls(path, summary, dataset, split_labels, settings.table.split_column)

    def apply_split_labels(self, dataset: Dataset, settings: Settings) -> Dataset:
        """Return `dataset` with split labels that keep the parent's training rows out of the test set."""
        parent_labels = self._match_rows(dataset)
        is_used = np.isin(parent_labels, (SplitLabel.TRAIN, SplitLabel.VALIDATION))
        if dataset.split_labels is not None:
            if leaked_count := np.count_nonzero(is_used & (dataset.split_labels == SplitLabel.TEST)):
                raise InputError(
                    f"--split-column marks {format_count(leaked_count, 'row')} as test that {self.path} "
                    "learned from. Make that run again with the same --split-column."
                )
            return dataset
        if not is_used.any():
            return dataset
        is_test = parent_labels == SplitLabel.TEST
        if self.split_column and is_test.any():  # otherwise the final fit would train on those rows
            raise InputError(
                f"{self.path} marks its test rows. Give --split-column {quote(self.split_column)} here too."
            )
        is_unmatched = parent_labels == _UNMATCHED_LABEL
        if is_unmatched.any():
            default_test_rows = build_default_split(dataset, settings).test
            is_test[default_test_rows] |= is_unmatched[default_test_rows]
        split_labels = np.full(len(dataset.x), SplitLabel.TRAIN)
        if not is_unmatched.any() and settings.split == SplitOptions():
            split_labels[parent_labels == SplitLabel.VALIDATION] = SplitLabel.VALIDATION
        split_labels[_exclude_dependent_rows(is_test, dataset)] = SplitLabel.TEST
        diagnostic = Diagnostic(
            f"The test rows are ones that no choice of {self.path} saw. "
            "The other rows guided it, so the CV losses are a little too good."
        )
        return replace(dataset, split_labels=split_labels, diagnostics=(*dataset.diagnostics, diagnostic))

    def _match_rows(self, dataset: Dataset) -> Ints:
        """Return the parent's label of each row of `dataset`, matching rows by their values."""
        parent_columns = {
            (column.name, column.kind): (column, values) for column, values in _get_columns(self.dataset)
        }
        column_pairs = []
        for column, values in _get_columns(dataset):
            if parent_column := parent_columns.get((column.name, column.kind)):
                column_pairs.append(_align_values(column, values, *parent_column))
        if not column_pairs:
            return np.full(len(dataset.x), _UNMATCHED_LABEL)
        if all(np.array_equal(*pair, equal_nan=True) for pair in column_pairs):
            return self.split_labels.copy()
        column_pairs = _select_unchanged_columns(column_pairs)
        keys = _factorize_rows(np.column_stack([np.concatenate(pair) for pair in column_pairs]))
        row_count = len(dataset.x)
        label_by_key = np.full(len(keys), _UNMATCHED_LABEL)
        for label in (
            SplitLabel.TEST,
            SplitLabel.VALIDATION,
            SplitLabel.TRAIN,
        ):  # among duplicates, the last one wins
            label_by_key[keys[row_count:][self.split_labels == label]] = label
        return label_by_key[keys[:row_count]]


def _get_columns(dataset: Dataset) -> list[tuple[Column, Floats]]:
    """Return the targets, then the inputs. A text stands as its token count, which no vocabulary affects."""
    columns = list(zip(dataset.schema.targets, dataset.y.T, strict=True))
    for column, values in zip(dataset.schema.inputs, dataset.x.T, strict=True):
        if column.kind == "text" and dataset.documents is not None:
            values = np.append(dataset.documents.token_counts, 0)[np.nan_to_num(values, nan=-1).astype(int)]
        columns.append((column, values))
    return columns


def _align_values(
    column: Column, values: Floats, parent_column: Column, parent_values: Floats
) -> tuple[Floats, Floats]:
    """Return `values` and `parent_values` in one numbering of the levels.

    An identifier of a single row is missing, so one that either table does not list is missing in both.
    """
    parent_values = recode_category(parent_column, parent_values, column.levels)[1]
    if not (column.is_identifier or parent_column.is_identifier):
        return values, parent_values
    parent_levels = set(parent_column.levels)
    shared_codes = np.flatnonzero([level in parent_levels for level in column.levels])
    return (
        np.where(np.isin(values, shared_codes), values, np.nan),
        np.where(np.isin(parent_values, shared_codes), parent_values, np.nan),
    )


def _select_unchanged_columns(column_pairs: list[tuple[Floats, Floats]]) -> list[tuple[Floats, Floats]]:
    """Drop the edited columns, such as rescaled or imputed ones, if the two tables hold the same rows.

    They do if their first shared column, a target, has the same values in some order.
    """
    unchanged_pairs = [
        pair for pair in column_pairs if np.array_equal(np.sort(pair[0]), np.sort(pair[1]), equal_nan=True)
    ]
    return unchanged_pairs if unchanged_pairs and unchanged_pairs[0] is column_pairs[0] else column_pairs


def _factorize_rows(rows: Floats) -> Ints:
    """Return one key per distinct row. Float32 lets rows match after a round trip through another format."""
    with np.errstate(over="ignore"):
        # Adding zero turns -0.0 into 0.0.
        rounded = np.nan_to_num(rows, nan=np.inf).astype(np.float32) + np.float32(0)
    row_bytes = rounded.view(f"V{rounded.itemsize * rounded.shape[1]}").ravel()
    return np.unique(row_bytes, return_inverse=True)[1]


def _exclude_dependent_rows(is_test: Bools, dataset: Dataset) -> Bools:
    """Return `is_test` without the rows that share a group with a non-test row, or precede one in time."""
    if dataset.groups is not None:
        return is_test & ~np.isin(dataset.groups, dataset.groups[~is_test])
    if dataset.order is not None:
        return is_test & np.greater(dataset.order, dataset.order[~is_test].max())
    return is_test


def recode_category(column: Column, codes: Floats, levels: Sequence[str]) -> tuple[Column, Floats]:
    """Renumber the `codes` of a category `column` by `levels`, followed by its own other levels."""
    if column.kind != "category":
        return column, codes
    indices = {level: index for index, level in enumerate(dict.fromkeys((*levels, *column.levels)))}
    new_codes = np.array([*(indices[level] for level in column.levels), np.nan])
    return replace(column, levels=tuple(indices)), new_codes[np.nan_to_num(codes, nan=-1).astype(int)]


def select_inputs(dataset: Dataset, names: Sequence[str], source: Path | str) -> Dataset:
    """Return `dataset` with only the inputs `names`, in that order. `source` requires them."""
    indices = {name: index for index, name in enumerate(dataset.schema.input_names)}
    if missing_names := [name for name in names if name not in indices]:
        raise InputError(
            f"{source} uses {format_name_list(missing_names)}, which this table lacks as inputs. "
            "Add the columns, or stop ignoring them."
        )
    inputs = [indices[name] for name in names]
    return replace(dataset, schema=dataset.schema.select_inputs(inputs), x=dataset.x[:, inputs])


def split_with_parent_labels(dataset: Dataset, settings: Settings) -> Split:
    """Split `dataset`, with the test rows of `ParentRun.apply_split_labels` if it labelled any.

    Unlike the test rows of `--split-column`, those may be used by the final fit.
    """
    if dataset.split_labels is None or settings.table.split_column:
        return build_default_split(dataset, settings)
    all_rows = np.arange(len(dataset.x))
    seed = settings.budget.seed
    if not settings.split.split:
        return replace(split_dataset(dataset, settings.split, seed), final=all_rows)
    is_test = dataset.split_labels == SplitLabel.TEST
    rows = all_rows[~is_test]
    train_validation_dataset = replace(
        dataset,
        x=dataset.x[rows],
        y=dataset.y[rows],
        weights=None if dataset.weights is None else dataset.weights[rows],
        groups=None if dataset.groups is None else dataset.groups[rows],
        order=None if dataset.order is None else dataset.order[rows],
        split_labels=None,
    )
    options_without_test = replace(settings.split, split=settings.split.split.rpartition(":")[0] + ":0")
    inner_split = split_dataset(train_validation_dataset, options_without_test, seed)
    folds = tuple(
        (rows[train_rows], rows[validation_rows]) for train_rows, validation_rows in inner_split.folds
    )
    return Split(rows, all_rows[is_test], folds, all_rows, inner_split.is_user_defined)
