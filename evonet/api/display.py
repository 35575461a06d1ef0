"""A model's representation in a Python prompt and in a notebook."""

from html import escape

from evonet.data.diagnostics import format_count, format_name_list
from evonet.model.model import Model

_MAX_LISTED_CLASSES = 20
_MAX_LISTED_INPUTS = 30


def format_model_text(model: Model) -> str:
    lines = [f"{label}: {text}" for label, text in _get_properties(model).items()]
    return "\n  ".join([model.describe(), *lines])


def format_model_html(model: Model) -> str:
    style = 'style="text-align: left; vertical-align: top"'
    rows = "".join(
        f"<tr><th {style}>{label}</th><td {style}>{escape(text)}</td></tr>"
        for label, text in _get_properties(model).items()
    )
    # The CSS classes keep a notebook from rendering $...$ in a name as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>evonet model: {escape(model.describe())}</b>'
        f"<table>{rows}</table></div>"
    )


def _get_properties(model: Model) -> dict[str, str]:
    from evonet.report.model_description import describe_intervals, describe_model_rules

    schema = model.schema
    intervals = model.intervals
    series = model.series
    properties = {
        "Predicts": format_name_list([column.name for column in schema.targets]),
        "Horizon": f"{format_count(series.horizon, 'step')}, {series.frequency.describe()}" if series else "",
        "Classes": format_name_list(schema.classes, _MAX_LISTED_CLASSES),
        f"Inputs ({len(schema.inputs):,})": format_name_list(schema.input_names, _MAX_LISTED_INPUTS),
        "Parameters": f"{model.parameter_count:,}",
        "Interval": f"{100 * intervals.coverage:g}%, {describe_intervals(model)}" if intervals else "",
        "Rules": " ".join(describe_model_rules(model)),
        "Training rows held": f"{model.memorized_row_count:,}" if model.memorized_row_count else "",
    }
    return {label: text for label, text in properties.items() if text}
