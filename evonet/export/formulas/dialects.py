"""Expressions in SQLite, DuckDB and PostgreSQL.

They differ in how they search a table, store dates and treat overflow, which no transpiler covers.
"""

import json
import math
import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from types import MappingProxyType

from evonet.arrays import Floats
from evonet.data.schema import Column
from evonet.errors import InputError
from evonet.export.descriptions import quote_text
from evonet.export.formulas.expressions import (
    FindString,
    ReadInput,
    Search,
    Take,
    TakeLabel,
    Variable,
    VectorFunction,
)
from evonet.export.formulas.printer import FormulaPrinter
from evonet.export.level_aliases import has_integer_levels

SOURCE_ALIAS = "source"
_CASE_BRANCHES = 8  # of each CASE in a search tree; a shallow tree stays within SQLite's parser stack
_MAX_FLAT_TERMS = 32  # longer sums are grouped, for the engines' limits on the depth of an expression
_MAX_LINEAR_STRINGS = 16
_MAX_SQLITE_CONSTANTS = 2000
_SECONDS_PER_DAY = "86400e0"
_UNIX_EPOCH_JULIAN_DAY = "2440587.5"


def quote_identifier(name: str) -> str:
    return '"' + _require_no_nul(name).replace('"', '""') + '"'


def _require_no_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL in {quote_text(text)}. Choose another --format.")
    return text


class SqlPrinter(FormulaPrinter):
    title: str
    max_columns: int
    uses_lists = False
    subquery_fence = ""  # keeps the planner from substituting a column's formula into each of its uses
    functions = MappingProxyType(
        {
            **{name: name + "({})" for name in ("exp", "sin", "sqrt", "tanh", "floor")},
            "log": "ln({})",
            "min": "least({all})",
            "max": "greatest({all})",
            "clip": "least(greatest({}, {}), {})",
            "if": "CASE WHEN {} THEN {} ELSE {} END",
            "is_missing": "{} IS NULL",
        }
    )

    def format_number(self, value: float) -> str:
        text = repr(value)
        if "e" not in text:
            text = text.removesuffix(".0") + "e0"  # without an exponent, DuckDB reads a decimal
        return f"({text})" if text.startswith("-") else text

    def format_string(self, value: str) -> str:
        return "'" + _require_no_nul(value).replace("'", "''") + "'"

    def format_operand(self, constant: str, variable: str) -> str:
        """Return one of the many constants of a weight vector or a search tree, which meets `variable`."""
        return constant

    def format_variable(self, variable: Variable) -> str:
        return f"v{variable.number}"

    def format_definition(self, variable: Variable) -> str:
        return f"{self.format_expression(variable.expression)} AS {self.format_variable(variable)}"

    def format_input(self, node: ReadInput) -> str:
        # Qualified, because SQLite reads an unknown quoted name as a string.
        reference = f"{SOURCE_ALIAS}.{quote_identifier(node.column.name)}"
        if node.column.kind != "category":
            return self.format_numeric_input(node.column, reference)
        levels = node.column.levels
        text = f"CAST({reference} AS TEXT)"
        if all(level == level.strip(" ") for level in levels):
            text = f"trim({text})"
        if has_integer_levels(levels):
            return f"CASE WHEN {text} LIKE '%.0' THEN substr({text}, 1, length({text}) - 2) ELSE {text} END"
        return text

    @abstractmethod
    def format_numeric_input(self, column: Column, reference: str) -> str:
        """Return a finite double, or NULL. A date or time may have its own type, or be text or a number."""

    def format_find_string(self, node: FindString) -> str:
        pairs = [(self.format_string(string), str(i)) for i, string in enumerate(node.strings)]
        return _format_switch(self.format_variable(node.value), pairs, str(len(node.strings)))

    def format_search(self, node: Search) -> str:
        value = self.format_variable(node.value)
        edges = [self.format_operand(self.format_number(edge), value) for edge in node.edges.tolist()]
        return _format_case_tree(value, edges, str)

    def format_take_label(self, node: TakeLabel) -> str:
        pairs = [(str(i), self.format_string(label)) for i, label in enumerate(node.labels)]
        return _format_switch(self.format_variable(node.index), pairs, "NULL")

    def format_vector_function(self, node: VectorFunction) -> str:
        terms = []
        for name, value in zip(
            map(self.format_variable, node.variables), node.constants.tolist(), strict=True
        ):
            if node.function == "squared_distance":
                terms.append(f"power({name} - {self.format_operand(self.format_number(value), name)}, 2)")
            elif value:
                terms.append(f"{name} * {self.format_operand(self.format_number(value), name)}")
        return _format_sum(terms or ["0e0"])


class SqlitePrinter(SqlPrinter):
    title = "SQLite 3.35 or later, with its math functions"
    max_columns = 2000
    _operand_count = 0
    subquery_fence = "LIMIT -1 OFFSET 0"
    functions = MappingProxyType(
        SqlPrinter.functions | {"min": "min({all})", "max": "max({all})", "clip": "min(max({}, {}), {})"}
    )

    def format_numeric_input(self, column: Column, reference: str) -> str:
        # Any column can hold text. The comparison converts text that is a number, and fails for other text.
        number = f"CAST({reference} AS REAL)"
        is_number = f"CAST({reference} AS NUMERIC) = {reference} AND abs({number}) < 9e999"
        otherwise = ""
        if column.kind in ("date", "time"):
            text = f"substr({reference}, 1, 19)" if column.is_wall_clock else reference  # without its offset
            days = f"julianday({text}) - {_UNIX_EPOCH_JULIAN_DAY}"
            days = f"round(({days}) * {_SECONDS_PER_DAY}, 3) / {_SECONDS_PER_DAY}"
            fraction = f"(strftime('%s', {text}) % 86400) / {_SECONDS_PER_DAY}"
            otherwise = (
                f" WHEN typeof({reference}) = 'text' THEN {days if column.kind == 'date' else fraction}"
            )
        return f"CASE WHEN {is_number} THEN {number}{otherwise} END"

    def format_operand(self, constant: str, variable: str) -> str:
        # SQLite compares each constant operand with all earlier ones, which takes minutes for 100,000.
        # This equals `constant`, but is not a constant expression.
        self._operand_count += 1
        return constant if self._operand_count <= _MAX_SQLITE_CONSTANTS else f"ifnull({constant}, {variable})"

    def format_find_string(self, node: FindString) -> str:
        if len(node.strings) <= _MAX_LINEAR_STRINGS:
            return super().format_find_string(node)
        value = self.format_variable(node.value)
        strings = node.strings
        order = sorted(range(len(strings)), key=lambda i: strings[i].encode())
        leaves = [
            [
                (self.format_operand(self.format_string(strings[i]), value), str(i))
                for i in order[start : start + _CASE_BRANCHES]
            ]
            for start in range(0, len(order), _CASE_BRANCHES)
        ]
        edges = [leaf[0][0] for leaf in leaves[1:]]
        return _format_case_tree(value, edges, lambda i: _format_switch(value, leaves[i], str(len(strings))))

    def format_take(self, node: Take) -> str:
        values = node.table.tolist()
        index = self.format_variable(node.index)
        edges = [self.format_operand(str(i), index) for i in range(1, len(values))]
        return _format_case_tree(index, edges, lambda i: self.format_number(values[i]))


class DuckDbPrinter(SqlPrinter):
    title = "DuckDB"
    max_columns = sys.maxsize
    uses_lists = True
    # CASE is several times faster than `least` and `greatest`.
    functions = MappingProxyType(
        SqlPrinter.functions
        | {
            "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
            "list": "CAST([{all}] AS DOUBLE[])",
        }
    )

    def format_numeric_input(self, column: Column, reference: str) -> str:
        number = f"TRY_CAST({reference} AS DOUBLE)"
        finite_number = f"CASE WHEN isfinite({number}) THEN {number} END"
        if column.kind not in ("date", "time"):
            return finite_number
        seconds = f"epoch(TRY_CAST({reference} AS {'TIMESTAMP' if column.kind == 'date' else 'TIME'}))"
        return f"coalesce({finite_number}, {seconds} / {_SECONDS_PER_DAY})"

    def format_take(self, node: Take) -> str:
        return f"{self._format_list(node.table)}[CAST({self.format_variable(node.index)} AS BIGINT) + 1]"

    def format_vector_function(self, node: VectorFunction) -> str:
        # Several times faster than a sum of products.
        (vector,) = node.variables
        arguments = f"{self.format_variable(vector)}, {self._format_list(node.constants)}"
        if node.function == "dot":
            return f"list_inner_product({arguments})"
        return f"power(list_distance({arguments}), 2)"

    def _format_list(self, values: Floats) -> str:
        if values.dtype == object:
            return f"[{', '.join(map(self.format_string, values.tolist()))}]"
        return f"CAST('{values.tolist()}' AS DOUBLE[])"


class PostgreSqlPrinter(SqlPrinter):
    title = "PostgreSQL 12 or later"
    max_columns = 1600
    subquery_fence = "OFFSET 0"

    def format_string(self, value: str) -> str:
        # An escape string has the same meaning whatever `standard_conforming_strings` is.
        literal = super().format_string(value)
        return "E" + literal.replace("\\", "\\\\") if "\\" in value else literal

    def format_definition(self, variable: Variable) -> str:
        if isinstance(variable.expression, ReadInput):
            return super().format_definition(variable)
        # A literal is a `numeric`, whose arithmetic is slow.
        value = self.format_expression(variable.expression)
        return f"CAST({value} AS float8) AS {self.format_variable(variable)}"

    def format_numeric_input(self, column: Column, reference: str) -> str:
        # Through text, a cast is valid for a column of any type.
        text = f"nullif(trim(CAST({reference} AS text)), '')"
        number = f"CAST({text} AS float8)"
        branches = ""
        if column.kind in ("date", "time"):
            sql_type, pattern = (
                ("timestamp", "^[0-9]+[-/.][0-9]+[-/.]") if column.kind == "date" else ("time", ":")
            )
            seconds = f"CAST(extract(epoch FROM CAST({text} AS {sql_type})) AS float8)"
            branches = f"WHEN {text} ~ '{pattern}' THEN {seconds} / {_SECONDS_PER_DAY} "
        # The square of a tiny number would underflow, which is an error. NaN is greater than infinity.
        branches += f"WHEN abs({number}) < 1e-100 THEN 0 "
        return f"CASE {branches}WHEN abs({number}) < 'Infinity' THEN {number} END"

    def format_find_string(self, node: FindString) -> str:
        if len(node.strings) <= _MAX_LINEAR_STRINGS:
            return super().format_find_string(node)
        value = self.format_variable(node.value)
        strings = node.strings
        indices = json.dumps(
            {_require_no_nul(string): i for i, string in enumerate(strings)}, ensure_ascii=False
        )
        index = f"CAST({self.format_string(indices)} AS jsonb) ->> {value}"
        return f"coalesce(CAST({index} AS integer), {len(strings)})"

    def format_search(self, node: Search) -> str:
        return f"width_bucket({self.format_variable(node.value)}, {self._format_array(node.edges)})"

    def format_take(self, node: Take) -> str:
        return f"({self._format_array(node.table)})[CAST({self.format_variable(node.index)} AS integer) + 1]"

    def _format_array(self, values: Floats) -> str:
        return f"CAST('{{{', '.join(map(repr, values.tolist()))}}}' AS float8[])"


def _format_switch(value: str, pairs: Sequence[tuple[str, str]], default: str) -> str:
    branches = " ".join(f"WHEN {key} THEN {result}" for key, result in pairs)
    return f"CASE {value} {branches} ELSE {default} END" if pairs else default


def _format_case_tree(value: str, edges: Sequence[str], format_leaf: Callable[[int], str]) -> str:
    """Return the leaf whose index is the number of the ascending `edges` that are at most `value`."""

    def format_range(start: int, stop: int) -> str:
        if stop - start == 1:
            return format_leaf(start)
        step = math.ceil((stop - start) / _CASE_BRANCHES)
        *starts, last = range(start, stop, step)
        branches = " ".join(
            f"WHEN {value} < {edges[i + step - 1]} THEN {format_range(i, i + step)}" for i in starts
        )
        return f"CASE {branches} ELSE {format_range(last, stop)} END"

    return format_range(0, len(edges) + 1)


def _format_sum(terms: Sequence[str]) -> str:
    if len(terms) > _MAX_FLAT_TERMS:
        starts = range(0, len(terms), _MAX_FLAT_TERMS)
        return _format_sum([_format_sum(terms[start : start + _MAX_FLAT_TERMS]) for start in starts])
    return f"({' + '.join(terms)})"
