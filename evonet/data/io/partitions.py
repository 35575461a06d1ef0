"""A table in several files: a directory of Parquet files, or a glob pattern."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from evonet.data.diagnostics import format_name_list
from evonet.data.io.files import is_parquet, read_magic
from evonet.data.raw_column import STRING_TYPE
from evonet.data.table import Table
from evonet.errors import InputError

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_WILDCARDS = re.compile(r"[*?[]")


class Partition(NamedTuple):
    path: Path
    keys: dict[str, str | None]  # from directories named key=value


def find_partitions(source: str) -> list[Partition] | None:
    """Return the files of the directory or pattern `source` in natural order, or None if it is neither."""
    path = Path(source).expanduser()
    if path.is_dir():
        root = path
        paths = _list_parquet_files(path)
        if not paths:
            raise InputError(
                f"{source} is a directory without Parquet files. Give a file, or a pattern such as *.csv."
            )
    elif _WILDCARDS.search(source) and not path.exists():
        root = next(parent for parent in path.parents if not _WILDCARDS.search(str(parent)))
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        paths = list(
            {
                file
                for match in matches
                for file in (_list_parquet_files(match) if match.is_dir() else [match])
            }
        )
        if not paths:
            return None
    else:
        return None
    return [
        Partition(file, _parse_keys(file.relative_to(root))) for file in sorted(paths, key=_get_natural_key)
    ]


def align_partition(
    chunk: Table, partition: Partition, source: str, expected_names: list[str] | None
) -> Table:
    """Return `chunk` of `partition` with its keys as columns, in the order of `expected_names`."""
    keys = {
        name: pa.repeat(pa.scalar(value, STRING_TYPE), chunk.row_count)
        for name, value in partition.keys.items()
    }
    columns = {
        **chunk.columns,
        **{name: column for name, column in keys.items() if name not in chunk.columns},
    }
    if expected_names is not None:
        if differences := sorted(columns.keys() ^ set(expected_names)):
            raise InputError(
                f"{partition.path} and the first file of {source} differ in the columns "
                f"{format_name_list(differences)}. Give files that have the same columns."
            )
        columns = {name: columns[name] for name in expected_names}
    return replace(chunk, columns=columns, name=source)


def _list_parquet_files(directory: Path) -> list[Path]:
    """List the Parquet files below `directory`. Writers hide their own files behind a leading . or _."""
    return [
        path
        for path in directory.rglob("*")
        if not any(
            part.startswith((".", "_")) and "=" not in part for part in path.relative_to(directory).parts
        )
        and path.is_file()
        and (path.suffix == ".parquet" or is_parquet(read_magic(path)))
    ]


def _parse_keys(relative_path: Path) -> dict[str, str | None]:
    pairs = [part.split("=", 1) for part in relative_path.parent.parts if "=" in part]
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _get_natural_key(path: Path) -> list[str | int]:
    """Return a sort key under which part-2 precedes part-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]
