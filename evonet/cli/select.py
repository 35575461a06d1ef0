"""`evonet select`"""

from typing import Any

from evonet.cli.execution import merge_config_file, start_run
from evonet.cli.parameters import ConfigOption, DataArgument, RunDirectoryOption, add_options
from evonet.config.select import SelectSettings


@add_options(SelectSettings)
def select_columns(
    data: DataArgument,
    run_directory: RunDirectoryOption = None,
    config_path: ConfigOption = None,
    **overrides: Any,
) -> None:
    """Find out which columns matter."""
    start_run("select", data, run_directory, merge_config_file(config_path, overrides))
