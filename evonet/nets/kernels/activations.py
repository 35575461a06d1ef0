"""Activation functions and their derivatives."""

import numpy as np
from numpy import float32

from evonet.arrays import Floats
from evonet.nets.kernels.compiler import inner_kernel
from evonet.nets.kernels.vector import exp, sin
from evonet.nets.layers import EXP_LIMIT
from evonet.nets.training.architecture import HIDDEN_ACTIVATIONS

_IDENTITY = HIDDEN_ACTIVATIONS.index("identity")
_LOGISTIC = HIDDEN_ACTIVATIONS.index("logistic")
_TANH = HIDDEN_ACTIVATIONS.index("tanh")
_EXP = HIDDEN_ACTIVATIONS.index("exp")
_SINE = HIDDEN_ACTIVATIONS.index("sine")
_SILU = HIDDEN_ACTIVATIONS.index("silu")


@inner_kernel
def apply_activation(activation: int, z: Floats, derivative: Floats) -> None:
    """Apply HIDDEN_ACTIVATIONS[activation] to `z` in place, and write its `derivative`."""
    if activation in (_LOGISTIC, _TANH):
        gain = float32(2) if activation == _TANH else float32(1)  # tanh z = 2 logistic(2z) - 1
        for i in range(len(z)):
            s = float32(1) / (float32(1) + exp(-gain * z[i]))
            z[i] = gain * s + float32(1) - gain
            derivative[i] = gain * gain * s * (float32(1) - s)
    elif activation == _EXP:
        for i in range(len(z)):
            value = exp(min(z[i], float32(EXP_LIMIT)))
            z[i] = value
            derivative[i] = value
    elif activation == _SINE:
        for i in range(len(z)):
            value = z[i]
            z[i] = sin(value)
            derivative[i] = sin(value + float32(np.pi / 2))
    elif activation == _SILU:
        for i in range(len(z)):
            value = z[i]
            s = float32(1) / (float32(1) + exp(min(-value, float32(30))))
            z[i] = value * s
            derivative[i] = s + value * s * (float32(1) - s)
    else:
        negative_slope = float32(1) if activation == _IDENTITY else float32(0)
        for i in range(len(z)):
            derivative[i] = float32(1) if z[i] > 0 else negative_slope
            z[i] *= derivative[i]
