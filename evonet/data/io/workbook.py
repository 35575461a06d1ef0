"""Reading one sheet of an xlsx, xls or ods workbook."""

import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evonet.config.data import ReadOptions
from evonet.data.conversion import from_objects
from evonet.data.diagnostics import Diagnostic, format_name_list, quote
from evonet.data.io.header import HEADER_SEARCH_ROWS, find_header
from evonet.data.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from evonet.data.parsing.labels import normalize_name
from evonet.data.raw_column import MAX_EXACT_INTEGER, RawColumn
from evonet.data.table import Table, normalize_column_names
from evonet.errors import InputError, format_suggestion


def read_workbook(path: Path, source: str, options: ReadOptions) -> Table:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise InputError(
                        f"{source} is too large to read as a workbook. Save the sheet as CSV or Parquet."
                    )
        with path.open("rb") as file:  # given a file object, calamine detects the format from the content
            sheet, diagnostics = _select_sheet(CalamineWorkbook.from_filelike(file), source, options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        if "Cell limit exceeded" in str(error):
            raise _build_range_error(source) from None
        raise InputError(
            f"{source} is damaged, has a password, or is an archive and not a workbook. "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_WORKBOOK_CELLS:
        raise _build_range_error(source)
    rows = sheet.to_python(skip_empty_area=False)
    first_rows = rows[: HEADER_SEARCH_ROWS + (options.header_row or 0)]
    first_strings = [[str(_restore_integer(value)) for value in row] for row in first_rows]
    header = find_header(first_strings, options.header_row, source)
    names, name_diagnostics = normalize_column_names(header.names, source)
    data_rows = rows[header.first_data_row :]
    columns = {name: _convert_column([row[index] for row in data_rows]) for index, name in enumerate(names)}
    return Table(
        columns, len(data_rows), source, (*diagnostics, *header.diagnostics, *name_diagnostics), options
    )


def _build_range_error(source: str) -> InputError:
    return InputError(
        f"The used range of the sheet in {source} is too large: the limit is {MAX_WORKBOOK_CELLS:,} cells. "
        "Delete any cell far below or to the right of the table (Ctrl+End finds it), or save the table as "
        "CSV."
    )


def _select_sheet(
    workbook: CalamineWorkbook, source: str, requested: str | None
) -> tuple[CalamineSheet, list[Diagnostic]]:
    names = workbook.sheet_names
    if requested is not None:
        by_number = {str(index + 1): name for index, name in enumerate(names)}
        name = (by_number | {normalize_name(name): name for name in names}).get(normalize_name(requested))
        if name is None:
            raise InputError(
                f"{source} has no sheet {quote(requested)}. {format_suggestion(requested, names)}"
            )
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    for metadata in workbook.sheets_metadata:
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            if sheet.height:
                others = [name for name in names if name != metadata.name]
                text = f"Read the sheet {quote(metadata.name)}. "
                text += f"--sheet chooses another: {format_name_list(others)}."
                return sheet, [Diagnostic(text)] if others else []
    raise InputError(f"There is no table in {source}: its visible sheets are empty.")


def _restore_integer(value: Any) -> Any:
    """Convert 3.0 to 3: a workbook stores every number as a float."""
    return (
        int(value)
        if type(value) is float and value.is_integer() and abs(value) < MAX_EXACT_INTEGER
        else value
    )


def _convert_column(values: list[Any]) -> RawColumn:
    return from_objects([None if value == "" else _restore_integer(value) for value in values])
