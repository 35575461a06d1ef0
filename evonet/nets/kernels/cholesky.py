"""LAPACK's solver for positive definite systems. SciPy's wrapper would hold the GIL throughout."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from evonet.arrays import Floats

_SOLVERS = {
    np.dtype(dtype): ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 8)(
        get_cython_function_address("scipy.linalg.cython_lapack", name)
    )
    for dtype, name in ((np.float32, "sposv"), (np.float64, "dposv"))
}


def solve_ridge(matrix: Floats, ridge: Floats | float, right_side: Floats) -> Floats:
    """Return (matrix + diag(ridge))⁻¹ right_side, adding jitter if rounding makes the sum indefinite."""
    solve = _SOLVERS[matrix.dtype]
    size = ctypes.byref(ctypes.c_int(len(matrix)))
    column_count = ctypes.byref(ctypes.c_int(right_side.shape[1]))
    status = ctypes.c_int(0)
    rounding_error = np.finfo(matrix.dtype).eps * float(np.trace(matrix))
    for jitter in (0, rounding_error, 100 * rounding_error):
        factor = np.array(matrix, order="C")
        factor.flat[:: len(matrix) + 1] += ridge + jitter
        solution = np.array(right_side, matrix.dtype, order="F")
        solve(
            b"L",
            size,
            column_count,
            factor.ctypes.data,
            size,
            solution.ctypes.data,
            size,
            ctypes.byref(status),
        )
        if status.value == 0:
            return solution
    raise np.linalg.LinAlgError("the least-squares system is singular")
