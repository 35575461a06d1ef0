"""Kernels that fit an additive model on several subsets of the rows at once.

The last axis of an array holds one lane for each subset. `masks[fold, lane]` is 1 if that lane trains on
the rows of that fold.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.compiler import kernel

LANE_COUNT = 8  # one vector register of float32


@intrinsic  # type: ignore[untyped-decorator]
def _add_product(
    typing_context: Any, out: Any, out_row: Any, scale: Any, a: Any, a_row: Any, b: Any, b_row: Any
) -> Any:
    """Compute out[out_row] += scale * a[a_row] * b[b_row] in one vector. Numba would leave it scalar."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANE_COUNT)

        def get_row_pointer(position: int) -> Any:
            data = context.make_array(signature.args[position])(context, builder, args[position]).data
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [args[position + 1]])

        pointers = [get_row_pointer(position) for position in (0, 3, 5)]
        total, first, second = (builder.load(pointer, align=4, typ=vector) for pointer in pointers)
        scales = builder.insert_element(vector(None), args[2], ir.IntType(32)(0))
        scales = builder.shuffle_vector(scales, scales, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))
        builder.store(
            builder.fadd(total, builder.fmul(builder.fmul(scales, first), second)), pointers[0], align=4
        )

    if all(array.layout == "C" and array.dtype == types.float32 for array in (out, a, b)):
        return types.void(out, types.intp, types.float32, a, types.intp, b, types.intp), generate_code
    return None


@kernel
def sum_by_entry(
    entries: Ints, folds: Ints, weights: Floats, masks: Floats, residuals: Floats, out: Floats
) -> None:
    """Add each row's weighted, masked `residuals` [rows, lanes] to `out[entries[row]]`."""
    for row in range(len(entries)):
        _add_product(out, entries[row], weights[row], masks, folds[row], residuals, row)


@kernel
def subtract_by_entry(entries: Ints, changes: Floats, residuals: Floats) -> None:
    """Subtract `changes[entries[row]]` from each row of `residuals`."""
    ones = np.ones((1, LANE_COUNT), np.float32)
    for row in range(len(entries)):
        _add_product(residuals, row, -1.0, changes, entries[row], ones, 0)


@kernel
def sweep_terms(
    offsets: Ints,
    rows: Ints,
    row_scales: Floats,
    masked_weights: Floats,
    curvatures: Floats,
    step_sizes: Floats,
    effects: Floats,
    residuals: Floats,
) -> None:
    """Run one sweep of coordinate descent on a sparse ridge regression, updating the last two arrays.

    Term t has the value `row_scales[row]` in `rows[offsets[t]:offsets[t + 1]]`. `masked_weights`
    [rows, lanes] includes that value. `step_sizes` [terms, lanes] is 1 / (curvature + ridge), or 0.
    """
    ones = np.ones((1, LANE_COUNT), np.float32)
    sums = np.zeros((1, LANE_COUNT), np.float32)
    changes = np.zeros((1, LANE_COUNT), np.float32)
    for term in range(len(effects)):
        for position in range(offsets[term], offsets[term + 1]):
            _add_product(sums, 0, 1.0, masked_weights, rows[position], residuals, rows[position])
        for lane in range(LANE_COUNT):
            effect = (sums[0, lane] + curvatures[term, lane] * effects[term, lane]) * step_sizes[term, lane]
            changes[0, lane] = effect - effects[term, lane]
            effects[term, lane] = effect
            sums[0, lane] = 0
        for position in range(offsets[term], offsets[term + 1]):
            _add_product(residuals, rows[position], -row_scales[rows[position]], changes, 0, ones, 0)


@kernel
def score_prior_strengths(
    train_sums: Floats,
    train_weights: Floats,
    validation_sums: Floats,
    validation_weights: Floats,
    prior_strengths: Floats,
) -> Floats:
    """Return the held-out reduction in squared error of the shrunken means, for each of `prior_strengths`.

    The other arrays are flat, with one element for each entry and lane.
    """
    gains = np.zeros(len(prior_strengths))
    for index, strength in enumerate(prior_strengths):
        gain = 0.0
        for element in range(len(train_sums)):
            mean = train_sums[element] / (train_weights[element] + strength)
            gain += mean * (
                validation_sums[element] + validation_sums[element] - validation_weights[element] * mean
            )
        gains[index] = gain
    return gains


@kernel
def score_cross(
    offsets: Ints,
    order: Ints,
    partner_entries: Ints,
    residuals: Floats,
    prior_strengths: Floats,
    scratch: Floats,
) -> float:
    """Return the best leave-one-out reduction in squared error of the cross of two keys.

    Entry e of the first key has the rows `order[offsets[e]:offsets[e + 1]]`, and `residuals` are in that
    order. Entry 0 of either key is skipped. `scratch` [partner entries, 3] is zero before and after.
    """
    gains = np.zeros(len(prior_strengths))
    for entry in range(1, len(offsets) - 1):
        start = offsets[entry]
        end = offsets[entry + 1]
        for position in range(start, end):
            partner = partner_entries[order[position]]
            scratch[partner, 0] += 1
            scratch[partner, 1] += residuals[position]
            scratch[partner, 2] += residuals[position] ** 2
        is_dense = len(scratch) < end - start
        for position in range(len(scratch) if is_dense else end - start):
            partner = position if is_dense else partner_entries[order[start + position]]
            count = scratch[partner, 0]
            if partner and count > 2:  # two rows must remain when one is left out
                squared_sum = scratch[partner, 1] ** 2
                sum_of_squares = scratch[partner, 2]
                for index in range(len(gains)):
                    shrinkage = 1 / (count - 1 + prior_strengths[index])
                    variance_term = ((count - 2) * squared_sum + sum_of_squares) * shrinkage
                    gains[index] += shrinkage * (2 * (squared_sum - sum_of_squares) - variance_term)
            for column in range(3):
                scratch[partner, column] = 0
    best_gain = 0.0
    for gain in gains:
        best_gain = max(best_gain, gain)
    return best_gain


def compile_kernels() -> None:
    """Call each kernel on empty arrays of the types that it is used with."""
    indices = np.zeros(0, np.int32)
    offsets = np.zeros(1, np.int64)
    vector = np.zeros(0, np.float32)
    matrix = np.zeros((0, LANE_COUNT), np.float32)
    sum_by_entry(indices, indices, vector, matrix, matrix, matrix)
    subtract_by_entry(indices, matrix, matrix)
    sweep_terms(offsets, indices, vector, matrix, matrix, matrix, matrix, matrix)
    score_prior_strengths(vector, vector, vector, vector, vector)
    score_cross(offsets, indices, indices, vector, vector, np.zeros((0, 3)))
