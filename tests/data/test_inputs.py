"""Identifiers, contact details, exposure, marginals and leaks."""

import numpy as np
import pandas as pd
import pytest

from evonet.errors import InputError
from tests.data.tables import get_input, join_diagnostics, load_dataset_from, make_sales_frame


def get_warnings(dataset):
    return " ".join(diagnostic.text for diagnostic in dataset.diagnostics if diagnostic.warning)


@pytest.mark.parametrize("name", ["store_id", "movieId", "user", "zip", "StockCode"])
def test_repeating_integers_with_an_identifier_name_are_categories(name):
    frame = make_sales_frame().assign(**{name: 1000 + np.arange(60) % 25})
    assert len(get_input(load_dataset_from(frame), name).levels) == 25
    assert get_input(load_dataset_from(frame, numeric=(name,)), name).kind == "number"


def test_an_identifier_of_one_row_is_not_stored_and_drops_no_row():
    frame = make_sales_frame(3000).assign(
        k=[f"k{index // 2 if index < 2400 else index}" for index in range(3000)]
    )
    dataset = load_dataset_from(frame, gaps="drop")
    column = get_input(dataset, "k")
    assert (column.is_identifier, len(column.levels), set(column.level_counts)) == (True, 1200, {2})
    assert np.isnan(dataset.x[:, -1]).tolist() == [False] * 2400 + [True] * 600
    assert "k" not in load_dataset_from(frame, target=()).schema.input_names


def test_names_of_one_row_are_not_stored_in_a_small_table():
    names = [f"person {index // 2 if index < 20 else index}" for index in range(60)]
    assert len(get_input(load_dataset_from(make_sales_frame().assign(buyer=names)), "buyer").levels) == 10


def test_the_level_limit_is_stated(monkeypatch):
    monkeypatch.setattr("evonet.data.inputs.MAX_LEVELS", 20)
    with pytest.raises(InputError, match="25 categories, and the limit is 20"):
        load_dataset_from(make_sales_frame().assign(k=[f"k{index % 25}" for index in range(60)]))


@pytest.mark.parametrize(
    ("name", "format_contact"),
    [
        ("a", "user{}@example.org".format),
        ("a", "Ann Lee <user{}@example.org>".format),
        ("a", "+1415555012{}".format),
        ("a", "+49 30 1234 567{}".format),
        ("a", "(415) 555-012{}".format),
        ("a", "07700 90012{}".format),
        ("a", "020 7946 095{}".format),
        ("Phone number", lambda index: 4155550120 + index),
    ],
)
def test_contact_details_are_left_out_unless_they_are_given_a_type(name, format_contact):
    frame = make_sales_frame().assign(**{name: [format_contact(index % 9) for index in range(60)]})
    dataset = load_dataset_from(frame)
    assert name not in dataset.schema.input_names
    assert f"contact details: {name!r}" in join_diagnostics(dataset)
    assert name in load_dataset_from(frame, categorical=(name,)).schema.input_names


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("contact", ["cellular", "telephone"]),
        ("change", ["+1234567", "+7654321.25", "+12.3456789"]),
        ("last_contact", ["2024-02-01", "2024-04-03 10:00"]),
        ("a", ["01.02.2024", "03.04.2024"]),
        ("a", ["01-Feb-2024", "03-Apr-2024"]),
        ("a", ["0.123456789", "0.987654321"]),
        ("mobile", [0.123456789, 12.987654321]),
    ],
)
def test_other_values_are_not_contact_details(name, values):
    assert (
        name
        in load_dataset_from(make_sales_frame().assign(**{name: np.resize(values, 60)})).schema.input_names
    )


def test_an_occasional_address_reaches_neither_the_levels_nor_the_diagnostics():
    contacts = ["ann@example.org", "Ann@example.org"]
    labels = [*contacts, *(f"team {index % 15}" for index in range(58))]
    dataset = load_dataset_from(
        make_sales_frame().assign(owner=labels, size=[*contacts, *map(str, range(100, 158))])
    )
    assert len(get_input(dataset, "owner").levels) == 15
    assert "example.org" not in repr(dataset.schema) + join_diagnostics(dataset)


def test_the_exposure_is_a_positive_input():
    frame = make_sales_frame().assign(years=np.resize([1.0, 1.0, 0.0], 60), y=np.linspace(0, 99, 60))
    dataset = load_dataset_from(frame, exposure_column="years")
    assert dataset.x[:, dataset.schema.exposure_index].tolist() == [1] * 40
    with pytest.raises(InputError, match="--exposure-column 'years' is negative or no number"):
        load_dataset_from(frame.assign(years=-1), exposure_column="years")


def test_marginals_describe_the_training_rows():
    frame = make_sales_frame(200)
    frame.loc[:19, "price"] = np.nan
    dataset = load_dataset_from(frame)
    price = get_input(dataset, "price")
    assert (price.missing_fraction, price.mean) == (0.1, pytest.approx(frame.price.mean()))
    np.testing.assert_allclose(price.quantiles, frame.price.quantile(np.arange(0.025, 1, 0.05)), atol=150)
    assert get_input(dataset, "city").level_counts == tuple(frame.city.value_counts().sort_index())


@pytest.mark.parametrize(
    ("positive_fraction", "make_leak"),
    [
        (0.003, lambda y, frame: y * 1),
        (0.003, lambda y, frame: np.where(y, "paid", "open")),
        (0.3, lambda y, frame: frame.day.where(y)),
        (0.003, lambda y, frame: frame.day.where(y)),
        (0.3, lambda y, frame: frame.price.where(y & (frame.price > 2000))),
        (0.3, lambda y, frame: frame.city.where(~y)),
        (
            0.3,
            lambda y, frame: (
                np.where(y, "the order was cancelled ", "the order was sent ") + frame.price.astype(str)
            ),
        ),
    ],
)
@pytest.mark.parametrize("is_amount", [False, True])
def test_a_leak_of_any_type_is_named_at_any_class_share(positive_fraction, make_leak, is_amount):
    frame = make_sales_frame(4000)
    rng = np.random.default_rng(1)
    y = rng.random(4000) < positive_fraction
    frame["y"] = y * rng.lognormal(size=4000) if is_amount else y
    assert get_warnings(load_dataset_from(frame.assign(leak=make_leak(y, frame)))).startswith("'leak' alone")


@pytest.mark.parametrize("row_count", [40, 4000])
@pytest.mark.parametrize("positive_count", [1, 3, 20])
def test_noise_is_not_a_leak(row_count, positive_count):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(row_count, 30))).add_prefix("x")
    numbers = numbers.mask(rng.random(numbers.shape) < np.linspace(0, 0.9, 30))
    labels = {
        f"c{count}": "a" + rng.integers(count, size=row_count).astype(str) for count in (2, 15, 400, 1500)
    }
    frame = numbers.assign(**labels, y=np.arange(row_count) < positive_count)
    assert get_warnings(load_dataset_from(frame)) == ""
