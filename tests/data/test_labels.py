import numpy as np
import pandas as pd
import pytest

from evonet.data.schema import Column
from tests.data.tables import encode_values, get_input, load_dataset_from, make_sales_frame, parse_values


@pytest.mark.parametrize(
    "labels",
    [
        ("10", "10,000", "1.000", "1"),
        ("1 1/2", "11/2"),
        ("10²", "102"),
        ("AA", "Aa", "aa"),
        ("A/A", "A/a", "a/a"),
        ("mW", "MW"),
        ("a", "A", "b"),
        ("aB3xK", "Ab3Xk"),
    ],
)
def test_distinct_labels_stay_apart(labels):
    column = parse_values(labels * 5, "category").column
    assert sorted(column.levels) == sorted(labels)
    assert [column.levels[int(index)] for index in encode_values(column, labels)] == list(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ("Yes", "yes", "YES"),
        ("No", "no", "NO"),
        ("M", "m"),
        ("NY", "ny"),
        ("Bern", "Bern\0", "\u200bBern"),
        ("PhD", "phd", "PHD"),
        ("1", "1.0", "1,00"),
    ],
)
def test_variants_of_one_label_merge(labels):
    assert parse_values([labels[0], *labels * 5], "category").column.levels == labels[:1]


def test_an_unseen_case_variant_of_case_sensitive_levels_is_new():
    assert np.isnan(encode_values(Column("a", "category", ("AA", "Aa")), ["aa"])[0])


def test_zero_padded_codes_are_categories_that_match_their_numbers():
    dataset = load_dataset_from(make_sales_frame().assign(area=np.resize(["02116", "10001", "94105"], 60)))
    column = get_input(dataset, "area")
    assert column.levels == ("02116", "10001", "94105")
    assert encode_values(column, [2116, 94105]) == [0, 2]


@pytest.mark.parametrize("training", [[0, 1], [False, True], ["FALSE", "TRUE"], ["no", "yes"], [0.0, 1.0]])
@pytest.mark.parametrize("values", [[0, 1], [False, True], ["false", "True"], ["0", "1"], [0.0, 1.0]])
def test_flags_agree_in_every_form(training, values):
    assert encode_values(parse_values(training).column, values) == [0, 1]


@pytest.mark.parametrize("row_count", [1, 16, 17, 40])
def test_float32_categories_match_in_any_batch(row_count):
    values = pd.Series(np.resize([0.1, 0.7], 40), dtype="float32")
    column = parse_values(values, "category").column
    assert column.levels == ("0.1", "0.7")
    assert encode_values(column, values[:row_count]) == np.resize([0, 1], row_count).tolist()
