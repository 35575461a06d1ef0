"""An Excel workbook. Each row of its first sheet holds a case's inputs, outputs and intermediate results."""

import io
import math
from datetime import UTC, datetime

import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from evonet.data.schema import Column
from evonet.export.descriptions import WINDOW_CONVENTION, describe_column, describe_identifiers, format_title
from evonet.export.formulas.excel import (
    MAX_COLUMNS,
    MAX_ROWS,
    ROW_PLACEHOLDER,
    UNIX_EPOCH_SERIAL,
    ExcelPrinter,
    format_cell,
    require_within_excel_limit,
)
from evonet.export.formulas.expressions import collect_variables
from evonet.export.formulas.lowering import FormulaLowering
from evonet.export.formulas.series import SeriesFormulaLowering
from evonet.export.options import ExportOptions, SerializedModel
from evonet.export.outputs import INTEGER_OUTPUTS, get_output_specs
from evonet.model.model import Model

_MAX_FORMULA_LENGTH = 8192
_FORMULA_BUDGET = 50_000  # for the prepared rows, so that the workbook opens at once
_MIN_PREPARED_ROWS = 10
_MAX_PREPARED_ROWS = 1000
_MIN_COLUMN_WIDTH = 12
_MAX_COLUMN_WIDTH = 40
_CREATION_TIME = datetime(2000, 1, 1, tzinfo=UTC)  # fixed, so that an export is reproducible
_INCOMPLETE_ROW = "Fill down the whole row"
_INPUT_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F4E78"}
_OUTPUT_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#2E6B34"}
_OUTPUT_FILL = {"bg_color": "#EAF4E6"}
_TEMPORAL_DESCRIPTIONS = {"date": "a date", "time": "a time of day"}


def serialize_workbook(model: Model, options: ExportOptions) -> SerializedModel:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATION_TIME})
        _WorkbookWriter(workbook, model).write_sheets()
    return SerializedModel(content.getvalue())


class _WorkbookWriter:
    def __init__(self, workbook: xlsxwriter.Workbook, model: Model) -> None:
        self.workbook = workbook
        self.model = model
        lowering = SeriesFormulaLowering(model) if model.series else FormulaLowering(model)
        self.inputs = lowering.columns
        self.outputs = lowering.lower_model()
        self.variables = collect_variables(self.outputs.values())
        self.first_variable_column = len(self.inputs) + len(self.outputs) + 1
        self.column_count = self.first_variable_column + len(self.variables)
        require_within_excel_limit(self.column_count, MAX_COLUMNS, "columns")
        self.row_count = min(
            max(_FORMULA_BUDGET // self.column_count, _MIN_PREPARED_ROWS), _MAX_PREPARED_ROWS
        )
        self.sheet, self.about_sheet, weights, tables = map(
            workbook.add_worksheet, ("Predict", "About", "Weights", "Tables")
        )
        input_columns = {column.name: index for index, column in enumerate(self.inputs)}
        variable_columns = {v: index for index, v in enumerate(self.variables, self.first_variable_column)}
        self.printer = ExcelPrinter(input_columns, variable_columns, weights, tables)

    def write_sheets(self) -> None:
        for index, column in enumerate(self.inputs):
            self._write_input_column(index, column)
        self._write_output_columns()
        for index, variable in enumerate(self.variables, self.first_variable_column):
            self.sheet.write_string(0, index, variable.label)
            self._fill_column(index, self.printer.format_expression(variable.expression))
        grouping = {"level": 1, "hidden": True}
        self.sheet.set_column(self.first_variable_column, self.column_count - 1, None, None, grouping)
        self.sheet.freeze_panes(1, 0)
        self._write_about_sheet(self.about_sheet)

    def _write_header(
        self, index: int, name: str, header_style: dict[str, object], cell_style: dict[str, object]
    ) -> None:
        width = min(max(len(name) + 3, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH)
        if "hh:mm" in str(cell_style.get("num_format")):
            width = max(width, len(str(cell_style["num_format"])) + 2)
        self.sheet.set_column(index, index, width, self.workbook.add_format(cell_style))
        alignment = {"align": cell_style.get("align", "right")}
        self.sheet.write_string(0, index, name, self.workbook.add_format(header_style | alignment))

    def _write_input_column(self, index: int, column: Column) -> None:
        """Write the header, an example value and the validation of an input."""
        if column.kind == "category":
            # As text, a code such as 01 stays as it is typed.
            self._write_header(index, column.name, _INPUT_HEADER, {"num_format": "@", "align": "center"})
            if not column.levels:
                return
            self.sheet.write_string(1, index, column.levels[0])
            validation: dict[str, object] = {
                "validate": "list",
                "source": f"={self.printer.add_table(column.levels)}",
                "error_type": "warning",
                "error_message": "The model does not know this category, and will treat it as missing.",
            }
        else:
            has_time = column.low % 1 != 0 or column.high % 1 != 0
            number_formats = {"date": "yyyy-mm-dd hh:mm" if has_time else "yyyy-mm-dd", "time": "hh:mm"}
            self._write_header(
                index, column.name, _INPUT_HEADER, {"num_format": number_formats.get(column.kind, "General")}
            )
            self.sheet.write_number(1, index, _choose_example(column))
            expected = _TEMPORAL_DESCRIPTIONS.get(column.kind, "a number")
            validation = {
                "validate": "decimal",
                "criteria": ">",
                "value": "=-1E+307",
                "error_message": f"Enter {expected}, or leave the cell empty.",
            }
        self.sheet.data_validation(1, index, MAX_ROWS - 1, index, validation)

    def _write_output_columns(self) -> None:
        is_empty = (
            f"COUNTA({format_cell(0)}:{format_cell(len(self.inputs) - 1)})=0" if self.inputs else "FALSE"
        )
        is_incomplete = f"ISBLANK({format_cell(self.column_count - 1)})"
        for index, (name, expression) in enumerate(self.outputs.items(), len(self.inputs)):
            style: dict[str, object] = dict(_OUTPUT_FILL)
            if name == "prediction" and self.model.schema.classes:
                style |= {"align": "center", "bold": True}
            elif name.startswith("probability_") or name == "confidence":
                style["num_format"] = "0.0%"
            else:
                is_integer = name in INTEGER_OUTPUTS or name.startswith("choice_")
                style["num_format"] = "0" if is_integer else _choose_number_format(self.model)
            self._write_header(index, name, _OUTPUT_HEADER, {"align": style.get("align", "right")})
            value = self.printer.format_expression(expression)
            formula = f'IF({is_empty},"",IF({is_incomplete},"{_INCOMPLETE_ROW}",{value}))'
            self._fill_column(index, formula, self.workbook.add_format(style))

    def _fill_column(self, index: int, formula: str, cell_format: object = None) -> None:
        longest = formula.replace(ROW_PLACEHOLDER, str(MAX_ROWS))
        require_within_excel_limit(len(longest), _MAX_FORMULA_LENGTH, "characters in a formula")
        for row in range(1, self.row_count + 1):
            # With no cached value, every spreadsheet program calculates the cell when the file opens.
            self.sheet.write_formula(
                row, index, formula.replace(ROW_PLACEHOLDER, str(row + 1)), cell_format, ""
            )

    def _write_about_sheet(self, sheet: Worksheet) -> None:
        bold = self.workbook.add_format({"bold": True})
        last_row = self.row_count + 1
        introduction = [
            format_title(self.model),
            *describe_identifiers(self.model.schema),
            "On the sheet Predict, enter one case a row under the blue headers. Row 2 is an example.",
            f"Rows 2 to {last_row} hold formulas. For more, select all of row {last_row} and fill down.",
            "An empty cell or an unknown category counts as missing. A row with no input gets no prediction.",
            "The hidden columns on the right are the network. Weights and Tables hold its constants.",
        ]
        if self.model.series:
            introduction.append(f"A case is one series, and t+0 is its latest period. {WINDOW_CONVENTION}")
        for row, line in enumerate(introduction):
            sheet.write_string(row, 0, line, None if row else bold)
        inputs = [
            (c.name, _TEMPORAL_DESCRIPTIONS.get(c.kind) or describe_column(c))
            for c in self.model.schema.inputs
        ]
        outputs = [("prediction", "the predicted class")] if self.model.schema.classes else []
        for spec in get_output_specs(self.model):
            outputs += zip([spec.name] if self.model.series else spec.columns, spec.descriptions, strict=True)
        row = len(introduction)
        for title, entries in ("Inputs", inputs), ("Outputs", outputs):
            sheet.write_string(row + 1, 0, title, bold)
            row += 2
            for name, description in entries:
                sheet.write_string(row, 0, name)
                sheet.write_string(row, 1, description)
                row += 1
        sheet.set_column(0, 0, _MAX_COLUMN_WIDTH)
        sheet.hide_gridlines(2)


def _choose_number_format(model: Model) -> str:
    """Return a format that shows about five digits of the targets' largest value."""
    magnitudes = [max(abs(target.low), abs(target.high)) or 1.0 for target in model.schema.targets]
    decimal_count = max(0, 4 - math.floor(math.log10(min(magnitudes, default=1.0))))
    return f"#,##0.{'0' * decimal_count}".removesuffix(".")


def _choose_example(column: Column) -> float:
    """Return a round value in the range of `column`, as Excel stores it."""
    center = column.low / 2 + column.high / 2
    if column.kind == "date":
        return round(center) + UNIX_EPOCH_SERIAL
    if column.low % 1 == 0 and column.high % 1 == 0:
        return round(center)
    return float(f"{center:.4g}")
