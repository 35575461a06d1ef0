"""Resolving a source to a regular, uncompressed file."""

import errno
import gzip
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from evonet.data.limits import MAX_UNPACKED_BYTES
from evonet.errors import EvonetError, InputError, format_suggestion

_GZIP_MAGIC = b"\x1f\x8b"
_PARQUET_MAGIC = b"PAR1"
_COPY_BYTES = 2**20
_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def materialize_source(source: str, name: str, stack: ExitStack) -> Path:
    """Return a file with the content of `source` that can be opened repeatedly until `stack` closes."""
    path = Path(source).expanduser()
    if source == "-":
        if sys.stdin.isatty():
            raise InputError("DATA is -, but nothing is piped to standard input. Give a file.")
        path = _spool_stream(sys.stdin.buffer, name, stack)
    elif not path.exists():
        hint = format_suggestion(path.name, (entry.name for entry in path.parent.glob("*")))
        raise InputError(f"There is no file {name}. {hint if hint.endswith('?') else 'Check the path.'}")
    elif not path.is_file():  # a pipe
        path = _spool_stream(stack.enter_context(path.open("rb")), name, stack)
    if read_magic(path).startswith(_GZIP_MAGIC):
        path = _spool_stream(stack.enter_context(gzip.open(path)), name, stack)  # noqa: SIM115
    return path


def read_magic(path: Path) -> bytes:
    """Return the first bytes of the file, which identify its format."""
    with path.open("rb") as file:
        return file.read(16)


def is_parquet(magic: bytes) -> bool:
    """Distinguish Parquet from text whose first column name starts with PAR1."""
    return magic.startswith(_PARQUET_MAGIC) and not magic[4:5].isalnum() and magic[4:5] not in b",;\t\r\n_ "


def build_temporary_directory_error(name: str, error: OSError) -> EvonetError:
    return EvonetError(
        f"Cannot write a working copy of {name} to the temporary directory {tempfile.gettempdir()}: "
        f"{error.strerror}. Free space there, or set TMPDIR to another directory."
    )


def _spool_stream(stream: Any, name: str, stack: ExitStack) -> Path:
    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="evonet-", ignore_cleanup_errors=True))
    path = Path(directory, "table")
    try:
        with path.open("wb") as file:
            # `read` would loop in C until the block is full, and leave a signal unhandled on an idle pipe.
            while block := stream.read1(_COPY_BYTES):
                file.write(block)
                if file.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{name} holds more than {MAX_UNPACKED_BYTES / 2**30:g} GiB, the limit for "
                        "compressed or piped input. Give an uncompressed file."
                    )
    except OSError as error:
        if error.errno in _NO_SPACE_ERRORS:
            raise build_temporary_directory_error(name, error) from None
        raise
    return path
