"""`evonet predict`"""

from typing import Annotated, Any

import typer

from evonet.cli.outputs import validate_output
from evonet.cli.parameters import DataArgument, ModelArgument, OutputFileOption, OverwriteOption, add_options
from evonet.config.data import ReadOptions
from evonet.config.options import build_options


@add_options(ReadOptions)
def write_predictions(
    model_path: ModelArgument,
    data: DataArgument,
    output_path: OutputFileOption = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column of DATA, such as an ID.")
    ] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add lower and upper, for regression.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the three main reasons for each prediction.")
    ] = False,
    overwrite: OverwriteOption = False,
    **overrides: Any,
) -> None:
    """Write a model's predictions as CSV, one row for each row of DATA."""
    from evonet.cli.terminal import print_diagnostics, write_csv
    from evonet.data.io.sources import read_chunks
    from evonet.model.file import load_model
    from evonet.model.predict_csv import CsvPredictor

    read_options = build_options(ReadOptions, overrides)
    validate_output(output_path, overwrite, model_path, data)
    model = load_model(model_path)
    predictor = CsvPredictor(model, tuple(keep or ()), intervals, explain)
    write_csv(predictor.generate_csv(read_chunks(data, read_options, model.schema.inputs)), output_path)
    print_diagnostics(predictor.get_diagnostics())
