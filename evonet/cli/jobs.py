"""`evonet jobs`"""

import json
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evonet.cli.execution import run_with_progress
from evonet.cli.parameters import JsonOption, TimeLimitOption, TrialsOption, add_options
from evonet.config.settings import Settings
from evonet.errors import InputError

if TYPE_CHECKING:
    from evonet.jobs.client import JobClient

jobs_app = typer.Typer(help="List, follow, stop, resume and fetch submitted searches.", no_args_is_help=True)
AddressOption = Annotated[
    str,
    typer.Option(
        "--address",
        help="The URL of Ray's dashboard, such as http://10.0.0.1:8265.",
        metavar="URL",
        envvar="RAY_API_SERVER_ADDRESS",
        show_default=False,
    ),
]
SearchIdArgument = Annotated[
    str, typer.Argument(help="The id that submit printed.", metavar="ID", show_default=False)
]


@jobs_app.command("list")
def list_searches(
    address: AddressOption,
    include_stored: Annotated[
        bool, typer.Option("--all", help="Include runs from before the head's last start.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the searches on a cluster."""
    import msgspec

    from evonet.cli.terminal import escape_control_characters

    searches = _connect_client(address).list_searches(include_stored)
    if as_json:
        typer.echo(json.dumps(msgspec.to_builtins(searches), indent=2))
        return
    typer.echo(f"{'id':22}{'state':10}{'started':18}table")
    for search in searches:
        started = (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(search.start_time)) if search.start_time else ""
        )
        line = f"{search.search_id:22}{search.state:10}{started:18}{search.table_name}"
        typer.echo(escape_control_characters(line.rstrip()))


@jobs_app.command("logs")
def print_logs(
    search_id: SearchIdArgument,
    address: AddressOption,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Continue until the search ends.")] = False,
) -> None:
    """Print a search's progress."""
    from evonet.cli.terminal import escape_control_characters

    for line in _connect_client(address).iter_log_lines(search_id, follow):
        typer.echo(escape_control_characters(line))


@jobs_app.command("stop")
def stop_search(search_id: SearchIdArgument, address: AddressOption) -> None:
    """Stop a search. It saves its best network, and can be fetched or resumed."""
    from evonet.cli.terminal import print_message

    was_running = _connect_client(address).stop_search(search_id)
    print_message(f"Stopped {search_id}." if was_running else f"{search_id} had already ended.")


@jobs_app.command("resume")
@add_options(Settings, only=("workers", "cluster_timeout"))
def resume_search(
    search_id: SearchIdArgument,
    address: AddressOption,
    time_limit: TimeLimitOption = None,
    trials: TrialsOption = None,
    **overrides: Any,
) -> None:
    """Resume a search that was stopped, or extend a finished one."""
    client = _connect_client(address)
    client.resume_search(search_id, overrides | {"time_limit": time_limit, "trials": trials})
    print_started_search(search_id, client.url)


@jobs_app.command("fetch")
def fetch_run(
    search_id: SearchIdArgument,
    address: AddressOption,
    output_directory: Annotated[
        Path | None, typer.Option("--out", help="A new directory. Default: the id.", metavar="RUN")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the run in that directory.")
    ] = False,
) -> None:
    """Copy a search's run directory here, also while it runs."""
    from evonet.cli.terminal import print_message
    from evonet.cli.transfer_progress import show_transfer_progress
    from evonet.jobs.protocol import validate_search_id
    from evonet.storage.journal import read_trial_results
    from evonet.storage.run_directory import RunDirectory

    path = output_directory or Path(validate_search_id(search_id))
    run_directory = RunDirectory(path)
    replaces_run = run_directory.is_run and overwrite
    if not replaces_run and path.exists() and (not path.is_dir() or any(path.iterdir())):
        hint = ", or add --overwrite." if run_directory.is_run else "."
        raise InputError(f"{path} already exists. Choose another --out{hint}")
    with (
        run_directory.lock_for_writing() if replaces_run else nullcontext(),
        show_transfer_progress("Downloading") as on_progress,
    ):
        _connect_client(address).fetch_run(search_id, path.resolve(), on_progress)
    typer.echo(path)
    if not run_directory.has_summary:
        trial_count = len(read_trial_results(path))
        command = f"evonet resume {path} --trials {trial_count}" if trial_count else f"evonet resume {path}"
        print_message(f"It has {trial_count:,} trials and no model yet. To make one here: {command}")


@jobs_app.command("_run", hidden=True)
def run_on_head(search_id: str, client_version: str, chunk_count: int, overrides_json: str) -> None:
    from evonet.cli.terminal import print_message
    from evonet.jobs.head import prepare_run
    from evonet.workflows.runner import resume_run

    overrides = json.loads(overrides_json) | {"cluster": "auto"}
    path = prepare_run(search_id, client_version, chunk_count, overrides)
    run_with_progress(
        path,
        lambda callback: resume_run(path, overrides, callback),
        resume_command=f"evonet jobs resume {search_id}",
        print_result=False,  # the job's log must not quote the table
    )
    print_message(f"Finished. Get the run with: evonet jobs fetch {search_id}")


@jobs_app.command("_offer", hidden=True)
def serve_on_head(search_id: str, file_name: str) -> None:
    from evonet.jobs.head import serve_archive

    serve_archive(search_id, file_name)


@jobs_app.command("_kept", hidden=True)
def list_on_head() -> None:
    from evonet.jobs.head import print_stored_runs

    print_stored_runs()


def print_started_search(search_id: str, url: str) -> None:
    from evonet.cli.terminal import print_message

    typer.echo(search_id)
    print_message(f"Started. Follow it with: evonet jobs logs {search_id} --follow --address {url}")


def _connect_client(address: str) -> JobClient:
    from evonet.jobs.client import JobClient

    return JobClient(address)
