import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evonet.nets.preprocessing.knots import Knots


@given(
    seed=st.integers(0, 999),
    count=st.integers(2, 64),
    spike_fraction=st.floats(0, 1),
    decimals=st.integers(0, 3),
)
def test_knots_ascend_span_the_column_and_respect_their_count(seed, count, spike_fraction, decimals):
    rng = np.random.default_rng(seed)
    column = np.where(
        rng.random(300) < spike_fraction, rng.integers(3, size=300), rng.normal(size=300).round(decimals)
    )
    column = column.astype(np.float32)
    knots = Knots.from_quantiles(column[:, None], count)
    (points,) = knots.points
    assert 2 <= len(points) <= count
    assert (np.diff(points) > 0).all()
    assert (points[0], points[-1]) == (column.min(), column.max())
    np.testing.assert_allclose(
        knots.positions[:, 0], np.interp(column, points, np.arange(len(points))), atol=1e-3
    )


def test_a_spike_is_isolated_and_leaves_the_other_knots_to_the_rest(rng):
    column = np.where(rng.random(5000) < 0.9, 0, rng.normal(size=5000)).astype(np.float32)
    (points,) = Knots.from_quantiles(column[:, None], 16).points
    assert len(points) == 16
    assert {column[column < 0].max(), 0, column[column > 0].min()} <= set(points)


def test_every_value_is_a_knot_if_there_are_few(rng):
    column = np.append(np.zeros(5000), [3, 3, 7, 40]).astype(np.float32)
    assert Knots.from_quantiles(column[:, None], 8).points[0].tolist() == [0, 3, 7, 40]
