import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evonet.nets.layers import PiecewiseLinearEmbedding


@given(
    seed=st.integers(0, 999),
    knot_counts=st.lists(st.integers(2, 30), max_size=12),
    embedding_size=st.integers(1, 3),
    other_count=st.integers(0, 2),
    row_count=st.sampled_from([0, 1, 300, 2000]),
)
def test_embedding_matches_numpy_interp(seed, knot_counts, embedding_size, other_count, row_count):
    rng = np.random.default_rng(seed)
    feature_count = len(knot_counts) + other_count
    source = np.sort(rng.permutation(feature_count)[: len(knot_counts)])
    knots = [np.unique(rng.normal(size=n) * 10.0 ** rng.integers(-4, 5)).astype("f") for n in knot_counts]
    values = [rng.normal(size=(len(points), embedding_size)).astype("f") for points in knots]
    x = rng.normal(size=(row_count, feature_count))
    for feature, points in zip(source, knots, strict=True):
        is_on_knot = rng.random(row_count) < 0.3
        x[:, feature] = np.where(
            is_on_knot, rng.choice(points, row_count), x[:, feature] * np.abs(points).max()
        )
    layer = PiecewiseLinearEmbedding(
        source,
        np.cumsum([0, *map(len, knots)]),
        np.concatenate([np.empty(0, "f"), *knots]),
        np.concatenate([np.empty((0, embedding_size), "f"), *values]),
    )
    embeddings = [
        np.interp(x[:, feature], points, component)
        for feature, points, table in zip(source, knots, values, strict=True)
        for component in table.T
    ]
    expected = np.column_stack([np.delete(x, source, axis=1), *embeddings])
    np.testing.assert_allclose(layer.apply(x), expected, rtol=0, atol=1e-9)
