"""How far a student is from its teacher, and the loss that this implies."""

import math

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.fitness.scorer import Scorer
from evonet.nets.training.loss import LossKind

_MIN_OUTPUT = 1e-7  # of a probability, or of a scaled amount under a log link


def compute_divergence(scorer: Scorer, outputs: Floats, targets: Floats, rows: Ints) -> float:
    """Return the mean divergence of `outputs` from `targets`, both [len(rows), outputs] and encoded.

    It is the KL divergence, the deviance or the squared error. These are Bregman divergences, so a student's
    divergence from the observed targets is about its teacher's plus its own from the teacher.
    """
    loss_kind = scorer.metric.training_loss.kind
    if scorer.is_classification:
        divergences = (targets * np.log((targets + _MIN_OUTPUT) / (outputs + _MIN_OUTPUT))).sum(axis=1)
    elif loss_kind == LossKind.TWEEDIE:
        divergences = scorer.metric.compute_row_losses(
            targets.astype(float), np.maximum(outputs, _MIN_OUTPUT)
        )
    elif loss_kind == LossKind.RELATIVE:
        divergences = np.square(np.log((targets + _MIN_OUTPUT) / (outputs + _MIN_OUTPUT))).mean(axis=1)
    else:
        divergences = np.square(scorer.targets.clip(outputs) - scorer.targets.clip(targets)).mean(axis=1)
    return float(np.average(divergences, weights=scorer.weights[rows]))


class LossEstimator:
    """Estimates the loss of networks that imitate the model with `oof_predictions`.

    That model saw every fold, so they have no out-of-fold predictions of their own.
    """

    def __init__(self, scorer: Scorer, oof_predictions: Floats) -> None:
        rows = scorer.validation_rows
        self._loss = scorer.compute_loss(oof_predictions, rows)
        self._divergence = compute_divergence(scorer, oof_predictions, scorer.y[rows], rows) + 1e-12
        self._is_linear = scorer.is_classification or scorer.metric.training_loss.kind == LossKind.TWEEDIE

    def compute_loss_ratio(self, divergence: float) -> float:
        """Return the ratio of the losses of a network with this `divergence` and of the imitated model."""
        ratio = 1 + max(divergence, 0.0) / self._divergence
        return ratio if self._is_linear else math.sqrt(ratio)

    def estimate_loss(self, divergence: float) -> float:
        return self._loss * self.compute_loss_ratio(divergence)
