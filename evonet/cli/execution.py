"""What the commands that execute a run share: --config, the run directory, signals and the printed result."""

import itertools
import shlex
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from evonet.cluster.errors import InfrastructureError
from evonet.config.options import build_options, iter_option_fields
from evonet.errors import InputError

if TYPE_CHECKING:
    from evonet.engine.callbacks import RunCallback
    from evonet.storage.result import RunResult

INTERRUPTED_STATUS = 130


def merge_config_file(config_path: Path | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options in the TOML file `config_path`, updated with those of `overrides` that are set."""
    from evonet.storage.settings_file import read_options_file

    file_values = read_options_file(config_path) if config_path else {}
    return file_values | {name: value for name, value in overrides.items() if value not in (None, [])}


def has_any_option(values: Mapping[str, Any], *groups: type) -> bool:
    """Return whether `values` sets any option of `groups`."""
    fields = (field for group in groups for field in iter_option_fields(group))
    return any(values.get(field.name) not in (None, [], ()) for field in fields)


def start_run(kind: str, data: str, run_directory: Path | None, values: Mapping[str, Any]) -> None:
    """Execute a run in `run_directory`, or else in `values["out"]` or a new numbered directory."""
    from evonet.storage.run_directory import RunDirectory
    from evonet.workflows import runner
    from evonet.workflows.registry import get_workflow

    values = dict(values)
    configured_directory = values.pop("out", None)
    settings = build_options(get_workflow(kind).settings_type, values)
    if run_directory is None and configured_directory:
        run_directory = Path(configured_directory)
    is_new_directory = run_directory is None or not run_directory.exists()
    path = run_directory or _create_numbered_directory()
    try:
        run_with_progress(path, lambda callback: runner.start_run(kind, data, settings, path, callback))
    finally:
        if is_new_directory:
            RunDirectory(path).remove_if_empty()


def run_with_progress(
    run_directory: Path,
    execute: Callable[[RunCallback], RunResult],
    resume_command: str = "",
    print_result: bool = True,
) -> None:
    """Call `execute` with live progress, then write the report and print the summary.

    `resume_command` is suggested after an interrupt. Job logs pass `print_result=False`, because the
    summary quotes the table.
    """
    from evonet.cli.progress import ProgressPrinter
    from evonet.cli.terminal import print_message
    from evonet.storage.run_directory import RunDirectory

    for signal_number in (signal.SIGINT, signal.SIGTERM):  # a shell's background jobs ignore SIGINT
        signal.signal(signal_number, signal.default_int_handler)
    directory = RunDirectory(run_directory)
    resume_command = resume_command or f"evonet resume {shlex.quote(str(run_directory))}"
    resume_hint = f"Continue with: {resume_command}"
    try:
        with ProgressPrinter() as printer:
            result = execute(printer)
        # Imported after the run, so that they do not delay its first progress line.
        from evonet.cli.summaries.run import print_run_summary
        from evonet.report.page import write_report

        with directory.lock_for_writing():
            write_report(run_directory)
        if print_result:
            print_run_summary(result.summary, run_directory)
    except KeyboardInterrupt:
        print_message(f"Interrupted. {resume_hint}" if directory.is_run else "Interrupted.")
        raise typer.Exit(INTERRUPTED_STATUS) from None
    except InfrastructureError as error:
        if directory.is_run:
            error.args = (f"{error} {resume_hint}",)
        raise
    if result.summary.status == "interrupted":
        print_message(resume_hint)
        raise typer.Exit(INTERRUPTED_STATUS)


def _create_numbered_directory() -> Path:
    """Create the first free of run, run-2, ... `mkdir` is atomic, so concurrent runs get one each."""
    for number in itertools.count(1):
        path = Path("run" if number == 1 else f"run-{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot write to {path.absolute()}: {error.strerror}. Give --out.") from None
        break
    return path
