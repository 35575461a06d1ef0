"""The terminal summary of a model."""

from collections.abc import Sequence
from typing import Any

from evonet.cli.terminal import create_table, escape_control_characters, print_line, print_table, stdout
from evonet.data.diagnostics import format_count
from evonet.model.formula import format_formula
from evonet.model.model import Model
from evonet.model.series import SeriesPipeline
from evonet.report.model_description import (
    build_coefficient_table,
    build_lookup_table,
    count_lookup_entries,
    describe_intervals,
    describe_model_rules,
    get_constant_half_widths,
    get_positive_label,
)

_MAX_LISTED_NAMES = 30


def get_model_properties(model: Model) -> dict[str, Any]:
    """Return the object that `evonet show MODEL --json` prints."""
    schema = model.schema
    properties = {
        "task": schema.task if schema.targets else "reduce" if model.reduction else "map",
        "family": model.networks[0].family if len(model.networks) == 1 else "ensemble",
        "description": model.describe(),
        "targets": [column.name for column in schema.targets],
        "classes": schema.classes,
        "inputs": schema.input_names,
        "parameters": model.parameter_count,
        "stored_rows": model.memorized_row_count,
        "decision": _serialize_decision(model),
        "positive_class": get_positive_label(model),
        "quantile": model.quantile,
        "exposure_column": None if model.exposure_input is None else schema.inputs[model.exposure_input].name,
        "increasing": [name for name, direction in model.monotonic if direction > 0],
        "decreasing": [name for name, direction in model.monotonic if direction < 0],
        "identifiers": {column.name: len(column.levels) for column in schema.inputs if column.is_identifier},
        "lookups": count_lookup_entries(model),
    }
    if series := model.series:
        properties |= {
            "horizon": series.horizon,
            "window": series.lookback,
            "series_columns": series.series_columns,
            "frequency": series.frequency.describe(),
        }
    return properties


def _serialize_decision(model: Model) -> dict[str, Any]:
    decision = model.decision
    return {
        "costs": decision.costs,
        "accept": decision.accept,
        "reject": decision.reject,
        "coverage": model.intervals.coverage if model.intervals else 0.0,
        "half_widths": get_constant_half_widths(model),
        "class_frequencies": decision.class_frequencies,
    }


def print_model_summary(model: Model) -> None:
    schema = model.schema
    print_model_heading(model)
    if len(model.networks) > 1:
        table = create_table("Network", "Weight", "Parameters")
        for network, weight in zip(model.networks, model.weights, strict=True):
            table.add_row(network.describe(), f"{weight:.3f}", f"{network.parameter_count:,}")
        stdout.print(table, "")
    print_name_list("Targets", [column.name for column in schema.targets])
    if schema.classes:
        print_name_list("Classes", schema.classes)
    print_name_list("Inputs", schema.input_names)
    if series := model.series:
        _print_series(series)
    print_decision(model)
    if any(network.lookups for network in model.networks):
        print_table(build_lookup_table(model))
    print_formula(model)


def print_model_heading(model: Model) -> None:
    print_line(f"{model.describe()}, {format_count(model.parameter_count, 'parameter')}", "bold")
    print_memorized_row_count(model.memorized_row_count)


def _print_series(series: SeriesPipeline) -> None:
    text = f"It forecasts {format_count(series.horizon, 'step')}, {series.frequency.describe()}"
    window = f"the last {format_count(series.lookback, 'period')}"
    if not series.series_columns:
        print_line(f"{text}, and holds {window} of its training data to start from.")
        return
    print_name_list("Series columns", series.series_columns)
    print_line(f"{text}, from {window} of each series.")
    if series.series_labels:
        print_line(f"It holds those of {format_count(len(series.series_labels), 'series', 'series')}.")


def print_name_list(label: str, names: Sequence[str]) -> None:
    text = ", ".join(names[:_MAX_LISTED_NAMES]) or "none"
    if len(names) > _MAX_LISTED_NAMES:
        text += f" and {len(names) - _MAX_LISTED_NAMES:,} more"
    print_line(f"{label} ({len(names):,}): {text}")


def print_memorized_row_count(row_count: int) -> None:
    if row_count:
        print_line(f"It holds {format_count(row_count, 'training row')} verbatim.")


def print_formula(model: Model) -> None:
    """Print a linear model as a table of coefficients, and a GMDH network as equations."""
    if table := build_coefficient_table(model):
        print_table(table)
        return
    for line in format_formula(model):
        print_line(line, wrap=False)


def print_decision(model: Model) -> None:
    decision = model.decision
    for sentence in describe_model_rules(model):
        print_line(sentence)
    if decision.costs:
        labels = [escape_control_characters(label) for label in model.schema.classes]
        table = create_table("Cost of true \\ predicted", *labels)
        for label, costs in zip(labels, decision.costs, strict=True):
            table.add_row(label, *(f"{cost:.3g}" for cost in costs))
        stdout.print(table)
    if decision.can_abstain:
        print_line(
            f"It answers if its class has at least {decision.accept:g} and no other over {decision.reject:g}."
        )
    if model.intervals:
        print_line(f"{100 * model.intervals.coverage:g}% interval: {describe_intervals(model)}")
