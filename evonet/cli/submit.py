"""`evonet submit`"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evonet.cli.execution import merge_config_file
from evonet.cli.jobs import AddressOption, print_started_search
from evonet.cli.parameters import ConfigOption, add_options
from evonet.cli.search import infer_run_kind
from evonet.cluster.errors import InfrastructureError
from evonet.config.forecast import ForecastSettings
from evonet.config.options import build_options

if TYPE_CHECKING:
    from evonet.jobs.client import JobClient
    from evonet.storage.run_directory import RunDirectory

SourceArgument = Annotated[
    str,
    typer.Argument(
        help="A table, as for search; or a run directory to resume.", metavar="DATA", show_default=False
    ),
]


@add_options(ForecastSettings, omit=("cluster",))
def submit_search(
    source: SourceArgument, address: AddressOption, config_path: ConfigOption = None, **overrides: Any
) -> None:
    """Start a search on a Ray cluster, and print its id."""
    from evonet.cli.progress import ProgressPrinter
    from evonet.jobs.client import JobClient
    from evonet.storage.run_directory import RunDirectory
    from evonet.workflows.registry import get_workflow
    from evonet.workflows.resume import build_resume_settings, load_verified_dataset
    from evonet.workflows.runner import create_run_directory

    values = merge_config_file(config_path, overrides) | {"cluster": "auto"}
    values.pop("out", None)  # from a --config that local searches use too
    client = JobClient(address)
    run_directory = RunDirectory(Path(source))
    if run_directory.is_run:
        metadata = run_directory.load_metadata()
        load_verified_dataset(run_directory, metadata, build_resume_settings(run_directory, metadata, values))
        _upload_and_start(client, run_directory, values)
        return
    kind = infer_run_kind(values)
    settings = build_options(get_workflow(kind).settings_type, values)
    with tempfile.TemporaryDirectory(prefix="evonet-") as temporary_directory:
        with ProgressPrinter() as printer:
            create_run_directory(kind, source, settings, Path(temporary_directory), printer)
        _upload_and_start(client, RunDirectory(Path(temporary_directory)), {})


def _upload_and_start(client: JobClient, run_directory: RunDirectory, overrides: Mapping[str, Any]) -> None:
    from evonet.cli.terminal import print_message
    from evonet.cli.transfer_progress import show_transfer_progress
    from evonet.jobs.protocol import generate_search_id

    table_name = Path(run_directory.load_metadata().source).name
    with show_transfer_progress("Uploading") as on_progress:
        package_uris = client.upload_run(run_directory.path, on_progress)
    search_id = generate_search_id()
    try:
        client.start_search(search_id, table_name, package_uris, overrides)
    except InfrastructureError, KeyboardInterrupt:
        typer.echo(search_id)
        print_message(f"The search may have started. Check with: evonet jobs list --address {client.url}")
        raise
    print_started_search(search_id, client.url)
