"""Expressions as Excel formulas, which read their constants from other sheets."""

import itertools
from collections.abc import Sequence
from types import MappingProxyType

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs
from xlsxwriter.worksheet import Worksheet

from evonet.arrays import Floats
from evonet.errors import InputError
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

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
UNIX_EPOCH_SERIAL = 25_569  # Excel's number for 1970-01-01
ROW_PLACEHOLDER = "#"  # stands for the row number in a formula; no formula contains a user's text
_LOWEST_NUMBER = -1e307


def require_within_excel_limit(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise InputError(
            f"This model needs {count:,} {noun}, and Excel allows {limit:,}. "
            "Export a smaller network, or choose another --format."
        )


class ExcelPrinter(FormulaPrinter):
    operator_template = "{}{}{}"
    functions = MappingProxyType(
        {
            **{name: name.upper() + "({})" for name in ("abs", "exp", "sin", "sqrt", "tanh")},
            "floor": "INT({})",
            "log": "LN({})",
            "min": "MIN({all})",
            "max": "MAX({all})",
            "clip": "MIN(MAX({},{}),{})",
            "if": "IF({},{},{})",
            "is_missing": '{}=""',
        }
    )

    def __init__(
        self,
        input_columns: dict[str, int],
        variable_columns: dict[Variable, int],
        weights: Worksheet,
        tables: Worksheet,
    ) -> None:
        """The mappings give each input's and variable's column. `weights` and `tables` get filled."""
        self.input_columns = input_columns
        self.variable_columns = variable_columns
        self.weights = weights
        self.tables = tables
        self._weight_rows: dict[tuple[float, ...], int] = {}
        self._table_ranges: dict[tuple[float | str, ...], str] = {}
        self._table_column = 0
        self._table_row = 0

    def add_table(self, values: Floats | Sequence[str]) -> str:
        """Write `values` down a column of the tables sheet, unless they are there, and return their range."""
        key = tuple(values.tolist() if isinstance(values, np.ndarray) else values)
        if key not in self._table_ranges:
            require_within_excel_limit(len(key), MAX_ROWS, "rows for one table")
            if self._table_row + len(key) > MAX_ROWS or self._table_column < MAX_COLUMNS // 2:
                self._table_column += 1 if self._table_ranges else 0
                self._table_row = 0
            first_row = self._table_row
            for row, value in enumerate(key, first_row):
                write = self.tables.write_string if isinstance(value, str) else self.tables.write_number
                write(row, self._table_column, value)
            self._table_row += len(key)
            cells = xl_range_abs(first_row, self._table_column, self._table_row - 1, self._table_column)
            self._table_ranges[key] = f"{self.tables.name}!{cells}"
        return self._table_ranges[key]

    def format_number(self, value: float) -> str:
        text = repr(value).removesuffix(".0").upper()
        return f"({text})" if text.startswith("-") else text

    def format_variable(self, variable: Variable) -> str:
        return format_cell(self.variable_columns[variable])

    def format_input(self, node: ReadInput) -> str:
        cell = format_cell(self.input_columns[node.column.name])
        if node.column.kind == "category":
            has_outer_spaces = any(level != " ".join(level.split()) for level in node.column.levels)
            return f'{cell}&""' if has_outer_spaces else f"TRIM({cell})"
        origin = f"-{UNIX_EPOCH_SERIAL}" if node.column.kind == "date" else ""
        # Pasted numbers and dates often arrive as text.
        return f'IF(ISNUMBER({cell}),{cell}{origin},IF({cell}="","",IFERROR(VALUE({cell}){origin},"")))'

    def format_find_string(self, node: FindString) -> str:
        count = len(node.strings)
        if not count:
            return "0"
        # MATCH would ignore case and expand wildcards.
        is_equal = f"EXACT({self.format_variable(node.value)},{self.add_table(node.strings)})"
        return f"({count}-SUMPRODUCT({is_equal}*{self.add_table(np.arange(count, 0.0, -1))}))"

    def format_search(self, node: Search) -> str:
        edges = self.add_table(np.append(_LOWEST_NUMBER, node.edges))
        return f"(MATCH({self.format_variable(node.value)},{edges},1)-1)"

    def format_take(self, node: Take) -> str:
        return f"INDEX({self.add_table(node.table)},{self.format_variable(node.index)}+1)"

    def format_take_label(self, node: TakeLabel) -> str:
        index = self.format_variable(node.index)
        return f'IF({index}<{len(node.labels)},INDEX({self.add_table(node.labels)},{index}+1),"")'

    def format_vector_function(self, node: VectorFunction) -> str:
        """Return one call for each run of adjacent columns. The constants take a row of `weights`."""
        function = "SUMPRODUCT" if node.function == "dot" else "SUMXMY2"
        columns = np.array([self.variable_columns[variable] for variable in node.variables])
        order = np.argsort(columns)
        constants = tuple(node.constants[order].tolist())
        row = self._weight_rows.setdefault(constants, len(self._weight_rows))
        self.weights.write_row(row, 0, constants)
        run_starts = np.flatnonzero(np.diff(columns[order]) != 1) + 1
        calls = []
        for start, stop in itertools.pairwise([0, *run_starts.tolist(), len(order)]):
            cells = f"{format_cell(columns[order[start]])}:{format_cell(columns[order[stop - 1]])}"
            calls.append(f"{function}({cells},{self.weights.name}!{xl_range_abs(row, start, row, stop - 1)})")
        return f"({'+'.join(calls)})"


def format_cell(column_index: int) -> str:
    """Return a reference to a cell of the formula's own row."""
    return f"{xl_col_to_name(int(column_index))}{ROW_PLACEHOLDER}"
