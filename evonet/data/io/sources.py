"""Reading a table from any source. The content determines the format, not the extension."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from evonet.config.data import ReadOptions
from evonet.data.diagnostics import Diagnostic, format_count
from evonet.data.io.credentials import is_connection_string, is_url, redact_source
from evonet.data.io.database import read_query, read_sqlite_file
from evonet.data.io.delimited import read_delimited
from evonet.data.io.files import is_parquet, materialize_source, read_magic
from evonet.data.io.non_data import drop_non_data_rows, find_empty_rows
from evonet.data.io.partitions import align_partition, find_partitions
from evonet.data.schema import Column
from evonet.data.table import Table
from evonet.errors import InputError

__all__ = ["read_chunks", "read_table", "redact_source"]

_SQLITE_MAGIC = b"SQLite format 3\0"
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAX_UNCHUNKED_TEXT_BYTES = 256 * 2**20  # Arrow parses a whole file in parallel, but a stream serially


def read_table(source: str, options: ReadOptions) -> Table:
    """Read a file, a directory, a pattern, standard input (`-`) or a database URL, without empty rows."""
    from evonet.data.io.spill import collect_chunks

    empty_row_count = 0

    def drop_empty_rows(chunk: Table) -> Table:
        nonlocal empty_row_count
        is_empty = find_empty_rows(chunk)
        empty_row_count += int(is_empty.sum())
        return chunk.filter_rows(~is_empty)

    table = collect_chunks(map(drop_empty_rows, _read_source(source, options, (), is_streaming=False)))
    if not table.row_count:
        raise InputError(f"There are no rows below the header of {table.name}.")
    diagnostics = list(dict.fromkeys(table.diagnostics))
    if empty_row_count:
        diagnostics.append(Diagnostic(f"Left out {format_count(empty_row_count, 'empty row')}."))
    return replace(table, diagnostics=tuple(diagnostics))


def read_chunks(source: str, options: ReadOptions, columns: Sequence[Column] = ()) -> Iterator[Table]:
    """Yield the rows of `read_table` and the empty rows, in at least one chunk of bounded size.

    A last row that is labelled like a total is kept if the label is a level of the model's `columns`.
    """
    return _read_source(source, options, columns, is_streaming=True)


def _read_source(
    source: str, options: ReadOptions, columns: Sequence[Column], is_streaming: bool
) -> Iterator[Table]:
    name = "standard input" if source == "-" else redact_source(source)
    if is_url(source):
        yield from drop_non_data_rows(read_query(source, name, options), columns)
        return
    if is_connection_string(source):
        raise InputError(
            f"{name} is a JDBC URL or a connection string. Give a SQLAlchemy URL, such as "
            "postgresql://USER:PASSWORD@HOST/DATABASE."
        )
    try:
        partitions = find_partitions(source)
        if partitions is None:
            yield from drop_non_data_rows(_read_file(source, name, options, is_streaming), columns)
            return
        column_names = None
        for partition in partitions:
            path = str(partition.path)
            for chunk in drop_non_data_rows(_read_file(path, path, options, is_streaming), columns):
                chunk = align_partition(chunk, partition, source, column_names)
                column_names = chunk.column_names
                yield chunk
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _read_file(source: str, name: str, options: ReadOptions, is_streaming: bool) -> Iterator[Table]:
    try:
        with ExitStack() as stack:
            path = materialize_source(source, name, stack)
            magic = read_magic(path)
            if options.query and not magic.startswith(_SQLITE_MAGIC):
                raise InputError(f"--query is for databases, and {name} is not one. Leave it out.")
            if options.sheet and not magic.startswith(_WORKBOOK_MAGICS):
                raise InputError(f"--sheet is for workbooks, and {name} is not one. Leave it out.")
            if magic.startswith(_SQLITE_MAGIC):
                yield from read_sqlite_file(path, name, options)
            elif magic.startswith(_WORKBOOK_MAGICS):
                from evonet.data.io.workbook import read_workbook

                yield read_workbook(path, name, options)
            elif is_parquet(magic):
                from evonet.data.io.parquet import read_parquet

                yield from read_parquet(path, name, options)
            else:
                is_streaming = is_streaming or path.stat().st_size > _MAX_UNCHUNKED_TEXT_BYTES
                yield from read_delimited(path, name, options, is_streaming)
    except gzip.BadGzipFile, zlib.error, EOFError:
        raise InputError(f"{name} is a damaged or incomplete gzip file. Copy it again.") from None
