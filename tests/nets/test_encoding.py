import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from evonet.data.schema import Column
from evonet.nets.preprocessing.encoding import fit_encoding

NUMERIC_COLUMNS = [Column("a"), Column("b")]


def fit_transform(x, columns, scaling):
    encode, _ = fit_encoding(x, np.arange(len(x)), columns, scaling)
    return encode.apply(x)


def test_scalings_match_scikit_learn():
    x = np.random.default_rng(0).lognormal(size=(101, 2))
    np.testing.assert_allclose(
        fit_transform(x, NUMERIC_COLUMNS, "standard"), StandardScaler().fit_transform(x)
    )
    np.testing.assert_allclose(
        fit_transform(x, NUMERIC_COLUMNS, "minmax"), MinMaxScaler((-1, 1)).fit_transform(x), atol=1e-12
    )
    z = (x - np.median(x, axis=0)) / np.subtract(*np.percentile(x, [75, 25], axis=0))
    np.testing.assert_allclose(fit_transform(x, NUMERIC_COLUMNS, "robust"), z / np.sqrt(1 + (z / 3) ** 2))


def test_features_are_invariant_to_tiny_scales_and_large_offsets():
    x = np.random.default_rng(0).normal(size=(100, 2))
    transformed = fit_transform(x * [1e-9, 1] + [0, 1e12], NUMERIC_COLUMNS, "robust")
    np.testing.assert_allclose(transformed, fit_transform(x, NUMERIC_COLUMNS, "robust"), atol=1e-3)


def test_categories_and_missing_values_are_one_hot_encoded():
    x = np.array([[0.0], [1], [2], [np.nan], [np.nan]])
    features = fit_transform(x, [Column("c", "category", ("p", "q", "r"))], "robust")
    assert features[2:4].tolist() == [[0, 0, 1, 0], [0, 0, 0, 1]]


def test_date_features_encode_the_weekday():
    days = np.arange(19000.0, 19100.0)[:, None]
    periodic = fit_transform(days, [Column("day", "date")], "robust")[:, 1:]
    np.testing.assert_allclose(periodic[7:], periodic[:-7], atol=1e-9)
    assert len(np.unique(periodic[:7].round(6), axis=0)) == 7
