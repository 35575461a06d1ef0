"""Losses on the test rows: their uncertainty, comparisons with reference models, and new identifiers."""

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.fitness.scorer import Scorer
from evonet.fitness.significance import SIGNIFICANCE_LEVEL, compute_gain_p_value
from evonet.fitness.table import TableEvaluator
from evonet.model.decision import Decision
from evonet.nets.sampling import sample_indices
from evonet.postprocessing.table.refit import RefitResult
from evonet.random_streams import FIXED_SEED, make_rng
from evonet.storage.summary import IdentifierSummary, LossSummary

_BOOTSTRAP_RESAMPLES = 100
_MAX_BOOTSTRAP_ROWS = 1000
_Z_95 = 1.96
_VALIDATION_SIGNIFICANCE_LEVEL = 0.001  # strict, because the network was selected on those rows
_MIN_NEW_IDENTIFIER_ROWS = 30
_MAX_SIMULATED_ROWS = 10_000


def compute_test_loss(
    scorer: Scorer, test_predictions: Floats, decision: Decision, groups: Ints | None = None
) -> tuple[float, float] | tuple[None, None]:
    """Return the test loss and the half width of its 95% bootstrap interval, or None without test rows.

    With `groups` [all rows], whole groups are resampled, because the rows of one are not independent.
    """
    if not len(scorer.test_rows):
        return None, None
    group_members = None if groups is None else _split_by_group(groups[scorer.test_rows])
    population_size = len(scorer.test_rows if group_members is None else group_members)
    resample_size = min(population_size, _MAX_BOOTSTRAP_ROWS)
    resamples = list(
        make_rng(FIXED_SEED).integers(population_size, size=(_BOOTSTRAP_RESAMPLES, resample_size))
    )
    if group_members is not None:
        resamples = [np.concatenate([group_members[index] for index in sample]) for sample in resamples]
    losses = [
        scorer.compute_loss(test_predictions[indices], scorer.test_rows[indices], decision)
        for indices in resamples
    ]
    margin = float(_Z_95 * np.std(losses) * np.sqrt(resample_size / population_size))
    return scorer.compute_loss(test_predictions, scorer.test_rows, decision), margin


def _split_by_group(groups: Ints) -> list[Ints]:
    """Return the indices of each distinct value of `groups`."""
    order = np.argsort(groups, kind="stable")
    return list(np.split(order, np.flatnonzero(np.diff(groups[order])) + 1))


def summarize_reference(
    scorer: Scorer, oof_predictions: Floats, test_predictions: Floats | None
) -> LossSummary:
    """Return the losses of a reference model, with its decision rule tuned on `oof_predictions`."""
    rows = scorer.validation_rows
    cv_loss = scorer.compute_loss(oof_predictions, rows)
    if test_predictions is None or not len(test_predictions):
        return LossSummary(cv_loss)
    decision = Decision(scorer.metric.tune_costs(scorer.y[rows], oof_predictions, scorer.weights[rows]))
    return LossSummary(cv_loss, scorer.compute_loss(test_predictions, scorer.test_rows, decision))


def compute_gains(scorer: Scorer, predictions: Floats, reference_predictions: Floats, rows: Ints) -> Floats:
    """Return each distinct row's weighted loss of `reference_predictions` minus that of `predictions`."""
    gains = scorer.compute_row_losses(reference_predictions, rows) - scorer.compute_row_losses(
        predictions, rows
    )
    return np.bincount(np.unique(rows, return_inverse=True)[1], scorer.metric_weights[rows] * gains).astype(
        float
    )


def is_better_than_baseline(scorer: Scorer, oof_predictions: Floats, test_predictions: Floats) -> bool | None:
    """Return whether the gain over the baseline is significant, or None without test rows.

    The test rows may be few, so any gain on them suffices if the out-of-fold gain is highly significant.
    """
    if not len(scorer.test_rows):
        return None

    def compute_baseline_gains(predictions: Floats, rows: Ints) -> Floats:
        return compute_gains(scorer, predictions, scorer.predict_baseline(len(rows)), rows)

    test_gains = compute_baseline_gains(test_predictions, scorer.test_rows)
    if test_gains.sum() <= 0:
        return False
    if compute_gain_p_value(test_gains) < SIGNIFICANCE_LEVEL:
        return True
    oof_gains = compute_baseline_gains(oof_predictions, scorer.validation_rows)
    return compute_gain_p_value(oof_gains) < _VALIDATION_SIGNIFICANCE_LEVEL


def summarize_identifiers(
    evaluator: TableEvaluator, holdout_fit: RefitResult, training_rows: Ints, decision: Decision
) -> list[IdentifierSummary]:
    """Return the test losses for known and for new values of each identifier that `holdout_fit` reads."""
    scorer = evaluator.scorer
    test_rows = scorer.test_rows
    predictions = holdout_fit.test_predictions
    if predictions is None or not len(test_rows):
        return []

    def compute_loss(outputs: Floats, rows: Ints) -> float | None:
        has_weight = scorer.metric_weights[rows].sum() > 0
        return scorer.compute_loss(outputs, rows, decision) if has_weight else None

    summaries = []
    for index in holdout_fit.network.input_indices:
        column = evaluator.schema.inputs[index]
        if not column.is_identifier:
            continue
        is_known = np.isin(evaluator.x[test_rows, index], np.unique(evaluator.x[training_rows, index]))
        new_row_count = int(np.count_nonzero(~is_known))
        is_simulated = new_row_count < _MIN_NEW_IDENTIFIER_ROWS
        if is_simulated:
            rows = test_rows[sample_indices(len(test_rows), _MAX_SIMULATED_ROWS, make_rng(FIXED_SEED))]
            x = evaluator.x[rows]
            x[:, index] = np.nan
            new_loss = compute_loss(evaluator.predict_values(holdout_fit.network, x), rows)
        else:
            new_loss = compute_loss(predictions[~is_known], test_rows[~is_known])
        summaries.append(
            IdentifierSummary(
                column=column.name,
                known_rows=len(test_rows) - new_row_count,
                known_loss=compute_loss(predictions[is_known], test_rows[is_known]),
                new_rows=new_row_count,
                new_loss=new_loss,
                simulated=is_simulated,
            )
        )
    return summaries
