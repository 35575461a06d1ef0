"""`evonet resume`"""

from typing import Any

from evonet.cli.execution import run_with_progress
from evonet.cli.parameters import RunArgument, TimeLimitOption, TrialsOption, add_options
from evonet.config.settings import Settings


@add_options(Settings, only=("workers", "cluster", "cluster_timeout"))
def resume_run(
    run_directory: RunArgument,
    time_limit: TimeLimitOption = None,
    trials: TrialsOption = None,
    **overrides: Any,
) -> None:
    """Continue a stopped run, or extend a finished one."""
    from evonet.workflows import runner

    overrides |= {"time_limit": time_limit, "trials": trials}
    run_with_progress(run_directory, lambda callback: runner.resume_run(run_directory, overrides, callback))
