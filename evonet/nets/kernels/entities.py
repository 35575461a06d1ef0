"""The forward pass and the sparse update of learned category embeddings."""

import numpy as np
from numpy import float32, uint64

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.compiler import inner_kernel
from evonet.nets.kernels.workspace import Workspace

_RMS_DECAY = 0.98  # per batch
_PRIOR_UPDATE_COUNT = 10  # damps the first updates of an entry


@inner_kernel
def count_entity_features(workspace: Workspace) -> int:
    count: int = workspace.entities.indices.shape[1] * workspace.entities.values.shape[1]
    return count


@inner_kernel
def gather_entities(workspace: Workspace, batch: Ints, start: int, seed: int) -> None:
    """Write the embeddings of the rows in `batch` into the first layer's input, from column `start` on."""
    table = workspace.entities
    size = uint64(table.values.shape[1])
    inputs = workspace.values[0]
    threshold = int(table.dropout * 2**31)
    for b in range(len(batch)):
        offset = uint64(b * workspace.widths[0] + start)
        for key in range(table.indices.shape[1]):
            seed = seed * 6364136223846793005 + 1442695040888963407
            is_dropped = (seed >> 33) & 0x7FFFFFFF < threshold
            entry = uint64(0 if is_dropped else table.indices[batch[b], key])
            table.batch_entries[b, key] = entry
            for j in range(size):
                inputs[offset + j] = table.values[entry, j]
            offset += size


@inner_kernel
def update_entities(workspace: Workspace, state: Floats, row_count: int, start: int, rate: float) -> None:
    """Update the entries that the last batch read, from the first layer's input deltas.

    `state` [entries, 2] holds each entry's update count and its decay per update. The default entry, which
    stays zero, holds the running mean square of the deltas instead. That normalizes the step, which then
    falls with the root of the update count as in AdaGrad, but stays proportional to the row's own error.
    """
    table = workspace.entities
    key_count = table.indices.shape[1]
    size = uint64(table.values.shape[1])
    deltas = workspace.deltas[0]
    square_sum = float32(0)
    for b in range(row_count):
        offset = uint64(b * workspace.widths[0] + start)
        for j in range(uint64(key_count) * size):
            square_sum += deltas[offset + j] * deltas[offset + j]
    mean_square = square_sum / float32(row_count * key_count * size)
    state[0, 0] = max(
        float32(_RMS_DECAY) * state[0, 0] + float32(1 - _RMS_DECAY) * mean_square, mean_square / 2
    )
    inverse_rms = float32(1) / (np.sqrt(state[0, 0]) + float32(1e-12))
    for b in range(row_count):
        for key in range(key_count):
            entry = uint64(table.batch_entries[b, key])
            if entry == 0:
                continue
            offset = uint64(b * workspace.widths[0] + start) + uint64(key) * size
            state[entry, 0] += 1
            step = float32(rate) / np.sqrt(state[entry, 0] + float32(_PRIOR_UPDATE_COUNT))
            shrinkage = float32(1) / (float32(1) + step * state[entry, 1])
            for j in range(size):
                table.values[entry, j] = shrinkage * (
                    table.values[entry, j] - step * inverse_rms * deltas[offset + j]
                )
