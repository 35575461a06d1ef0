"""`evonet train`"""

from typing import Any

from evonet.cli.execution import has_any_option, merge_config_file, start_run
from evonet.cli.parameters import ConfigOption, DataArgument, RunDirectoryOption, add_options
from evonet.config.forecast import LagOptions, SeriesOptions, TrainForecastSettings


@add_options(TrainForecastSettings, omit=("trials", "window"))
def train_network(
    data: DataArgument,
    run_directory: RunDirectoryOption = None,
    config_path: ConfigOption = None,
    **overrides: Any,
) -> None:
    """Train one network or forecaster of your own design, or retrain or continue a network."""
    values = merge_config_file(config_path, overrides)
    kind = "train-forecast" if has_any_option(values, SeriesOptions, LagOptions) else "train"
    start_run(kind, data, run_directory, values)
