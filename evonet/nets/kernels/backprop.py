"""The one gradient routine of dense networks. `workspace.py` describes the parameter layout."""

import numpy as np
from numpy import float32, uint64

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.activations import apply_activation
from evonet.nets.kernels.compiler import inline_kernel, inner_kernel, kernel
from evonet.nets.kernels.embedding import gather_inputs, integrate_increments, scatter_gradient
from evonet.nets.kernels.entities import count_entity_features, gather_entities
from evonet.nets.kernels.losses import compute_batch_loss
from evonet.nets.kernels.vector import ROW_MULTIPLE, matmul, transpose
from evonet.nets.kernels.workspace import TrainingArrays, Workspace


@inner_kernel
def _multiply_in_place(a: Floats, b: Floats) -> None:
    for i in range(len(a)):
        a[i] *= b[i]


@kernel
def compute_effective_weights(workspace: Workspace, parameters: Floats) -> None:
    """Fill `workspace.effective` from `parameters`."""
    effective = workspace.effective
    width = uint64(workspace.widths[1])
    for i in range(len(parameters)):
        effective[i] = parameters[i]
    scales = parameters[workspace.offsets[-2] :]
    for i in range(workspace.widths[0]):
        scale = scales[i]
        row_offset = uint64(i) * width
        for j in range(width):
            effective[row_offset + j] *= scale
    if workspace.embedded_count:
        table_width = workspace.embedded_count * workspace.embedding_size
        integrate_increments(effective[workspace.offsets[-1] :], table_width, False, workspace.scratch)


@inline_kernel
def _backpropagate_to_parameters(workspace: Workspace, parameters: Floats, gradient: Floats) -> None:
    """Convert `gradient` from that of the effective weights to that of `parameters`."""
    width = uint64(workspace.widths[1])
    scales_offset = workspace.offsets[-2]
    for i in range(workspace.widths[0]):
        scale = parameters[scales_offset + i]
        row_offset = uint64(i) * width
        total = float32(0)
        for j in range(width):
            total += gradient[row_offset + j] * parameters[row_offset + j]
            gradient[row_offset + j] *= scale
        gradient[scales_offset + i] = total
    if workspace.embedded_count:
        table_width = workspace.embedded_count * workspace.embedding_size
        integrate_increments(gradient[workspace.offsets[-1] :], table_width, True, workspace.scratch)


@inline_kernel
def _run_forward_pass(
    workspace: Workspace, arrays: TrainingArrays, batch: Ints, loss_scale: float, mask_offset: int
) -> float:
    """Return `loss_scale` times the summed loss of the rows in `batch`. Needs the effective weights."""
    widths = workspace.widths
    effective = workspace.effective
    masks = workspace.dropout_masks
    layer_count = len(widths) - 1
    row_count = len(batch)
    m = (row_count + ROW_MULTIPLE - 1) // ROW_MULTIPLE * ROW_MULTIPLE
    gather_inputs(workspace, arrays, batch)
    if count_entity_features(workspace):
        gather_entities(workspace, batch, arrays.x.shape[1] - workspace.embedded_count, mask_offset)
    for layer in range(layer_count):
        k = widths[layer]
        n = widths[layer + 1]
        weights = effective[workspace.offsets[layer] :]
        out = workspace.values[layer + 1, : row_count * n]
        derivative = workspace.deltas[layer + 1, : row_count * n]
        matmul(workspace.values[layer], k, np.int64(1), weights, weights[k * n :], out, n, m, n, k)
        apply_activation(workspace.activations[layer], out, derivative)
        if len(masks) and layer < layer_count - 1:
            mask = masks[(mask_offset * (2 * layer + 1)) % (len(masks) - len(out)) :]
            _multiply_in_place(out, mask)
            _multiply_in_place(derivative, mask)
    return compute_batch_loss(workspace, arrays, batch, float32(loss_scale))


@kernel
def backpropagate(
    workspace: Workspace,
    parameters: Floats,
    arrays: TrainingArrays,
    batch: Ints,
    loss_scale: float,
    mask_offset: int,
    gradient: Floats,
) -> float:
    """Return the result of `_run_forward_pass`, and write its `gradient` unless that array is empty."""
    loss = _run_forward_pass(workspace, arrays, batch, loss_scale, mask_offset)
    if not len(gradient):
        return loss
    widths = workspace.widths
    deltas = workspace.deltas
    zeros = workspace.zeros
    row_count = len(batch)
    m = (row_count + ROW_MULTIPLE - 1) // ROW_MULTIPLE * ROW_MULTIPLE
    one = np.int64(1)
    zero = np.int64(0)
    for layer in range(len(widths) - 2, -1, -1):
        k = widths[layer]
        n = widths[layer + 1]
        offset = workspace.offsets[layer]
        delta = deltas[layer + 1]
        matmul(workspace.values[layer], one, k, delta, zeros, gradient[offset:], n, k, n, row_count)
        matmul(workspace.ones, zero, zero, delta, zeros, gradient[offset + k * n :], zero, one, n, row_count)
        if layer == 0 and not workspace.embedded_count and not count_entity_features(workspace):
            break
        transposed = workspace.scratch
        transpose(workspace.effective[offset:], k, n, transposed)
        input_delta = transposed[k * n :] if layer else deltas[0]
        matmul(delta, n, one, transposed, zeros, input_delta, k, m, k, n)
        if layer:
            _multiply_in_place(deltas[layer, : row_count * k], input_delta)
        else:
            scatter_gradient(workspace, arrays.x, batch, gradient[workspace.offsets[-1] :])
    _backpropagate_to_parameters(workspace, parameters, gradient)
    return loss
