"""Probability calibration: one inverse temperature and a bias per class, fitted out of fold."""

from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats
from evonet.nets.layers import Activation, Dense, Layer, Softmax
from evonet.nets.network import Network, apply_layers

_GAIN_PRIOR_PRECISION = 0.2
_BIAS_PRIOR_PRECISION = 2.0
_MIN_GAIN = 0.02
_MAX_COEFFICIENT = 20  # bounds the gain and the magnitude of each bias
_MAX_NEWTON_STEPS = 20
_MAX_STEP_HALVINGS = 12
_NEWTON_DECREMENT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Calibration:
    """The map from probabilities `p` to `softmax(gain * log(p) + bias)`."""

    gain: float
    bias: tuple[float, ...]

    def build_layers(self) -> tuple[Layer, ...]:
        """Return the layers that compute this calibration."""
        return Activation("log"), Dense(self.gain * np.eye(len(self.bias)), np.array(self.bias)), Softmax()

    def apply(self, probabilities: Floats) -> Floats:
        """Calibrate `probabilities` [rows, classes]."""
        return apply_layers(self.build_layers(), probabilities)

    def merge_into(self, network: Network) -> Network:
        """Return `network` with the calibration merged into its last dense layer, adding no parameters."""
        *body, output_layer, softmax = network.layers
        assert isinstance(output_layer, Dense)
        weights = self.gain * output_layer.weights
        bias = self.gain * output_layer.bias + np.array(self.bias)
        calibrated_layer = Dense(weights.astype(np.float32), bias.astype(np.float32))
        return replace(network, layers=(*body, calibrated_layer, softmax))


def fit_calibration(
    probabilities: Floats, y: Floats, weights: Floats, prior_strength: float = 1.0
) -> Calibration:
    """Minimize the log loss of the calibrated `probabilities` [rows, classes] by Newton's method.

    `y` [rows, classes] is one-hot. `prior_strength` scales a Gaussian prior centered on the identity map.
    """
    logits = np.ascontiguousarray(Activation("log").apply(probabilities.astype(float)).T)
    logits -= logits.max(axis=0)
    class_count = len(logits)
    # Smoothed targets (Platt 1999) keep the gain finite when every row is classified correctly.
    label_smoothing = 0.5 / (len(y) + 1)
    weighted_targets = (y.T * (1 - label_smoothing) + label_smoothing / class_count) * weights
    target_moments = np.append(np.vdot(weighted_targets, logits), weighted_targets.sum(axis=1))
    identity = np.append(1.0, np.zeros(class_count))
    precision = prior_strength * np.append(_GAIN_PRIOR_PRECISION, np.full(class_count, _BIAS_PRIOR_PRECISION))
    lower_bounds = np.append(_MIN_GAIN, np.full(class_count, -_MAX_COEFFICIENT))

    def compute_objective(point: Floats) -> tuple[float, Floats]:
        scores = np.exp(point[0] * logits + point[1:, None])
        totals = scores.sum(axis=0)
        objective = (
            weights @ np.log(totals) - target_moments @ point + precision @ (point - identity) ** 2 / 2
        )
        return objective, scores / totals

    point = identity
    objective, calibrated = compute_objective(point)
    for _ in range(_MAX_NEWTON_STEPS):
        weighted = calibrated * weights
        centered_logits = logits - (calibrated * logits).sum(axis=0)
        moments = np.append(np.vdot(weighted, logits), weighted.sum(axis=1))
        gradient = moments - target_moments + precision * (point - identity)
        hessian = np.diag(np.append(np.vdot(weighted, centered_logits**2), weighted.sum(axis=1)) + precision)
        hessian[1:, 1:] -= weighted @ calibrated.T
        cross_terms = (weighted * centered_logits).sum(axis=1)
        hessian[0, 1:] = cross_terms
        hessian[1:, 0] = cross_terms
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _NEWTON_DECREMENT_TOLERANCE:
            break
        for _ in range(_MAX_STEP_HALVINGS):
            next_point = np.clip(point - step, lower_bounds, _MAX_COEFFICIENT)
            next_objective, next_calibrated = compute_objective(next_point)
            if next_objective < objective:
                break
            step /= 2
        else:
            break
        point = next_point
        objective = next_objective
        calibrated = next_calibrated
    return Calibration(float(point[0]), tuple(point[1:].tolist()))
