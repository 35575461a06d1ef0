"""Terminal output. Results go to `stdout`, progress and diagnostics to `stderr`.

Neither console parses markup, so that user data stays text: apply styles with `style=` or
`rich.text.Text`, and pass names and values through `escape_control_characters`.
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from evonet.files import open_atomic

if TYPE_CHECKING:
    from evonet.data.diagnostics import Diagnostic
    from evonet.report import blocks

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

# Control characters, line separators, bidirectional overrides, and surrogates of undecoded bytes.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    r"""Return `text` as one line without terminal control codes: ESC becomes \x1b, a line break \n."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(text: str) -> None:
    """Print `text` to standard error, escaped and unwrapped."""
    stderr.print(escape_control_characters(text), soft_wrap=True)


def print_line(text: str, style: str | None = None, wrap: bool = True) -> None:
    """Print `text` to standard output, escaped. Pass `wrap=False` for a line that users may copy."""
    stdout.print(escape_control_characters(text), style=style, soft_wrap=not wrap)


def print_diagnostics(diagnostics: Iterable[Diagnostic], console: Console = stderr) -> None:
    for diagnostic in diagnostics:
        text = escape_control_characters(diagnostic.text)
        if diagnostic.warning:
            console.print(f"Warning: {text}", style="bold yellow", soft_wrap=console is stderr)
        else:
            console.print(text, soft_wrap=console is stderr)


def print_json(value: object) -> None:
    typer.echo(msgspec.json.format(msgspec.json.encode(value)))


def create_table(*headings: str, text_column_count: int = 1) -> Table:
    """Create a table whose first `text_column_count` columns align left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < text_column_count else "right", overflow="fold")
    return table


def convert_table(block: blocks.Table) -> Table:
    """Convert a table of the report for the terminal. An empty heading takes the title."""
    headings = (escape_control_characters(heading or block.title) for heading in block.headings)
    table = create_table(*headings, text_column_count=block.text_column_count)
    for row in block.rows:
        table.add_row(*map(escape_control_characters, row))
    return table


def print_table(block: blocks.Table) -> None:
    """Print a table of the report after an empty line, with its caption."""
    stdout.print("", convert_table(block))
    if block.caption:
        print_line(block.caption, "dim")


def write_csv(chunks: Iterable[bytes], output_path: Path | None) -> None:
    """Write `chunks` to `output_path`, or else to standard output, escaped if that is a terminal."""
    if output_path is not None:
        with open_atomic(output_path) as file:
            file.writelines(chunks)
    elif sys.stdout.isatty():
        for chunk in chunks:
            sys.stdout.write("\n".join(map(escape_control_characters, chunk.decode().split("\n"))))
    else:
        sys.stdout.buffer.writelines(chunks)
    sys.stdout.flush()
