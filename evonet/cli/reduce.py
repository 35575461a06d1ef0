"""`evonet reduce`"""

from typing import Any

from evonet.cli.execution import merge_config_file, start_run
from evonet.cli.parameters import ConfigOption, DataArgument, RunDirectoryOption, add_options
from evonet.config.reduce import ReduceSettings


@add_options(ReduceSettings, omit=("target", "task", "text", "exposure_column"))
def reduce_columns(
    data: DataArgument,
    run_directory: RunDirectoryOption = None,
    config_path: ConfigOption = None,
    **overrides: Any,
) -> None:
    """Compress a table's columns to a few components, and flag rows that do not fit them."""
    start_run("reduce", data, run_directory, merge_config_file(config_path, overrides))
