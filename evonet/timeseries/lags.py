"""The candidate input features of a forecaster. A genome's inputs are indices into this list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evonet.arrays import Floats
from evonet.data.schema import Column
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX

_MAX_SINGLE_LAG = 14  # every lag of the target up to this one is a candidate
_MAX_LAG = 2100
_MEAN_SPANS = (3, 7, 14, 28, 56, 112)
_MAX_MEAN_SPAN = 120
_SEASONAL_MEAN_SPANS = (3, 7)
_MAX_SEASONAL_MEAN_LOOKBACK = 600
_COVARIATE_MEAN_SPANS = (4, 12, 24)
_EWMA_SPANS = (3, 6, 12, 24, 52)
_SEASONAL_EWMA_SPANS = (2, 4)
_COVARIATE_EWMA_SPANS = (1, 4, 13, 26)
_DEVIATION_SPANS = (4, 26)
_MAX_PAST_COVARIATES = 24  # those that lead the target most
_LAGS_PER_PAST_COVARIATE = 3
_MAX_CROSS_CORRELATION_LAG = 60
_CROSS_CORRELATION_PERIODS = 20_000
_MIN_WAVELENGTH_DAYS = 0.04  # the angle of a shorter wave would soon exceed the encoding's clipping limit

# Prior relevance of each kind of feature, from 0 to 1.
_MEAN_RELEVANCE = 0.4
_SEASONAL_LAG_RELEVANCE = 0.8
_AFTER_SEASON_RELEVANCE = 0.5
_BEFORE_SEASON_RELEVANCE = 0.25
_TWO_SEASONS_RELEVANCE = 0.3
_SEASONAL_MEAN_RELEVANCE = 0.45
_HARMONIC_RELEVANCE = {(1,): 0.7, (2,): 0.55, (3, 4, 5, 6): 0.45}
_COVARIATE_LAG_RELEVANCE = 0.6
_COVARIATE_SEASONAL_RELEVANCE = 0.55
_COVARIATE_MEAN_RELEVANCE = 0.35
_UNCORRELATED_RELEVANCE = 0.3
_PAST_COVARIATE_RELEVANCE_RANGE = (0.05, 0.9)
_EWMA_RELEVANCE = 0.4
_DEVIATION_RELEVANCE = 0.7
_STATIC_RELEVANCE = 0.3
_CHANGE_RELEVANCE_RATIO = 0.95


@dataclass(frozen=True)
class LagFeature:
    """The mean of `span` values of a column, the latest of them `lag` periods before the forecast step.

    An "ewma" is an exponentially weighted mean, which ends at the origin unless it has a season. A
    "deviation" is the value at the forecast step less that mean. A "static" column is constant in a series.
    """

    column: int
    kind: Literal["value", "change", "cycle", "ewma", "deviation", "static"] = "value"
    lag: int = 0
    span: int = 1  # for a cycle, its first harmonic
    season: int = 0  # if set, the spacing of the values, and the number of periods of a change
    wavelengths: tuple[float, ...] = ()  # of a cycle's sines and cosines, in the time column's unit

    def describe(self) -> str:
        if self.kind == "cycle":
            return f"cycle of {self.season} steps" + {1: "", 2: " halved"}.get(self.span, " in detail")
        if self.kind == "change":
            return f"change from lag {self.lag + (self.season or 1)} to {self.lag}"
        if self.kind == "static":
            return "attribute of the series"
        if self.kind == "deviation":
            return f"deviation from its weighted mean of {self.span}"
        if self.kind == "ewma" and self.season:
            return f"weighted mean of {self.span} seasons of {self.season}"
        if self.kind == "ewma":
            return f"weighted mean of {self.span}" if self.span > 1 else "last value"
        if self.span == 1:
            return f"lag {self.lag}"
        last_lag = self.lag + (self.span - 1) * (self.season or 1)
        return f"mean of lags {self.lag} to {last_lag}" + (f" by {self.season}" if self.season else "")


_Candidates = Iterator[tuple[LagFeature, float]]


def get_candidate_lags(
    columns: Sequence[Column],
    values: Floats,
    is_future_covariate: Sequence[bool],
    forced_columns: Sequence[int],
    static_columns: Sequence[int],
    seasons: dict[int, float],
    min_train_length: int,
) -> dict[LagFeature, float]:
    """Return the candidates with their relevance, from `values` [periods, inputs] before the test window."""
    max_lag = min(min_train_length // 2, _MAX_LAG)
    usable_seasons = [season for season in seasons if season <= min(min_train_length, _MAX_LAG)]
    candidates = dict(_generate_target_lags(usable_seasons, max_lag))
    if is_future_covariate[TIME_INDEX]:
        candidates |= _generate_calendar_cycles(seasons, columns[TIME_INDEX].kind == "date")
    correlations = {
        index: _compute_cross_correlations(values[:, index], values[:, TARGET_INDEX], max_lag)
        for index in range(TIME_INDEX + 1, len(columns))
        if index not in static_columns
    }
    leading = sorted(correlations, key=lambda index: -correlations[index][1:].max())[:_MAX_PAST_COVARIATES]
    for index, correlation in correlations.items():
        is_numeric = columns[index].kind != "category"
        if is_future_covariate[index]:
            candidates |= _generate_future_covariate_lags(index, is_numeric, usable_seasons, max_lag)
        elif index in forced_columns or index in leading:
            candidates |= _generate_past_covariate_lags(index, is_numeric, correlation, len(values))
    # Stored genomes index this list, so later kinds of feature come last.
    candidates |= _generate_target_ewmas(usable_seasons, max_lag)
    for index in correlations:
        if is_future_covariate[index] and columns[index].kind != "category":
            candidates |= _generate_covariate_ewmas(index, max_lag)
    candidates |= {LagFeature(index, "static", 1): _STATIC_RELEVANCE for index in static_columns}
    return candidates


def _generate_target_ewmas(seasons: Sequence[int], max_lag: int) -> _Candidates:
    for span in _EWMA_SPANS:
        if span <= max_lag:
            yield LagFeature(TARGET_INDEX, "ewma", 1, span), _EWMA_RELEVANCE
    for season in seasons:
        for span in _SEASONAL_EWMA_SPANS:
            if span * season <= min(max_lag, _MAX_SEASONAL_MEAN_LOOKBACK):
                yield LagFeature(TARGET_INDEX, "ewma", season, span, season), _EWMA_RELEVANCE


def _generate_covariate_ewmas(column: int, max_lag: int) -> _Candidates:
    """A price acts through its difference from the usual price, which also explains the recent level."""
    for span in _DEVIATION_SPANS:
        if span <= max_lag:
            yield LagFeature(column, "deviation", 0, span), _DEVIATION_RELEVANCE
    for span in _COVARIATE_EWMA_SPANS:
        if span <= max_lag:
            yield LagFeature(column, "ewma", 1, span), _EWMA_RELEVANCE


def _generate_target_lags(seasons: Sequence[int], max_lag: int) -> _Candidates:
    for lag in range(1, min(_MAX_SINGLE_LAG, max_lag) + 1):
        yield LagFeature(TARGET_INDEX, lag=lag), 1 / (1 + lag) ** 0.7
    for span in sorted({*_MEAN_SPANS, *seasons}):
        if span <= min(max_lag, _MAX_MEAN_SPAN):
            yield LagFeature(TARGET_INDEX, lag=1, span=span), _MEAN_RELEVANCE
    for season in seasons:
        yield LagFeature(TARGET_INDEX, lag=season, season=season), _SEASONAL_LAG_RELEVANCE
        yield LagFeature(TARGET_INDEX, lag=season + 1, season=season), _AFTER_SEASON_RELEVANCE
        if season > 2:
            yield LagFeature(TARGET_INDEX, lag=season - 1, season=season), _BEFORE_SEASON_RELEVANCE
        if 2 * season <= max_lag:
            yield LagFeature(TARGET_INDEX, lag=2 * season, season=season), _TWO_SEASONS_RELEVANCE
        for span in _SEASONAL_MEAN_SPANS:
            if span * season <= min(max_lag, _MAX_SEASONAL_MEAN_LOOKBACK):
                yield LagFeature(TARGET_INDEX, lag=season, span=span, season=season), _SEASONAL_MEAN_RELEVANCE


def _generate_calendar_cycles(seasons: dict[int, float], is_date: bool) -> _Candidates:
    """The time itself is no candidate: a fitted trend goes stale, whereas differencing tracks a real one."""
    min_wavelength = _MIN_WAVELENGTH_DAYS if is_date else 0.0
    for season, duration in seasons.items():
        for harmonics, relevance in _HARMONIC_RELEVANCE.items():
            wavelengths = tuple(
                duration / harmonic
                for harmonic in harmonics
                if 2 * harmonic <= season and duration / harmonic > min_wavelength
            )
            if wavelengths:
                yield LagFeature(TIME_INDEX, "cycle", 0, harmonics[0], season, wavelengths), relevance


def _generate_future_covariate_lags(
    column: int, is_numeric: bool, seasons: Sequence[int], max_lag: int
) -> _Candidates:
    yield LagFeature(column), 1.0
    for lag in (1, 2):
        yield LagFeature(column, lag=lag), _COVARIATE_LAG_RELEVANCE / lag
    for season in seasons:
        yield LagFeature(column, lag=season), _COVARIATE_SEASONAL_RELEVANCE
    for span in _COVARIATE_MEAN_SPANS:
        if is_numeric and span <= max_lag:
            yield LagFeature(column, lag=1, span=span), _COVARIATE_MEAN_RELEVANCE


def _generate_past_covariate_lags(
    column: int, is_numeric: bool, correlations: Floats, period_count: int
) -> _Candidates:
    noise_level = 3 / np.sqrt(period_count)
    strongest_lags = np.argsort(-correlations[1:], kind="stable")[:_LAGS_PER_PAST_COVARIATE] + 1
    for lag in {1, *strongest_lags.tolist()}:
        evidence = 2 * (correlations[lag] - noise_level)
        relevance = float(np.clip(_UNCORRELATED_RELEVANCE + evidence, *_PAST_COVARIATE_RELEVANCE_RANGE))
        yield LagFeature(column, lag=lag), relevance
        if is_numeric:
            yield LagFeature(column, "change", lag), _CHANGE_RELEVANCE_RATIO * relevance


def _compute_cross_correlations(covariate: Floats, target: Floats, max_lag: int) -> Floats:
    """Return, for each lag from 0, |correlation| of the covariate's changes with the target's later ones."""
    leading = _compute_centered_changes(covariate)
    lagging = _compute_centered_changes(target)
    lags = range(min(max_lag, _MAX_CROSS_CORRELATION_LAG) + 1)
    products = [leading[: len(leading) - lag] @ lagging[lag:] for lag in lags]
    return np.abs(products) / (np.linalg.norm(leading) * np.linalg.norm(lagging) or 1.0)


def _compute_centered_changes(values: Floats) -> Floats:
    changes = np.diff(values[-_CROSS_CORRELATION_PERIODS:])
    centered: Floats = changes - changes.mean()
    return centered
