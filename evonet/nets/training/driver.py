"""The registry of optimizers, and the one entry point that trains an MLP with any of them."""

from functools import partial

import numpy as np

from evonet.nets.training import classic_optimizers as classic
from evonet.nets.training.adamw import run_adamw
from evonet.nets.training.full_batch import run_levenberg_marquardt, run_scipy_method
from evonet.nets.training.optimizer import IterationCallback, Optimizer, OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_MINIBATCH_GENES = {"epochs": 200, "batch": 16, "rate": None, "decay": 0.0}
_ADAMW_GENES = _MINIBATCH_GENES | {"batch": 64, "decay": 0.02}
FULL_BATCH_GENES = {"epochs": 500, "decay": 0.0}
_LOCAL_RULE_GENES = FULL_BATCH_GENES | {"epochs": 1000, "rate": None}

OPTIMIZERS = {
    "adamw": Optimizer(run_adamw, _ADAMW_GENES, supports_bounds=True),
    "muon": Optimizer(partial(run_adamw, uses_muon=True), _ADAMW_GENES),
    "backprop": Optimizer(
        classic.run_backprop,
        _MINIBATCH_GENES | {"final_rate": None, "momentum": 0.9, "presentation": "shuffled"},
        compile_kernels=classic.compile_backprop_kernel,
    ),
    "cg": Optimizer(partial(run_scipy_method, "CG"), FULL_BATCH_GENES),
    "bfgs": Optimizer(partial(run_scipy_method, "BFGS"), FULL_BATCH_GENES, max_weight_count=3000),
    "lbfgs": Optimizer(partial(run_scipy_method, "L-BFGS-B"), FULL_BATCH_GENES, supports_bounds=True),
    "lm": Optimizer(run_levenberg_marquardt, FULL_BATCH_GENES | {"epochs": 100}, max_weight_count=5000),
    "quickprop": Optimizer(partial(classic.run_local_rule, classic.Quickprop), _LOCAL_RULE_GENES),
    "delta-bar-delta": Optimizer(partial(classic.run_local_rule, classic.DeltaBarDelta), _LOCAL_RULE_GENES),
}


def train_mlp(
    mlp: TrainableMlp,
    optimizer: Optimizer,
    config: OptimizerConfig,
    rng: np.random.Generator,
    callback: IterationCallback | None = None,
) -> None:
    """Train `mlp` in place. `callback` runs every `config.callback_interval` iterations and after the last.

    Raises FloatingPointError or LinAlgError if training diverges.
    """
    if mlp.bounds is not None and not optimizer.supports_bounds:
        raise ValueError("`mlp` has monotonic constraints, but `optimizer` does not support bounds")
    if callback is None:
        optimizer.run(mlp, config, rng, None)
        return
    last_reported = 0

    def report_if_due(iteration: int, loss: float) -> bool | None:
        nonlocal last_reported
        if iteration < min(last_reported + config.callback_interval, config.iterations):
            return False
        last_reported = iteration
        return callback(iteration, loss)

    optimizer.run(mlp, config, rng, report_if_due)
