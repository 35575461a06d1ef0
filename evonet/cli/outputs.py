"""Checking a command's output file before any work is done."""

import glob
from collections.abc import Iterator
from pathlib import Path

from evonet.files import validate_output_path
from evonet.storage import file_names

_RUN_FILE_PATTERNS = (
    *file_names.MODEL_FILE_PATTERNS,
    file_names.METADATA_FILE,
    file_names.SETTINGS_FILE,
    file_names.DATASET_FILE,
    file_names.JOURNAL_FILE,
    file_names.PREDICTIONS_FILE,
    file_names.SUMMARY_FILE,
    file_names.REPORT_ARRAYS_FILE,
)
_SQLITE_URL_SEPARATOR = ":///"


def validate_output(output_path: Path | None, overwrite: bool, *sources: Path | str | None) -> None:
    """Raise InputError if `output_path` cannot be written, or is a file of one of the command's `sources`.

    A source is a table, a model or a run directory. An `output_path` of None is standard output.
    """
    if output_path is not None:
        input_paths = (path for source in sources if source for path in _list_files(str(source)))
        validate_output_path(output_path, overwrite, input_paths if output_path.exists() else ())


def _list_files(source: str) -> Iterator[Path]:
    path = Path(source).expanduser()
    if source == "-":
        yield Path("/dev/stdin")  # a shell may have redirected it from the output file
    elif source.startswith("sqlite") and _SQLITE_URL_SEPARATOR in source:
        yield Path(source.partition(_SQLITE_URL_SEPARATOR)[2].partition("?")[0])
    elif path.is_dir():
        yield from (file for pattern in (*_RUN_FILE_PATTERNS, "**/*.parquet") for file in path.glob(pattern))
    elif path.exists():
        yield path
    else:
        yield from map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
