"""Applying the options of `evonet edit` to a model."""

from dataclasses import replace

from evonet.config.edit import EditOptions
from evonet.config.options import flatten_options
from evonet.data.diagnostics import Diagnostic
from evonet.editing.decisions import edit_decision
from evonet.editing.hidden_units import remove_hidden_units
from evonet.editing.weights import apply_weights_table
from evonet.errors import InputError
from evonet.model.model import Model


def edit_model(model: Model, options: EditOptions) -> tuple[Model, list[Diagnostic]]:
    """Return the edited model, and what the edit did or made invalid."""
    if all(value in (None, ()) for value in flatten_options(options).values()):
        raise InputError("There is nothing to change. Give --threshold, --cost or another option of --help.")
    if not model.schema.targets:
        raise InputError("This model has no target, so there is no decision or prediction to edit.")
    model = model.drop_unused_inputs()  # as the weights table numbers them
    diagnostics: list[Diagnostic] = []
    edited = model
    if options.weights:
        edited, diagnostics = apply_weights_table(edited, options.weights)
        if edited is not model and model.monotonic:
            edited = replace(edited, monotonic=())
            text = "Edited weights may break the monotonic constraints, so the new model does not claim them."
            diagnostics.append(Diagnostic(text, warning=True))
    if options.remove_unit or options.prune_units:
        edited, message = remove_hidden_units(edited, options.remove_unit, options.prune_units or 0)
        diagnostics.append(Diagnostic(message))
    if edited is not model:
        subject = "losses and the coverage of its intervals" if model.intervals else "losses"
        text = f"The predictions have changed. Measure the new model's {subject} with `evonet compare`."
        diagnostics.append(Diagnostic(text, warning=True))
    return edit_decision(edited, options), diagnostics
