"""The loss of each prediction of a number. Arguments are arrays of equal shape, in the target's units.

The definitions are those of scikit-learn's metrics.
"""

import numpy as np

from evonet.arrays import Floats

_MIN_MEAN = 1e-30  # a prediction of 0 would have an infinite deviance


def compute_squared_errors(y: Floats, outputs: Floats) -> Floats:
    return np.asarray((outputs - y) ** 2)


def compute_absolute_errors(y: Floats, outputs: Floats) -> Floats:
    return np.asarray(np.abs(outputs - y))


def compute_relative_errors(y: Floats, outputs: Floats) -> Floats:
    return np.asarray(np.abs(outputs / y - 1))


def compute_squared_log_errors(y: Floats, outputs: Floats) -> Floats:
    return np.asarray((np.log1p(np.maximum(outputs, 0)) - np.log1p(y)) ** 2)


def compute_pinball_losses(y: Floats, outputs: Floats, quantile: float) -> Floats:
    residuals = y - outputs
    return np.asarray(np.maximum(quantile * residuals, (quantile - 1) * residuals))


def compute_deviances(y: Floats, outputs: Floats, power: float) -> Floats:
    """Return the Tweedie deviance for a `power` from 1 (Poisson) to 2 (gamma)."""
    y = np.asarray(y, float)
    means = np.maximum(outputs, _MIN_MEAN, dtype=float)
    if power == 1:
        halves = y * np.log(np.maximum(y, _MIN_MEAN) / means) - y + means
    elif power == 2:
        halves = np.log(means / y) + y / means - 1
    else:
        saturated = y ** (2 - power) / ((1 - power) * (2 - power))
        halves = saturated + means ** (1 - power) * (means / (2 - power) - y / (1 - power))
    return np.asarray(2 * np.maximum(halves, 0))
