"""Typer parameters: those that several commands share, and those generated from option groups."""

import inspect
from collections.abc import Callable
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any

import typer

from evonet.config.options import format_flag, get_base_types, iter_option_fields

Command = Callable[..., None]

DataArgument = Annotated[
    str, typer.Argument(help="A table: a file, - for standard input, or a database URL.", show_default=False)
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A .evonet file or a run directory.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run directory.", show_default=False)]
RunDirectoryOption = Annotated[
    Path | None,
    typer.Option(
        "--out",
        help="A new directory for the run. Default: run, run-2, ...",
        metavar="RUN",
        rich_help_panel="Main",
    ),
]
OutputFileOption = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="The file to write. Default: standard output.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")]
WeightColumnOption = Annotated[
    str | None, typer.Option("--weight-column", metavar="COLUMN", help="The column of sample weights.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        help="Read options from a TOML file. The command line overrides it.",
        metavar="FILE",
        rich_help_panel="Search",
    ),
]
TimeLimitOption = Annotated[
    str | None,
    typer.Option(
        "--time-limit", help="Continue for this long from now.", metavar="SECONDS", rich_help_panel="Budget"
    ),
]
TrialsOption = Annotated[
    str | None,
    typer.Option(
        "--trials",
        help="Continue until the run has this many trials in total.",
        metavar="N",
        rich_help_panel="Budget",
    ),
]


def add_options(
    *groups: type, only: tuple[str, ...] = (), omit: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Add the options of `groups` to a command, which receives them as `**overrides`.

    An option that the user omitted is None there, so that a TOML file or a stored run can supply it.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters += [
            _build_parameter(field)
            for group in groups
            for field in iter_option_fields(group)
            if (not only or field.name in only) and field.name not in omit
        ]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _build_parameter(field: Field[Any]) -> inspect.Parameter:
    metadata = field.metadata
    is_repeatable = isinstance(field.default, tuple)
    is_switch = field.type is bool
    # Values stay strings: `build_options` converts and validates them identically for every interface.
    value_type: Any = bool if is_switch else list[str] if is_repeatable else str
    numeric_metavar = "N" if int in get_base_types(field) else "X"
    shows_default = not (field.default is None or is_repeatable or is_switch)
    option = typer.Option(
        format_flag(field.name),
        help=f"{metadata['help']} Default: {field.default}." if shows_default else metadata["help"],
        metavar=None if is_switch else metadata["metavar"] or numeric_metavar,
        rich_help_panel=metadata["panel"],
        show_default=False,
    )
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
