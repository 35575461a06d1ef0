"""Validation of what the user asks a model to optimize and obey: metric, positive class and monotonicity."""

from collections.abc import Sequence

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.config.settings import InputOptions, SupervisedSettings
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import format_count, format_name_list, quote
from evonet.data.parsing.labels import normalize_label, normalize_name
from evonet.data.schema import Schema
from evonet.errors import InputError, format_suggestion
from evonet.fitness.metrics import Metric, get_metric
from evonet.nets.families.base import GRADIENT_TRAINED_FAMILIES


def validate_objective(
    dataset: Dataset, settings: SupervisedSettings, family_names: Sequence[str] = ()
) -> Metric:
    """Return the run's metric. Raise InputError if the options do not suit `dataset` or `family_names`."""
    schema = dataset.schema
    metric = get_metric(schema.task, settings.decision.metric, settings.decision.quantile)
    validate_target_range(schema, dataset.y, metric)
    select_positive_class(schema, dataset.y, settings.decision.positive_class)
    directions = build_input_directions(schema, settings.inputs)
    allowed_names = get_allowed_families(metric, directions)
    if allowed_names and (rejected := [name for name in family_names if name.lower() not in allowed_names]):
        cause = f"--metric {metric.name}" if directions is None else "--increasing or --decreasing"
        raise InputError(
            f"{rejected[0]} networks cannot be trained with {cause}. Use {' or '.join(allowed_names)}."
        )
    return metric


def validate_target_range(schema: Schema, y: Floats, metric: Metric) -> None:
    for target, values in zip(schema.targets, y.T, strict=True):
        if invalid_count := int(metric.find_invalid_targets(values).sum()):
            needs_positive = metric.target_range == "positive"
            hint = "tweedie or poisson" if values.min() == 0 else "rmse, mae or quantile"
            raise InputError(
                f"--metric {metric.name} needs a {metric.target_range} target, but {quote(target.name)} is "
                f"{'0 or less' if needs_positive else 'negative'} in {format_count(invalid_count, 'row')}. "
                f"Use --metric {hint}."
            )


def get_allowed_families(metric: Metric, input_directions: Ints | None) -> tuple[str, ...] | None:
    """Return the only families that can be trained, or None if all can."""
    is_restricted = input_directions is not None or not metric.training_loss.allows_least_squares
    return GRADIENT_TRAINED_FAMILIES if is_restricted else None


def select_positive_class(schema: Schema, y: Floats, label: str | None) -> int | None:
    """Return the index of `label`, or by default of the rarer class in `y`. None unless there are two."""
    classes = schema.classes
    if len(classes) != 2:
        if label is not None:
            raise InputError("--positive-class needs a target with two classes. Leave it out.")
        return None
    if label is None:
        return 1 if (y[:, 0] == 1).sum() <= (y[:, 0] == 0).sum() else 0
    if label in classes:
        return classes.index(label)
    for index, name in enumerate(classes):
        if normalize_label(name) == normalize_label(label):
            return index
    raise InputError(
        f"--positive-class {quote(label)} is not a class. The classes are {format_name_list(classes)}."
    )


def build_input_directions(schema: Schema, options: InputOptions) -> Ints | None:
    """Return [inputs]: 1 for `--increasing`, -1 for `--decreasing` and otherwise 0. None without either."""
    directions = np.zeros(len(schema.inputs), int)
    for flag, names, direction in (
        ("--increasing", options.increasing, 1),
        ("--decreasing", options.decreasing, -1),
    ):
        if names and len(schema.classes) > 2:
            raise InputError(
                f"{flag} needs a numeric target or two classes, not {len(schema.classes)} classes."
            )
        for name in names:
            index = _find_ordered_input(schema, name, flag)
            if directions[index] == -direction:
                raise InputError(f"{quote(name)} is both --increasing and --decreasing. Choose one.")
            directions[index] = direction
    return directions if directions.any() else None


def _find_ordered_input(schema: Schema, name: str, flag: str) -> int:
    names = list(schema.input_names)
    matches = (
        [name]
        if name in names
        else [other for other in names if normalize_name(other) == normalize_name(name)]
    )
    if not matches:
        raise InputError(f"{flag} {quote(name)} is not an input. {format_suggestion(name, names)}")
    index = names.index(matches[0])
    column = schema.inputs[index]
    if column.kind in ("category", "text"):
        raise InputError(
            f"{flag} needs an ordered column, and {quote(column.name)} is read as {column.kind}. "
            "If it holds numbers, name it in --numeric. Otherwise replace its values by their ranks."
        )
    if index == schema.exposure_index:
        raise InputError(f"The prediction is proportional to the exposure {quote(name)}. Leave out {flag}.")
    return index
