"""Totals, footers and repeated headers are skipped by every command alike."""

import pandas as pd
import pytest

from evonet.config.data import ReadOptions
from evonet.data.io.sources import read_chunks, read_table
from evonet.data.schema import Column
from evonet.data.serialization import compute_fingerprint
from tests.data.tables import join_diagnostics, load_dataset_from, make_sales_frame

HEADER = "shop,a,b\n"
ROWS = "".join(f"s{index},{index},1\n" for index in range(100))


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr("evonet.data.io.delimited._BLOCK_BYTES", 256)


def count_rows(path, columns=()):
    chunks = read_chunks(str(path), ReadOptions(), columns)
    return read_table(str(path), ReadOptions()).row_count, sum(chunk.row_count for chunk in chunks)


@pytest.mark.parametrize(
    "trailer",
    [
        "Total,4950,100\n",
        "Total,4950,100\nSource: finance,,\n",
        "Total,4950,100\n,,\nPrepared for the board\n" + ",,\n" * 200,
        "Subtotal,4950,100\nGrand Total:,4950,100\n",
        "\n(100 rows)\n",
        "Total,4950,100\nAverage,49.5,1\n",
        "Source: finance\nNote: provisional\n",
    ],
    ids=range(7),
)
def test_totals_and_footers_are_skipped(write_file, trailer):
    path = write_file(HEADER + ROWS + trailer)
    assert count_rows(path) == (100, 100)
    assert "Left out the last" in join_diagnostics(read_table(str(path), ReadOptions()))


@pytest.mark.parametrize(
    "content", ["Total,1,1\n" + ROWS + "Total,2,1\n", ROWS + "s5,,\nTotal Recall,2,1\n"], ids=range(2)
)
def test_data_that_resembles_a_trailer_is_kept(write_file, content):
    assert count_rows(write_file(HEADER + content)) == (102, 102)


@pytest.mark.parametrize("label", ["", "All", "Total sales"])
@pytest.mark.parametrize("repeats", [1, 15])
def test_a_row_of_column_sums_is_a_total(write_file, monkeypatch, label, repeats):
    monkeypatch.setattr("evonet.data.io.delimited._BLOCK_BYTES", 2**20)
    content = HEADER + ROWS * repeats
    assert (
        count_rows(write_file(f"{content}{label},{4950 * repeats},{100 * repeats}\n")) == (100 * repeats,) * 2
    )
    assert count_rows(write_file(f"{content}{label},70,1\n")) == (100 * repeats + 1,) * 2


def test_a_label_that_starts_with_subtotal_is_data_without_sums(write_file):
    rows = "".join(
        f"{('subtotal resection', 'biopsy')[index % 5 > 0]},{index},1\n" for index in range(1, 101)
    )
    assert count_rows(write_file(HEADER + rows)) == (100, 100)


def test_subtotals_are_skipped_anywhere(write_file):
    assert count_rows(write_file(HEADER + ROWS + "Subtotal,4950,100\n" + ROWS)) == (200, 200)


def test_a_level_of_the_model_is_not_a_total(write_file):
    columns = [Column("shop", "category", ("Shell", "Total"))]
    assert count_rows(write_file(HEADER + ROWS + "Total,2,1\n"), columns)[1] == 101


def test_the_headers_of_appended_files_are_skipped_and_counted(write_file):
    path = write_file(HEADER + ROWS + HEADER + ROWS + "\ufeff" + HEADER + ROWS)
    assert count_rows(path) == (300, 300)
    assert "2 rows that repeat the header" in join_diagnostics(read_table(str(path), ReadOptions()))


def test_a_workbook_with_a_repeated_header_and_a_total_keeps_its_types(tmp_path):
    frame = make_sales_frame()
    extra_rows = pd.DataFrame([frame.columns, ["Total", None, 1e6, None]], columns=frame.columns)
    pd.concat([frame[:30], extra_rows[:1], frame[30:], extra_rows[1:]]).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    assert compute_fingerprint(load_dataset_from(tmp_path / "t.xlsx")) == compute_fingerprint(
        load_dataset_from(frame)
    )
