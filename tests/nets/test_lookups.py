import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.data.documents import Documents
from evonet.nets.inference import predict_float32
from evonet.nets.layers import Dense, Encode
from evonet.nets.lookups import KeyPart, Lookup, TextLookup, compute_keys
from evonet.nets.network import Network


def make_cross(rng, point_scale=1.0):
    """Return rows of a category, a number and a date, and a lookup on all three for half of them."""
    x = np.column_stack(
        [point_scale * rng.integers(9, size=200), rng.normal(size=200), rng.uniform(-9, 9, 200)]
    )
    x[rng.random(x.shape) < 0.1] = np.nan
    parts = (
        KeyPart(0, "exact", point_scale * np.array([1.0, 2, 5, 7])),
        KeyPart(1, "range", np.array([-0.5, 0.5])),
        KeyPart.from_cycle(2, 0.25, 4, "6 hours"),
    )
    keys = np.unique(compute_keys(parts, x[:100]))
    return x, Lookup(parts, keys, rng.normal(size=(len(keys), 2)), np.array([9.0, -9.0]))


@pytest.mark.parametrize("points", [[0, 3, 4], [-2.5, 3, 1e9]])
def test_exact_codes_distinguish_missing_listed_and_unlisted_values(points):
    values = np.array([np.nan, *points, 3.5, -1, 5, 1e300, -np.inf])
    codes = KeyPart(0, "exact", np.array(points, float)).compute_codes(values)
    assert codes.tolist() == [0, 1, 2, 3, 4, 4, 4, 4, 4]


def test_range_codes_include_the_lower_edge():
    part = KeyPart(0, "range", np.array([1.0, 2.0]))
    assert part.compute_codes(np.array([np.nan, 0, 1, 1.5, 2, 9])).tolist() == [0, 1, 2, 2, 3, 3]


def test_cycle_codes_match_pandas_on_bucket_boundaries():
    times = pd.date_range("1969-12-01", "2040-01-01", freq="1001h")
    days = (times - pd.Timestamp(0)).total_seconds().to_numpy() / 86_400
    assert (KeyPart.from_cycle(0, 1 / 24, 24, "hour").compute_codes(days) == times.hour + 1).all()
    assert (
        KeyPart.from_cycle(0, 1, 7, "weekday", origin=4).compute_codes(days) == times.day_of_week + 1
    ).all()


@given(seed=st.integers(0, 999), point_scale=st.sampled_from([1.0, 0.3]))
def test_lookup_matches_a_dictionary(seed, point_scale):
    x, lookup = make_cross(np.random.default_rng(seed), point_scale)
    table = dict(zip(zip(*lookup.get_entry_codes(), strict=True), lookup.values, strict=True))
    row_codes = zip(*(part.compute_codes(x[:, part.source]) for part in lookup.parts), strict=True)
    np.testing.assert_array_equal(lookup.apply(x), [table.get(codes, lookup.default) for codes in row_codes])


@given(seed=st.integers(0, 999), fraction=st.sampled_from([0, 0.05, 0.5]))
def test_dropped_entries_give_the_default_and_the_others_are_unchanged(seed, fraction):
    rng = np.random.default_rng(seed)
    x, lookup = make_cross(rng)
    is_selected = rng.random(len(lookup.keys)) < fraction
    is_row_selected = np.append(is_selected, False)[lookup.find_entries(x)]
    expected = np.where(is_row_selected[:, None], lookup.apply(x), lookup.default)
    np.testing.assert_array_equal(lookup.select_entries(is_selected).apply(x), expected)


def test_lookup_names_its_parts(rng):
    assert (
        make_cross(rng)[1].describe(["origin", "price", "departure"])
        == "origin x price x departure (6 hours)"
    )


def test_text_lookup_sums_listed_terms_over_the_root_of_the_token_count():
    documents = Documents(
        offsets=np.array([0, 3, 3, 5]),
        term_indices=np.array([1, 2, 4, 4, 99]),
        token_counts=np.array([4, 0, 9]),
    )
    lookup = TextLookup(0, np.array([1, 4]), np.array([[2.0], [6.0]]), np.array([0.5]))
    outputs = lookup.apply(np.array([[2], [np.nan], [0], [1], [0]]), documents)
    assert outputs[:, 0] == pytest.approx([2.5, 0.5, 4.5, 0.5, 4.5])


def test_network_reads_lookups_after_the_encoded_features(rng):
    x, lookup = make_cross(rng)
    x = np.column_stack([x, np.zeros(200), rng.normal(size=200)])
    encode = Encode(np.array([4]), np.array([0]), np.zeros(1), np.ones(1))
    network = Network("linear", encode, (Dense(np.array([[1.0], [0], [3]]), np.zeros(1)),), lookups=(lookup,))
    expected = x[:, 4:] + 3 * lookup.apply(x)[:, 1:]
    assert network.input_indices == [0, 1, 2, 4]
    np.testing.assert_allclose(network.apply(x), expected)
    np.testing.assert_allclose(predict_float32(network, x, np.arange(200)), expected, atol=1e-5)
    compact = network.drop_unused_features().reindex_inputs([0, 1, 2, 4])
    assert compact.lookups[0].width == 1
    np.testing.assert_allclose(compact.apply(x[:, [0, 1, 2, 4]]), expected)
