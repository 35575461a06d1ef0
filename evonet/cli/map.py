"""`evonet map`"""

from typing import Any

from evonet.cli.execution import merge_config_file, start_run
from evonet.cli.parameters import ConfigOption, DataArgument, RunDirectoryOption, add_options
from evonet.config.map import MapSettings


@add_options(MapSettings, omit=("target", "text", "exposure_column"))
def fit_map(
    data: DataArgument,
    run_directory: RunDirectoryOption = None,
    config_path: ConfigOption = None,
    **overrides: Any,
) -> None:
    """Arrange a table's rows on a Kohonen map, with similar rows close together."""
    start_run("map", data, run_directory, merge_config_file(config_path, overrides))
