"""The cross-validation loop, with pruning."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Floats
from evonet.fitness.calibration import Calibration
from evonet.fitness.scorer import Scorer
from evonet.fitness.trial import Trial, TrialResult, TrialStatus


@dataclass(frozen=True, eq=False)
class CrossValidation:
    losses: tuple[float, ...]  # of the calibrated outputs, at each checkpoint reached
    outputs: Floats  # [validation rows of the evaluated folds, outputs]
    calibrated_outputs: Floats
    calibration: Calibration | None
    fold_count: int  # evaluated
    is_complete: bool

    @property
    def status(self) -> TrialStatus:
        return "complete" if self.is_complete else "stopped"


def cross_validate(
    scorer: Scorer, predict_fold: Callable[[int], Floats], pruning_thresholds: Sequence[float] = ()
) -> CrossValidation:
    """Score folds in order, until the loss at a checkpoint exceeds its entry in `pruning_thresholds`.

    `predict_fold(i)` trains a model and returns its outputs for `scorer.validation_folds[i]`.
    """
    fold_outputs: list[Floats] = []
    losses: list[float] = []
    for checkpoint_index, fold_count in enumerate(scorer.checkpoints):
        while len(fold_outputs) < fold_count:
            fold_outputs.append(predict_fold(len(fold_outputs)))
            if not np.isfinite(fold_outputs[-1]).all():
                raise FloatingPointError("the predictions are not finite")
        outputs = np.concatenate(fold_outputs)
        calibrated_outputs, calibration = scorer.calibrate(outputs)
        losses.append(scorer.compute_loss(calibrated_outputs, scorer.validation_rows[: len(outputs)]))
        if checkpoint_index < len(pruning_thresholds) and losses[-1] > pruning_thresholds[checkpoint_index]:
            break
    is_complete = len(fold_outputs) == len(scorer.validation_folds)
    return CrossValidation(
        tuple(losses), outputs, calibrated_outputs, calibration, len(fold_outputs), is_complete
    )


def evaluate_with_timing(
    trial: Trial, evaluate: Callable[[], TrialResult], get_failure_cost: Callable[[], float]
) -> TrialResult:
    """Return `evaluate()` with its duration. An exception gives a failed result, so the search continues."""
    start_time = time.perf_counter()
    try:
        result = evaluate()
    except Exception as error:
        result = trial.build_failed_result(error, get_failure_cost())
    return replace(result, seconds=time.perf_counter() - start_time)
