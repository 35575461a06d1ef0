"""Collecting the chunks of a table: in memory while it is small, and beyond that in a temporary file."""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import psutil
import pyarrow as pa

from evonet.data.io.files import build_temporary_directory_error
from evonet.data.lazy_columns import LazyColumns
from evonet.data.raw_column import RawColumn, concatenate_columns, get_chunks
from evonet.data.table import Table, concatenate_tables
from evonet.errors import InputError

MAX_RESIDENT_BYTES = 512 * 2**20
_MIN_BYTES_PER_VALUE = 8  # at the peak of building a dataset: the float32 columns, and their matrix


def collect_chunks(chunks: Iterable[Table]) -> Table:
    """Concatenate `chunks`. The columns of a large table are read back one at a time, when they are used."""
    resident: list[Table] = []
    headers: list[Table] = []  # the spilled chunks, without their columns
    spill_file: _SpillFile | None = None
    byte_count = 0
    value_count = 0
    for chunk in chunks:
        resident.append(chunk)
        byte_count += sum(column.nbytes for column in chunk.columns.values())
        value_count += chunk.row_count * len(chunk.columns)
        if byte_count > MAX_RESIDENT_BYTES:
            _validate_value_count(value_count, chunk.name)
            spill_file = spill_file or _SpillFile(resident[0])
            for table in resident:
                spill_file.append(table)
                headers.append(replace(table, columns={}))
            resident.clear()
    if spill_file is None:
        return concatenate_tables(resident)
    return replace(
        concatenate_tables(headers),
        columns=spill_file.get_columns(),
        known_decimal_evidence=spill_file.decimal_evidence,
    )


def _validate_value_count(value_count: int, name: str) -> None:
    memory_bytes = psutil.virtual_memory().total
    if value_count * _MIN_BYTES_PER_VALUE > memory_bytes:
        raise InputError(
            f"{name} has more than {memory_bytes // _MIN_BYTES_PER_VALUE:,} values, the limit for this "
            "machine's "
            f"{memory_bytes / 2**30:.0f} GiB of memory. Give a sample of its rows, or fewer columns."
        )


class _Block(NamedTuple):
    offset: int
    size: int
    schema: Any


class _SpillFile:
    """Arrow arrays in a private file without a name, which therefore cannot outlive the process."""

    def __init__(self, first_chunk: Table) -> None:
        self.decimal_evidence = first_chunk.decimal_evidence
        self._blocks: dict[str, list[_Block]] = {name: [] for name in first_chunk.columns}
        self._file = tempfile.TemporaryFile(prefix="evonet-")  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, table: Table) -> None:
        try:
            for name, column in table.columns.items():
                for array in get_chunks(column):
                    batch = pa.record_batch([array], ["values"])
                    offset = self._file.tell()
                    self._blocks[name].append(
                        _Block(offset, self._file.write(batch.serialize()), batch.schema)
                    )
            self._file.flush()
        except OSError as error:
            raise build_temporary_directory_error(table.name, error) from None

    def get_columns(self) -> LazyColumns[list[_Block]]:
        return LazyColumns(self._blocks, self._read_column, is_cached=False)

    def _read_column(self, blocks: list[_Block]) -> RawColumn:
        arrays = []
        for block in blocks:
            buffer = pa.allocate_buffer(block.size)
            with self._lock:
                self._file.seek(block.offset)
                self._file.readinto(buffer)
            arrays.append(pa.ipc.read_record_batch(buffer, block.schema).column(0))
        return concatenate_columns(arrays)
