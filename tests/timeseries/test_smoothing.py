import numpy as np
import pandas as pd
import pytest

from evonet.timeseries.smoothing import build_smoothing_filters, extend_filters, get_ewma_weights


def test_an_ewma_agrees_with_pandas():
    values = np.random.default_rng(0).normal(size=12)
    assert get_ewma_weights(6, 100) @ values[::-1] == pytest.approx(
        pd.Series(values).ewm(span=6).mean().iloc[-1]
    )


def test_ets_filters_with_a_trend_continue_a_line_and_a_season_exactly():
    values = 5 + 0.3 * np.arange(50) + np.array([2.0, -1.0, 0.5, -1.5])[np.arange(50) % 4]
    forecasts = extend_filters(build_smoothing_filters("ets", 40, 4), [1, 4, 10]) @ values[:40]
    assert np.abs(forecasts - values[[40, 43, 49]]).max(axis=1).min() < 1e-9


def test_theta_drifts_by_half_the_slope():
    filters = build_smoothing_filters("theta", 60, 1)
    first, second = (extend_filters(filters, [1, 2]) @ np.arange(60.0))[-1]
    assert second - first == pytest.approx(0.5, abs=0.02)
