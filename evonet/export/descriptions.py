"""The text with which an export documents itself."""

import json

from evonet.data.schema import Column, Schema
from evonet.model.model import Model

_MAX_LISTED_LEVELS = 100
_EXAMPLE_LEVEL_COUNT = 3
WINDOW_CONVENTION = (
    "Periods are consecutive, from the oldest to the latest. A missing value takes the value before it."
)


def format_title(model: Model) -> str:
    """Return one line that names the architecture and the targets of `model`."""
    title = quote_text(model.describe())[1:-1]
    if model.schema.targets:
        targets = ", ".join(quote_text(target.name) for target in model.schema.targets)
        title += f", which {'forecasts' if model.series else 'predicts'} {targets}"
    return f"{title}. Exported by evonet."


def describe_column(column: Column) -> str:
    """Describe the values that a caller passes for `column`."""
    match column.kind:
        case "category" if len(column.levels) > _MAX_LISTED_LEVELS:
            examples = ", ".join(map(quote_text, column.levels[:_EXAMPLE_LEVEL_COUNT]))
            noun = "identifiers" if column.is_identifier else "categories"
            return f"one of {len(column.levels):,} {noun}, such as {examples}"
        case "category":
            return "one of " + ", ".join(map(quote_text, column.levels))
        case "text":
            return f"free text, of which the model reads {len(column.levels):,} words and word pairs"
        case "date":
            return "a date, as days since 1970-01-01"
        case "time":
            return "a time of day, as a fraction of the day"
    return "the exposure, which multiplies the prediction; 1 if missing" if column.is_exposure else "a number"


def describe_identifiers(schema: Schema) -> list[str]:
    """Return a sentence on the identifiers that an export discloses, if there are any."""
    columns = [column for column in schema.inputs if column.is_identifier]
    counts = ", ".join(f"{len(column.levels):,} of {quote_text(column.name)}" for column in columns)
    return [f"The export lists identifiers from the training table: {counts}."] if columns else []


def quote_text(text: str) -> str:
    """Quote `text` and escape its non-printable characters, so that it cannot end a line comment."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)
