"""Training examples for a forecaster: windows of the series before a cutoff, and the values after them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.model.lag_transform import LagTransform, compute_window_scales, get_window_periods
from evonet.random_streams import FIXED_SEED, make_rng
from evonet.timeseries.layout import FeatureLayout
from evonet.timeseries.panel import Panel, get_typical_length

_STEPWISE_REPEATS = 6  # training rows for each target period, each at a different step
_MAX_FEATURE_ELEMENTS = 6_000_000  # of one fit
_MAX_WEIGHT_QUANTILE = 0.98  # keeps a few windows from dominating the loss


@dataclass(frozen=True, eq=False)
class ExampleConfig:
    horizon: int
    max_rows: int
    error_scales: Floats | None = None  # [series]: in a panel, what the metric divides each error by


@dataclass(frozen=True, eq=False)
class Teacher:
    """A forecaster whose outputs replace the true values as labels."""

    forecast: Callable[[Ints], Floats]  # from origins to [origins, horizon, 1]
    max_rows: int


@dataclass(frozen=True, eq=False)
class Examples:
    x: Floats  # [rows, features]
    y: Floats  # [rows, outputs]: differenced and scaled
    origins: Ints
    recency_weights: Floats  # [rows]
    error_factors: Floats  # [rows]: about proportional to the metric's error for a unit error in `y`


def count_examples(layout: FeatureLayout, lengths: Ints, config: ExampleConfig) -> int:
    """Estimate the number of examples in series of these `lengths`."""
    row_count = int(_get_origin_ranges(layout.lag_transform, lengths)[1].sum())
    if layout.has_step_input:
        row_count *= min(config.horizon, _STEPWISE_REPEATS)
    return int(np.clip(row_count, 1, _get_max_rows(layout, config)))


def _get_max_rows(layout: FeatureLayout, config: ExampleConfig) -> int:
    width = max(layout.lag_transform.inputs.output_count, layout.lag_transform.stride)
    return min(config.max_rows, _MAX_FEATURE_ELEMENTS // width)


def _get_origin_ranges(lag_transform: LagTransform, lengths: Ints) -> tuple[Ints, Ints]:
    """Return the least history of an example, and the number of examples, in each series."""
    available = lengths if len(lengths) == 1 else lengths - lag_transform.stride
    min_histories = np.clip(available // 2, 1, lag_transform.lookback)
    return min_histories, np.maximum(lengths - min_histories - lag_transform.stride + 1, 0)


def build_examples(
    layout: FeatureLayout,
    panel: Panel,
    lengths: Ints,
    config: ExampleConfig,
    recency: float = 0.0,
    teacher: Teacher | None = None,
) -> Examples:
    """Return examples within the first `lengths` [series] periods. Weights decay at the rate `recency`."""
    if teacher:
        config = replace(config, max_rows=min(config.max_rows, teacher.max_rows))
    origins, passes, weights = _sample_origins(layout, panel, lengths, config, recency)
    stride = layout.lag_transform.stride
    output_count = layout.lag_transform.base.output_count // stride
    channels = np.union1d(np.arange(output_count), layout.lag_transform.channels)
    lag_transform = layout.lag_transform.reindex_channels(channels)
    is_future_channel = panel.is_future_channel[channels]
    buffer = panel.channel_buffer[channels]
    buffer[0] = lag_transform.transform_target(buffer[0])
    starts = panel.offsets[panel.series_indices[origins]]
    feature_passes = passes if layout.has_step_input else 0
    x = lag_transform.inputs.apply(buffer, origins, feature_passes, is_future_channel, starts)
    base = lag_transform.base.apply(buffer, origins, feature_passes, is_future_channel, starts)
    if layout.has_step_input:
        x[:, 0] = passes + 1
    target_rows = (origins + passes + 1)[:, None] + np.arange(stride)
    if teacher:
        distinct_origins, origin_indices = np.unique(origins, return_inverse=True)
        labels = teacher.forecast(distinct_origins)[
            origin_indices[:, None], target_rows - origins[:, None] - 1, 0
        ]
        y = lag_transform.transform_target(labels) - base
    elif stride > 1:
        y = lag_transform.transform_target(panel.interpolated_target[target_rows]) - base
    else:
        y = buffer[:output_count, target_rows[:, 0]].T - base
    factors: Floats = np.ones(len(origins))
    if lag_transform.scale_length:
        steps = np.arange(1 - lag_transform.scale_length, 1)
        factors = compute_window_scales(buffer[0][get_window_periods(origins, steps, panel.offsets)])[1]
        divisors = np.where(factors > 0, factors, np.inf)[:, None]
        inputs = lag_transform.inputs
        x[:, np.unique(inputs.output_index[inputs.channel == 0])] /= divisors
        y /= divisors
    if config.error_scales is not None:
        factors *= _compute_transform_slopes(lag_transform, panel, origins)
        factors /= config.error_scales[panel.series_indices[origins]]
    is_used = factors > 0  # a constant window is forecast without the network
    if not is_used.any():
        raise ValueError("every training window is constant")
    cap_quantile = 0.5 if config.error_scales is None else _MAX_WEIGHT_QUANTILE
    factors = np.minimum(factors, np.quantile(factors[is_used], cap_quantile))
    if is_used.all():
        return Examples(x, y, origins, weights, factors)
    return Examples(x[is_used], y[is_used], origins[is_used], weights[is_used], factors[is_used])


def _compute_transform_slopes(lag_transform: LagTransform, panel: Panel, origins: Ints) -> Floats:
    """Return the derivative of the inverse target transform at the recent level of each origin."""
    if lag_transform.transform == "none":
        return np.ones(len(origins))
    periods = get_window_periods(origins, np.arange(-11, 1), panel.offsets)
    levels = np.maximum(panel.channel_buffer[0][periods].mean(axis=1), lag_transform.floor)
    return np.asarray(levels if lag_transform.transform == "log" else np.sqrt(levels))


def _sample_origins(
    layout: FeatureLayout, panel: Panel, lengths: Ints, config: ExampleConfig, recency: float
) -> tuple[Ints, Ints, Floats]:
    """Return each example's origin, pass and weight. Genomes with similar layouts get the same examples."""
    stride = layout.lag_transform.stride
    rng = make_rng(FIXED_SEED)
    min_histories, counts = _get_origin_ranges(layout.lag_transform, lengths)
    earliest_rows = panel.offsets[:-1] + min_histories
    positions = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    rows = np.repeat(earliest_rows, counts) + positions  # of each example's first target
    ages = np.repeat(counts, counts) - positions
    weights = np.exp(-recency * ages / get_typical_length(lengths))
    if not panel.is_observed.all():
        observed_counts = np.append(0, np.cumsum(panel.is_observed))
        weights *= 2 * (observed_counts[rows + stride] - observed_counts[rows]) >= stride
    if not weights.any():
        raise ValueError(f"a lookback of {layout.lag_transform.lookback} leaves no period to train on")
    # Sampling in proportion to the weight spends the rows where they count.
    max_rows = _get_max_rows(layout, config)
    repeats = (
        min(config.horizon, _STEPWISE_REPEATS, max(1, max_rows // len(rows))) if layout.has_step_input else 1
    )
    probabilities = np.minimum(weights * max_rows / weights.sum(), 1) if len(rows) > max_rows else weights > 0
    is_sampled = rng.random(len(rows)) < probabilities
    rows = rows[is_sampled]
    weights = weights[is_sampled] / probabilities[is_sampled]
    if not layout.has_step_input:
        return rows - 1, np.zeros_like(rows), weights
    first_passes = rng.integers(config.horizon, size=(len(rows), 1))
    passes = ((first_passes + np.arange(repeats) * config.horizon // repeats) % config.horizon).ravel()
    rows = np.repeat(rows, repeats)
    has_history = rows - passes >= earliest_rows[panel.series_indices[rows]]
    return (rows - passes - 1)[has_history], passes[has_history], np.repeat(weights, repeats)[has_history]
