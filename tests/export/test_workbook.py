"""The Excel workbook as a user opens it. `test_agreement.py` checks its predictions."""

import zipfile

import openpyxl
import pytest

from evonet.export.exporter import export_model
from tests.export.builders import SPECIAL_STRINGS
from tests.export.models import MODELS


@pytest.fixture(autouse=True)
def _prepare_few_rows(monkeypatch):
    monkeypatch.setattr("evonet.export.formulas.workbook._MAX_PREPARED_ROWS", 2)


def test_the_first_sheet_has_the_inputs_then_the_outputs_and_a_list_for_each_category(tmp_path):
    model = MODELS["deep_class"]
    export_model(model, None, tmp_path / "m.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "m.xlsx")
    sheet = workbook.worksheets[0]
    outputs = ["prediction", "probability_no", "probability_1.0", "probability_yes"]
    assert [cell.value for cell in sheet[1][:10]] == [*model.schema.input_names, *outputs]
    assert sheet["E2"].is_date
    lists = {str(v.sqref): v.formula1 for v in sheet.data_validations.dataValidation if v.type == "list"}
    assert lists.keys() == {"B2:B1048576", "F2:F1048576"}
    table_sheet, cells = lists["B2:B1048576"].split("!")
    assert tuple(cell.value for (cell,) in workbook[table_sheet][cells]) == model.schema.inputs[1].levels
    assert not [name for name in zipfile.ZipFile(tmp_path / "m.xlsx").namelist() if "vba" in name.lower()]


def test_user_text_is_never_a_formula_or_part_of_one(tmp_path):
    export_model(MODELS["special_strings"], "xlsx", tmp_path / "m.xlsx")
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "m.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    formulas = " ".join(cell.value for cell in cells if cell.data_type == "f")
    assert not [text for text in SPECIAL_STRINGS if text in formulas]
