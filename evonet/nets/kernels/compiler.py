"""The Numba decorators that kernels are compiled with."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba

logger = logging.getLogger(__name__)

# Sums may be reordered, so that they vectorize. NaN and infinity keep their meaning: they reveal divergence.
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call, and cache the machine code on disk."""
    try:
        return cast(F, numba.njit(cache=True, no_cfunc_wrapper=True, **_FLAGS)(function))
    except RuntimeError as error:
        logger.debug("No cache directory is writable, so each process compiles for itself: %s", error)
        return cast(F, numba.njit(**_FLAGS)(function))


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Inline a large function into its one caller, so that it is optimized once instead of twice."""
    return cast(F, numba.njit(inline="always", **_FLAGS)(function))


def inner_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. Without a Python wrapper it compiles faster."""
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_FLAGS)(function))
