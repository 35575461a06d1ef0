"""`evonet forecast`"""

from typing import Annotated, Any

import typer

from evonet.cli.outputs import validate_output
from evonet.cli.parameters import ModelArgument, OutputFileOption, OverwriteOption, add_options
from evonet.config.data import ReadOptions
from evonet.config.options import build_options


@add_options(ReadOptions)
def write_forecast(
    model_path: ModelArgument,
    history: Annotated[
        str | None,
        typer.Argument(metavar="[HISTORY]", help="The series up to now. Default: where training ended."),
    ] = None,
    future: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The next values of the --known columns, if HISTORY lacks them."),
    ] = None,
    output_path: OutputFileOption = None,
    overwrite: OverwriteOption = False,
    **overrides: Any,
) -> None:
    """Write a forecast as CSV, one row for each series and step ahead."""
    import numpy as np

    from evonet.cli.terminal import print_diagnostics, write_csv
    from evonet.data.io.csv_writer import format_csv_header, format_csv_rows
    from evonet.data.io.sources import read_table
    from evonet.data.series.frequency import format_times
    from evonet.model.file import load_model
    from evonet.model.forecast import forecast_columns
    from evonet.storage.history import load_panel_history

    read_options = build_options(ReadOptions, overrides)
    validate_output(output_path, overwrite, model_path, history, future)
    model = load_model(model_path)
    series = model.get_series()  # rejects a tabular model before any table is read
    history_data = (
        load_panel_history(model, model_path) if history is None else read_table(history, read_options)
    )
    future_table = None if future is None else read_table(future, read_options)
    columns, diagnostics = forecast_columns(model, history_data, future_table)
    time_name = list(columns)[len(series.series_columns)]
    distinct_times, time_indices = np.unique(columns[time_name], return_inverse=True)
    columns[time_name] = np.array(format_times(distinct_times), object)[time_indices]
    write_csv([format_csv_header(list(columns)), format_csv_rows(columns)], output_path)
    print_diagnostics(diagnostics)
