"""Baseline forecasts, built as networks so that they can be saved and exported like any other."""

from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.genome.genome import Genome
from evonet.model.lag_transform import NAIVE_FAMILY, LagTransform, TargetTransform, get_window_periods
from evonet.nets.layers import Dense, Encode, Layer, Softmax
from evonet.nets.network import Network
from evonet.random_streams import FIXED_SEED, make_rng
from evonet.timeseries.forecaster import FittedForecaster
from evonet.timeseries.layout import WeightedSum, build_lag_weights
from evonet.timeseries.panel import Panel, get_typical_length
from evonet.timeseries.smoothing import SmoothingMethod, build_smoothing_filters, extend_filters

_MIN_CLASS_FREQUENCY = 1e-4
_MAX_SMOOTHING_SEASON = 100
_WINDOW_SEASONS = 5
_WINDOW_RANGE = (60, 300)  # periods that a smoothing filter reads, if the series are long enough
_MAX_WINDOW_FRACTION = 0.7  # of the training periods
_MAX_FIT_WINDOWS = 1500
_FIT_STEP_COUNT = 4  # spread over the horizon
_SMOOTHING_NAMES = {"ets": "Exponential smoothing", "theta": "Theta"}


def build_baseline_genome(lag: int) -> Genome:
    """Return the genome that repeats the value `lag` periods back; for 0, the mean or class frequencies."""
    return Genome(NAIVE_FAMILY, (), (("repeat", lag),))


def build_smoothing_genome(method: SmoothingMethod) -> Genome:
    return Genome(NAIVE_FAMILY, (), (("smoothing", method),))


def build_baseline(lag: int, mean: Floats, is_classification: bool) -> FittedForecaster:
    """Build the baseline for `lag`. For classes, calibration later sets the trust in the repeated class."""
    output_count = len(mean)
    empty: list[WeightedSum] = [{}] * output_count
    repeated: list[WeightedSum] = []
    if lag:
        repeated = [{(channel, 1 - lag, int(lag > 1)): 1.0} for channel in range(output_count)]
    description = _describe_baseline(lag, is_classification)
    if not is_classification:
        return _build_linear_filter(repeated[0] if lag else {}, 0.0 if lag else mean[0], description)
    features = np.arange(len(repeated))
    encode = Encode(features, np.zeros_like(features), np.zeros(len(features)), np.ones(len(features)))
    layers: tuple[Layer, ...] = (
        Dense(np.eye(len(features), output_count), np.log(mean + _MIN_CLASS_FREQUENCY)),
        Softmax(),
    )
    lag_transform = LagTransform(
        build_lag_weights(repeated), build_lag_weights(empty), 1, description=description
    )
    return FittedForecaster(Network(NAIVE_FAMILY, encode, layers), lag_transform)


def build_series_mean_baseline(length: int) -> FittedForecaster:
    """Build the mean of each series' last `length` periods. One mean for all series would be useless."""
    terms = {(0, -distance, 0): 1 / length for distance in range(length)}
    return _build_linear_filter(terms, 0.0, "Mean")


def fit_smoothing_baseline(
    method: SmoothingMethod,
    panel: Panel,
    lengths: Ints,
    horizon: int,
    seasons: list[int],
    log_floor: float | None,
    error_scales: Floats | None,
) -> FittedForecaster:
    """Select the parameters, the season and the log transform with the least absolute error over the horizon.

    All series share them. Only their first `lengths` periods are read. `log_floor` is None if the
    logarithm does not apply.
    """
    max_window = max(2, int(_MAX_WINDOW_FRACTION * get_typical_length(lengths)))
    usable = [season for season in seasons if season <= min(_MAX_SMOOTHING_SEASON, max_window // 2)]
    window = min(int(np.clip(_WINDOW_SEASONS * max(usable, default=1), *_WINDOW_RANGE)), max_window)
    positions = np.arange(len(panel.times)) - panel.offsets[panel.series_indices]
    row_lengths = lengths[panel.series_indices]
    horizon = min(horizon, max(1, (get_typical_length(lengths) - window) // 2))
    steps = np.unique(np.linspace(1, horizon, _FIT_STEP_COUNT).round().astype(int))
    has_targets = positions + horizon < row_lengths
    rows = np.flatnonzero(has_targets & (positions >= window - 1))
    rows = rows if len(rows) else np.flatnonzero(has_targets)
    rows = np.sort(make_rng(FIXED_SEED).permutation(rows)[:_MAX_FIT_WINDOWS])
    target = panel.channel_buffer[0]
    windows = target[get_window_periods(rows, np.arange(1 - window, 1), panel.offsets)]
    actual = target[rows[:, None, None] + steps]
    weights = np.ones(len(rows)) if error_scales is None else 1 / error_scales[panel.series_indices[rows]]
    transforms: list[TargetTransform] = ["none"] if log_floor is None else ["none", "log"]
    candidates = []
    for transform in transforms:
        template = replace(
            _build_linear_filter({}, 0.0, "").lag_transform, transform=transform, floor=log_floor or 0.0
        )
        history = template.transform_target(windows)
        for season in (1, *usable):
            filters = build_smoothing_filters(method, window, season)
            forecasts = np.tensordot(history, extend_filters(filters, steps.tolist()), (1, 2))
            losses = weights @ np.abs(template.inverse_transform_target(forecasts) - actual).sum(axis=2)
            candidates.append((losses.min(), template, season, filters[losses.argmin()]))
    _, template, season, best_filter = min(candidates, key=lambda candidate: candidate[0])
    terms = {(0, index + 1 - window, 1): float(weight) for index, weight in enumerate(best_filter)}
    details = ([f"season {season}"] if season > 1 else []) + (["log"] if template.transform == "log" else [])
    description = _SMOOTHING_NAMES[method] + (f" ({', '.join(details)})" if details else "")
    fitted = _build_linear_filter(terms, 0.0, description)
    floor = template.floor if template.transform == "log" else 0.0
    return replace(
        fitted, lag_transform=replace(fitted.lag_transform, transform=template.transform, floor=floor)
    )


def _build_linear_filter(terms: WeightedSum, constant: float, description: str) -> FittedForecaster:
    """Return the forecaster whose one-step forecast is `terms` + `constant`."""
    no_features = np.arange(0)
    encode = Encode(no_features, no_features, np.zeros(0), np.ones(0))
    network = Network(NAIVE_FAMILY, encode, (Dense(np.zeros((0, 1)), np.array([constant])),))
    lag_transform = LagTransform(
        build_lag_weights([]), build_lag_weights([terms]), 1, description=description
    )
    return FittedForecaster(network, lag_transform)


def _describe_baseline(lag: int, is_classification: bool) -> str:
    if lag == 0:
        return "Class frequencies" if is_classification else "Mean"
    return "Naive" if lag == 1 else f"Seasonal naive ({lag})"
