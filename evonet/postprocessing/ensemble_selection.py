"""Ensemble selection from out-of-fold predictions (Caruana et al. 2004)."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from evonet.arrays import Floats
from evonet.fitness.penalty import Penalty
from evonet.fitness.scorer import Scorer
from evonet.fitness.trial import TrialResult
from evonet.nets.sampling import sample_indices
from evonet.nets.training.loss import ABSOLUTE_ERROR
from evonet.random_streams import Stream, make_rng

# About the initial population: its trials are diverse, and were not selected on the validation folds.
INITIAL_TRIAL_COUNT = 28
_BAG_COUNT = 10
_BAG_FRACTION = 0.5
_MIN_BAG_SIZE = 8
_SELECTIONS_PER_BAG = 8
# The selection scores about this many predictions in each step, on a row count within the range.
_SELECTION_ELEMENTS = 200_000
_SELECTION_ROW_RANGE = (6000, 30_000)
# At most this fraction of the bags holds only initial trials, and half as many at `_SMALL_TABLE_ROWS` rows.
_MAX_INITIAL_BAG_FRACTION = 0.7
_SMALL_TABLE_ROWS = 600


def select_ensemble_pool(
    penalty: Penalty,
    results: Sequence[TrialResult],
    initial_results: Iterable[TrialResult],
    *,
    get_group: Callable[[TrialResult], Hashable],
    count_per_group: int,
    max_log_loss_excess: float,
) -> list[TrialResult]:
    """Return `initial_results` and the `count_per_group` most accurate of each group of complete `results`.

    Results whose adjusted log loss exceeds the best by `max_log_loss_excess` or more are excluded.
    """
    ranked = sorted(results, key=penalty.get_adjusted_log_loss)
    groups: dict[Hashable, list[TrialResult]] = {}
    for result in ranked:
        groups.setdefault(get_group(result), []).append(result)
    pool = {result.number: result for result in initial_results}
    for group in groups.values():
        pool |= {result.number: result for result in group[:count_per_group]}
    threshold = penalty.get_adjusted_log_loss(ranked[0]) + max_log_loss_excess
    return [result for result in pool.values() if penalty.get_adjusted_log_loss(result) < threshold]


def compute_ensemble_weights(scorer: Scorer, results: Sequence[TrialResult], seed: int) -> Floats:
    """Return weights [results] by greedy selection with replacement, averaged over random bags of `results`.

    A long search on a small table overfits its folds. Bagging keeps a few overfitted trials from taking all
    the weight, and the fewer the rows, the more of the bags hold only initial trials.
    """
    rng = make_rng(seed, Stream.ENSEMBLE)
    max_row_count = int(np.clip(_SELECTION_ELEMENTS / len(results) / _BAG_FRACTION, *_SELECTION_ROW_RANGE))
    sampled = sample_indices(len(scorer.validation_rows), max_row_count, rng)
    rows = scorer.validation_rows[sampled]
    y = scorer.y[rows]
    row_weights = scorer.weights[rows] / scorer.weights[rows].sum()
    predictions = [result.predictions[sampled] for result in results]
    compute_element_losses = (
        None if scorer.metric.training_loss.allows_least_squares else scorer.metric.from_elements
    )
    # Each kind of term is linear in the members' predictions: the true class's probability, the prediction
    # itself, or its residual.
    if scorer.is_classification:
        terms = np.array([np.einsum("ij,ij->i", y, outputs) for outputs in predictions]) + np.float32(1e-6)
    else:
        offset = 0 if compute_element_losses else y
        terms = np.array([(outputs - offset).ravel() for outputs in predictions])
        row_weights = np.repeat(row_weights, y.shape[1])
    selection_bias = np.array([result.optimism for result in results])

    def compute_log_losses(mean_terms: Floats) -> Floats:
        if scorer.is_classification:
            return np.asarray(np.log(np.maximum(-np.log(mean_terms) @ row_weights, 0) + 1e-4))
        if compute_element_losses:
            return np.asarray(np.log(compute_element_losses(y.ravel(), mean_terms) @ row_weights + 1e-12))
        power = 1 if scorer.metric.training_loss == ABSOLUTE_ERROR else 2
        return np.asarray(np.log(np.abs(mean_terms) ** power @ row_weights + 1e-12) / power)

    initial_indices = np.flatnonzero([result.number < INITIAL_TRIAL_COUNT for result in results])
    initial_bag_count = _count_initial_bags(scorer.validation_row_count) if len(initial_indices) else 0
    selection_counts = np.zeros(len(results))
    for bag_index in range(_BAG_COUNT):
        candidates = initial_indices if bag_index < initial_bag_count else np.arange(len(results))
        bag_size = max(_MIN_BAG_SIZE, int(_BAG_FRACTION * len(candidates)))
        bag = candidates[sample_indices(len(candidates), bag_size, rng)]
        bag_terms = terms[bag]
        term_sum = np.zeros_like(terms[0])
        for size in range(1, _SELECTIONS_PER_BAG + 1):
            log_losses = compute_log_losses((term_sum + bag_terms) / size) + selection_bias[bag] / size
            selected = bag[np.argmin(log_losses)]
            term_sum += terms[selected]
            selection_counts[selected] += 1
    return np.asarray(selection_counts / selection_counts.sum())


def _count_initial_bags(row_count: int) -> int:
    return round(_BAG_COUNT * _MAX_INITIAL_BAG_FRACTION * _SMALL_TABLE_ROWS / (_SMALL_TABLE_ROWS + row_count))


def average_predictions(predictions: Sequence[Floats | None], weights: Sequence[float] | Floats) -> Floats:
    """Return the mean of `predictions` [members, rows, outputs], weighted by the normalized `weights`."""
    normalized_weights = np.asarray(weights, np.float32) / np.float32(sum(weights))
    return np.tensordot(normalized_weights, np.array(predictions), 1)
