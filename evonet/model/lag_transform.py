"""How a forecaster's network reads the lookback window and steps through the horizon.

The window is a channel buffer [channels, periods]. Its channels are the target (one for each class in
classification), the number of steps ahead, and the model's other inputs in schema order. The forecast
origin is the period of the target's last value.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.nets.network import Network

TargetTransform = Literal["none", "sqrt", "log"]
NAIVE_FAMILY = "naive"  # the family of a baseline that repeats a past value or the mean
MAX_LOG_FORECAST = 300.0  # the logarithm of a forecast is clipped here, so that the forecast stays finite
CONSTANT_TOLERANCE = 1e-9  # a window whose deviation is this small, relative to its mean, is constant
_MAX_BATCH_ELEMENTS = 2**19
_MAX_WINDOW_ELEMENTS = 2**21


@dataclass(frozen=True, eq=False)
class LagWeights:
    """A sparse linear map from a channel buffer to `output_count` sums. All arrays are [terms].

    In pass k, counted from 0, a term reads its channel at origin + offset + k * advances_per_step.
    """

    output_count: int
    output_index: Ints
    channel: Ints
    offset: Ints
    advances_per_step: Ints
    weight: Floats

    @cached_property
    def dense_form(self) -> tuple[Ints, Floats]:
        """The distinct (channel, offset, advances_per_step) [3, elements]; weights [elements, outputs]."""
        terms = [self.channel, self.offset, self.advances_per_step]
        elements, element_indices = np.unique(terms, axis=1, return_inverse=True)
        weights = np.zeros((elements.shape[1], self.output_count))
        np.add.at(weights, (element_indices.ravel(), self.output_index), self.weight)
        return elements, weights

    def apply(
        self,
        buffer: Floats,
        origins: Ints,
        passes: Ints | int,
        is_future_channel: Bools | None = None,
        starts: Ints | None = None,
    ) -> Floats:
        """Return the sums [origins, output_count] over `buffer` [channels, periods].

        With `is_future_channel`, every other channel holds its value at the origin in later periods.
        With `starts` [origins], periods before the start of a series hold its first value.
        """
        (channel, offset, advances_per_step), weights = self.dense_form
        offsets = offset + np.multiply.outer(passes, advances_per_step)
        if is_future_channel is not None:
            offsets = np.where(is_future_channel[channel], offsets, np.minimum(offsets, 0))
        if starts is not None:
            offsets = np.maximum(offsets, (starts - origins)[:, None])
        flat_indices = origins[:, None] + (offsets + channel * buffer.shape[1])
        sums: Floats = buffer.ravel().take(flat_indices) @ weights
        return sums


@dataclass(frozen=True, eq=False)
class LagTransform:
    """The lag features of one network. A pass writes base + network(inputs) to the target's next periods."""

    inputs: LagWeights
    base: LagWeights  # the term that differencing subtracts
    stride: int  # steps forecast by one pass: 1, or the whole horizon
    transform: TargetTransform = "none"
    floor: float = 0.0  # the target is clipped from below at this value before a transform
    description: str = ""  # of the strategy and the differencing
    scale_length: int = 0  # if set, the target is divided by its deviation over this many periods

    def describe(self, network: Network) -> str:
        if network.family == NAIVE_FAMILY:
            return self.description
        return f"{network.describe()} ({self.description})"

    @property
    def lookback(self) -> int:
        """The number of periods that are read, up to and including the origin."""
        earliest_offset = min(weights.offset.min(initial=0) for weights in (self.inputs, self.base))
        return max(1 - int(earliest_offset), self.scale_length)

    @property
    def channels(self) -> Ints:
        return np.union1d(self.inputs.channel, self.base.channel)

    def transform_target(self, values: Floats) -> Floats:
        if self.transform == "none":
            return values
        clipped = np.maximum(values, self.floor)
        return np.log(clipped) if self.transform == "log" else np.sqrt(clipped)

    def inverse_transform_target(self, values: Floats) -> Floats:
        if self.transform == "sqrt":
            return np.square(np.maximum(values, 0))
        if self.transform == "log":
            return np.exp(np.minimum(values, MAX_LOG_FORECAST))
        return values

    def reindex_channels(self, channels: Ints) -> LagTransform:
        """Return a copy for a buffer that holds only the ascending `channels`."""
        return replace(
            self,
            inputs=replace(self.inputs, channel=np.searchsorted(channels, self.inputs.channel)),
            base=replace(self.base, channel=np.searchsorted(channels, self.base.channel)),
        )

    def roll_out(
        self,
        predict: Callable[[Floats], Floats],
        buffer: Floats,
        is_future_channel: Bools,
        origins: Ints,
        horizon: int,
        offsets: Ints | None = None,
    ) -> Floats:
        """Return forecasts [origins, horizon, outputs]. Only future channels are read beyond an origin.

        `offsets` delimits the series in `buffer`. Each is padded with its own first and last values.
        """
        offsets = np.array([0, buffer.shape[1]]) if offsets is None else offsets
        batch_size = max(1, _MAX_WINDOW_ELEMENTS // (len(buffer) * (self.lookback + horizon)))
        forecasts = np.empty((len(origins), horizon, self.base.output_count // self.stride))
        for start in range(0, len(origins), batch_size):
            batch = slice(start, start + batch_size)
            windows = self._gather_windows(buffer, is_future_channel, origins[batch], horizon, offsets)
            forecasts[batch] = self._forecast_windows(predict, windows, horizon)
        return forecasts

    def _gather_windows(
        self, buffer: Floats, is_future_channel: Bools, origins: Ints, horizon: int, offsets: Ints
    ) -> Floats:
        """Return the windows [channels, origins, lookback + horizon]."""
        steps = np.arange(1 - self.lookback, horizon + 1)
        periods = get_window_periods(origins, steps, offsets)
        past_periods = np.minimum(periods, origins[:, None])
        windows = np.zeros((len(buffer), len(origins), len(steps)))
        for channel in {0, *self.channels}:
            windows[channel] = buffer[channel].take(periods if is_future_channel[channel] else past_periods)
        windows[self.base.output_count // self.stride] = steps
        return windows

    def _forecast_windows(self, predict: Callable[[Floats], Floats], windows: Floats, horizon: int) -> Floats:
        windows[0] = self.transform_target(windows[0])
        if not self.scale_length:
            return self.inverse_transform_target(self._run_passes(predict, windows, horizon))
        means, scales = compute_window_scales(windows[0, :, : self.lookback][:, -self.scale_length :])
        is_constant = scales == 0
        windows[0] /= np.where(is_constant, 1, scales)[:, None]
        forecasts = self._run_passes(predict, windows, horizon) * scales[:, None, None]
        forecasts[is_constant] = means[is_constant, None, None]
        return self.inverse_transform_target(forecasts)

    def _run_passes(self, predict: Callable[[Floats], Floats], windows: Floats, horizon: int) -> Floats:
        """Write the forecasts into `windows`, and return them as [origins, horizon, outputs]."""
        output_count = self.base.output_count // self.stride
        lookback = self.lookback
        channel_count, origin_count, window_length = windows.shape
        flat_windows = windows.reshape(channel_count, -1)  # a view, so it sees the forecasts written below
        flat_origins = np.arange(origin_count) * window_length + lookback - 1
        batch_size = self._count_independent_passes(output_count, origin_count, horizon)
        for step in range(0, horizon, batch_size * self.stride):
            pass_count = min(batch_size, horizon - step)
            passes = step if pass_count == 1 else np.tile(np.arange(step, step + pass_count), origin_count)
            batch_origins = flat_origins.repeat(pass_count)
            features = self.inputs.apply(flat_windows, batch_origins, passes)
            forecasts = self.base.apply(flat_windows, batch_origins, passes) + predict(features)
            step_count = pass_count * self.stride
            by_channel = forecasts.reshape(origin_count, step_count, output_count).transpose(2, 0, 1)
            windows[:output_count, :, lookback + step : lookback + step + step_count] = by_channel
        return windows[:output_count, :, lookback:].transpose(1, 2, 0)

    def _count_independent_passes(self, output_count: int, origin_count: int, horizon: int) -> int:
        """Return how many passes can run as one batch, because none reads another's forecast."""
        if self.stride > 1:
            return 1
        channel, offset, advances_per_step = np.hstack([self.inputs.dense_form[0], self.base.dense_form[0]])
        reads_forecasts = (channel < output_count) & (advances_per_step > 0)
        shortest_lag = 1 - offset[reads_forecasts].max(initial=-horizon)
        memory_limit = _MAX_BATCH_ELEMENTS // max(1, origin_count * len(offset))
        return int(max(1, min(shortest_lag, memory_limit)))


def get_window_periods(origins: Ints, steps: Ints, offsets: Ints) -> Ints:
    """Return origins + steps as [origins, steps], clipped to the series that `offsets` delimits."""
    series = np.searchsorted(offsets, origins, "right") - 1
    periods: Ints = np.clip(origins[:, None] + steps, offsets[series, None], offsets[series + 1, None] - 1)
    return periods


def compute_window_scales(windows: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the mean absolute deviation of each row. That of a constant row is exactly 0."""
    means = windows.mean(axis=1)
    deviations = np.abs(windows - means[:, None]).mean(axis=1)
    return means, np.where(deviations <= CONSTANT_TOLERANCE * np.abs(means), 0.0, deviations)


def build_channel_buffer(values: Floats, class_count: int) -> Floats:
    """Return the buffer for `values` [periods, inputs] without NaN. The step channel is left at zero."""
    target = values[:, 0] == np.arange(class_count)[:, None] if class_count else values[:, :1].T
    return np.ascontiguousarray(np.vstack([target, np.zeros(len(values)), values[:, 1:].T]))


def get_future_channel_mask(is_future_covariate: tuple[bool, ...], output_count: int) -> Bools:
    """Return, for each channel, whether it may be read beyond the origin."""
    return np.array([False] * output_count + [True, *is_future_covariate[1:]])
