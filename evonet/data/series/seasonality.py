"""Detecting a season from the values of a series."""

import numpy as np

from evonet.arrays import Floats

_MAX_SEASON = 1000  # periods
_MAX_ROWS = 20_000  # only the most recent are analyzed
_MIN_CYCLES = 3
_MIN_CORRELATION = 0.3
_MIN_PROMINENCE_RATIO = 1.5  # of a peak's rise to the correlation threshold
_MIN_DIVISOR_RATIO = 0.9  # of a divisor's correlation to the highest peak's
_MIN_PROFILE_FRACTION = 0.75  # of the seasonal autocovariance that a fixed profile must explain


def find_strongest_season(values: Floats) -> int | None:
    """Return the lag of the clearest autocorrelation peak of `values` (without NaN) or of its differences."""
    values = values[-_MAX_ROWS:]
    max_lag = min(len(values) // _MIN_CYCLES, _MAX_SEASON)
    if max_lag < 3:
        return None
    peaks: dict[int, float] = {}
    for series in (_detrend(values), np.diff(values)):
        power = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
        if not power.any():
            continue
        correlation = np.fft.irfft(power)[: max_lag + 2]
        correlation /= correlation[0]
        prominence = correlation - np.minimum.accumulate(correlation)
        lags = np.arange(2, max_lag + 1)
        threshold = max(_MIN_CORRELATION, 3 / np.sqrt(len(series)))
        is_peak = (correlation[lags] > threshold) & (prominence[lags] > _MIN_PROMINENCE_RATIO * threshold)
        is_peak &= correlation[lags] >= np.maximum(correlation[lags - 1], correlation[lags + 1])
        if is_peak.any():
            peak_lags = lags[is_peak]
            best_lag = int(peak_lags[correlation[peak_lags].argmax()])
            # A multiple of the season may be slightly higher by chance.
            is_comparable = correlation[peak_lags] > _MIN_DIVISOR_RATIO * correlation[best_lag]
            divisors = peak_lags[(best_lag % peak_lags == 0) & is_comparable]
            peaks[int(divisors[0])] = float(correlation[best_lag])
    return max(peaks, key=peaks.__getitem__, default=None)


def is_phase_stable(values: Floats, season: int) -> bool:
    """Return whether the cycle of `season` periods stays in phase, as a calendar cycle does."""
    values = _detrend(values[-_MAX_ROWS:])
    phases = np.arange(len(values)) % season
    profile = (np.bincount(phases, values) / np.bincount(phases))[phases]
    return bool(profile @ profile >= _MIN_PROFILE_FRACTION * values[season:] @ values[:-season])


def _detrend(values: Floats) -> Floats:
    steps = np.linspace(-1, 1, len(values))
    centered = values - values.mean()
    residuals: Floats = centered - steps * (steps @ centered) / (steps @ steps)
    return residuals
