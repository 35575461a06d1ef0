"""The dataset and the split of every workflow that has a target."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from evonet.config.settings import SupervisedSettings
from evonet.data.builder import build_dataset
from evonet.data.dataset import Dataset, Split, SplitLabel
from evonet.data.diagnostics import Diagnostic, format_name_list
from evonet.data.parsing.labels import normalize_name
from evonet.data.schema import Schema
from evonet.data.table import Table
from evonet.errors import InputError, format_suggestion
from evonet.fitness.constraints import build_input_directions, validate_objective
from evonet.fitness.metrics import find_metric
from evonet.postprocessing.decisions import DecisionConfig
from evonet.workflows.parent_run import ParentRun, select_inputs, split_with_parent_labels


def prepare_dataset(table: Table, settings: SupervisedSettings) -> Dataset:
    """Build the dataset, restricted to the inputs of the `--inputs-from` run if there is one."""
    dataset = build_supervised_dataset(table, settings)
    if not settings.inputs.inputs_from:
        return dataset
    parent = ParentRun.load(Path(settings.inputs.inputs_from))
    schema = dataset.schema
    required_indices = list(resolve_forced_inputs(schema, settings.inputs.force))
    if (directions := build_input_directions(schema, settings.inputs)) is not None:
        required_indices += np.flatnonzero(directions).tolist()
    if schema.exposure_index is not None:
        required_indices.append(schema.exposure_index)
    required_names = [schema.input_names[index] for index in required_indices]
    names = list(dict.fromkeys((*parent.summary.best.inputs, *required_names)))
    dataset = select_inputs(parent.apply_split_labels(dataset, settings), names, parent.path)
    diagnostic = Diagnostic(f"Inputs from {parent.path}: {format_name_list(names)}.")
    return replace(dataset, diagnostics=(*dataset.diagnostics, diagnostic))


def split_dataset(dataset: Dataset, settings: SupervisedSettings) -> Split:
    """Split `dataset` with new folds: a parent run's single validation set is too small for a search."""
    if dataset.split_labels is not None and not settings.table.split_column:
        split_labels = np.where(dataset.split_labels == SplitLabel.TEST, SplitLabel.TEST, SplitLabel.TRAIN)
        dataset = replace(dataset, split_labels=split_labels)
    return split_with_parent_labels(dataset, settings)


def build_supervised_dataset(table: Table, settings: SupervisedSettings) -> Dataset:
    """Build the dataset, and validate the metric and the decision options against its target."""
    if not settings.table.target:
        hint = format_suggestion("", table.column_names)
        raise InputError(f"Name the column to predict with --target. {hint}")
    options = settings.table
    if options.task is None and _implies_regression(settings):
        options = replace(options, task="regression")
    dataset = build_dataset(table, options, settings.inputs.force)
    validate_objective(dataset, settings)
    DecisionConfig.from_options(settings.decision, dataset.schema)
    return dataset


def _implies_regression(settings: SupervisedSettings) -> bool:
    """Return whether an option is for amounts or counts, so that small counts are not taken for classes."""
    decision = settings.decision
    metric = find_metric(decision.metric) if decision.metric else None
    is_amount_metric = (
        metric is not None and metric.task == "regression" and metric.name not in ("rmse", "mae")
    )
    return is_amount_metric or decision.quantile is not None or bool(settings.table.exposure_column)


def resolve_forced_inputs(schema: Schema, names: Sequence[str]) -> tuple[int, ...]:
    """Return the distinct input indices of the `--force` `names`, matched exactly or else ignoring case."""
    input_names = schema.input_names
    normalized_names = [normalize_name(name) for name in input_names]
    indices = []
    for name in names:
        normalized_name = normalize_name(name)
        if name in input_names:
            indices.append(input_names.index(name))
        elif normalized_name in normalized_names:
            indices.append(normalized_names.index(normalized_name))
        else:
            raise InputError(
                f"--force {name} is not an input: it is the target, is ignored or has another role."
            )
    return tuple(dict.fromkeys(indices))


def validate_forced_inputs(schema: Schema, names: Sequence[str], max_inputs: int | None) -> None:
    """Raise InputError if one of the `--force` `names` is not an input, or they exceed `max_inputs`."""
    forced_count = len(resolve_forced_inputs(schema, names))
    if max_inputs and forced_count > max_inputs:
        raise InputError(f"--force names {forced_count} columns, more than --max-inputs allows.")
