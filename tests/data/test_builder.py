import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evonet.config.data import TableOptions
from evonet.data.builder import build_dataset
from evonet.data.parsing.categories import parse_categories
from evonet.data.row_encoder import encode_rows
from evonet.data.table import Table
from evonet.errors import InputError
from tests.data.tables import join_diagnostics, load_dataset_from, make_sales_frame


@pytest.mark.parametrize("labels", [("False", "True"), ("01", "02"), ("1.0", "2.0"), ("NA", "None", "x")])
def test_labels_stay_as_written(labels):
    assert load_dataset_from(make_sales_frame().assign(y=np.resize(labels, 60))).schema.classes == labels


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([1, 2, 3], "classification"),
        (range(10), "classification"),
        (range(18, 70), "regression"),
        (np.random.default_rng(0).poisson(2, 300), "regression"),
        ([0.5, 1.5, 2.5], "regression"),
    ],
)
def test_few_codes_are_classes_and_counts_are_numbers(values, task):
    frame = make_sales_frame(300).assign(y=np.resize(list(values), 300))
    assert load_dataset_from(frame).schema.task == task
    assert load_dataset_from(frame, task="regression").schema.task == "regression"


@pytest.mark.parametrize("rest", [np.resize([0, 1], 57), np.arange(57) / 7])
def test_rows_without_a_target_are_left_out_and_counted(rest):
    dataset = load_dataset_from(make_sales_frame().assign(y=["", "inf", "NA", *map(str, rest)]))
    assert dataset.y[:, 0].tolist() == rest.tolist()
    assert "3 rows" in join_diagnostics(dataset)


def test_useless_columns_are_named_and_measures_are_kept():
    indices = np.arange(60)
    useless = {"n": indices + 1, "user_id": indices[::-1] * 7, "code": [f"k{i}" for i in indices], "same": 1}
    useless["mass"] = [f"{i}.5 kg" for i in indices]
    frame = make_sales_frame().assign(year=1950 + indices, income=indices * 997 % 1009, **useless)
    dataset = load_dataset_from(frame)
    assert dataset.schema.input_names == ["day", "city", "price", "year", "income"]
    assert "units: 'mass'" in join_diagnostics(dataset)
    assert all(repr(name) in join_diagnostics(dataset) for name in useless)
    assert (
        "n"
        in build_dataset(
            Table.from_frame(frame), TableOptions(target=("y",)), required_inputs=("N",)
        ).schema.input_names
    )


def test_invalid_values_among_numbers_become_nan():
    frame = make_sales_frame().assign(price=["broken", "?", *map(str, make_sales_frame().price[2:])])
    dataset = load_dataset_from(frame)
    np.testing.assert_array_equal(dataset.x[:, 2], [np.nan, np.nan, *make_sales_frame().price[2:]])
    assert "'broken'" in join_diagnostics(dataset)
    assert len(load_dataset_from(frame, gaps="drop").x) == 58


@pytest.mark.parametrize("row_count", [60, 3000])
def test_a_column_that_leaks_the_target_is_a_warning(row_count):
    frame = make_sales_frame(row_count)
    sold = frame.y == "yes"
    for leaky in (
        frame.assign(leak=sold * 1),
        frame.assign(leak=np.where(sold, "paid", "open")),
        frame.assign(leak=sold * 1e4 + frame.price),
        frame.drop(columns="price").assign(y=frame.price, leak=np.log(frame.price)),
    ):
        assert [
            diagnostic.text.split()[0]
            for diagnostic in load_dataset_from(leaky).diagnostics
            if diagnostic.warning
        ] == ["'leak'"]
    assert not any(diagnostic.warning for diagnostic in load_dataset_from(frame.sort_values("y")).diagnostics)


def test_sorted_dates_set_the_order_and_a_repeating_id_is_pointed_out():
    frame = make_sales_frame().sort_values("day").assign(customer_id=np.arange(60) % 20)
    assert load_dataset_from(frame).order is not None
    assert load_dataset_from(frame, shuffle=True).order is None
    assert "--group-column 'customer_id'" in join_diagnostics(load_dataset_from(frame))


def test_there_may_be_no_target_or_several():
    assert load_dataset_from(make_sales_frame(), target=()).y.shape == (60, 0)
    assert (
        load_dataset_from(
            make_sales_frame().assign(y=np.arange(60) % 2), target=("y", "price")
        ).schema.output_count
        == 2
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": ("prize",)}, "Did you mean 'price'"),
        ({}, {"ignore": ("y",)}, "both"),
        ({}, {"task": "regression"}, "no numbers"),
        ({"y": "a"}, {}, "nothing to learn"),
        ({"w": -1}, {"weight_column": "w"}, "negative"),
        ({}, {"split_column": "city"}, "Label each row"),
        ({"y": [f"k{i % 300}" for i in range(3003)]}, {}, "limit is 200"),
    ],
)
def test_invalid_options_are_rejected(change, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset_from(make_sales_frame(3003).assign(**change), **options)


def test_one_row_in_any_column_order_is_encoded_as_in_training():
    dataset = load_dataset_from(make_sales_frame())
    x, diagnostics = encode_rows(Table.from_frame(make_sales_frame().iloc[[7], ::-1]), dataset.schema.inputs)
    assert (x.tolist(), diagnostics) == (dataset.x[[7]].tolist(), [])


def test_anomalies_in_new_rows_are_counted():
    frame = pd.DataFrame({"day": "2024-05-05", "city": ["Oslo", " BERN", "Oslo"], "price": [1e9, None, 7]})
    inputs = load_dataset_from(make_sales_frame()).schema.inputs
    x, diagnostics = encode_rows(Table.from_frame(frame), inputs)
    np.testing.assert_array_equal(x[:, 1:], [[np.nan, 1e9], [0, np.nan], [np.nan, 7]])
    assert [diagnostic.text[:18] for diagnostic in diagnostics] == [
        "2 rows have a cate",
        "1 row has a missin",
        "1 row has a value ",
    ]
    with pytest.raises(InputError, match="'price'"):
        encode_rows(Table.from_frame(frame.drop(columns="price")), inputs)


def test_a_final_period_or_wide_letters_make_no_new_label():
    parsed = parse_categories(
        "y", pa.array([">50K", ">50K", ">50K.", "good", "good", "ｇｏｏｄ", "1.5", "15", "."])
    )
    assert parsed.column.levels == ("1.5", "15", ".", ">50K", "good")
