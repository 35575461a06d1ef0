"""Parquet's types, tables in several files, large tables, and the messages about sources."""

import datetime
import errno
import gzip
import sqlite3
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from evonet.config.data import ReadOptions
from evonet.data.io.sources import read_table, redact_source
from evonet.data.parsing.columns import parse_column
from evonet.data.serialization import compute_fingerprint
from evonet.errors import EvonetError, InputError
from tests.data.tables import load_dataset_from, make_sales_frame


def test_parquet_types_are_read_as_written(tmp_path):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1970, 1, 2)]
    columns = {
        "day": days,
        "label": ["café".encode(), b"tea"],
        "infinite": pa.array([2**31 - 1, 1], pa.date32()),
        "duration": [datetime.timedelta(minutes=1), datetime.timedelta(seconds=1.5)],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "t", use_deprecated_int96_timestamps=True)
    table = read_table(str(tmp_path / "t"), ReadOptions())
    assert parse_column(table, "day").values.tolist() == [(days[0] - datetime.datetime(1970, 1, 1)).days, 1]
    assert parse_column(table, "label").column.levels == ("café", "tea")
    np.testing.assert_array_equal(parse_column(table, "infinite").values, [np.nan, 1])
    assert parse_column(table, "duration").values.tolist() == [60, 1.5]


def test_periods_in_parquet_are_dates(tmp_path):
    pd.DataFrame({"month": pd.period_range("1970-01", periods=2, freq="M")}).to_parquet(tmp_path / "t")
    assert parse_column(read_table(str(tmp_path / "t"), ReadOptions()), "month").values.tolist() == [0, 31]


@pytest.mark.parametrize("pattern", ["", "/*", "/**/*.parquet"])
def test_a_partitioned_directory_is_one_table(tmp_path, pattern):
    frame = make_sales_frame().sort_values("city")[["day", "price", "y", "city"]]
    frame.to_parquet(tmp_path / "t", partition_cols=["city"], index=False)
    (tmp_path / "t" / "city=Bern" / "_SUCCESS").touch()
    dataset = load_dataset_from(f"{tmp_path}/t{pattern}")
    assert compute_fingerprint(dataset) == compute_fingerprint(load_dataset_from(frame))


def test_a_pattern_reads_its_files_in_natural_order_and_by_column_name(tmp_path):
    frame = make_sales_frame()
    frame[:30].to_csv(tmp_path / "part-2.csv", index=False)
    frame[30:].iloc[:, ::-1].to_csv(tmp_path / "part-10.csv", index=False)
    assert compute_fingerprint(load_dataset_from(tmp_path / "part-*.csv")) == compute_fingerprint(
        load_dataset_from(frame)
    )
    frame.drop(columns="city").to_csv(tmp_path / "part-11.csv", index=False)
    with pytest.raises(InputError, match=r"part-11.csv.*differ in the columns 'city'"):
        load_dataset_from(tmp_path / "part-*.csv")
    with pytest.raises(InputError, match="directory without Parquet files"):
        load_dataset_from(tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_large_table_is_spilled_and_stored_as_float32(tmp_path, monkeypatch, suffix):
    frame = make_sales_frame(600)
    frame.loc[::7, "y"] = None
    expected = load_dataset_from(frame)
    getattr(frame, f"to_{suffix}")(tmp_path / "t", index=False)
    monkeypatch.setattr("evonet.data.io.spill.MAX_RESIDENT_BYTES", 4000)
    monkeypatch.setattr("evonet.data.io.sources._MAX_UNCHUNKED_TEXT_BYTES", 0)
    monkeypatch.setattr("evonet.data.io.delimited._BLOCK_BYTES", 2000)
    monkeypatch.setattr("evonet.data.io.parquet._CHUNK_ELEMENTS", 200)
    assert not read_table(str(tmp_path / "t"), ReadOptions()).columns.is_cached
    assert compute_fingerprint(load_dataset_from(tmp_path / "t")) == compute_fingerprint(expected)
    monkeypatch.setattr("evonet.data.matrix._MAX_FLOAT64_ELEMENTS", 100)
    dataset = load_dataset_from(tmp_path / "t")
    assert dataset.x.dtype == np.float32
    np.testing.assert_array_equal(dataset.x, expected.x.astype(np.float32))


@pytest.mark.parametrize(
    "values",
    [1e9 + np.arange(60) / 8, 2**30 + 3 * np.arange(60), pd.date_range("2024", periods=60, freq="7min")],
)
def test_values_that_float32_would_change_keep_float64(monkeypatch, values):
    monkeypatch.setattr("evonet.data.matrix._MAX_FLOAT64_ELEMENTS", 100)
    dataset = load_dataset_from(make_sales_frame().assign(a=values))
    assert (dataset.x.dtype, len(np.unique(dataset.x[:, -1]))) == (np.float64, 60)


def test_the_first_accent_may_come_late(write_file):
    content = "city,a\n" + "Bern,1\n" * 200_000 + "München,2\nKöln,3\n"
    table = read_table(str(write_file(content.encode("cp1252"))), ReadOptions())
    assert table.columns["city"][-2:].to_pylist() == ["München", "Köln"]


@pytest.mark.parametrize(
    "source",
    [
        "jdbc:nodriver://u:hunter2@/db",
        "jdbc:nodriver://h;user=u;password=hunter2",
        "jdbc:nodriver:thin:u/hunter2@h:1/db",
        "Server=x;Uid=u;Pwd={a;hunter2}",
        "host=x user=u password='a hunter2'",
        "u:hunter2@h/db",
        "user:hunter2@tcp(h)/db",
        "nodriver:/u:hunter2@h/db",
    ],
)
def test_a_connection_string_never_shows_its_password(source):
    with pytest.raises(InputError) as error_info:
        read_table(source, ReadOptions(query="SELECT 1"))  # none is a URL, so nothing is contacted
    assert "hunter2" not in redact_source(source) + str(error_info.value)


def test_a_sqlite_file_may_have_a_question_mark_in_its_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "what?.db")) as connection:
        make_sales_frame().to_sql("t", connection)
    assert read_table(str(tmp_path / "what?.db"), ReadOptions(query="SELECT * FROM t")).row_count == 60


def test_a_far_off_cell_is_named_as_the_cause(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["a", "b"])
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="cell far below"):
        read_table(str(tmp_path / "t.xlsx"), ReadOptions())


def test_a_full_temporary_directory_is_named_as_the_cause(write_file, monkeypatch):
    def raise_no_space(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(gzip.GzipFile, "read1", raise_no_space)
    with pytest.raises(EvonetError, match=r"temporary directory.*TMPDIR"):
        read_table(str(write_file(gzip.compress(b"a\n1\n"))), ReadOptions())
