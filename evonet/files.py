"""Atomic file output: a reader never sees a partial file, and an existing file keeps its mode and links."""

import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from evonet.errors import InputError

DEFAULT_FILE_MODE = 0o666  # before the umask
PRIVATE_FILE_MODE = 0o600


@contextmanager
def open_atomic(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` when the block exits without an exception.

    A symbolic link is followed, and an existing file keeps its mode. A `private` file is readable
    by its owner only. A device or a pipe, such as /dev/null, is written directly.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target_path = path.resolve()
    temporary_path = target_path.with_name(f".{target_path.name[:100]}.{uuid.uuid4().hex[:8]}.part")
    existing_mode = stat.S_IMODE(target_path.stat().st_mode) if target_path.exists() else None
    initial_mode = DEFAULT_FILE_MODE if existing_mode is None and not private else PRIVATE_FILE_MODE
    try:
        with _create_file(temporary_path, initial_mode, path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if existing_mode is not None and not private:
            temporary_path.chmod(existing_mode)
        temporary_path.replace(target_path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _create_file(path: Path, mode: int, reported_path: Path) -> BinaryIO:
    """Create `path` with `mode`. An `OSError` names `reported_path`, which the user knows."""
    try:
        return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(reported_path)) from error


def write_atomically(path: Path, content: bytes, private: bool = False) -> None:
    """Write `content` to `path` through `open_atomic`."""
    with open_atomic(path, private) as file:
        file.write(content)


def validate_output_path(path: Path, overwrite: bool, input_paths: Iterable[Path | str | None] = ()) -> None:
    """Raise `InputError` if `path` cannot be written, or exists and `overwrite` is false.

    Even with `overwrite`, `path` may not be one of the command's `input_paths`, under any name.
    An input that is no file, such as a URL, is skipped.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory. Give --out a file name.")
    for input_path in input_paths:
        if input_path and path.is_file() and Path(input_path).is_file() and path.samefile(input_path):
            raise InputError(
                f"{path} is an input of this command and would be destroyed. Choose another --out."
            )
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another --out, or add --overwrite.")
    directory = path.resolve().parent
    if not directory.is_dir():
        raise InputError(f"The directory {path.parent} does not exist. Create it, or choose another --out.")
    is_replaced = path.is_file() or not path.exists()
    if not os.access(directory if is_replaced else path, os.W_OK):
        raise InputError(f"There is no permission to write {path}. Choose another --out.")
