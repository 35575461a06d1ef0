"""`evonet show`"""

from pathlib import Path
from typing import Annotated

import typer

from evonet.cli.parameters import JsonOption


def show_run_or_model(
    path: Annotated[
        Path, typer.Argument(help="A run directory or a model file.", metavar="RUN|MODEL", show_default=False)
    ],
    as_json: JsonOption = False,
) -> None:
    """Describe a run's result, or a model."""
    from evonet.cli.summaries.model import get_model_properties, print_formula, print_model_summary
    from evonet.cli.summaries.run import print_run_summary
    from evonet.cli.terminal import print_json
    from evonet.model.file import load_model
    from evonet.storage.run_directory import RunDirectory

    summary = RunDirectory(path).load_summary() if path.is_dir() else None
    model = load_model(path)
    if as_json:
        print_json(summary or get_model_properties(model))
    elif summary:
        print_run_summary(summary, path, warnings_only=False)
        print_formula(model)
    else:
        print_model_summary(model)
