"""From a genome's lags and genes to the features that its network reads, and the base that it adds to.

The strategies:
    recursive   one step a pass; each forecast is appended to the window
    direct      the whole horizon in one pass, with one output for each step
    stepwise    direct, but one step a pass: the step is an input, and no forecast is read
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats
from evonet.data.schema import Column, Schema
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.model.lag_transform import LagTransform, LagWeights, TargetTransform
from evonet.timeseries.lags import LagFeature
from evonet.timeseries.smoothing import get_ewma_weights

WeightedSum = dict[tuple[int, int, int], float]  # weights by (channel, offset, advances_per_step)
_NUMERIC_FEATURE = Column("")
_CANCELLATION_TOLERANCE = 1e-12
_TREND_DAMPING = 0.95  # for each step ahead


@dataclass(frozen=True)
class LagConfig:
    """A genome's lags, and the genes that determine its lag transform. Field names are gene names."""

    lags: tuple[LagFeature, ...]
    strategy: str = "recursive"
    transform: TargetTransform = "none"
    window: int = 0  # every lag of the target up to this one is also read
    seasonal: int = 0  # the lag of seasonal differencing
    difference: str = "none"  # the level subtracted next: none, last, or over `span` the mean, ewma or trend
    span: int = 1
    seasonal_span: int = 1  # seasonal differencing subtracts a weighted mean of this many earlier seasons
    normalize: int = 0  # the target is divided by its deviation over this many periods

    @property
    def all_lags(self) -> list[LagFeature]:
        window_lags = (LagFeature(TARGET_INDEX, lag=lag) for lag in range(1, self.window + 1))
        return list(dict.fromkeys([*window_lags, *self.lags]))

    def describe(self) -> str:
        parts = [self.strategy]
        if self.transform != "none":
            parts.append(self.transform)
        if self.difference == "last":
            parts.append("differenced")
        elif self.difference == "mean":
            parts.append(f"less mean of {self.span}")
        elif self.difference != "none":
            level = "weighted mean" if self.difference == "ewma" or self.seasonal else "trend"
            parts.append(f"less {level} of {self.span}")
        if self.seasonal:
            seasons = f" over {self.seasonal_span} seasons" if self.seasonal_span > 1 else ""
            parts.append(f"differenced by {self.seasonal}{seasons}")
        if self.normalize:
            parts.append(f"scaled over {self.normalize}")
        return ", ".join(parts)


@dataclass(frozen=True, eq=False)
class FeatureLayout:
    """The lag transform outputs one feature for each of `columns`, then the time if there are waves."""

    lag_transform: LagTransform
    columns: tuple[Column, ...]
    wavelengths: tuple[float, ...]
    has_step_input: bool  # if so, the first feature is the number of steps ahead


@dataclass(frozen=True)
class LayoutSpec:
    """What all layouts of one search share."""

    schema: Schema
    is_future_covariate: Sequence[bool]
    horizon: int
    log_floor: float  # under a log transform, the target is clipped here
    max_lag: int  # weighted means are cut off here


def build_feature_layout(config: LagConfig, spec: LayoutSpec) -> FeatureLayout:
    if config.normalize and config.difference == "none" and not config.seasonal:
        config = replace(config, difference="mean", span=config.normalize)  # a deviation needs a center
    schema = spec.schema
    output_count = schema.output_count
    target = _DifferencedTarget(config, spec)
    has_step_input = config.strategy == "stepwise"
    features: list[tuple[WeightedSum, Column]] = []
    if has_step_input:
        features.append(({(output_count, 1, 1): 1.0}, _NUMERIC_FEATURE))
    for lag in config.all_lags:
        if lag.column == TARGET_INDEX:
            for channel in range(output_count):
                features += [(terms, _NUMERIC_FEATURE) for terms in target.generate_features(lag, channel)]
        elif lag.kind != "cycle":
            column = schema.inputs[lag.column]
            sums = _generate_covariate_features(lag, output_count + lag.column, spec, config.strategy)
            features += [(terms, column if column.levels else _NUMERIC_FEATURE) for terms in sums]
    distinct = {frozenset(terms.items()): (terms, column) for terms, column in features if terms}.values()
    wavelengths = tuple(wavelength for lag in config.lags for wavelength in lag.wavelengths)
    if not distinct and not wavelengths:  # differencing cancelled the only lag
        return build_feature_layout(replace(config, window=2), spec)
    inputs = [terms for terms, _ in distinct]
    if wavelengths:
        inputs.append({(output_count + TIME_INDEX, 1, 1): 1.0})
    if schema.classes:
        base: list[WeightedSum] = [{}] * output_count
    else:
        base = [target.build_base(step) for step in range(1, target.stride + 1)]
    lag_transform = LagTransform(
        inputs=build_lag_weights(inputs),
        base=build_lag_weights(base),
        stride=target.stride,
        transform=config.transform,
        floor=spec.log_floor if config.transform == "log" else 0.0,
        description=config.describe(),
        scale_length=config.normalize,
    )
    return FeatureLayout(lag_transform, tuple(column for _, column in distinct), wavelengths, has_step_input)


def build_lag_weights(sums: Sequence[WeightedSum]) -> LagWeights:
    channel, offset, advances = np.array([key for terms in sums for key in terms], np.int64).reshape(-1, 3).T
    output_index = np.repeat(np.arange(len(sums)), np.array([len(terms) for terms in sums], np.int64))
    weight = np.array([weight for terms in sums for weight in terms.values()], float)
    return LagWeights(len(sums), output_index, channel, offset, advances, weight)


def _combine_sums(scaled_sums: Iterable[tuple[float, WeightedSum]]) -> WeightedSum:
    total: WeightedSum = {}
    for factor, terms in scaled_sums:
        for key, weight in terms.items():
            total[key] = total.get(key, 0.0) + factor * weight
    return {key: weight for key, weight in total.items() if abs(weight) > _CANCELLATION_TOLERANCE}


def _generate_covariate_features(
    lag: LagFeature, channel: int, spec: LayoutSpec, strategy: str
) -> Iterator[WeightedSum]:
    if lag.kind in ("ewma", "static"):
        yield _build_covariate_level(lag, channel, spec, strategy)
        return
    steps = range(1, spec.horizon + 1) if strategy == "direct" else [1]
    is_future = spec.is_future_covariate[lag.column]
    for offset in dict.fromkeys(step - lag.lag if is_future else min(step - lag.lag, 0) for step in steps):
        if lag.kind == "change":
            yield {(channel, offset, 1): 1.0, (channel, offset - (lag.season or 1), 1): -1.0}
        elif lag.kind == "deviation":
            level = _build_covariate_level(lag, channel, spec, strategy)
            yield _combine_sums([(1.0, {(channel, offset, 1): 1.0}), (-1.0, level)])
        else:
            yield {(channel, offset - distance, 1): 1 / lag.span for distance in range(lag.span)}


def _build_covariate_level(lag: LagFeature, channel: int, spec: LayoutSpec, strategy: str) -> WeightedSum:
    """Return the weighted mean over the same periods as the target's own."""
    advances = int(strategy == "recursive")
    weights = get_ewma_weights(lag.span, spec.max_lag).tolist()
    return {(channel, -distance, advances): weight for distance, weight in enumerate(weights)}


def _extend_lag_to_origin(lag: int, season: int, step: int) -> int:
    """Return `lag` plus as many seasons as it takes to reach the origin from `step`."""
    return lag + season * max(0, math.ceil((step - lag) / season))


class _DifferencedTarget:
    """Builds weighted sums over the target's past, differenced as the config specifies."""

    def __init__(self, config: LagConfig, spec: LayoutSpec) -> None:
        self._config = config
        self._horizon = spec.horizon
        self._max_lag = spec.max_lag
        self._is_recursive = config.strategy == "recursive"
        self.stride = spec.horizon if config.strategy == "direct" else 1
        self._season_weights: list[float] = get_ewma_weights(
            config.seasonal_span, config.seasonal_span
        ).tolist()
        if config.difference in ("ewma", "trend"):
            level_weights = get_ewma_weights(config.span, spec.max_lag)
        else:
            span = {"none": 0, "last": 1}.get(config.difference, config.span)
            level_weights = np.full(span, 1 / max(span, 1))
        self._level = self._build_mean(level_weights)

    def generate_features(self, lag: LagFeature, channel: int) -> Iterator[WeightedSum]:
        offsets = [1 - lag.lag]
        advances = self._is_recursive
        if lag.season and self.stride > 1:
            steps = range(1, self.stride + 1)
            offsets = [step - _extend_lag_to_origin(lag.lag, lag.season, step) for step in steps]
        elif lag.season and not self._is_recursive:
            offsets = [1 - _extend_lag_to_origin(lag.lag, lag.season, self._horizon)]
            advances = True
        spacing = lag.season or 1
        weights = [1 / lag.span] * lag.span
        if lag.kind == "ewma":
            weights = get_ewma_weights(lag.span, self._max_lag // spacing).tolist()
        for latest in dict.fromkeys(offsets):
            terms = [(weight, latest - distance * spacing) for distance, weight in enumerate(weights)]
            values = [(weight, self._build_value(channel, offset, advances)) for weight, offset in terms]
            if self._is_recursive and self._config.difference == "last":
                values += [(-weight, self._build_value(0, offset - 1, advances)) for weight, offset in terms]
            else:
                values.append((-1.0, self._level))
            yield _combine_sums(values)

    def build_base(self, step: int) -> WeightedSum:
        """Return the sum that undoes the differencing at `step`, counted from 1."""
        season = self._config.seasonal
        is_stepwise = self._config.strategy == "stepwise"
        if not season:
            is_trend = self._config.difference == "trend"
            return (
                self._build_trend((self._horizon + 1) / 2 if is_stepwise else step)
                if is_trend
                else self._level
            )
        lag = _extend_lag_to_origin(season, season, self._horizon if is_stepwise else step)
        earlier_seasons = {
            (0, step - lag - index * season, 1): weight for index, weight in enumerate(self._season_weights)
        }
        # The level is the drift over the mean distance to the seasons that differencing subtracts.
        mean_index = float(np.arange(len(self._season_weights)) @ self._season_weights)
        drift_factor = (lag / season + mean_index) / (1 + mean_index)
        return _combine_sums([(1.0, earlier_seasons), (drift_factor, self._level)])

    def _build_trend(self, step: float) -> WeightedSum:
        """Return the level plus a damped slope, which a fast and a slow weighted mean determine (Brown)."""
        fast, slow = (get_ewma_weights(factor * self._config.span, self._max_lag) for factor in (1, 3))
        fast_delay, slow_delay = (float(np.arange(len(weights)) @ weights) for weights in (fast, slow))
        damped_steps = _TREND_DAMPING * (1 - _TREND_DAMPING**step) / (1 - _TREND_DAMPING)
        factor = (fast_delay + damped_steps) / max(slow_delay - fast_delay, 1.0)
        return _combine_sums([(1 + factor, self._level), (-factor, self._build_mean(slow))])

    def _build_mean(self, weights: Floats) -> WeightedSum:
        return _combine_sums(
            (weight, self._build_value(0, -distance, self._is_recursive))
            for distance, weight in enumerate(weights.tolist())
        )

    def _build_value(self, channel: int, offset: int, advances: bool) -> WeightedSum:
        """Return the seasonally differenced value at `offset`."""
        terms: WeightedSum = {(channel, offset, advances): 1.0}
        if self._config.seasonal:
            for count, weight in enumerate(self._season_weights, 1):
                terms[channel, offset - count * self._config.seasonal, advances] = -weight
        return terms
