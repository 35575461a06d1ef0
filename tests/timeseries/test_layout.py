import numpy as np
import pytest

from evonet.data.schema import Column, Schema
from evonet.model.lag_transform import build_channel_buffer, get_future_channel_mask
from evonet.timeseries.lags import LagFeature
from evonet.timeseries.layout import LagConfig, LayoutSpec, build_feature_layout


@pytest.mark.parametrize("seasonal_span", [1, 3])
@pytest.mark.parametrize("strategy", ["recursive", "direct", "stepwise"])
def test_a_zero_network_continues_a_trend_and_a_season_exactly(strategy, seasonal_span):
    """Differencing by 1 and by the season removes both, so the base alone is the forecast."""
    steps = np.arange(80)
    values = np.exp(0.03 * steps + np.array([0.3, -0.1, 0.5, 0.0])[steps % 4])
    schema = Schema((Column("y"),), (Column("y"),))
    config = LagConfig(
        (LagFeature(0, lag=4, season=4),),
        strategy,
        "log",
        2,
        seasonal=4,
        difference="last",
        seasonal_span=seasonal_span,
    )
    lag_transform = build_feature_layout(config, LayoutSpec(schema, (False,), 10, 0.5, 40)).lag_transform

    def predict_zeros(x):
        np.testing.assert_allclose(x[:, int(strategy == "stepwise") :], 0, atol=1e-12)
        return np.zeros((len(x), lag_transform.stride))

    buffer = build_channel_buffer(values[:, None], 0)
    is_future_channel = get_future_channel_mask((False,), 1)
    forecasts = lag_transform.roll_out(predict_zeros, buffer, is_future_channel, np.array([50, 61]), 10)
    np.testing.assert_allclose(forecasts[..., 0], [values[51:61], values[62:72]])
