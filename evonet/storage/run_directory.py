"""Reading, writing and locking a run directory."""

import errno
import itertools
import logging
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from evonet.arrays import Floats
from evonet.cluster.errors import InfrastructureError
from evonet.config.settings import Settings
from evonet.data.dataset import Dataset
from evonet.data.serialization import load_dataset, save_dataset
from evonet.errors import EvonetError, InputError
from evonet.files import PRIVATE_FILE_MODE, open_atomic, write_atomically
from evonet.model.file import load_model, save_model
from evonet.storage.file_names import (
    DATASET_FILE,
    FAILURE_LOG_FILE,
    JOURNAL_FILE,
    METADATA_FILE,
    MODEL_FILE_PATTERNS,
    PREDICTIONS_FILE,
    REPORT_ARRAYS_FILE,
    REPORT_FILE,
    SETTINGS_FILE,
    SUMMARY_FILE,
)
from evonet.storage.metadata import RUN_FORMAT_VERSION, RunMetadata
from evonet.storage.result import RunResult
from evonet.storage.settings_file import read_options_file, write_options_file
from evonet.storage.summary import RunSummary

logger = logging.getLogger(__name__)

_LOCK_FILE = ".lock"
_STAGING_DIRECTORY = ".draft"
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class RunDirectory:
    """The files of one run. Call the methods that write inside `lock_for_writing`."""

    path: Path

    @property
    def is_run(self) -> bool:
        return (self.path / METADATA_FILE).exists()

    @property
    def has_summary(self) -> bool:
        return (self.path / SUMMARY_FILE).exists()

    def require_available(self) -> None:
        """Raise `InputError` unless a new run can be written to `path` without replacing anything."""
        if not self.path.exists():
            return
        if self.path.is_dir():
            names = self._list_entries()
            initial_names = {_STAGING_DIRECTORY, DATASET_FILE, SETTINGS_FILE}
            is_aborted_start = _STAGING_DIRECTORY in names and names <= initial_names
            if not names or is_aborted_start:
                return
        hint = f", or resume it: evonet resume {self.path}" if self.is_run else "."
        raise InputError(f"{self.path} already exists. Choose another --out{hint}")

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Hold the write lock, which the operating system releases if the process dies.

        A full disk inside the block raises `InfrastructureError`.
        """
        try:
            with self._acquire_lock():
                yield
        except OSError as error:
            if error.errno not in _DISK_FULL_ERRNOS:
                raise
            raise InfrastructureError(
                f"The disk is full: cannot write to {self.path} ({error.strerror}). Free some space."
            ) from None

    def initialize(self, metadata: RunMetadata, settings: Settings, dataset: Dataset) -> None:
        """Write the files from which a run can start or resume."""
        self.require_available()
        with self._open_staging_directory() as staging:
            save_dataset(dataset, staging.path / DATASET_FILE)
            (staging.path / DATASET_FILE).chmod(PRIVATE_FILE_MODE)
            staging.save_settings(settings)
            staging.save_metadata(metadata)
            # The metadata moves last, because its presence marks a resumable run.
            self._move_files_from(staging, [DATASET_FILE, SETTINGS_FILE, METADATA_FILE])

    def remove_initial_files(self) -> None:
        """Undo `initialize`, so that `path` can be used for another run."""
        names = (METADATA_FILE, SETTINGS_FILE, DATASET_FILE, JOURNAL_FILE, PREDICTIONS_FILE, FAILURE_LOG_FILE)
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def remove_if_empty(self) -> None:
        try:
            if not self._list_entries():
                with self._acquire_lock():
                    (self.path / _LOCK_FILE).unlink(missing_ok=True)
                    self.path.rmdir()
        except (OSError, EvonetError) as error:
            logger.debug("Did not remove %s: %s", self.path, error)

    def save_metadata(self, metadata: RunMetadata) -> None:
        """Write `metadata` with the current version, so that an older release refuses a resumed run."""
        self._write_json(METADATA_FILE, replace(metadata, version=RUN_FORMAT_VERSION))

    def save_settings(self, settings: Settings) -> None:
        write_options_file(self.path / SETTINGS_FILE, settings)

    def save_summary(self, summary: RunSummary) -> None:
        self._write_json(SUMMARY_FILE, summary)

    def save_result(self, result: RunResult) -> None:
        """Replace the previous result. Whenever a summary exists, every result file belongs to it.

        All files are staged first, so a full disk leaves the previous result intact.
        """
        with self._open_staging_directory() as staging:
            for name, model in result.models.items():
                (staging.path / name).parent.mkdir(exist_ok=True)
                save_model(model, staging.path / name)
            with open_atomic(staging.path / REPORT_ARRAYS_FILE, private=True) as file:
                np.savez(file, allow_pickle=False, **result.report_arrays)
            staging.save_summary(result.summary)
            (self.path / SUMMARY_FILE).unlink(missing_ok=True)
            for name in {*self._list_model_files(), REPORT_FILE} - set(result.models):
                (self.path / name).unlink(missing_ok=True)
            self._move_files_from(staging, [*result.models, REPORT_ARRAYS_FILE, SUMMARY_FILE])

    def load_metadata(self) -> RunMetadata:
        if not (self.path / METADATA_FILE).is_file():
            raise InputError(f"{self.path} is not a run directory: it has no {METADATA_FILE}.")
        metadata = self._read_json(METADATA_FILE, RunMetadata)
        return replace(metadata, initial_version=min(metadata.initial_version, metadata.version))

    def load_summary(self) -> RunSummary:
        self.load_metadata()
        if not (self.path / SUMMARY_FILE).is_file():
            raise InputError(
                f"{self.path} has no result yet. If it was stopped, resume it: evonet resume {self.path}"
            )
        return self._read_json(SUMMARY_FILE, RunSummary)

    def load_options(self) -> dict[str, Any]:
        return read_options_file(self.path / SETTINGS_FILE)

    def load_dataset(self) -> Dataset:
        return load_dataset(self.path / DATASET_FILE)

    def load_report_arrays(self) -> dict[str, Floats]:
        with np.load(self.path / REPORT_ARRAYS_FILE) as archive:
            return dict(archive)

    def load_result(self) -> RunResult:
        """Load the summary, the models and the report arrays, but not the journal."""
        models = {name: load_model(self.path / name) for name in self._list_model_files()}
        return RunResult(self.load_summary(), models, self.load_report_arrays())

    def _acquire_lock(self) -> AbstractContextManager[object]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return FileLock(self.path / _LOCK_FILE).acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another process is writing to {self.path}. Wait for it, or stop it.") from None
        except OSError as error:
            if error.errno in _DISK_FULL_ERRNOS:
                raise
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another directory."
            ) from None

    def _list_entries(self) -> set[str]:
        return {entry.name for entry in self.path.iterdir()} - {_LOCK_FILE}

    def _list_model_files(self) -> list[str]:
        paths = (path for pattern in MODEL_FILE_PATTERNS for path in sorted(self.path.glob(pattern)))
        return [path.relative_to(self.path).as_posix() for path in paths]

    @contextmanager
    def _open_staging_directory(self) -> Iterator[RunDirectory]:
        path = self.path / _STAGING_DIRECTORY
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(mode=0o700)
        try:
            yield RunDirectory(path)
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def _move_files_from(self, staging: RunDirectory, names: list[str]) -> None:
        for name in names:
            (self.path / name).parent.mkdir(exist_ok=True)
            (staging.path / name).replace(self.path / name)

    def _write_json(self, name: str, value: object) -> None:
        write_atomically(self.path / name, msgspec.json.format(msgspec.json.encode(value)) + b"\n")

    def _read_json[T](self, name: str, schema: type[T]) -> T:
        path = self.path / name
        try:
            stored = msgspec.json.decode(path.read_bytes())
            if stored["version"] <= RUN_FORMAT_VERSION:
                return msgspec.convert(stored, schema)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error}.") from None
        raise InputError(f"{path} has format {stored['version']}, from a newer evonet. Upgrade evonet.")


def claim_run_directory(path: Path) -> Path:
    """Return `path`, or the first of path-2, path-3, ... that no run has taken, even a concurrent one."""
    for number in itertools.count(1):
        candidate = path if number == 1 else path.with_name(f"{path.name}-{number}")
        directory = RunDirectory(candidate)
        if directory.is_run or (candidate / _LOCK_FILE).exists():
            continue
        directory.require_available()
        candidate.mkdir(parents=True, exist_ok=True)
        try:
            (candidate / _LOCK_FILE).touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return candidate
