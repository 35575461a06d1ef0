"""A run directory as one zip file, for transfer between the client and the head node."""

import logging
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

from evonet.errors import EvonetError
from evonet.storage import file_names

logger = logging.getLogger(__name__)

# Packed in this order, each file is at least as new as those that refer to it.
_STATE_PATTERNS = (
    file_names.METADATA_FILE,
    file_names.SETTINGS_FILE,
    file_names.DATASET_FILE,
    file_names.JOURNAL_FILE,
    file_names.PREDICTIONS_FILE,
    file_names.FAILURE_LOG_FILE,
)
_RESULT_PATTERNS = (
    *file_names.MODEL_FILE_PATTERNS,
    file_names.REPORT_ARRAYS_FILE,
    file_names.REPORT_FILE,
    file_names.SUMMARY_FILE,
)
_PERMISSION_BITS = 0o666


def pack_run(run_directory: Path, file: BinaryIO) -> None:
    """Zip a run, which may be in progress, into `file`. Start again if a result is saved meanwhile."""
    while True:
        summary = _read_summary_bytes(run_directory)
        patterns = _STATE_PATTERNS + _RESULT_PATTERNS if summary else _STATE_PATTERNS
        file.seek(0)
        file.truncate()
        try:
            with zipfile.ZipFile(
                file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
            ) as archive:
                for name in _list_files(run_directory, patterns):
                    archive.write(run_directory / name, name)
        except FileNotFoundError as error:
            logger.debug("The result changed during packing: %s", error)
            continue
        if _read_summary_bytes(run_directory) == summary:
            return


def unpack_run(file: BinaryIO, run_directory: Path) -> None:
    """Extract a run, replacing any in `run_directory`. Files that the user added there are preserved.

    Nothing changes unless the whole archive is valid.
    """
    run_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{run_directory.name}.", dir=run_directory.parent) as temporary:
        staging_directory = Path(temporary, "run")
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    path = Path(archive.extract(member, staging_directory))
                    # The stored mode keeps the table private; the umask may restrict it further.
                    path.chmod(path.stat().st_mode & (member.external_attr >> 16) & _PERMISSION_BITS)
        except zipfile.BadZipFile, zlib.error, EOFError:
            raise EvonetError("The run was damaged in transfer. Try again.") from None
        if run_directory.exists():
            _replace_files(staging_directory, run_directory)
        else:
            staging_directory.rename(run_directory)


def _replace_files(source_directory: Path, run_directory: Path) -> None:
    """Move file by file, because Windows cannot rename a directory whose lock file is open.

    The summary is deleted first and moved last, so it never describes another run's files.
    """
    patterns = _STATE_PATTERNS + _RESULT_PATTERNS
    for name in reversed(_list_files(run_directory, patterns)):
        (run_directory / name).unlink()
    for name in _list_files(source_directory, patterns):
        (run_directory / name).parent.mkdir(exist_ok=True)
        (source_directory / name).replace(run_directory / name)


def _list_files(directory: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path.relative_to(directory) for pattern in patterns for path in sorted(directory.glob(pattern))]


def _read_summary_bytes(run_directory: Path) -> bytes | None:
    try:
        return (run_directory / file_names.SUMMARY_FILE).read_bytes()
    except FileNotFoundError:
        return None
