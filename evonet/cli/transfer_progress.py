"""The progress display of uploads and downloads."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from evonet.cli.terminal import print_message, stderr

_LOG_INTERVAL_SECONDS = 5.0


@contextmanager
def show_transfer_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback of the transferred and total bytes. It draws a bar, or logs lines off a terminal."""
    if stderr.is_terminal:
        columns = (label, BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
        with Progress(*columns, console=stderr, transient=True) as progress:
            task_id = progress.add_task(label, total=None)
            yield lambda byte_count, total: progress.update(task_id, completed=byte_count, total=total)
        return
    last_log_time = time.monotonic()

    def log_progress(byte_count: int, total_bytes: int) -> None:
        nonlocal last_log_time
        if time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            print_message(f"{label}: {decimal(byte_count)} of {decimal(total_bytes)}.")

    yield log_progress
