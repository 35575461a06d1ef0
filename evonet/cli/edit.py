"""`evonet edit`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from evonet.cli.outputs import validate_output
from evonet.cli.parameters import ModelArgument, OverwriteOption, add_options
from evonet.config.edit import EditOptions
from evonet.config.options import build_options


@add_options(EditOptions)
def write_edited_model(
    model_path: ModelArgument,
    output_path: Annotated[Path, typer.Option("--out", metavar="FILE", help="The new .evonet file.")],
    overwrite: OverwriteOption = False,
    **overrides: Any,
) -> None:
    """Write a copy of a model with another decision rule, other weights or fewer hidden units."""
    from evonet.cli.summaries.model import print_decision, print_model_heading
    from evonet.cli.terminal import print_diagnostics, print_message
    from evonet.editing.editor import edit_model
    from evonet.model.file import load_model, save_model

    options = build_options(EditOptions, overrides)
    validate_output(output_path, overwrite, model_path, options.weights)
    model, diagnostics = edit_model(load_model(model_path), options)
    save_model(model, output_path)
    print_model_heading(model)
    print_decision(model)
    print_diagnostics(diagnostics)
    print_message(f"Wrote {output_path}.")
