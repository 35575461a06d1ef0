"""A forecaster's outputs from any origins of a series."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.series.missing import forward_fill
from evonet.model.lag_transform import build_channel_buffer, get_future_channel_mask, get_window_periods
from evonet.model.model import Model
from evonet.nets.network import apply_layers


@dataclass(frozen=True, eq=False)
class Forecasts:
    outputs: Floats  # [origins, horizon, outputs]: the target, or its class probabilities
    lower: Floats | None = None  # [origins, horizon]
    upper: Floats | None = None


def compute_forecasts(model: Model, values: Floats, origins: Ints, offsets: Ints | None = None) -> Forecasts:
    """Forecast from the periods `origins` of `values` [periods, inputs], which may contain NaN.

    `offsets` delimits the series that are stacked in `values`. By default there is one.
    """
    offsets = np.array([0, len(values)]) if offsets is None else offsets
    series = model.get_series()
    output_count = model.schema.output_count
    filled = forward_fill(values, np.array(series.initial_values), offsets)
    buffer = build_channel_buffer(filled, len(model.schema.classes))
    is_future_channel = get_future_channel_mask(series.is_future_covariate, output_count)
    outputs = np.zeros((len(origins), series.horizon, output_count))
    for weight, network, transform in zip(model.weights, model.networks, series.lag_transforms, strict=True):
        outputs += weight * transform.roll_out(
            network.apply, buffer, is_future_channel, origins, series.horizon, offsets
        )
    if model.schema.classes:
        return Forecasts(apply_layers(model.head, outputs.reshape(-1, output_count)).reshape(outputs.shape))
    negative_counts = np.append(0, np.cumsum(buffer[0] < 0))
    window_starts = get_window_periods(origins, np.array([1 - series.lookback]), offsets)[:, 0]
    is_window_nonnegative = negative_counts[origins + 1] == negative_counts[window_starts]
    floors = np.where(is_window_nonnegative & series.is_nonnegative, 0.0, -np.inf)
    outputs = np.maximum(outputs, floors[:, None, None])
    volatility = series.intervals.compute_volatility(buffer[0], origins, offsets)
    return Forecasts(outputs, *series.intervals.compute_bounds(outputs[..., 0], floors, volatility))
