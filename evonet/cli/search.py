"""`evonet search`"""

from collections.abc import Mapping
from typing import Any

from evonet.cli.execution import has_any_option, merge_config_file, start_run
from evonet.cli.parameters import ConfigOption, DataArgument, RunDirectoryOption, add_options
from evonet.config.forecast import ForecastSettings, SeriesOptions


@add_options(ForecastSettings)
def run_search(
    data: DataArgument,
    run_directory: RunDirectoryOption = None,
    config_path: ConfigOption = None,
    **overrides: Any,
) -> None:
    """Find the best small network for a table or a time series."""
    values = merge_config_file(config_path, overrides)
    start_run(infer_run_kind(values), data, run_directory, values)


def infer_run_kind(values: Mapping[str, Any]) -> str:
    """Return "forecast" if `values` sets any time series option, and "search" otherwise."""
    return "forecast" if has_any_option(values, SeriesOptions) else "search"
