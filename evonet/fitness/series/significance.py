"""Tests of whether a forecaster's advantage in the backtests exceeds the selection bias of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evonet.arrays import Floats
from evonet.fitness.metrics import compute_row_losses
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.significance import SIGNIFICANCE_LEVEL, compute_gain_p_value
from evonet.fitness.trial import TrialResult

_BLOCK_COUNT_RANGE = (6, 40)
_MIN_BLOCKS_AFTER_SEARCH = 11  # fewer cannot reach the level of the best of a whole search
_BEST_TRIAL_LEVEL = 0.001
_LENIENT_LEVEL = 0.12
_LARGE_IMPROVEMENT = 0.2  # a fraction of the loss, above which the lenient level applies
_SMOOTHING_MARGIN = 1.03  # a baseline with fitted parameters must beat the simple ones by this factor


class Improvement(NamedTuple):
    fraction: float  # of the reference's loss
    p_value: float


def select_fallback_baseline(
    evaluator: SeriesEvaluator,
    best_trial: TrialResult,
    initial_trials: Sequence[TrialResult],
    baselines: Mapping[str, TrialResult],
) -> str | None:
    """Return the name of the best baseline if it is to be saved, or None if `best_trial` is better.

    A long search finds spurious patterns in any random walk, so the naive forecast must be clearly beaten.
    The other baselines need less evidence: where they do well, a network does too.
    """
    naive = baselines["naive"]

    def beats_naive(result: TrialResult) -> bool:
        improvement = measure_improvement(evaluator, result, naive)
        is_large = improvement.fraction > _LARGE_IMPROVEMENT
        return improvement.p_value < (_LENIENT_LEVEL if is_large else SIGNIFICANCE_LEVEL)

    def get_adjusted_loss(name: str) -> float:
        result = baselines[name]
        return result.loss * (_SMOOTHING_MARGIN if "smoothing" in result.genome.values else 1)

    best_name = min(baselines, key=get_adjusted_loss)
    if best_trial.loss >= baselines[best_name].loss:
        return best_name
    if evaluator.is_panel:  # so many points leave little to chance
        return None
    significant_names = [name for name in ("seasonal_naive", "mean") if beats_naive(baselines[name])]
    reference_name = min(["naive", *significant_names], key=get_adjusted_loss)
    if reference_name == "seasonal_naive":  # it copies one season's noise, which a network can average out
        return None
    if reference_name == "mean":
        p_value = measure_improvement(evaluator, best_trial, baselines["mean"], bias_weight=0).p_value
        return None if p_value < _LENIENT_LEVEL else best_name
    if (
        _count_blocks(evaluator) >= _MIN_BLOCKS_AFTER_SEARCH
        and measure_improvement(evaluator, best_trial, naive).p_value <= _BEST_TRIAL_LEVEL
    ):
        return None
    best_initial = min(initial_trials, key=lambda result: result.loss * np.exp(result.optimism), default=None)
    return None if best_initial and beats_naive(best_initial) else best_name


def measure_improvement(
    evaluator: SeriesEvaluator, result: TrialResult, reference: TrialResult, bias_weight: float = 1.0
) -> Improvement:
    """Measure the improvement of `result` on `reference`, net of `bias_weight` times its selection bias.

    The errors of nearby forecasts are correlated, so losses are compared in blocks of about a horizon.
    """
    reference_losses = _compute_block_losses(evaluator, reference)
    gains = reference_losses - _compute_block_losses(evaluator, result) * np.exp(
        bias_weight * result.optimism
    )
    return Improvement(float(gains.mean() / (reference_losses.mean() or 1.0)), compute_gain_p_value(gains))


def _count_blocks(evaluator: SeriesEvaluator) -> int:
    return int(np.clip(evaluator.scorer.validation_row_count // evaluator.spec.horizon, *_BLOCK_COUNT_RANGE))


def _compute_block_losses(evaluator: SeriesEvaluator, result: TrialResult) -> Floats:
    """Classes are compared by log loss, because an error count is too coarse for one block."""
    scorer = evaluator.scorer
    outputs = scorer.calibrate(result.predictions)[0]
    periods = scorer.validation_rows
    blocks = np.array_split(np.argsort(periods, kind="stable"), min(_count_blocks(evaluator), len(periods)))
    if scorer.is_classification:
        return np.array(
            [compute_row_losses(scorer.y[periods[block]], outputs[block], True).mean() for block in blocks]
        )
    return np.array([scorer.compute_loss(outputs[block], periods[block]) for block in blocks])


def shrink_losses_to_consensus(
    evaluator: SeriesEvaluator, results: Sequence[TrialResult], consensus: Floats
) -> list[TrialResult]:
    """Move each loss halfway to that of `consensus` plus the trial's distance from `consensus`.

    A trial that overfits the backtests deviates from the ensemble of the others. A panel has too many
    points for that.
    """
    if evaluator.is_panel:
        return list(results)
    y = evaluator.scorer.y[evaluator.scorer.validation_rows]
    consensus_error = float(np.square(consensus - y).mean()) + 1e-12

    def compute_factor(outputs: Floats) -> float:
        error = np.square(outputs - y).mean()
        distance = np.square(outputs - consensus).mean()
        return float(((consensus_error + distance) / (error + 1e-12)) ** 0.25)

    return [replace(result, losses=(result.loss * compute_factor(result.predictions),)) for result in results]
