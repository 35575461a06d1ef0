"""The task that turns a trial of `reduce` into the fits that are saved."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evonet.arrays import Ints
from evonet.fitness.reduction import LOSS_FLOOR, FittedReducer, ReductionEvaluator
from evonet.genome.genome import Genome
from evonet.model.reduction import PCA_FAMILY
from evonet.nets.cancellation import CancelCallback

_MAX_REFINEMENT_FACTOR = 15  # times the trial's step count, for each of the two refinements


class FinalFits(NamedTuple):
    validation: FittedReducer  # without the last fold's validation rows
    holdout: FittedReducer  # without the test rows
    final: FittedReducer


@dataclass(frozen=True, eq=False)
class FinalFitsTask:
    """Repeats the trial's last fit, and continues from it on more and more rows.

    Training from new random weights could fold the manifold differently, and end much worse than the trial.
    """

    genome: Genome
    train_validation_rows: Ints
    final_rows: Ints
    refinement_cost: float  # of training longer on the fold, which is kept only if it validates better

    def __call__(self, evaluator: ReductionEvaluator, raise_if_cancelled: CancelCallback) -> FinalFits:
        fits = [evaluator.fit(self.genome, evaluator.folds[-1][0], raise_if_cancelled)]
        is_linear = self.genome.family == PCA_FAMILY
        if not is_linear and self.refinement_cost:
            fits[0] = self._refine_fit(evaluator, fits[0], raise_if_cancelled)
        for rows in (self.train_validation_rows, self.final_rows):
            fit = evaluator.fit(self.genome, rows, raise_if_cancelled, fits[-1])
            fits.append(
                fit if is_linear else self._select_fit(evaluator, evaluator.limit_rows(rows), fits[-1], fit)
            )
        return FinalFits(*fits)

    def _refine_fit(
        self, evaluator: ReductionEvaluator, fit: FittedReducer, raise_if_cancelled: CancelCallback
    ) -> FittedReducer:
        """Train longer, first with less weight on the noisy columns and then with the better weighting.

        With equal weights a network bends its manifold to follow a noisy column, at the precise ones' cost.
        """
        train_rows, validation_rows = evaluator.folds[-1]
        factor = min(
            _MAX_REFINEMENT_FACTOR, self.refinement_cost / 2 / evaluator.estimate_fit(self.genome).cost
        )
        genes = self.genome.values | {"steps": math.ceil(factor * self.genome.values["steps"])}
        longer_genome = replace(self.genome, genes=tuple(genes.items()))
        errors = evaluator.compute_feature_errors(fit, validation_rows) + LOSS_FLOOR
        weighted_fit = replace(fit, target_scales=np.sqrt(np.minimum(np.median(errors) / errors, 1)))
        weighted_fit = evaluator.fit(longer_genome, train_rows, raise_if_cancelled, weighted_fit)
        fit = self._select_fit(evaluator, validation_rows, fit, weighted_fit)
        longer_fit = evaluator.fit(longer_genome, train_rows, raise_if_cancelled, fit)
        return self._select_fit(evaluator, validation_rows, fit, longer_fit)

    def _select_fit(self, evaluator: ReductionEvaluator, rows: Ints, *fits: FittedReducer) -> FittedReducer:
        """Return the fit with the lowest product of the inference and reconstruction errors on `rows`."""
        return min(fits, key=lambda fit: math.prod(evaluator.compute_losses(self.genome, fit, rows)))
