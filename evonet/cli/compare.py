"""`evonet compare`"""

from pathlib import Path, PurePath
from typing import Annotated, Any

import typer

from evonet.cli.outputs import validate_output
from evonet.cli.parameters import JsonOption, OverwriteOption, WeightColumnOption, add_options
from evonet.config.data import ReadOptions
from evonet.config.options import build_options
from evonet.files import write_atomically


@add_options(ReadOptions)
def print_comparison(
    model_paths: Annotated[
        list[Path],
        typer.Argument(metavar="MODEL MODEL...", help="Model files or run directories, the reference first."),
    ],
    data: Annotated[
        str, typer.Option("--data", metavar="DATA", help="A table with the targets, which no model has seen.")
    ],
    as_json: JsonOption = False,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", metavar="REPORT.html", help="Also write a page, with ROC and response curves."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The metric of the loss. Default: the first model's.")
    ] = None,
    weight_column: WeightColumnOption = None,
    overwrite: OverwriteOption = False,
    **overrides: Any,
) -> None:
    """Put several models side by side on one table whose targets are known."""
    from evonet.cli.terminal import print_diagnostics, print_json, print_message, print_table
    from evonet.data.io.sources import read_chunks, redact_source
    from evonet.model.file import load_model
    from evonet.report.comparison import build_comparison_tables, compare_models

    read_options = build_options(ReadOptions, overrides)
    validate_output(output_path, overwrite, data, *model_paths)
    models = {str(path): load_model(path) for path in model_paths}
    columns = [c for model in models.values() for c in (*model.schema.inputs, *model.schema.targets)]
    comparison = compare_models(models, read_chunks(data, read_options, columns), metric, weight_column)
    print_diagnostics(comparison.diagnostics)
    if as_json:
        print_json(comparison.to_dict())
    else:
        for table in build_comparison_tables(comparison):
            print_table(table)
    if output_path:
        from evonet.report.comparison_page import render_comparison_page

        source_name = "" if data == "-" else PurePath(redact_source(data)).name
        write_atomically(output_path, render_comparison_page(comparison, source_name))
        print_message(f"Wrote {output_path}.")
