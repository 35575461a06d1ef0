"""Kernel weights between rows."""

import numpy as np
from numpy import float32

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.compiler import kernel
from evonet.nets.kernels.vector import ROW_MULTIPLE, Count, exp, matmul


@kernel
def compute_kernel_weights(
    queries: Floats,
    references: Floats,
    self_indices: Ints,
    power: Count,
    normalize: bool | np.bool_,
    out: Floats,
) -> None:
    """Write out[i, j] = exp(-distance ** power), or with `power` 0 the squared distance.

    `queries` [m, d + 2] and `references` [d + 2, n] are laid out so that their product is the squared
    distance. With `normalize`, each row's largest weight is 1, and reference self_indices[i] is excluded.
    """
    m, depth = queries.shape
    n = references.shape[1]
    zeros = np.zeros(n, float32)
    one = np.int64(1)
    left = queries.reshape(-1)
    right = references.reshape(-1)
    flat_out = out.reshape(-1)
    for start in range(0, m, ROW_MULTIPLE):
        matmul(
            left[start * depth :],
            depth,
            one,
            right,
            zeros,
            flat_out[start * n :],
            n,
            one * ROW_MULTIPLE,
            n,
            depth,
        )
        for i in range(start, start + ROW_MULTIPLE):
            row = out[i]
            min_distance = float32(0)
            if self_indices[i] >= 0:
                row[self_indices[i]] = 1e30 if normalize else 0
            if power == 1:
                for j in range(n):
                    row[j] = np.sqrt(abs(row[j]))
            if normalize:
                # Positive floats order as their bits do, and an integer minimum vectorizes.
                bits = row.view(np.int32)
                min_bits = np.int32(0x7F000000)
                for j in range(n):
                    min_bits = min(min_bits, np.int32(bits[j] & np.int32(0x7FFFFFFF)))
                min_distance = np.int32(min_bits).view(np.float32)
            for j in range(n if power else 0):
                row[j] = exp(min_distance - row[j])


@kernel
def compute_weighted_means(
    queries: Floats, references: Floats, self_indices: Ints, weighted_targets: Floats, out: Floats
) -> None:
    """Run Gaussian kernel regression, a few queries at a time so that their weights stay in the cache.

    `weighted_targets` [outputs + 1, n] holds the targets times the sample weights, then the sample weights.
    `out` [m, outputs + 1] receives the means, then the total weight.
    """
    output_count = len(weighted_targets) - 1
    weights = np.empty((ROW_MULTIPLE, references.shape[1]), float32)
    for i in range(len(out)):
        if i % ROW_MULTIPLE == 0:
            block = slice(i, i + ROW_MULTIPLE)
            compute_kernel_weights(
                queries[block], references, self_indices[block], np.int64(2), np.bool_(True), weights
            )
        row = weights[i % ROW_MULTIPLE]
        for k in range(output_count + 1):
            targets = weighted_targets[k]
            total = float32(0)
            for j in range(len(row)):
                total += row[j] * targets[j]
            out[i, k] = total
        for k in range(output_count):
            out[i, k] /= out[i, output_count]
