import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.config.data import ReadOptions
from evonet.data.io.sources import read_chunks, read_table, redact_source
from evonet.data.parsing.columns import parse_column
from evonet.data.serialization import compute_fingerprint, load_dataset, save_dataset
from evonet.data.table import Table
from evonet.errors import InputError
from tests.data.tables import join_diagnostics, load_dataset_from, make_sales_frame

CLEAN_CSV = make_sales_frame().to_csv(index=False)


def format_prices(format_price, **csv_options):
    return (
        make_sales_frame()
        .assign(price=make_sales_frame().price.map(format_price))
        .to_csv(index=False, **csv_options)
    )


FILE_VARIANTS = {
    "clean": CLEAN_CSV,
    "semicolons": make_sales_frame().to_csv(index=False, sep=";", decimal=","),
    "tabs": make_sales_frame().to_csv(index=False, sep="\t"),
    "dollars": format_prices("${:,.2f}".format),
    "euros": format_prices(lambda x: f"{x:,.2f} €".translate({44: ".", 46: ","}), sep=";"),
    "percent": format_prices("{}%".format),
    "wide digits": format_prices(lambda x: str(x).translate({48 + i: 0xFF10 + i for i in range(10)})),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "title": "Sales, by day\n\n" + CLEAN_CSV,
    "padded title": "Sales,,,\n,,,\n" + CLEAN_CSV,
    "empty rows and columns": CLEAN_CSV.replace("\n", ",\n") + ",,,,\n\n",
    "spaces": CLEAN_CSV.replace(",", " , "),
    "total": CLEAN_CSV + "Total,,99999,no\n",
    "label case": CLEAN_CSV.replace("New York", "new  york", 2),
    "bom": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
} | {
    f: make_sales_frame().to_csv(index=False, date_format=f)
    for f in ("%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y")
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_every_file_variant_gives_the_dataset_of_the_frame(write_file, name):
    assert compute_fingerprint(
        load_dataset_from(write_file(FILE_VARIANTS[name]), target=("Y",))
    ) == compute_fingerprint(load_dataset_from(make_sales_frame()))


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet", "db"])
def test_every_format_gives_the_dataset_of_the_frame(tmp_path, suffix):
    source = tmp_path / f"t.{suffix}"
    read_options = {}
    if suffix == "parquet":
        make_sales_frame().to_parquet(source)
    elif suffix == "db":
        with closing(sqlite3.connect(source)) as connection:
            make_sales_frame().to_sql("t", connection, index=False)
        source = f"sqlite:///{source}"
        read_options = {"query": "SELECT * FROM t"}
    else:
        make_sales_frame().to_excel(source, index=False, startrow=2, sheet_name="Data")
        read_options = {"sheet": "data"}
    assert compute_fingerprint(load_dataset_from(source, read_options)) == compute_fingerprint(
        load_dataset_from(make_sales_frame())
    )


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1250", ("Łódź", "Świnoujście", "Częstochowa")),
        ("cp1251", ("Москва", "Новосибирск", "Екатеринбург")),
        ("cp1252", ("España", "France", "Italy")),
        ("cp1252", ("Besançon", "Orléans", "Sète")),
    ],
)
def test_windows_encodings_are_detected_and_shown(write_file, encoding, cities):
    dataset = load_dataset_from(
        write_file(make_sales_frame(cities=cities).to_csv(index=False).encode(encoding))
    )
    assert set(dataset.schema.inputs[1].levels) == set(cities)
    assert "--encoding" in join_diagnostics(dataset)


@pytest.mark.parametrize(
    ("text", "option", "value", "expected"),
    [
        ('"1,234"', "decimal", "point", 1234),
        ('"1,234"', "decimal", "comma", 1.234),
        ("03/04/1970", "date_order", "dmy", 92),
        ("03/04/1970", "date_order", "mdy", 62),
    ],
)
def test_an_ambiguous_value_is_rejected_unless_an_option_resolves_it(
    write_file, text, option, value, expected
):
    path = str(write_file(f"a,b\n{text},x\n"))
    with pytest.raises(InputError, match=f"'a'.*--{option.replace('_', '-')}"):
        parse_column(read_table(path, ReadOptions()), "a")
    assert parse_column(read_table(path, ReadOptions(**{option: value})), "a").values[0] == expected


@pytest.mark.parametrize("text", ["13/01/70", "13-Jan-70", "Tue, Jan 13, 70", "13.1.70 00:00", "13 Jan 1970"])
def test_a_two_digit_year_has_one_century_in_every_format(text):
    assert parse_column(Table.from_frame(pd.DataFrame({"a": [text]})), "a").values.tolist() == [12]


def test_decimal_commas_elsewhere_make_a_point_a_thousands_separator(write_file):
    table = read_table(str(write_file("a;b\n1.234;1,5\n850;2,25\n")), ReadOptions())
    assert parse_column(table, "a").values.tolist() == [1234, 850]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "Line 4 .* 3 fields"),
        ("a\n1,5\n2,5\n3,5\n", "Line 2 .*--decimal"),
        ('a,b\n1,2\n3,"x\n5,6\n', "Line 3 .* quote"),
        ("", "empty"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        ("a,b\n", "no rows"),
        (gzip.compress(CLEAN_CSV.encode())[:-20], "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15 and no more", "damaged"),
        (",".join(f"c{i}" for i in range(20_001)) + "\n", "limit is 20,000"),
    ],
    ids=range(10),
)
def test_a_malformed_file_is_rejected_with_its_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(str(write_file(content)), ReadOptions())


def test_the_size_limit_counts_unpacked_bytes(write_file, monkeypatch):
    monkeypatch.setattr("evonet.data.io.files.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_table(str(write_file(FILE_VARIANTS["gzip"])), ReadOptions())


def test_chunks_hold_every_row_once_when_a_late_row_is_short(write_file, monkeypatch):
    monkeypatch.setattr("evonet.data.io.delimited._BLOCK_BYTES", 256)
    rows = [f"{i},x" for i in range(300)]
    rows[250] = "250"
    chunks = list(read_chunks(str(write_file("a,b\n" + "\n".join(rows))), ReadOptions()))
    assert [int(text) for chunk in chunks for text in chunk.columns["a"].to_pylist()] == list(range(300))
    assert "line 252" in join_diagnostics(chunks[-1])


def test_a_query_cannot_change_or_create_a_sqlite_file(tmp_path):
    url = f"sqlite:///{tmp_path}/t.db"
    with pytest.raises(InputError, match="no database"):
        read_table(url, ReadOptions(query="SELECT 1"))
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        make_sales_frame().to_sql("t", connection)
    with pytest.raises(InputError, match="readonly"):
        read_table(url, ReadOptions(query="DROP TABLE t"))


@pytest.mark.parametrize("url", ["nodb://u:secret@h/d", "nodb://u:se@cret@h/d", "nodb://h/d?password=secret"])
def test_a_password_is_never_shown(url):
    with pytest.raises(InputError) as error_info:
        read_table(url, ReadOptions(query="SELECT 1"))  # no such dialect, so nothing is contacted
    assert "cret" not in redact_source(url) + str(error_info.value)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,"))
def test_numbers_are_read_exactly(numbers, separator):
    frame = pd.DataFrame({"a": ["0" + separator + "5"] + [repr(x).replace(".", separator) for x in numbers]})
    table = Table.from_frame(frame)
    assert parse_column(table, "a", "number").values[1:].tolist() == numbers


def test_a_stored_dataset_round_trips(tmp_path):
    dataset = load_dataset_from(
        make_sales_frame().assign(w=np.arange(1.0, 61)), weight_column="w", group_column="city"
    )
    save_dataset(dataset, tmp_path / "d")
    loaded = load_dataset(tmp_path / "d")
    assert (loaded.schema, loaded.diagnostics) == (dataset.schema, dataset.diagnostics)
    assert (
        compute_fingerprint(loaded)
        == compute_fingerprint(dataset)
        != compute_fingerprint(load_dataset_from(make_sales_frame()))
    )
    (tmp_path / "d").write_bytes((tmp_path / "d").read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        load_dataset(tmp_path / "d")
