import numpy as np
import pytest

from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome


def make_result(number, loss, parameter_count):
    return TrialResult(number, Genome("linear", (0, 3), ()), "complete", (loss,), parameters=parameter_count)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_the_ranking_is_independent_of_the_target_scale(scale):
    results = [
        make_result(0, 2 * scale, 10),
        make_result(1, 1.001 * scale, 100),
        make_result(2, scale, 5000),
        make_result(3, 1.5 * scale, 900),
    ]
    penalty = Penalty(0.01, 1e-4 * scale, 500)
    assert [result.number for result in penalty.rank_eligible(results)] == [1, 2, 3, 0]
    assert [result.number for result in penalty.get_pareto_front(results)] == [0, 1, 2]


def test_information_criteria_have_their_textbook_form():
    n = 500
    p = 40
    rmse = 2.0
    expected = {
        "aic": (n * np.log(rmse**2) + 2 * p) / (2 * n),
        "bic": (n * np.log(rmse**2) + p * np.log(n)) / (2 * n),
        "fpe": np.log(rmse**2 * (n + p) / (n - p)) / 2,
    }
    actual = {name: Penalty(0, 0, n, name).get_fitness(make_result(0, rmse, p)) for name in expected}
    assert actual == pytest.approx(expected)


def build_scaled_penalty(row_count):
    return Penalty(0.01, 1e-9, row_count, baseline_loss=1.0, effective_row_count=row_count)


@pytest.mark.parametrize("gain", [0.01, 0.05, 0.3, 0.9])
def test_a_clear_gain_is_not_traded_for_size(gain):
    accurate = make_result(0, 1 - gain, 100_000)
    small = make_result(1, 1 - 0.94 * gain, 11)
    assert build_scaled_penalty(50_000).rank_eligible([small, accurate])[0] is accurate


@pytest.mark.parametrize("row_count", [200, 5000, 100_000])
def test_a_gain_within_the_noise_buys_no_parameters(row_count):
    overfitted = make_result(0, 1 - 4 / row_count, 2000)
    small = make_result(1, 1.0, 11)
    assert build_scaled_penalty(row_count).rank_eligible([overfitted, small])[0] is small
