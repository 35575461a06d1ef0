"""Cooperative cancellation of long computations."""

from collections.abc import Callable

CancelCallback = Callable[[], None]  # called often during training; it raises to cancel the work


def no_cancel() -> None:
    """Do nothing: the `CancelCallback` of work that always runs to completion."""
