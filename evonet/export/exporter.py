"""`export_model`: validates a request, and writes the model in any format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from evonet.errors import InputError, format_suggestion
from evonet.export.descriptions import describe_identifiers
from evonet.export.deviation import describe_deviation
from evonet.export.formats import FORMATS, Format
from evonet.export.naming import resolve_model_name
from evonet.export.options import DEFAULT_TABLE, DIALECTS, PRECISIONS, ExportOptions
from evonet.export.source_run import find_network_without_text, load_run_rows
from evonet.files import validate_output_path, write_atomically
from evonet.model.model import Model


def export_model(
    model: Model,
    format: str | None,
    path: Path | str,
    name: str | None = None,
    include_rows: bool = False,
    overwrite: bool = False,
    *,
    precision: str = "float64",
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] = (),
    package: str | None = None,
    model_path: Path | None = None,
) -> list[str]:
    """Write `model` to the file `path`, and return messages for the user.

    `format` defaults to the suffix of `path`, and `name` to its stem. `model_path` is the file or run
    directory that the model came from: a run supplies the rows on which a reduced `precision` is assessed.
    """
    path = Path(path)
    format_name = _resolve_format(format, path)
    specification = FORMATS[format_name]
    _validate_format_options(specification, dialect=dialect, table=table, keep=keep or None, package=package)
    options = ExportOptions(
        name=resolve_model_name(name, path, format_name),
        file_name=path.name,
        precision=_resolve_precision(specification, precision),
        package=package,
        dialect=_resolve_choice("--dialect", dialect or DIALECTS[0], DIALECTS),
        table=DEFAULT_TABLE if table is None else table,
        keep=(keep,) if isinstance(keep, str) else tuple(keep),
    )
    validate_output_path(path, overwrite)
    if model.memorized_row_count and not include_rows:
        raise InputError(
            f"This model holds {model.memorized_row_count:,} training rows, and anyone with the export could "
            "read them. Add --include-rows to export it anyway, or export a network that holds none."
        )
    model = model.drop_unused_inputs()
    _validate_model(specification, model, model_path)
    serialized = specification.load_serializer()(model, options)
    messages = [*serialized.messages, *describe_identifiers(model.schema)]
    if options.is_single_precision:
        sample = load_run_rows(model, model_path)
        messages.append(describe_deviation(model, options.precision, sample, specification.has_typed_inputs))
    write_atomically(path, serialized.content)
    return messages


def _resolve_format(requested: str | None, path: Path) -> str:
    if requested is not None:
        return _resolve_choice("--format", requested, tuple(FORMATS))
    for name, specification in FORMATS.items():
        if path.suffix.lower() in specification.suffixes:
            return name
    raise InputError(
        f"The suffix of {path.name} does not identify a format. Add --format {'|'.join(FORMATS)}."
    )


def _resolve_choice(flag: str, requested: str, choices: Sequence[str]) -> str:
    if requested.lower() not in choices:
        raise InputError(f"There is no {flag} {requested!r}. {format_suggestion(requested, choices)}")
    return requested.lower()


def _resolve_precision(specification: Format, requested: str) -> str:
    precision = _resolve_choice("--precision", requested, PRECISIONS)
    if precision not in specification.precisions:
        alternatives = _list_formats(lambda other: precision in other.precisions)
        raise InputError(
            f"{specification.title} has no --precision {precision}. Omit it, or use --format {alternatives}."
        )
    return precision


def _validate_format_options(specification: Format, **options: object) -> None:
    for option, value in options.items():
        if value is not None and option not in specification.options:
            owners = [name for name, other in FORMATS.items() if option in other.options]
            raise InputError(f"--{option} applies only to --format {'|'.join(owners)}. Omit it.")


def _validate_model(specification: Format, model: Model, model_path: Path | None) -> None:
    if model.series and not specification.supports_forecasters:
        raise InputError(
            f"{specification.title} cannot hold a forecaster, which iterates over its horizon. "
            f"Use --format {_list_formats(lambda other: other.supports_forecasters)}."
        )
    text_columns = [column.name for column in model.schema.inputs if column.kind == "text"]
    if text_columns and not specification.supports_text:
        alternative = find_network_without_text(model_path)
        hint = f"export {alternative}, the best kept network without text" if alternative else None
        raise InputError(
            f"{specification.title} cannot tokenize the text column {text_columns[0]!r}. "
            f"Use --format {_list_formats(lambda other: other.supports_text)}, or "
            f"{hint or f'search again with --ignore {text_columns[0]!r}'}."
        )


def _list_formats(predicate: Callable[[Format], bool]) -> str:
    return "|".join(name for name, specification in FORMATS.items() if predicate(specification))
