"""Intervals against the known noise of generated residuals."""

import numpy as np
import pytest
from scipy.stats import norm

from evonet.nets.layers import Encode
from evonet.postprocessing.table.intervals import IntervalFitter, ResidualSample, compute_interval_scores

ROW_COUNT = 4000
NEW_ROW_COUNT = 40_000
ENCODE = Encode(np.arange(2), np.zeros(2, int), np.zeros(2), np.ones(2))


def fit_and_predict(generate, low=-np.inf, row_count=ROW_COUNT, **options):
    """Fit on the first rows. Return the intervals, and x, predictions, observed and bounds of the others."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count + NEW_ROW_COUNT, 2))
    predictions, observed = (values[:, None] for values in generate(x, rng))
    rows = np.arange(row_count)
    sample = ResidualSample(rows, predictions[rows], observed[rows], np.ones(row_count))
    fitter = IntervalFitter(x, 0.9, np.array([low]), np.array([np.inf]))
    intervals = fitter.fit_intervals(sample, ENCODE, **options)
    lower, upper = intervals.compute_bounds(x, predictions)
    new_rows = slice(row_count, None)
    return intervals, x[new_rows], *(values[new_rows, 0] for values in (predictions, observed, lower, upper))


def compute_coverage_by_decile(values, observed, lower, upper):
    is_covered = ((lower <= observed) & (observed <= upper))[np.argsort(values)]
    return np.array([decile.mean() for decile in np.array_split(is_covered, 10)])


def generate_log_normal(x, rng):
    median = np.exp(6 + x[:, 0])
    return median * np.exp(0.7**2 / 2), median * np.exp(0.7 * rng.normal(size=len(x)))


def generate_noise_of_another_input(x, rng):
    return x[:, 0], x[:, 0] + np.exp(0.6 * x[:, 1]) * rng.normal(size=len(x))


def test_multiplicative_noise_is_covered_in_every_decile():
    _, x, predictions, observed, lower, upper = fit_and_predict(generate_log_normal, low=0)
    coverage = compute_coverage_by_decile(predictions, observed, lower, upper)
    assert coverage.min() > 0.86 and coverage.max() < 0.94 and lower.min() >= 0
    true_lower, true_upper = (np.exp(6 + x[:, 0] + 0.7 * norm.ppf(level)) for level in (0.05, 0.95))
    true_score = compute_interval_scores(observed, true_lower, true_upper, 0.9).mean()
    assert compute_interval_scores(observed, lower, upper, 0.9).mean() < 1.02 * true_score


def test_the_spread_network_follows_noise_that_the_prediction_does_not_show():
    _, x, _, observed, lower, upper = fit_and_predict(generate_noise_of_another_input)
    coverage = compute_coverage_by_decile(x[:, 1], observed, lower, upper)
    assert coverage.min() > 0.84 and coverage.max() < 0.97


def test_the_spread_network_is_omitted_beyond_the_parameter_limit():
    assert fit_and_predict(generate_noise_of_another_input, max_spread_parameters=20)[0].spread is None


def test_constant_noise_gets_no_spread_network():
    intervals, *_, lower, upper = fit_and_predict(lambda x, rng: (x[:, 0], x[:, 0] + rng.normal(size=len(x))))
    assert intervals.spread is None
    assert np.quantile(upper - lower, [0.02, 0.98]) == pytest.approx(2 * norm.ppf(0.95), rel=0.1)


def test_a_mostly_zero_target_has_a_lower_bound_of_zero():
    def generate_claims(x, rng):
        probability = 0.12 * np.exp(0.2 * x[:, 0])
        return 1000 * probability, np.where(
            rng.random(len(x)) < probability, rng.exponential(1000, len(x)), 0
        )

    *_, observed, lower, upper = fit_and_predict(generate_claims, low=0)
    assert np.mean(lower == 0) > 0.999
    assert 0.93 < np.mean(observed <= upper) < 0.97


@pytest.mark.parametrize("row_count", [60, 300])
def test_few_rows_and_few_distinct_predictions_keep_the_coverage(row_count):
    def generate(x, rng):
        return np.sign(x[:, 0]), np.sign(x[:, 0]) + rng.normal(size=len(x))

    *_, observed, lower, upper = fit_and_predict(generate, row_count=row_count)
    assert 0.85 < np.mean((lower <= observed) & (observed <= upper)) < 0.97


def test_exact_predictions_get_intervals_of_zero_width():
    *_, observed, lower, upper = fit_and_predict(lambda x, rng: (x[:, 0], x[:, 0]))
    assert np.array_equal(lower, observed) and np.array_equal(upper, observed)
