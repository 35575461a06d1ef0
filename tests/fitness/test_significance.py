import numpy as np
import pytest
from scipy.stats import permutation_test

from evonet.fitness.significance import SIGNIFICANCE_LEVEL, compute_gain_p_value


@pytest.mark.parametrize("mean", [-0.3, 0.0, 0.4])
def test_the_p_value_agrees_with_scipys_exact_test(mean):
    gains = np.random.default_rng(1).normal(mean, 1, 12)
    expected = permutation_test((gains,), np.mean, permutation_type="samples", alternative="greater").pvalue
    assert compute_gain_p_value(gains) == pytest.approx(expected, abs=0.03)


def test_noise_is_significant_at_the_stated_rate():
    rng = np.random.default_rng(0)
    p_values = [compute_gain_p_value(rng.standard_t(2, 40)) for _ in range(400)]
    assert 0.005 < np.mean(np.less(p_values, SIGNIFICANCE_LEVEL)) < 0.05


def test_a_long_tail_of_gains_is_significant():
    gains = np.exp(np.random.default_rng(0).normal(0, 6, 1000))
    assert gains.mean() / gains.std() * np.sqrt(len(gains)) < 2
    assert compute_gain_p_value(gains) < 0.001


def test_equal_losses_are_not_significant():
    assert compute_gain_p_value(np.zeros(50)) == 1
