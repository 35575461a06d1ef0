"""Compiles or loads the kernels before a run starts, so that this does not count against its time limit."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numba.core import event

from evonet.nets.families.parzen import predict_leave_one_out
from evonet.nets.inference import forward_float32
from evonet.nets.kernels import backfitting
from evonet.nets.training.architecture import Architecture
from evonet.nets.training.data import TrainingData
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

COMPILING_MESSAGE = (
    "Compiling kernels for this machine. This happens once, and does not count against the time limit."
)


class _FirstCompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._has_notified = False

    def on_start(self, _: Any) -> None:
        if not self._has_notified:
            self._has_notified = True
            self._callback()

    def on_end(self, _: Any) -> None:
        pass


def notify_on_compile(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context that calls `callback` once if a kernel is compiled inside it."""
    listener = _FirstCompileListener(callback)
    context: AbstractContextManager[Any] = event.install_listener("numba:compile", listener)
    return context


def compile_kernels(on_compile: Callable[[], None] = lambda: None) -> None:
    """Run every kernel of the search on a tiny input. Call `on_compile` if one is not in the cache."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((8, 2), np.float32)
    data = TrainingData(x, x.copy(), np.ones(8, np.float32), np.ones(2, bool), is_classification=False)
    with notify_on_compile(on_compile):
        mlp = TrainableMlp(data, Architecture((2,), ("tanh",), embedding_size=1), rng)
        for name in ("adamw", "lbfgs"):
            train_mlp(mlp, OPTIMIZERS[name], OptimizerConfig(iterations=1, batch_size=8), rng)
        forward_float32(mlp.build_layers(), x)
        predict_leave_one_out(data, np.ones(2, np.float32))
        backfitting.compile_kernels()
