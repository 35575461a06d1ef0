"""`evonet example`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from evonet.cli.parameters import OverwriteOption
from evonet.files import validate_output_path, write_atomically


def write_example(
    name: Annotated[
        Literal["loans", "wine", "diabetes", "sales"],
        typer.Argument(help="Two classes, three classes, a number, or a monthly series."),
    ],
    output_path: Annotated[
        Path | None, typer.Option("--out", help="Default: NAME.csv.", metavar="FILE")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write an example table to try evonet on."""
    from evonet.cli.terminal import print_message
    from evonet.data.examples import EXAMPLES

    output_path = output_path or Path(f"{name}.csv")
    validate_output_path(output_path, overwrite)
    create_frame, search_options = EXAMPLES[name]
    write_atomically(output_path, create_frame().to_csv(index=False).encode())
    print_message(f"Wrote {output_path}. Try: evonet search {output_path} {search_options}")
