"""A number means the same in every source, locale and batch."""

import datetime
import decimal
import sqlite3
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from evonet.config.data import ReadOptions
from evonet.data.io.csv_writer import format_csv_rows
from evonet.data.io.sources import read_table
from evonet.data.parsing.columns import parse_column
from evonet.data.row_encoder import encode_rows
from evonet.data.schema import Column
from evonet.data.table import Table
from evonet.errors import InputError
from tests.data.tables import encode_values, get_input, load_dataset_from, make_sales_frame, parse_values


def test_the_training_format_resolves_an_ambiguous_value():
    assert encode_values(parse_values(["1.234,50", "7,25"]).column, ["4.500", "1200"]) == [4500, 1200]
    assert encode_values(parse_values(["1234.5", "7.25"]).column, ["4,500"]) == [4500]


def test_the_evidence_of_a_new_table_overrides_the_training_format():
    column = parse_values(["1.234,50", "7,25"]).column
    assert encode_values(column, ["4.500", "2.25"]) == [4.5, 2.25]
    assert encode_rows(Table.from_frame({"a": "4.500", "b": "2.25"}), [column])[0].tolist() == [[4.5]]


@pytest.mark.parametrize("training_values", [[4.125, 2.25], ["4.125", "2.25"]])
def test_a_column_that_had_another_separator_in_training_is_no_evidence(training_values):
    column = parse_column(Table.from_frame({"a": training_values, "b": ["2,5", "3,5"]}), "a").column
    assert encode_rows(Table.from_frame({"a": "4.125", "b": "2,5"}), [column])[0].tolist() == [[4.125]]


@pytest.mark.parametrize("source", ["parquet", "sqlite", "xlsx", "objects"])
def test_typed_numbers_are_never_parsed_as_text(tmp_path, source):
    path = tmp_path / f"table.{source}"
    notes = ["2,5", "3,5", "4,5"]
    options = ReadOptions(query="SELECT * FROM t" if source == "sqlite" else None)
    if source == "parquet":
        doses = pa.array([decimal.Decimal("1.125"), None, decimal.Decimal("2.375")])
        pyarrow.parquet.write_table(pa.table({"dose": doses, "note": notes}), path)
    elif source == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            pd.DataFrame({"dose": [1.125, None, 2.375], "note": notes}).to_sql("t", connection, index=False)
    frame = pd.DataFrame({"dose": [1.125, "n/a", 2.375], "note": notes})
    if source == "xlsx":
        frame.to_excel(path, index=False)
    table = Table.from_frame(frame) if source == "objects" else read_table(str(path), options)
    np.testing.assert_array_equal(parse_column(table, "dose").values, [1.125, np.nan, 2.375])


def train_column(values):
    return get_input(load_dataset_from(make_sales_frame().assign(a=np.resize(values, 60))), "a")


def test_plain_numbers_in_a_percent_column_are_converted_or_rejected():
    column = train_column([f"{value}%" for value in range(1, 40)])
    assert encode_values(column, ["30%", "0.3%"]) == [30, 0.3]
    assert encode_values(column, [30, 0, 0.5, 12]) == [30, 0, 0.5, 12]
    for fraction in (0.3, 0.9):
        with pytest.raises(InputError, match=r"'a'.*percent"):
            encode_values(column, [fraction])
    assert encode_values(train_column([f"{value}%" for value in range(50, 90)]), [0.75]) == [75]


def test_percent_text_takes_the_scale_of_a_plain_column():
    assert encode_values(train_column(np.arange(1, 40) / 100), ["30%"]) == [0.3]
    assert encode_values(train_column(np.arange(1, 40)), ["30%"]) == [30]
    assert encode_values(Column("a", high=0.4), ["30%"]) == [30]  # model format 1
    with pytest.raises(InputError, match=r"'a'.*percent"):
        encode_values(train_column(np.arange(1, 40) / 100), ["0.3%"])


def test_mixed_currencies_and_unusable_columns_are_warnings():
    columns = [Column("a", high=9), Column("b", high=9), Column("c", "category", ("x", "y"))]
    table = Table.from_frame({"a": ["$5", "€6"], "b": ["five", None], "c": ["z", "w"]})
    warnings = [diagnostic.text for diagnostic in encode_rows(table, columns)[1] if diagnostic.warning]
    assert "'$', '€'" in warnings[0]
    assert "No value of 'b', 'c'" in warnings[1]


def test_kept_columns_are_written_unchanged(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["id", "mixed", "ratio", "day"])
    workbook.active.append([12345678901, 12345678901, 0.1, datetime.date(2024, 1, 31)])
    workbook.active.append([None, "=A", 12345678901, datetime.datetime(2024, 1, 31, 12)])
    workbook.active["B3"].data_type = "s"
    workbook.save(tmp_path / "table.xlsx")
    content = format_csv_rows(read_table(str(tmp_path / "table.xlsx"), ReadOptions()).columns)
    assert content == b"12345678901,12345678901,0.1,2024-01-31\n,'=A,12345678901,2024-01-31 12:00:00\n"
