"""One SELECT that scores the rows of a table. Each step is a subquery that computes independent variables."""

from collections.abc import Iterable, Sequence

from evonet.errors import InputError
from evonet.export.descriptions import describe_column, describe_identifiers, format_title, quote_text
from evonet.export.formulas.dialects import (
    SOURCE_ALIAS,
    DuckDbPrinter,
    PostgreSqlPrinter,
    SqlitePrinter,
    SqlPrinter,
    quote_identifier,
)
from evonet.export.formulas.expressions import Expression, Variable, collect_variables, find_variables
from evonet.export.formulas.lowering import FormulaLowering
from evonet.export.options import ExportOptions, SerializedModel
from evonet.export.outputs import INTEGER_OUTPUTS
from evonet.model.model import Model

_PRINTERS: dict[str, type[SqlPrinter]] = {
    "sqlite": SqlitePrinter,
    "duckdb": DuckDbPrinter,
    "postgresql": PostgreSqlPrinter,
}
_TEMPORAL_DESCRIPTIONS = {
    "date": "a date or timestamp, ISO 8601 text, or days since 1970-01-01",
    "time": "a time, text such as 13:45, or a fraction of the day",
}

type Step = list[Variable]


def serialize_sql(model: Model, options: ExportOptions) -> SerializedModel:
    printer = _PRINTERS[options.dialect]()
    outputs = FormulaLowering(model, printer.uses_lists).lower_model()
    keep = list(dict.fromkeys(options.keep))
    for name in keep:
        if name.lower() in map(str.lower, outputs):
            raise InputError(f"--keep {name!r} has the name of an output column. Rename it in a view.")
    if not all(options.table.split(".")):
        raise InputError(
            f"--table {options.table!r} is not the name of a table, such as loans or sales.loans."
        )
    source = ".".join(map(quote_identifier, options.table.split("."))) + f" AS {SOURCE_ALIAS}"
    steps, live_variables = _schedule(outputs.values(), printer, len(keep))
    columns = [_format_output(printer, name, expression) for name, expression in outputs.items()]
    query = _format_query(printer, source, keep, steps, live_variables, columns)
    header = "".join(f"-- {line}".rstrip() + "\n" for line in _describe_query(model, printer))
    message = f"The query is for {printer.title}, and reads the table {quote_text(options.table)}."
    return SerializedModel(f"{header}{query}\n".encode(), (message,))


def _describe_query(model: Model, printer: SqlPrinter) -> list[str]:
    lines = [format_title(model), *describe_identifiers(model.schema), f"For {printer.title}."]
    lines.append("To score rows whenever they change, put CREATE VIEW name AS before this query.")
    if isinstance(printer, PostgreSqlPrinter):
        lines.append("Run SET jit = off first: compiling this many expressions takes longer than it saves.")
    lines += ["", "Inputs. NULL, NaN, infinity and an unknown category all count as missing."]
    for column in model.schema.inputs:
        description = _TEMPORAL_DESCRIPTIONS.get(column.kind) or describe_column(column)
        lines.append(f"    {quote_text(column.name)}: {description}")
    return lines


def _schedule(
    outputs: Iterable[Expression], printer: SqlPrinter, keep_count: int
) -> tuple[list[Step], list[Step]]:
    """Return the variables that each step defines, and those that it passes on for later steps."""
    outputs = list(outputs)
    variables = collect_variables(outputs)
    # Side by side, an ensemble's networks need the fewest steps. One after another, the fewest columns.
    for is_sequential in False, True:
        step_indices: dict[Variable, int] = {}
        first_steps = {0: 0}  # by network index
        for variable in variables:
            if variable.network_index not in first_steps:
                first_steps[variable.network_index] = (
                    max(step_indices.values(), default=0) if is_sequential else 0
                )
            after_operands = (step_indices[operand] + 1 for operand in find_variables(variable.expression))
            step_indices[variable] = max([first_steps[variable.network_index], *after_operands])
        step_count = max(step_indices.values(), default=0) + 1
        last_uses = {variable: step_count for output in outputs for variable in find_variables(output)}
        for variable, index in step_indices.items():
            for operand in find_variables(variable.expression):
                last_uses[operand] = max(last_uses.get(operand, 0), index)
        steps: list[Step] = [[] for _ in range(step_count)]
        live_variables: list[Step] = [[] for _ in range(step_count)]
        for variable, index in step_indices.items():
            steps[index].append(variable)
            for later_index in range(index + 1, last_uses[variable]):
                live_variables[later_index].append(variable)
        width = keep_count + max(
            len(new) + len(live) for new, live in zip(steps, live_variables, strict=True)
        )
        if width <= printer.max_columns:
            return steps, live_variables
    raise InputError(
        f"This model needs {width:,} columns in a query, and the --dialect allows {printer.max_columns:,}. "
        "Export a smaller network, or use --dialect duckdb."
    )


def _format_output(printer: SqlPrinter, name: str, expression: Expression) -> str:
    text = printer.format_expression(expression)
    if name in INTEGER_OUTPUTS:
        text = f"CAST({text} AS INTEGER)"
    return f"{text} AS {quote_identifier(name)}"


def _format_select(columns: Sequence[str], indent: str) -> str:
    return f"{indent}SELECT\n" + ",\n".join(f"{indent}  {column}" for column in columns)


def _format_query(
    printer: SqlPrinter,
    source: str,
    keep: list[str],
    steps: list[Step],
    live_variables: list[Step],
    output_columns: list[str],
) -> str:
    """Return a chain of common table expressions, each of which reads the one before."""
    aliases = {f"keep{i}": quote_identifier(name) for i, name in enumerate(keep, 1)}
    passed_through = [f"{SOURCE_ALIAS}.{name} AS {alias}" for alias, name in aliases.items()]
    subqueries = []
    for number, (step, live) in enumerate(zip(steps, live_variables, strict=True), 1):
        passed_through += map(printer.format_variable, live)
        columns = [", ".join(passed_through)] if passed_through else []
        select = _format_select([*columns, *map(printer.format_definition, step)], "  ")
        from_clause = f"FROM {source} {printer.subquery_fence}".rstrip()
        source = f"evonet_step_{number}"
        subqueries.append(f"{source} AS (\n{select}\n  {from_clause}\n)")
        passed_through = list(aliases)
    kept_columns = [f"{alias} AS {name}" for alias, name in aliases.items()]
    return (
        f"WITH {', '.join(subqueries)}\n{_format_select([*kept_columns, *output_columns], '')}\nFROM {source}"
    )
