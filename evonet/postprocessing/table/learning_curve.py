"""The learning curve of a refit, for the report."""

import math
from typing import NamedTuple

import numpy as np

from evonet.arrays import Ints
from evonet.fitness.table import TableEvaluator
from evonet.nets.network import Network

_MAX_ROWS = 500


class CurvePoint(NamedTuple):
    """The log loss, or a regression's metric, at one training step and before calibration."""

    step: int
    training_loss: float
    held_out_loss: float | None


class LearningCurveRecorder:
    """A training callback. The loss on the test rows is only displayed, and decides nothing."""

    def __init__(self, evaluator: TableEvaluator) -> None:
        self.points: list[CurvePoint] = []
        self._evaluator = evaluator

    def __call__(self, step: int, network: Network) -> None:
        training_loss = self._compute_loss(network, self._evaluator.get_train_rows("train_validation"))
        test_loss = self._compute_loss(network, self._evaluator.scorer.test_rows)
        self.points.append(CurvePoint(step, training_loss or 0.0, test_loss))

    def _compute_loss(self, network: Network, rows: Ints) -> float | None:
        scorer = self._evaluator.scorer
        rows = rows[:: 1 + len(rows) // _MAX_ROWS]
        if not len(rows):
            return None
        row_losses = scorer.compute_row_losses(self._evaluator.predict(network, rows), rows)
        mean_loss = float(np.average(row_losses, weights=scorer.metric_weights[rows]))
        return math.sqrt(mean_loss) if scorer.metric.is_root else mean_loss
