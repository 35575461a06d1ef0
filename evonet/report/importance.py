"""Permutation importance: the loss with one input shuffled among the rows (Breiman 2001)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.fitness.metrics import METRICS, Metric
from evonet.model.model import Model
from evonet.random_streams import FIXED_SEED, make_rng
from evonet.report.sampling import estimate_row_budget, subsample_indices
from evonet.report.scored_rows import ScoredRows, compute_loss

_MAX_REPEATS = 20
_MIN_ROWS = 300
_MIN_SCREENING_ROWS = 4
_SCREENING_SECONDS = 0.15


def compute_permuted_losses(
    model: Model,
    metric: Metric,
    x: Floats,
    documents: Documents | None,
    rows: ScoredRows,
    inputs: Sequence[int],
    repeat_count: int,
) -> Floats:
    """Return the mean loss [inputs] over `repeat_count` shuffles of each of `inputs`; NaN if undefined."""
    rng = make_rng(FIXED_SEED)
    losses = np.zeros(len(inputs))
    shuffled = x.copy()
    for _ in range(repeat_count):
        permutation = rng.permutation(len(x))
        for position, index in enumerate(inputs):
            shuffled[:, index] = x[permutation, index]
            loss = compute_loss(model, metric, replace(rows, outputs=model.predict(shuffled, documents)))
            losses[position] += np.nan if loss is None else loss
            shuffled[:, index] = x[:, index]
    return losses / repeat_count


def measure_loss_ratios(
    model: Model,
    metric: Metric,
    x: Floats,
    documents: Documents | None,
    rows: ScoredRows,
    inputs: Sequence[int],
    seconds: float,
) -> dict[int, float]:
    """Return the permuted over the original loss for each of `inputs`, within about `seconds`."""
    row_budget = max(_MIN_ROWS, estimate_row_budget(model, seconds) // len(inputs))
    indices = subsample_indices(len(x), row_budget)
    rows = rows.select(indices)
    repeat_count = min(_MAX_REPEATS, row_budget // len(indices))
    losses = compute_permuted_losses(model, metric, x[indices], documents, rows, inputs, repeat_count)
    epsilon = np.finfo(float).eps  # a perfect model has a loss of 0
    ratios = (losses + epsilon) / ((compute_loss(model, metric, rows) or 0.0) + epsilon)
    return dict(zip(inputs, np.nan_to_num(ratios, nan=1.0).tolist(), strict=True))


def screen_inputs(model: Model, x: Floats, documents: Documents | None, max_count: int) -> list[int]:
    """Return the `max_count` inputs whose shuffling moves the outputs most. That takes few rows."""
    input_count = x.shape[1]
    if input_count <= max_count:
        return list(range(input_count))
    row_count = max(_MIN_SCREENING_ROWS, estimate_row_budget(model, _SCREENING_SECONDS) // input_count)
    sample = x[subsample_indices(len(x), row_count)]
    donors = x[make_rng(FIXED_SEED).integers(len(x), size=len(sample))]
    outputs = model.predict(sample, documents)
    scales = 1.0 if model.schema.classes else np.maximum(outputs.std(axis=0), np.finfo(float).tiny)
    changes = np.empty(input_count)
    for index in range(input_count):
        shuffled = sample.copy()
        shuffled[:, index] = donors[:, index]
        changes[index] = (np.abs(model.predict(shuffled, documents) - outputs) / scales).sum()
    return list(np.argsort(-changes, kind="stable")[:max_count].tolist())


def get_importance_metric(metric: Metric) -> Metric:
    """Return `metric`, or the log loss in place of a count of errors, which is too noisy to rank inputs."""
    return METRICS["log_loss"] if metric.from_confusion else metric
