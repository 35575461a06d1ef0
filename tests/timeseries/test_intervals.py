import numpy as np
import pytest

from evonet.model.series import PredictionIntervals
from evonet.timeseries.intervals import BacktestPoints, fit_prediction_intervals


@pytest.mark.parametrize("power", [0, 1])
def test_intervals_reach_their_coverage_and_widen_like_a_random_walk(power):
    rng = np.random.default_rng(0)
    shape = (3000, 9)
    levels = np.repeat(rng.uniform(100, 1000, (shape[0], 1)), shape[1], axis=1)
    actual = levels + rng.normal(size=shape).cumsum(axis=1) * (levels / 100) ** power
    origins, steps = np.indices(shape)
    arrays = (actual, levels, origins, steps, origins + steps, 0 * levels)
    points = BacktestPoints(*(array[:2000].ravel() for array in arrays))
    intervals = fit_prediction_intervals(points, PredictionIntervals(0.9), shape[1], True)
    lower, upper = intervals.compute_bounds(levels[2000:], np.zeros(1000), np.zeros(1000))
    assert intervals.power == power
    is_covered = (lower <= actual[2000:]) & (actual[2000:] <= upper)
    np.testing.assert_allclose(is_covered.mean(axis=0), 0.9, atol=0.035)
    np.testing.assert_allclose(
        np.array(intervals.widths) / intervals.widths[0], np.sqrt(np.arange(1, 10)), 0.08
    )


def test_spikes_widen_only_the_upper_side_and_never_beyond_the_largest():
    rng = np.random.default_rng(0)
    shape = (600, 4)
    values = rng.normal(100, 5, 604) + (rng.random(604) < 0.12) * rng.uniform(200, 900, 604)
    origins, steps = np.indices(shape)
    arrays = (
        values[origins + steps],
        np.full(shape, 100.0),
        origins,
        steps,
        origins + steps,
        np.zeros(shape),
    )
    points = BacktestPoints(*(array.ravel() for array in arrays))
    intervals = fit_prediction_intervals(points, PredictionIntervals(0.9), shape[1], True)
    lower, upper = intervals.compute_bounds(np.full((1, 4), 100.0), np.zeros(1), np.zeros(1))
    assert lower.min() > 50
    assert 300 < upper.max() <= values.max() + 1e-6
