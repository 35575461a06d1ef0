"""`evonet export`"""

from pathlib import Path
from typing import Annotated

import typer

from evonet.cli.parameters import ModelArgument, OverwriteOption
from evonet.errors import InputError
from evonet.export.formats import FORMATS
from evonet.export.options import DEFAULT_TABLE, DIALECTS, PRECISIONS


def export_model(
    model_path: ModelArgument,
    output_path: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="NAME", help=f"{', '.join(FORMATS)}. Default: from the suffix of --out."
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="The class, namespace or prefix in code. Default: the file's name."
        ),
    ] = None,
    precision: Annotated[
        str,
        typer.Option(
            metavar="TYPE", help="float64; float32 for C, C++ and ONNX; int8 weights for C and C++."
        ),
    ] = PRECISIONS[0],
    package: Annotated[
        str | None, typer.Option(metavar="NAME", help="Java: the package of the class.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"SQL: {', '.join(DIALECTS)}. Default: {DIALECTS[0]}.")
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"SQL: the table or view to score. Default: {DEFAULT_TABLE}."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="SQL: also select this column, such as a key.")
    ] = None,
    include_rows: Annotated[
        bool, typer.Option("--include-rows", help="Export a model even if it holds training rows.")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a model as ONNX, PMML, source code, a SQL query, a workbook or a table of weights."""
    from evonet.cli.outputs import validate_output
    from evonet.cli.terminal import print_message
    from evonet.export import exporter
    from evonet.model.file import load_model

    if output_path.suffix == ".evonet":
        raise InputError(f"{output_path} is the name of a model, not of an export. Choose another --out.")
    validate_output(output_path, overwrite, model_path)
    messages = exporter.export_model(
        load_model(model_path),
        format_name,
        output_path,
        name,
        include_rows,
        overwrite,
        precision=precision,
        dialect=dialect,
        table=table,
        keep=keep or (),
        package=package,
        model_path=model_path,
    )
    for message in f"Wrote {output_path}.", *messages:
        print_message(message)
