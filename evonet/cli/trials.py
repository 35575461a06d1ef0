"""`evonet trials`"""

from datetime import datetime
from typing import Annotated

import typer

from evonet.cli.outputs import validate_output
from evonet.cli.parameters import OutputFileOption, OverwriteOption, RunArgument
from evonet.errors import InputError
from evonet.files import write_atomically
from evonet.storage.file_names import METADATA_FILE


def list_trials(
    run_directory: RunArgument,
    output_path: OutputFileOption = None,
    as_optuna: Annotated[
        bool, typer.Option("--optuna", help="Write --out as a storage file for optuna-dashboard, not as CSV.")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """List a run's trials as CSV, or for optuna-dashboard."""
    from evonet.cli.terminal import print_message
    from evonet.report.stored_run import StoredRun
    from evonet.report.trials import build_trial_frame, format_trial_csv

    if as_optuna and not output_path:
        raise InputError("--optuna needs a file to write. Add --out, such as --out trials.log.")
    validate_output(output_path, overwrite, run_directory)
    run = StoredRun(run_directory)
    if as_optuna:
        from evonet.search.optuna_export import export_optuna_journal

        start_time = datetime.fromtimestamp((run_directory / METADATA_FILE).stat().st_mtime)
        content = export_optuna_journal(run.trial_results, run.genome_input_names, start_time)
    else:
        content = format_trial_csv(build_trial_frame(run.trial_results, run.genome_input_names)).encode()
    if output_path:
        write_atomically(output_path, content)
        hint = " Open it with optuna-dashboard." if as_optuna else ""
        print_message(f"Wrote {output_path}.{hint}")
    else:
        typer.echo(content, nl=False)
