"""The append-only journal: a JSON line for each finished trial, and a file of out-of-fold predictions."""

import logging
import math
import traceback
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from evonet.arrays import Floats
from evonet.files import PRIVATE_FILE_MODE
from evonet.fitness.trial import TrialResult
from evonet.storage.file_names import FAILURE_LOG_FILE, JOURNAL_FILE, PREDICTIONS_FILE
from evonet.storage.journal_format import JournalLine, decode_trial, encode_trial

logger = logging.getLogger(__name__)

_PREDICTION_DTYPE = np.dtype("<f4")


class Journal:
    """Trial results by trial number. Without `run_directory` they are held in memory only."""

    def __init__(self, run_directory: Path | None = None) -> None:
        self._run_directory = run_directory
        self.results: dict[int, TrialResult] = {}
        if run_directory:
            contents = _read_journal(run_directory)
            self.results = {result.number: result for result in contents.results}
            (run_directory / PREDICTIONS_FILE).touch(PRIVATE_FILE_MODE)  # it has a prediction for each row
            # A crash may have left a partial entry at the end.
            _truncate_file(run_directory / JOURNAL_FILE, contents.journal_size)
            _truncate_file(run_directory / PREDICTIONS_FILE, contents.predictions_size)

    @property
    def elapsed(self) -> float:
        """The run's clock at the end of its latest trial."""
        return max((result.elapsed for result in self.results.values()), default=0.0)

    def append(self, result: TrialResult) -> None:
        self.extend([result])

    def extend(self, results: Iterable[TrialResult]) -> None:
        """Append `results`, opening each file once."""
        results = list(results)
        if self._run_directory and results:
            _write_entries(self._run_directory, results)
        self.results.update((result.number, result) for result in results)

    def record_failure(self, task_name: str, error: BaseException | str) -> None:
        """Log `error`, an exception or its formatted traceback, and append it to the run's failure log."""
        text = error if isinstance(error, str) else "".join(traceback.format_exception(error))
        logger.debug("%s failed:\n%s", task_name, text)
        if self._run_directory:
            path = self._run_directory / FAILURE_LOG_FILE
            with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(f"{task_name} failed:\n{text}\n")


def read_trial_results(run_directory: Path) -> list[TrialResult]:
    """Return the journaled results by trial number. It is safe to call while the run is in progress."""
    return sorted(_read_journal(run_directory).results, key=lambda result: result.number)


def _write_entries(run_directory: Path, results: list[TrialResult]) -> None:
    lines = [JournalLine(encode_trial(result)) for result in results]
    # Predictions go first, so that a concurrent reader finds those of every line.
    with (run_directory / PREDICTIONS_FILE).open("ab") as file:
        offset = file.tell() // _PREDICTION_DTYPE.itemsize
        for line, result in zip(lines, results, strict=True):
            if result.predictions is not None:
                predictions = np.ascontiguousarray(result.predictions, _PREDICTION_DTYPE)
                line.offset = offset
                line.shape = predictions.shape
                line.crc = zlib.crc32(predictions.data)
                file.write(predictions.data)
                offset += predictions.size
    with (run_directory / JOURNAL_FILE).open("ab") as file:
        file.write(msgspec.json.Encoder().encode_lines(lines))


@dataclass
class _JournalContents:
    """The valid entries, and the number of bytes that they occupy in each file."""

    results: list[TrialResult]
    journal_size: int = 0
    predictions_size: int = 0


def _read_journal(run_directory: Path) -> _JournalContents:
    """Read up to the first incomplete or corrupt entry. A resumed run evaluates the rest again."""
    text = _read_if_exists(run_directory / JOURNAL_FILE)
    data = _read_if_exists(run_directory / PREDICTIONS_FILE)
    values = np.frombuffer(data, _PREDICTION_DTYPE, len(data) // _PREDICTION_DTYPE.itemsize)
    contents = _JournalContents([])
    for entry in text.split(b"\n")[:-1]:
        try:
            line = msgspec.json.decode(entry, type=JournalLine)
            predictions = _get_predictions(line, values)
        except ValueError as error:
            logger.info("The journal in %s ends at entry %d: %s", run_directory, len(contents.results), error)
            break
        contents.results.append(decode_trial(line.result, predictions))
        contents.journal_size += len(entry) + 1
        if predictions is not None:
            contents.predictions_size = (line.offset + predictions.size) * _PREDICTION_DTYPE.itemsize
    return contents


def _get_predictions(line: JournalLine, values: Floats) -> Floats | None:
    """Return the slice of `values` that `line` refers to. Raise `ValueError` if it is missing or corrupt."""
    if not line.shape:
        return None
    end = line.offset + math.prod(line.shape)
    if min(line.offset, *line.shape) < 0 or end > len(values):
        raise ValueError(f"offset {line.offset} and shape {line.shape} are outside {PREDICTIONS_FILE}")
    predictions = values[line.offset : end].reshape(line.shape)
    if zlib.crc32(predictions.data) != line.crc:
        raise ValueError("the predictions fail their CRC check")
    return predictions


def _read_if_exists(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _truncate_file(path: Path, size: int) -> None:
    with path.open("ab") as file:
        file.truncate(size)
