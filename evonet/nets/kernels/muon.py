"""Muon's update (Jordan et al. 2024): the momentum of a weight matrix, with its singular values equalized.

Two Newton-Schulz iterations suffice here, because the momentum is first divided by the fourth root of Adam's
second moment, and then by a tight bound on its largest singular value.
"""

import numpy as np
from numpy import float32

from evonet.arrays import Floats
from evonet.nets.kernels.compiler import inner_kernel
from evonet.nets.kernels.vector import matmul, transpose

NEWTON_SCHULZ_ITERATIONS = 2
_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # of s, s³ and s⁵, for each singular value s
_UPDATE_RMS = 0.3  # about that of Adam's updates, so that both take the same learning rates
_NESTEROV_WEIGHT = 0.1  # of the current gradient
_MIN_ELEMENT = 1e-7  # smaller elements of the normalized matrix become 0: their powers would be denormal


@inner_kernel
def _sum_squares(values: Floats) -> float32:
    total = float32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
    return total


@inner_kernel
def apply_muon_step(
    vectors: Floats, start: int, k: int, n: int, rate: float, scratch: Floats, zeros: Floats
) -> None:
    """Update the weights [k, n] at `start` in `AdamState.vectors`. `scratch` is [4, at least k * n]."""
    size = k * n
    weights = vectors[0, start : start + size]
    lr_scales = vectors[1, start : start + size]
    gradient = vectors[3, start : start + size]
    first_moment = vectors[4, start : start + size]
    second_moment = vectors[5, start : start + size]
    x = scratch[0, :size]
    other = scratch[1, :size]
    weight_count = float32(0)
    for i in range(size):
        is_trainable = float32(1) if lr_scales[i] > 0 else float32(0)
        momentum = float32(1 - _NESTEROV_WEIGHT) * first_moment[i] + float32(_NESTEROV_WEIGHT) * gradient[i]
        x[i] = is_trainable * momentum / np.sqrt(np.sqrt(second_moment[i] + float32(1e-16)))
        weight_count += is_trainable
    norm = np.sqrt(_sum_squares(x))
    if not norm > 1e-8:  # the first step, while the output layer is still zero
        return
    for i in range(size):
        x[i] = x[i] / norm if abs(x[i]) > float32(_MIN_ELEMENT) * norm else float32(0)
    # The Gram matrix is taken over the shorter side.
    m = max(k, n)
    d = min(k, n)
    if k < n:
        transpose(x, k, n, other)
        x, other = other, x
    gram = scratch[2, : d * d]
    polynomial = scratch[3, : d * d]
    one = np.int64(1)
    for iteration in range(NEWTON_SCHULZ_ITERATIONS):
        matmul(x, one, d, x, zeros, gram, d, d, d, m)
        matmul(gram, d, one, gram, zeros, polynomial, d, d, d, d)
        scale = _sum_squares(polynomial) ** float32(-1 / 8) if iteration == 0 else float32(1)
        cubic = float32(_COEFFICIENTS[1]) * scale**3
        quintic = float32(_COEFFICIENTS[2]) * scale**5
        for i in range(d * d):
            polynomial[i] = cubic * gram[i] + quintic * polynomial[i]
        for i in range(d):
            polynomial[i * d + i] += float32(_COEFFICIENTS[0]) * scale
        matmul(x, d, one, polynomial, zeros, other, d, m, d, d)
        x, other = other, x
    if k < n:
        transpose(x, n, k, other)
        x = other
    step = float32(rate * _UPDATE_RMS) * np.sqrt(weight_count / _sum_squares(x))
    for i in range(size):
        weights[i] -= step * lr_scales[i] * x[i]
