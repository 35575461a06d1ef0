"""The numeric outputs of an export."""

from dataclasses import dataclass

from evonet.export.descriptions import quote_text
from evonet.model.model import Model
from evonet.model.reduction import get_component_names

INTEGER_OUTPUTS = ("unit", "novel")
_NOVEL_DESCRIPTION = "1 if the row is unlike any seen in training, or else 0"


@dataclass(frozen=True)
class OutputSpec:
    """A group of numeric outputs. `columns` are their names in `evonet predict`."""

    name: str
    columns: tuple[str, ...]
    descriptions: tuple[str, ...]  # one for each column; a forecaster has one for the whole group


def get_output_specs(model: Model) -> list[OutputSpec]:
    """Return the numeric outputs of `model`, in order. A classifier also returns a label."""
    if model.series:
        return _get_forecast_specs(model, model.series.horizon, model.series.intervals.coverage)
    schema = model.schema
    specs = []
    if schema.classes:
        columns = tuple(f"probability_{label}" for label in schema.classes)
        descriptions = tuple(f"the probability of {quote_text(label)}" for label in schema.classes)
        specs.append(OutputSpec("probabilities", columns, descriptions))
        if model.decision.can_abstain:
            description = "the best class's probability, even if it is not accepted"
            specs.append(_build_scalar_spec("confidence", description))
    elif schema.targets:
        specs.append(_build_target_spec(model, "prediction", "{}, in that column's units"))
        if model.intervals:
            interval = f"bound of the {100 * model.intervals.coverage:g}% interval of {{}}"
            specs += [
                _build_target_spec(model, side, f"the {side} {interval}") for side in ("lower", "upper")
            ]
    if model.reduction:
        names = tuple(get_component_names(model.networks[0], model.reduction))
        specs += [
            OutputSpec("components", names, tuple(name.replace("_", " ") for name in names)),
            _build_scalar_spec("reconstruction_error", "the mean squared error of the scaled inputs"),
            _build_scalar_spec("novel", _NOVEL_DESCRIPTION),
        ]
    if model.grid:
        shape = f"{model.grid.row_count} by {model.grid.column_count}"
        specs += [
            _build_scalar_spec("unit", f"the nearest unit of the {shape} map, numbered row by row from 0"),
            _build_scalar_spec("distance", "the distance to that unit"),
            _build_scalar_spec("novel", _NOVEL_DESCRIPTION),
        ]
    return specs


def get_output_columns(model: Model) -> list[str]:
    return [column for spec in get_output_specs(model) for column in spec.columns]


def _get_forecast_specs(model: Model, horizon: int, coverage: float) -> list[OutputSpec]:
    target = quote_text(model.schema.targets[0].name)
    classes = model.schema.classes
    steps = range(1, horizon + 1)

    def build_step_spec(name: str, description: str) -> OutputSpec:
        columns = tuple(f"{name}_{step}" for step in steps)
        return OutputSpec(name, columns, (f"for each step ahead, {description}",))

    if not classes:
        interval = f"bound of its {100 * coverage:g}% interval"
        bounds = (build_step_spec(side, f"the {side} {interval}") for side in ("lower", "upper"))
        return [build_step_spec("prediction", f"{target}, in that column's units"), *bounds]
    columns = tuple(f"probability_{label}_{step}" for step in steps for label in classes)
    description = f"step by step, the probabilities of {', '.join(map(quote_text, classes))}"
    choice = "the predicted class's index in that list, from 0"
    if model.decision.can_abstain:
        choice += ", or -1"
    return [OutputSpec("probabilities", columns, (description,)), build_step_spec("choice", choice)]


def _build_scalar_spec(name: str, description: str) -> OutputSpec:
    return OutputSpec(name, (name,), (description,))


def _build_target_spec(model: Model, name: str, template: str) -> OutputSpec:
    """Build a spec with a column for each target. `template` is formatted with the target's name."""
    targets = [target.name for target in model.schema.targets]
    columns = (name,) if len(targets) == 1 else tuple(f"{name}_{target}" for target in targets)
    return OutputSpec(name, columns, tuple(template.format(quote_text(target)) for target in targets))
