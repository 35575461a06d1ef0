"""Fitness: the log of the loss plus a complexity penalty. Lower is better."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from evonet.config.settings import SearchOptions
from evonet.fitness.scorer import Scorer
from evonet.fitness.trial import TrialResult

INPUT_WEIGHT = 0.05  # the complexity of one input, relative to multiplying the parameter count by e
# At the default strength, e**10 times fewer parameters can cost at most 3% of the gain over the baseline.
_GAIN_WEIGHT = 0.3
# A gain within the noise keeps this many rows' worth of the strength, so that noise buys no parameters.
_NOISE_WEIGHT_ROWS = 200.0
_CLEAR_GAIN_ROWS = 20.0  # the relative gain times the effective row count at which half of that is left
_REGRESSION_FLOOR_FRACTION = 1e-4  # of the baseline's loss


@dataclass(frozen=True)
class Penalty:
    strength: float
    loss_floor: float  # losses below this are equivalent to zero
    row_count: int
    criterion: str = "size"
    is_classification: bool = False
    max_parameters: int | None = None
    allow_stored_rows: bool = False  # whether the best network may memorize training rows
    baseline_loss: float | None = None  # if set, the strength scales with a result's gain over it
    effective_row_count: float = math.inf  # 1 / the relative gain in loss that one validation row can give

    def get_adjusted_log_loss(self, result: TrialResult) -> float:
        """Return the log of the loss plus its selection bias: the fitness without the penalty."""
        return math.log(result.loss + self.loss_floor) + result.optimism

    def get_complexity(self, result: TrialResult) -> float:
        return math.log(max(result.parameters, 1)) + INPUT_WEIGHT * len(result.genome.inputs)

    def get_fitness(self, result: TrialResult) -> float:
        return self.get_adjusted_log_loss(result) + self._get_penalty(result)

    def _get_penalty(self, result: TrialResult) -> float:
        if self.criterion == "size":
            return self.strength * self._get_gain_factor(result) * self.get_complexity(result)
        if self.criterion == "units":
            return self.strength * (result.hidden_units + len(result.genome.inputs))
        # The information criteria, divided by twice the row count.
        parameters_per_row = result.parameters / self.row_count
        if self.criterion == "fpe":
            return 0.5 * math.log((1 + parameters_per_row) / max(1 - parameters_per_row, 1e-6))
        nats = parameters_per_row * (math.log(self.row_count) / 2 if self.criterion == "bic" else 1)
        return math.log1p(nats / (result.loss + self.loss_floor)) if self.is_classification else nats

    def _get_gain_factor(self, result: TrialResult) -> float:
        """Return the fraction of the strength that applies: complexity is priced against what it explains."""
        if self.baseline_loss is None:
            return 1.0
        relative_gain = max(0.0, self.baseline_loss - result.loss) / (result.loss + self.loss_floor)
        clarity = relative_gain * self.effective_row_count / _CLEAR_GAIN_ROWS
        noise_factor = _NOISE_WEIGHT_ROWS / self.effective_row_count / (1 + clarity * clarity)
        return min(1.0, _GAIN_WEIGHT * relative_gain + noise_factor)

    def is_eligible(self, result: TrialResult) -> bool:
        """Return whether `result` may be saved as the best network."""
        return (
            result.status == "complete"
            and result.parameters <= (self.max_parameters or math.inf)
            and (self.allow_stored_rows or not result.stored_rows)
        )

    def rank_eligible(self, results: Iterable[TrialResult]) -> list[TrialResult]:
        """Return the eligible `results`, the fittest first."""
        eligible = filter(self.is_eligible, results)
        return sorted(eligible, key=lambda result: (self.get_fitness(result), result.number))

    def get_pareto_front(self, results: Iterable[TrialResult]) -> list[TrialResult]:
        """Return the `results` with a lower loss than every simpler one, the simplest first."""
        get_loss = self.get_adjusted_log_loss
        pareto_front: list[TrialResult] = []
        for result in sorted(results, key=lambda r: (self.get_complexity(r), get_loss(r), r.number)):
            if not pareto_front or get_loss(result) < get_loss(pareto_front[-1]):
                pareto_front.append(result)
        return pareto_front


def build_penalty(
    scorer: Scorer, options: SearchOptions, *, include_rows: bool = False, scales_with_gain: bool = False
) -> Penalty:
    rows = scorer.validation_rows
    baseline = scorer.predict_baseline(len(rows))
    baseline_loss = scorer.compute_loss(baseline, rows)
    effective_row_count = float(scorer.validation_row_count)
    if scorer.is_classification:
        loss_floor = 1 / scorer.validation_row_count  # a gain of less than one row is not measurable
        effective_row_count *= min(1.0, float(-baseline[0] @ np.log(baseline[0] + 1e-12)) + loss_floor)
    else:
        loss_floor = _REGRESSION_FLOOR_FRACTION * baseline_loss + 1e-300
    return Penalty(
        strength=options.penalty,
        loss_floor=loss_floor,
        row_count=len(scorer.train_rows),
        criterion=options.criterion,
        is_classification=scorer.is_classification,
        max_parameters=options.max_parameters,
        # Only a user who asks for it gets a best network that contains training rows.
        allow_stored_rows=bool(options.nets) or include_rows,
        baseline_loss=baseline_loss if scales_with_gain else None,
        effective_row_count=effective_row_count,
    )
