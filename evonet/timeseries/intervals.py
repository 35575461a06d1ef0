"""Prediction intervals from backtest errors: a spread for each forecast, a smooth profile over the steps,
and a conformal multiplier for each side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import isotonic_regression

from evonet.arrays import Floats, Ints
from evonet.model.series import PredictionIntervals

_POWER_PENALTY = 0.01  # the log likelihood that a level-dependent width must gain for each half power
_LEVEL_OFFSET_FRACTION = 0.05  # of the mean level, so that a forecast of zero keeps some width
_PANEL_MIXTURES = ((1.0, 0.0), (1.0, 1.0), (0.3, 1.0), (0.1, 1.0), (0.02, 1.0))  # of level and volatility
_PANEL_OFFSETS = ((0.02, 0.2), (0.5, 0.5))  # a quantile of the spread, and the fraction of it
_MAX_SELECTION_POINTS = 10_000
_REGIME_COUNT = 5  # consecutive blocks of errors; the intervals of one series must cover the worst
_RECENT_FRACTION = 0.25  # of a panel's backtest times, whose errors count as much as all together
_SYMMETRY_PRIOR = 30  # the number of independent errors at which asymmetry counts half
_MAX_ASYMMETRY = 8.0
_MIN_POINTS_FOR_CAP = 30  # independent ones
_GROWTH_EXPONENT_RANGE = (0.03, 1.5)  # of b in width ∝ step ** b
_ISOTONIC_WEIGHT = 0.7
_POWER_LAW_WEIGHT = 0.3
_ERROR_FLOOR_FRACTION = 0.01  # of the mean error, which keeps logarithms finite


@dataclass(frozen=True, eq=False)
class BacktestPoints:
    """The scored steps of backtest forecasts. All arrays are [points]."""

    actual: Floats
    predicted: Floats
    origins: Ints
    steps: Ints  # counted from 0
    times: Floats
    volatility: Floats  # at the origin


def fit_prediction_intervals(
    points: BacktestPoints,
    template: PredictionIntervals,
    horizon: int,
    is_nonnegative: bool,
    selection_bias: float = 0.0,
) -> PredictionIntervals:
    """Fit intervals with the coverage and the volatility window of `template`, which only a panel's has.

    `selection_bias` is the log of the factor by which selection on `points` understates the errors.
    """
    errors = points.actual - points.predicted
    if not errors.any():
        return replace(template, widths=(0.0,) * horizon, lower_widths=(0.0,) * horizon)
    coverage = template.coverage
    is_panel = template.volatility_length > 0
    intervals, spread = _select_spread(points, template, is_nonnegative)
    errors = errors / spread
    profile = _fit_step_profile(np.abs(errors), points.steps, horizon)
    time_order = np.argsort(points.times, kind="stable")
    scores = (errors / profile[points.steps])[time_order]
    # Overlapping forecasts are not independent samples.
    effective_count = len(np.unique(points.origins + points.steps)) / np.sqrt(horizon)
    asymmetry = _fit_asymmetry(scores, coverage, effective_count / np.sqrt(horizon))
    scores = np.where(scores > 0, scores / asymmetry, -scores * asymmetry)
    quantile = coverage + min(coverage / (effective_count + 1), (1 - coverage) / 2)
    pooled_scale = np.quantile(scores, quantile, method="higher")
    if is_panel:  # many series measure the latest regime well
        recent_start = np.quantile(np.unique(points.times), 1 - _RECENT_FRACTION, method="lower")
        scale = np.sqrt(
            pooled_scale * np.quantile(scores[points.times[time_order] >= recent_start], quantile)
        )
    else:  # errors cluster in time, and the next regime may be like the worst so far
        regimes = np.array_split(scores, min(_REGIME_COUNT, len(scores)))
        scale = max(pooled_scale, *(np.quantile(regime, coverage) for regime in regimes))
    widths = profile * scale * np.exp(selection_bias)
    upper_widths = widths * asymmetry
    if effective_count >= _MIN_POINTS_FOR_CAP and errors.max() > 0:  # no wider than the largest error seen
        upper_widths *= min(1.0, errors.max() / upper_widths[points.steps.max()])
    return replace(
        intervals, widths=tuple(upper_widths.tolist()), lower_widths=tuple((widths / asymmetry).tolist())
    )


def _fit_asymmetry(scores: Floats, coverage: float, independent_count: float) -> float:
    """Return the factor by which the upper side is widened and the lower narrowed."""
    lower, upper = np.quantile(scores, ((1 - coverage) / 2, (1 + coverage) / 2))
    floor = _ERROR_FLOOR_FRACTION * np.abs(scores).mean()
    ratio = np.clip(max(upper, floor) / max(-lower, floor), _MAX_ASYMMETRY**-2, _MAX_ASYMMETRY**2)
    return float(ratio ** (0.5 * independent_count / (independent_count + _SYMMETRY_PRIOR)))


def _select_spread(
    points: BacktestPoints, template: PredictionIntervals, is_nonnegative: bool
) -> tuple[PredictionIntervals, Floats]:
    """Return the form of the spread with the best likelihood for Laplace errors, and its values."""
    step_levels = np.abs(points.predicted)
    _, origin_indices = np.unique(points.origins, return_inverse=True)
    mean_levels = (np.bincount(origin_indices, step_levels) / np.bincount(origin_indices))[origin_indices]
    levels = {False: mean_levels, True: step_levels}
    sample = slice(None, None, 1 + len(step_levels) // _MAX_SELECTION_POINTS)
    errors = np.abs(points.actual - points.predicted)[sample]

    def compute_loss(candidate: PredictionIntervals) -> float:
        spread = candidate.compute_spread(
            levels[candidate.is_level_per_step][sample], points.volatility[sample]
        )
        likelihood_term = np.log((errors / spread).mean() + 1e-300) + np.log(spread).mean()
        return float(likelihood_term + 2 * _POWER_PENALTY * candidate.power)

    candidates = _generate_spreads(template, mean_levels[sample], points.volatility[sample], is_nonnegative)
    best = min(candidates, key=compute_loss)
    return best, best.compute_spread(levels[best.is_level_per_step], points.volatility)


def _generate_spreads(
    template: PredictionIntervals, levels: Floats, volatility: Floats, is_nonnegative: bool
) -> Iterator[PredictionIntervals]:
    if not template.volatility_length:
        offset = float(_LEVEL_OFFSET_FRACTION * levels.mean())
        powers = (0.0, 0.5, 1.0) if is_nonnegative and offset else (0.0,)
        yield from (replace(template, power=power, offset=offset) for power in powers)
        return
    for level_weight, volatility_weight in (*_PANEL_MIXTURES, *([] if is_nonnegative else [(0.0, 1.0)])):
        base = level_weight * levels + volatility_weight * volatility
        base = base[base > 0] if base.any() else np.ones(1)
        for (quantile, fraction), power, is_per_step in product(_PANEL_OFFSETS, (0.5, 1.0), (False, True)):
            yield replace(
                template,
                power=power,
                offset=fraction * float(np.quantile(base, quantile)),
                level_weight=level_weight,
                volatility_weight=volatility_weight,
                is_level_per_step=is_per_step,
            )


def _fit_step_profile(errors: Floats, steps: Ints, horizon: int) -> Floats:
    """Return a nondecreasing mean error for each step: a blend of an isotonic fit and a power law."""
    counts = np.bincount(steps, minlength=horizon)
    is_observed = counts > 0
    leads = np.arange(1, horizon + 1)
    means = np.bincount(steps, errors, horizon)[is_observed] / counts[is_observed]
    means += _ERROR_FLOOR_FRACTION * errors.mean()
    isotonic = np.interp(leads, leads[is_observed], isotonic_regression(means, weights=counts[is_observed]).x)
    exponent = 0.5
    if is_observed.sum() > 1:
        exponent = np.polyfit(np.log(leads[is_observed]), np.log(means), 1, w=np.sqrt(counts[is_observed]))[0]
    power_law = leads ** float(np.clip(exponent, *_GROWTH_EXPONENT_RANGE))
    last_lead = leads[is_observed][-1]
    isotonic[last_lead:] *= np.sqrt(leads[last_lead:] / last_lead)  # beyond the backtests, as a random walk
    profile: Floats = _ISOTONIC_WEIGHT * isotonic
    profile += _POWER_LAW_WEIGHT * power_law * (counts @ isotonic) / (counts @ power_law)
    return profile
