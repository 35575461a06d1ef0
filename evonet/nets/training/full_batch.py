"""Full-batch optimizers: SciPy's line-search methods, and Levenberg-Marquardt."""

from itertools import count, pairwise

import numpy as np

from evonet.arrays import Floats
from evonet.nets.kernels.backprop import backpropagate
from evonet.nets.kernels.cholesky import solve_ridge
from evonet.nets.kernels.losses import FIRST_OUTPUT
from evonet.nets.training.objective import Objective
from evonet.nets.training.optimizer import IterationCallback, OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp

_GRADIENT_TOLERANCE = 1e-7
_INITIAL_DAMPING = 0.1
_MIN_DAMPING = 1e-7
_DAMPING_INCREASE = 4  # the factor after a rejected step
_DAMPING_DECREASE = 3  # the divisor after an accepted step
_MAX_STEP_ATTEMPTS = 12


def run_scipy_method(
    method: str,
    mlp: TrainableMlp,
    config: OptimizerConfig,
    rng: np.random.Generator,
    callback: IterationCallback | None,
) -> None:
    """Train `mlp` with SciPy's `method`: `L-BFGS-B`, `BFGS` or `CG`."""
    from scipy.optimize import Bounds, OptimizeResult, minimize  # slow to import, and not always needed

    objective = Objective(mlp, config.weight_decay)
    iterations = count(1)

    def report_iteration(intermediate_result: OptimizeResult) -> None:
        objective.set_parameters(intermediate_result.x)
        if callback and callback(next(iterations), intermediate_result.fun):
            raise StopIteration

    result = minimize(
        objective,
        objective.initial_point,
        jac=True,
        method=method,
        bounds=None
        if mlp.bounds is None
        else Bounds(*mlp.bounds[:, objective.trainable_indices].astype(float)),
        options={"maxiter": config.iterations, "gtol": _GRADIENT_TOLERANCE},
        callback=report_iteration if callback else None,
    )
    objective.set_parameters(result.x)


def run_levenberg_marquardt(
    mlp: TrainableMlp, config: OptimizerConfig, rng: np.random.Generator, callback: IterationCallback | None
) -> None:
    """Take damped Gauss-Newton steps on the squared error. `mlp` must have no embedding."""
    objective = Objective(mlp, config.weight_decay)
    damping = _INITIAL_DAMPING
    point = objective.initial_point
    loss, gradient = objective(point)
    for iteration in range(1, config.iterations + 1):
        curvature = _compute_gauss_newton_matrix(mlp)
        for _ in range(_MAX_STEP_ATTEMPTS):
            step = solve_ridge(curvature, objective.decays + damping, gradient[:, None])[:, 0]
            next_loss, next_gradient = objective(point - step)
            if next_loss < loss:
                break
            damping *= _DAMPING_INCREASE
        else:
            break
        point = point - step
        loss = next_loss
        gradient = next_gradient
        damping = max(damping / _DAMPING_DECREASE, _MIN_DAMPING)
        if callback and callback(iteration, loss):
            break
    objective.set_parameters(point)


def _compute_gauss_newton_matrix(mlp: TrainableMlp) -> Floats:
    """Return JᵀJ / rows. After a backward pass from one output, the workspace holds both factors of J."""
    arrays = mlp.arrays
    weight_count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(mlp.layer_sizes))
    total = np.zeros((weight_count, weight_count), np.float32)
    unused_gradient = np.empty_like(mlp.parameters)

    def get_layer_view(buffer: Floats, layer: int, row_count: int) -> Floats:
        padded = buffer[layer, : row_count * mlp.workspace.widths[layer]].reshape(row_count, -1)
        return padded[:, : mlp.layer_sizes[layer]]

    for output in range(arrays.y.shape[1]):
        workspace = mlp.workspace._replace(loss=FIRST_OUTPUT + output)
        for start in range(0, len(arrays.x), mlp.block_size):
            block = np.arange(start, min(start + mlp.block_size, len(arrays.x)))
            backpropagate(workspace, mlp.parameters, arrays, block, 1.0, 0, unused_gradient)
            columns = []
            for layer in range(len(mlp.layer_sizes) - 1):
                inputs = get_layer_view(workspace.values, layer, len(block))
                deltas = get_layer_view(workspace.deltas, layer + 1, len(block))
                columns += [(inputs[:, :, None] * deltas[:, None]).reshape(len(block), -1), deltas]
            jacobian = np.hstack(columns) / np.sqrt(arrays.sample_weights[block, None] * len(arrays.x))
            total += jacobian.T @ jacobian
    return total
