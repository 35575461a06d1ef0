"""A run's progress on standard error: a live line on a terminal, periodic lines in a log."""

from collections import Counter
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from evonet.cli.terminal import print_diagnostics, print_message, stderr
from evonet.data.dataset import Dataset, Split
from evonet.data.diagnostics import format_count
from evonet.engine.callbacks import Progress, RunCallback
from evonet.report.formatting import format_number

_TERMINAL_INTERVAL_SECONDS = 0.2
# Lines in a log are a quarter of the elapsed time apart, within these bounds.
_MIN_LOG_INTERVAL_SECONDS = 2.0
_MAX_LOG_INTERVAL_SECONDS = 30.0
_IRREGULAR_PLURALS = {"category": "categories"}


class ProgressPrinter(RunCallback):
    def __init__(self) -> None:
        self._live = Live(
            console=stderr, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._last_update_time = -_MIN_LOG_INTERVAL_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def on_dataset_ready(self, dataset: Dataset, split: Split) -> None:
        inputs = dataset.schema.inputs
        kind_counts = ", ".join(
            format_count(count, kind, _IRREGULAR_PLURALS.get(kind, ""))
            for kind, count in Counter(column.kind for column in inputs).items()
        )
        size = f"{format_count(len(dataset.x), 'row')}, {format_count(len(inputs), 'input')}"
        print_message(f"Table: {size} ({kind_counts}).")
        print_diagnostics((*dataset.diagnostics, *split.diagnostics))
        if len(split.test):
            print_message(
                f"Rows: {len(split.train_validation):,} for training and validation, "
                f"{len(split.test):,} held out as a test."
            )

    def log_message(self, text: str) -> None:
        print_message(text)

    def on_progress(self, progress: Progress) -> None:
        best = progress.best
        if best is None or progress.elapsed - self._last_update_time < _get_update_interval(progress.elapsed):
            return
        self._last_update_time = progress.elapsed
        text = (
            f"{progress.elapsed:4.0f} s  {format_count(progress.trial_count, 'trial')}  "
            f"best so far: {best.description}, {format_count(best.parameters, 'parameter')}, "
            f"loss {format_number(best.loss)}"
        )
        if not stderr.is_terminal:
            print_message(text)
            return
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(total=1, completed=progress.fraction_done, width=12), text)
        self._live.start()
        self._live.update(line, refresh=True)


def _get_update_interval(elapsed: float) -> float:
    if stderr.is_terminal:
        return _TERMINAL_INTERVAL_SECONDS
    return min(_MAX_LOG_INTERVAL_SECONDS, max(_MIN_LOG_INTERVAL_SECONDS, elapsed / 4))
