"""Training losses and their derivatives."""

from typing import Any

import numpy as np
from numpy import float32, uint64

from evonet.arrays import Ints
from evonet.nets.kernels.compiler import inner_kernel
from evonet.nets.kernels.vector import exp
from evonet.nets.kernels.workspace import TrainingArrays, Workspace
from evonet.nets.training.loss import LossKind

_SQUARED = int(LossKind.SQUARED)
_CROSS_ENTROPY = int(LossKind.CROSS_ENTROPY)
_TWEEDIE = int(LossKind.TWEEDIE)
_RELATIVE = int(LossKind.RELATIVE)
FIRST_OUTPUT = len(LossKind)  # the code FIRST_OUTPUT + k differentiates output k itself, for a Jacobian
_SMOOTHING = 0.004  # |e| becomes sqrt(e² + _SMOOTHING²), so that line searches see a continuous gradient


@inner_kernel
def _compute_regression_loss(loss: int, parameter: Any, output: Any, target: Any) -> tuple[Any, Any]:
    """Return the loss of one `output` and its derivative."""
    error = output - target
    if loss == _SQUARED:
        return float32(0.5) * error * error, error
    if loss == _TWEEDIE:
        if parameter == 1:
            return output - target * np.log(output), error / output
        if parameter == 2:
            return target / output + np.log(output), error / output / output
        power = output ** (float32(1) - parameter)
        value = power * (output / (float32(2) - parameter) - target / (float32(1) - parameter))
        return value, power * error / output
    scale = float32(1) / target if loss == _RELATIVE else float32(1)
    error *= scale
    magnitude = np.sqrt(error * error + float32(_SMOOTHING**2))
    skew = float32(1) - float32(2) * parameter
    return magnitude + skew * error, scale * (error / magnitude + skew)


@inner_kernel
def compute_batch_loss(workspace: Workspace, arrays: TrainingArrays, batch: Ints, loss_scale: Any) -> float:
    """Return `loss_scale` times the summed loss of `batch`, and scale the last deltas by its derivative."""
    out = workspace.values[-1]
    deltas = workspace.deltas[-1]
    y = arrays.y
    width = uint64(workspace.widths[-1])
    output_count = uint64(y.shape[1])
    total = float32(0)
    for b in range(len(batch)):
        row = uint64(batch[b])
        offset = uint64(b) * width
        weight = arrays.sample_weights[row] * loss_scale
        if workspace.loss == _CROSS_ENTROPY:
            max_logit = out[offset]
            normalizer = float32(0)
            for k in range(output_count):
                max_logit = max(max_logit, out[offset + k])
            for k in range(output_count):
                total += weight * y[row, k] * (max_logit - out[offset + k])
                out[offset + k] = exp(out[offset + k] - max_logit)
                normalizer += out[offset + k]
            total += weight * np.log(normalizer)
            for k in range(output_count):
                deltas[offset + k] *= weight * (out[offset + k] / normalizer - y[row, k])
        elif workspace.loss >= FIRST_OUTPUT:
            for k in range(output_count):
                deltas[offset + k] *= weight if k == uint64(workspace.loss - FIRST_OUTPUT) else float32(0)
        else:
            for k in range(output_count):
                parameter = workspace.loss_parameters[k]
                value, derivative = _compute_regression_loss(
                    workspace.loss, parameter, out[offset + k], y[row, k]
                )
                total += weight * value
                deltas[offset + k] *= weight * derivative
        for k in range(output_count, width):
            deltas[offset + k] = 0
    return float(total)
