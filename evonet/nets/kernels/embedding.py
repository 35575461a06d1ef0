"""The forward and backward passes of the piecewise-linear embedding.

Indices are unsigned, which removes Numba's wraparound check for negative ones.
"""

import numpy as np
from numpy import float32, uint64

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.compiler import inner_kernel
from evonet.nets.kernels.entities import count_entity_features
from evonet.nets.kernels.vector import prefetch_row
from evonet.nets.kernels.workspace import TrainingArrays, Workspace

_PREFETCH_DISTANCE = 8  # rows


@inner_kernel
def integrate_increments(table: Floats, width: int, is_backward: bool, scratch: Floats) -> None:
    """Turn `table` [knots, width] from increments into centered knot values, in place.

    With `is_backward`, apply the transpose: from the gradient of the values to that of the increments.
    """
    knot_count = len(table) // width
    for is_centering in (is_backward, not is_backward):
        for j in range(width):
            scratch[j] = 0
        for k in range(knot_count):
            row = table[(knot_count - 1 - k if is_backward else k) * width :]
            for j in range(width):
                scratch[j] += row[j]
                row[j] = row[j] if is_centering else scratch[j]
        for k in range(knot_count if is_centering else 0):
            row = table[k * width :]
            for j in range(width):
                row[j] -= scratch[j] * float32(1 / knot_count)


@inner_kernel
def gather_inputs(workspace: Workspace, arrays: TrainingArrays, batch: Ints) -> None:
    """Write the first layer's input for the rows in `batch`: all but the entity embeddings."""
    x = arrays.x
    embedded_count = uint64(workspace.embedded_count)
    other_count = uint64(x.shape[1]) - embedded_count
    knot_stride = embedded_count * uint64(workspace.embedding_size)
    first_column = other_count + uint64(count_entity_features(workspace))
    table = workspace.effective[workspace.offsets[-1] :]
    inputs = workspace.values[0]
    for b in range(len(batch)):
        upcoming_row = batch[min(b + _PREFETCH_DISTANCE, len(batch) - 1)]
        prefetch_row(x, upcoming_row)
        prefetch_row(arrays.y, upcoming_row)
        row = uint64(batch[b])
        offset = uint64(b * workspace.widths[0])
        for j in range(other_count):
            inputs[offset + j] = x[row, j]
        offset += first_column
        for j in range(embedded_count):
            position = x[row, other_count + j]
            knot = np.int32(position)
            fraction = position - float32(knot)
            knot_offset = uint64(knot) * knot_stride
            column = uint64(j)
            while column < knot_stride:
                low = table[knot_offset + column]
                inputs[offset + column] = low + fraction * (table[knot_offset + knot_stride + column] - low)
                column += embedded_count


@inner_kernel
def scatter_gradient(workspace: Workspace, x: Floats, batch: Ints, table_gradient: Floats) -> None:
    """Write the gradient of the knot values from the first layer's input deltas."""
    embedded_count = uint64(workspace.embedded_count)
    other_count = uint64(x.shape[1]) - embedded_count
    knot_stride = embedded_count * uint64(workspace.embedding_size)
    first_column = other_count + uint64(count_entity_features(workspace))
    deltas = workspace.deltas[0]
    for i in range(len(table_gradient)):
        table_gradient[i] = 0
    for b in range(len(batch)):
        row = uint64(batch[b])
        offset = uint64(b * workspace.widths[0]) + first_column
        for j in range(embedded_count):
            position = x[row, other_count + j]
            knot = np.int32(position)
            fraction = position - float32(knot)
            knot_offset = uint64(knot) * knot_stride
            column = uint64(j)
            while column < knot_stride:
                delta = deltas[offset + column]
                table_gradient[knot_offset + column] += delta - delta * fraction
                table_gradient[knot_offset + knot_stride + column] += delta * fraction
                column += embedded_count
