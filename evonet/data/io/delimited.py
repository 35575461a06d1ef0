"""Reading delimited text. Every field stays a string until its column is typed, so labels are unchanged."""

import csv
import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from evonet.config.data import ReadOptions
from evonet.data.diagnostics import Diagnostic, format_count
from evonet.data.io.dialect import Dialect, detect_dialect
from evonet.data.io.non_data import is_footer_line
from evonet.data.raw_column import RawColumn
from evonet.data.table import Table
from evonet.errors import InputError

logger = logging.getLogger(__name__)

_BLOCK_BYTES = 4 * 2**20  # also the longest row that Arrow reads
_MAX_COLUMNS_FOR_SMALL_BLOCKS = 200
_FALLBACK_CHUNK_FIELDS = 2**19
_END_SENTINEL = "\0"


def read_delimited(path: Path, source: str, options: ReadOptions, is_streaming: bool) -> Iterator[Table]:
    """Yield the rows of the file at `path`, in chunks of bounded size if `is_streaming`."""
    try:
        dialect, diagnostics = detect_dialect(path, source, options)
        for columns, chunk_diagnostics in _read_chunks(path, source, dialect, is_streaming):
            yield Table(
                dict(zip(dialect.column_names, columns, strict=True)),
                len(columns[0]),
                source,
                (*diagnostics, *chunk_diagnostics),
                options,
                is_semicolon_delimited=dialect.delimiter == ";",
            )
            diagnostics = []
    except UnicodeError as error:
        raise InputError(
            f"{source} is not text in {getattr(error, 'encoding', options.encoding)} throughout. "
            "Name its encoding, as in --encoding windows-1252."
        ) from None


def _read_chunks(
    path: Path, source: str, dialect: Dialect, is_streaming: bool
) -> Iterator[tuple[list[RawColumn], list[Diagnostic]]]:
    """Read with Arrow as far as the text is regular, then with the csv module, which reports line numbers."""
    row_count = 0
    if not dialect.is_padded:
        try:
            for batch in _read_with_arrow(path, dialect, is_streaming):
                # Arrow lets an unclosed quote consume the rest of the file.
                if batch.num_rows and re.search("[\r\n]", batch.columns[-1][-1].as_py() or ""):
                    break
                yield batch.columns, []
                row_count += batch.num_rows
            else:
                if row_count or not is_streaming:
                    return
        except pa.ArrowInvalid:
            logger.debug(
                "Arrow stopped after %d rows of %s; continuing with the csv module.", row_count, source
            )
    reader = _FallbackReader(path, source, dialect)
    remaining_rows = itertools.islice(reader, row_count, None)
    column_count = len(dialect.column_names)
    for rows in itertools.batched(
        remaining_rows, max(1, _FALLBACK_CHUNK_FIELDS // column_count), strict=False
    ):
        yield [pa.array(column, pa.string()) for column in zip(*rows, strict=True)], []
    yield [pa.array([], pa.string())] * column_count, reader.get_diagnostics()


def _read_with_arrow(path: Path, dialect: Dialect, is_streaming: bool) -> Iterator[Any]:
    names = dialect.column_names
    # Blocks that fit the CPU cache parse faster, if each holds many rows.
    use_small_blocks = not is_streaming and len(names) <= _MAX_COLUMNS_FOR_SMALL_BLOCKS
    arrow_options = (
        pyarrow.csv.ReadOptions(
            skip_rows=dialect.skipped_line_count,
            column_names=names,
            block_size=_BLOCK_BYTES // 4 if use_small_blocks else _BLOCK_BYTES,
            encoding="utf8" if dialect.encoding == "utf-8-sig" else dialect.encoding,
        ),
        # Without quotes, every line break ends a row, and Arrow need not parse the text twice.
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=_has_quotes(path)),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    file = pa.OSFile(bytes(path))  # given a name, Arrow would decompress by its extension
    if is_streaming:
        with pyarrow.csv.open_csv(file, *arrow_options) as reader:
            yield from reader
    else:
        yield pyarrow.csv.read_csv(file, *arrow_options)


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in block for block in iter(lambda: file.read(2**18), b""))


class _FallbackReader:
    """Iterates over the data rows with the csv module, padding each to the header's width."""

    def __init__(self, path: Path, source: str, dialect: Dialect) -> None:
        self._path = path
        self._source = source
        self._dialect = dialect
        self._short_row_count = 0
        self._first_short_line = 0

    def __iter__(self) -> Iterator[list[str | None]]:
        dialect = self._dialect
        with self._path.open(encoding=dialect.encoding, newline="") as file:
            lines: Iterator[str] = itertools.islice(file, dialect.skipped_line_count, None)
            if dialect.is_padded:
                lines = (line.lstrip(" ") for line in lines)
            # The sentinel is a row of its own unless a quote is still open.
            lines = itertools.chain(lines, [_END_SENTINEL])
            reader = csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=dialect.is_padded)
            line_number = dialect.skipped_line_count + 1
            try:
                for row in reader:
                    if row == [_END_SENTINEL]:
                        return
                    if row and row[-1].endswith(_END_SENTINEL):
                        raise csv.Error
                    if row:
                        yield self._pad_row(row, line_number)
                    line_number = dialect.skipped_line_count + reader.line_num + 1
            except csv.Error:
                raise InputError(
                    f"Line {line_number} of {self._source} opens a quote that is not closed, or has a "
                    f"field of over {csv.field_size_limit():,} characters. Correct that line."
                ) from None

    def get_diagnostics(self) -> list[Diagnostic]:
        if not self._short_row_count:
            return []
        text = (
            f"{format_count(self._short_row_count, 'row has', 'rows have')} fewer fields than the header, "
            f"first on line {self._first_short_line}. The last columns are read as missing there."
        )
        return [Diagnostic(text, warning=True)]

    def _pad_row(self, row: list[str], line_number: int) -> list[str | None]:
        width = len(self._dialect.column_names)
        if any(value.strip() for value in row[width:]):
            raise InputError(
                f"Line {line_number} of {self._source} has {len(row)} fields, but the header has {width}. "
                f"Put quotes around fields that hold {self._dialect.delimiter!r}, or check --delimiter, "
                "--decimal and --header-row."
            )
        if len(row) < width and any(value.strip() for value in row) and not is_footer_line(row[0]):
            self._short_row_count += 1
            self._first_short_line = self._first_short_line or line_number
        return [value or None for value in row[:width]] + [None] * (width - len(row))
