"""The terminal summary of a run of any kind."""

from collections.abc import Callable
from pathlib import Path

from evonet.cli.summaries.forecast import print_forecast_result
from evonet.cli.summaries.map import print_map_result
from evonet.cli.summaries.reduce import print_reduce_result
from evonet.cli.summaries.supervised import print_search_result, print_select_result, print_train_result
from evonet.cli.terminal import print_diagnostics, print_line, stdout
from evonet.data.diagnostics import format_count
from evonet.storage.file_names import BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE, REPORT_FILE
from evonet.storage.summary import RunSummary

_RESULT_PRINTERS: dict[str, Callable[[RunSummary, Path], None]] = {
    "search": print_search_result,
    "select": print_select_result,
    "train": print_train_result,
    "map": print_map_result,
    "reduce": print_reduce_result,
    "forecast": print_forecast_result,
    "train-forecast": print_forecast_result,
}


def print_run_summary(summary: RunSummary, run_directory: Path, warnings_only: bool = True) -> None:
    stdout.print()
    _RESULT_PRINTERS[summary.kind](summary, run_directory)
    print_diagnostics((note for note in summary.notes if note.warning or not warnings_only), stdout)
    status = "Interrupted after" if summary.status == "interrupted" else "Done:"
    failures = f" ({summary.failed_trials:,} failed)" if summary.failed_trials else ""
    print_line(f"{status} {format_count(summary.trials, 'trial')}{failures} in {summary.seconds:.1f} s.")
    file_names = [
        name
        for name in (BEST_MODEL_FILE, ENSEMBLE_MODEL_FILE, REPORT_FILE)
        if (run_directory / name).exists()
    ]
    print_line(f"In {run_directory}: {', '.join(file_names)}", wrap=False)
