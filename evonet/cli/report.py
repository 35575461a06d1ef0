"""`evonet report`"""

from evonet.cli.parameters import RunArgument
from evonet.storage.file_names import REPORT_FILE


def write_report(run_directory: RunArgument) -> None:
    """Write a run's report.html again, also while the run is in progress."""
    from evonet.cli.terminal import print_line
    from evonet.report import page

    page.write_report(run_directory)
    print_line(str(run_directory / REPORT_FILE), wrap=False)
