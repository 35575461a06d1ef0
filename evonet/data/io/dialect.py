"""Detecting the encoding, delimiter and header of delimited text."""

import codecs
import csv
import io
import itertools
import logging
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import chardet

from evonet.config.data import ReadOptions
from evonet.data.diagnostics import Diagnostic
from evonet.data.io.header import HEADER_SEARCH_ROWS, find_header
from evonet.data.table import normalize_column_names
from evonet.errors import InputError

logger = logging.getLogger(__name__)

_HEAD_BYTES = 2**20
_DECIMAL_COMMA_LINE = r"[-+\d. ]*,?\d*\s*"
_DELIMITERS = "\t;|,"  # in a tie the comma loses, because it also occurs inside numbers and sentences
# With few accented words, several code pages score alike. The commonest then wins.
_ENCODING_PRIORS: dict[str | None, float] = {"Windows-1252": 0.003}
_MIN_DELIMITER_SCORE = 0.3  # below it, spaces are tried


@dataclass(frozen=True)
class Dialect:
    encoding: str
    delimiter: str
    is_padded: bool  # spaces follow the delimiter where Arrow cannot skip them
    column_names: list[str]
    skipped_line_count: int  # the titles and the header


def detect_dialect(path: Path, source: str, options: ReadOptions) -> tuple[Dialect, list[Diagnostic]]:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    encoding = _resolve_encoding(path, source, options.encoding)
    diagnostics = []
    if not options.encoding and not encoding.startswith("utf-8"):
        text = f"Read as {encoding}. If letters look wrong, name the encoding with --encoding."
        diagnostics.append(Diagnostic(text))
    text = codecs.getincrementaldecoder(encoding)().decode(head)
    if re.match(r'(?i)\s*(\[?\s*\{\s*"|<(\?xml|!doctype|html|table)\b)', text):
        raise InputError(f"{source} holds JSON, XML or HTML. Convert it to CSV, xlsx or Parquet.")
    max_rows = HEADER_SEARCH_ROWS + (options.header_row or 0)
    lines = list(itertools.islice(io.StringIO(text, newline=""), 4 * max_rows))
    if len(head) == _HEAD_BYTES and len(lines) > 1:
        lines.pop()  # it may be truncated
    delimiter = (
        _parse_delimiter(options.delimiter) if options.delimiter else _detect_delimiter(lines, options)
    )
    is_padded = delimiter == " " or (delimiter != "\t" and any(f'{delimiter} "' in line for line in lines))
    rows, end_lines = _parse_rows(lines, delimiter, max_rows)
    header = find_header(rows, options.header_row, source)
    names, name_diagnostics = normalize_column_names(header.names, source)
    dialect = Dialect(encoding, delimiter, is_padded, names, [0, *end_lines][header.first_data_row])
    return dialect, [*diagnostics, *header.diagnostics, *name_diagnostics]


def _read_encoding_sample(path: Path) -> bytes:
    """Return the first block of the file that is not ASCII, or else the first block."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        blocks = itertools.chain([head], iter(lambda: file.read(_HEAD_BYTES), b""))
        return next((block for block in blocks if not block.isascii()), head)


def _detect_encoding(path: Path) -> str | None:
    candidates = chardet.detect_all(
        _read_encoding_sample(path),
        ignore_threshold=True,
        max_bytes=_HEAD_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
    )
    best = max(
        candidates, key=lambda result: result["confidence"] + _ENCODING_PRIORS.get(result["encoding"], 0)
    )
    return best["encoding"]


def _resolve_encoding(path: Path, source: str, requested: str | None) -> str:
    name = requested or _detect_encoding(path)
    if name is None:
        raise InputError(
            f"{source} is not a table that evonet reads. Give delimited text, xlsx, xls, ods or Parquet."
        )
    try:
        "".encode(name)  # unlike codecs.lookup, this rejects codecs that are not for text
    except LookupError, ValueError:
        raise InputError(f"--encoding {name!r} is unknown. Try utf-8, utf-16 or windows-1252.") from None
    name = codecs.lookup(name).name
    return "utf-8-sig" if name in ("ascii", "utf-8") else name


def _parse_delimiter(requested: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(requested.lower(), requested)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter cannot be {requested!r}. Give one ASCII character, tab or space.")
    return delimiter


def _parse_rows(lines: list[str], delimiter: str, max_rows: int) -> tuple[list[list[str]], list[int]]:
    """Return the first rows of `lines`, and the line number on which each ends."""
    if delimiter == " ":
        lines = [line.strip(" \r\n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    end_lines = []
    try:
        for row in itertools.islice(reader, max_rows):
            rows.append(row)
            end_lines.append(reader.line_num)
    except csv.Error as error:  # the rows so far suffice, and the full read reports the error with its line
        logger.debug("Sampling with delimiter %r stopped at line %d: %s", delimiter, reader.line_num, error)
    return rows, end_lines


def _detect_delimiter(lines: list[str], options: ReadOptions) -> str:
    """Return the delimiter that gives most rows the same number of fields."""
    if declaration := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0] if lines else ""):  # Excel's convention
        return _parse_delimiter(declaration[1])
    lines = lines[max((options.header_row or 0) - 1, 0) :]
    scores = {delimiter: _score_delimiter(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if (
        best == ","
        and options.decimal == "comma"
        and all(re.fullmatch(_DECIMAL_COMMA_LINE, line) for line in lines[1:])
    ):
        return ";"  # one column
    is_space_delimited = scores[best] < _MIN_DELIMITER_SCORE and _score_delimiter(lines, " ") == 1
    if is_space_delimited and re.search(r"\d +[-+]?\d", lines[-1]):
        return " "
    return best if scores[best] else ","


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Return a score from 0 to 1 for how consistently `delimiter` splits `lines`."""
    if not any(delimiter in line for line in lines):
        return 0
    widths = [len(row) for row in _parse_rows(lines, delimiter, HEADER_SEARCH_ROWS // 2)[0] if row]
    width_counts = Counter(width for width in widths if width > 1)
    if not width_counts:
        return 0
    # A header that is split into another width still scores: the rows may be the malformed ones.
    return (max(width_counts.values()) + width_counts.total() / 2) / len(widths) / 1.5
