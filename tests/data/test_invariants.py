"""Properties that hold for any table: its source, its locale and the batch size change nothing."""

import sqlite3
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evonet.config.data import ReadOptions, TableOptions
from evonet.data.builder import build_dataset
from evonet.data.io.sources import read_chunks, read_table
from evonet.data.row_encoder import RowEncoder, encode_rows
from evonet.data.serialization import compute_fingerprint
from evonet.data.table import Table
from evonet.errors import InputError
from tests.data.strategies import FIELDS, FILES
from tests.data.tables import load_dataset_from, parse_values

WORDS = ["good", "bad", "Größe", "fits", "too", "small", "хорошо", "東京"]


def make_frame(seed, row_count=60):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=row_count), "s"),
            "amount": rng.lognormal(7, 2, row_count).round(2),
            "dose": rng.integers(8, 72, row_count) / 8,
            "count": rng.integers(-5, 5000, row_count),
            "store_id": rng.integers(100, 125, row_count),
            "city": rng.choice(["Bern", "São Paulo", "A, B"], row_count),
            "review": [" ".join(rng.choice(WORDS, 6)) for _ in range(row_count)],
            "y": rng.choice(["no", "yes"], row_count),
        }
    )
    return frame.mask(
        (rng.random(frame.shape) < 0.05) & frame.columns.isin(["time", "dose", "city", "review"])
    )


def convert_to_tables(frame, directory):
    path = directory / "table"
    yield Table.from_frame(frame.astype(object))
    yield Table.from_frame(dict(frame.items()))
    yield Table.from_frame(frame.convert_dtypes())
    yield Table.from_frame(frame.convert_dtypes(dtype_backend="pyarrow").astype({"city": "category"}))
    yield Table.from_frame(pl.from_pandas(frame))
    yield Table.from_frame(pa.Table.from_pandas(frame))
    yield Table.from_frame(frame.to_dict("list"))
    yield Table.from_frame(frame.to_dict("records"))
    yield Table.from_frame(frame.to_numpy(), list(frame.columns))
    for csv_options in (
        {},
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"},
        {"sep": "\t", "date_format": "%m/%d/%Y %I:%M:%S %p", "encoding": "utf-16"},
    ):
        frame.to_csv(path, index=False, **csv_options)
        yield read_table(str(path), ReadOptions())
    frame.to_parquet(path)
    yield read_table(str(path), ReadOptions())
    frame.to_excel(path, index=False, engine="openpyxl")
    yield read_table(str(path), ReadOptions())
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("t", connection, index=False)
    yield read_table(str(path), ReadOptions(query="SELECT * FROM t"))


@settings(max_examples=2)
@given(seed=st.integers(0, 999))
def test_every_source_and_locale_gives_the_same_dataset_and_rows(tmp_path_factory, seed):
    frame = make_frame(seed)
    expected = load_dataset_from(frame)
    assert [column.kind for column in expected.schema.inputs] == [
        "date",
        *["number"] * 3,
        *["category"] * 2,
        "text",
    ]
    for table in convert_to_tables(frame, tmp_path_factory.mktemp("source")):
        assert compute_fingerprint(build_dataset(table, TableOptions(("y",)))) == compute_fingerprint(
            expected
        )
        np.testing.assert_array_equal(encode_rows(table, expected.schema.inputs)[0], expected.x)


@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    start=st.integers(0, 20),
    size=st.sampled_from([1, 2, 16, 17, 33]),
    is_text=st.booleans(),
)
def test_a_row_is_encoded_alike_in_any_batch(seed, start, size, is_text):
    frame = make_frame(seed)
    if is_text:
        frame["time"] = frame["time"].dt.strftime("%d/%m/%y %H:%M")
        frame["amount"] = [f"{value:,.0f}".replace(",", ".") for value in frame["amount"]]
        frame["dose"] = frame["dose"].astype(str).str.replace(".", ",")
    else:
        frame["time"] = frame["time"].dt.to_period("M")
        frame["dose"] = frame["dose"].astype("float32")
    dataset = load_dataset_from(frame)
    encoder = RowEncoder(dataset.schema.inputs)
    x, documents = encoder.encode_with_documents(Table.from_frame(frame[start : start + size]))
    expected = dataset.x[start : start + size]
    np.testing.assert_array_equal(x[:, :-1], expected[:, :-1])
    for actual_part, expected_part in zip(
        documents.gather(x[:, -1]), dataset.documents.gather(expected[:, -1]), strict=True
    ):
        np.testing.assert_array_equal(actual_part, expected_part)


@pytest.mark.filterwarnings("error")
@example(values=["Jan-34", "9999-12-31"], kind="date")
@given(
    values=st.lists(FIELDS, min_size=1, max_size=6),
    kind=st.sampled_from([None, "number", "date", "time", "text"]),
)
def test_any_values_are_parsed_or_rejected(values, kind):
    with suppress(InputError):
        parsed = parse_values(values, kind)
        assert len(parsed.values) == len(values)
        assert not np.isinf(parsed.values).any()
        x, _ = encode_rows(Table.from_frame({"a": values}), [parsed.column])
        np.testing.assert_array_equal(x[:, 0], parsed.values)


@pytest.mark.filterwarnings("error")
@given(content=FILES)
def test_any_file_gives_the_same_rows_whole_and_in_chunks_or_is_rejected(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(content)
    with suppress(InputError):
        table = read_table(str(path), ReadOptions())
        chunks = list(read_chunks(str(path), ReadOptions()))
        for name, column in table.columns.items():
            streamed = [value for chunk in chunks for value in chunk.columns[name].to_pylist()]
            assert [value for value in column.to_pylist() if value and value.strip()] == [
                value for value in streamed if value and value.strip()
            ]
        build_dataset(table, TableOptions((table.column_names[-1],)))
