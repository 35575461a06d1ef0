"""Refitting an evaluated genome on more rows than its folds had."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.engine.context import RunContext
from evonet.errors import EvonetError, InputError
from evonet.fitness.penalty import Penalty
from evonet.fitness.table import Stage, TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.network import Network
from evonet.postprocessing.candidates import FittedCandidate, refit_first_eligible, update_size
from evonet.postprocessing.table.learning_curve import CurvePoint, LearningCurveRecorder
from evonet.postprocessing.table.synthetic import SyntheticDataSpec
from evonet.storage.file_names import FAILURE_LOG_FILE

STAGES: tuple[Stage, ...] = ("train_validation", "final")
_FINITE_CHECK_ROWS = 64
_MAX_REFIT_ATTEMPTS = 20
_OVERRUN_PENALTY = 0.01  # in log(loss), for each doubling of a fit's cost beyond its limit
# Beyond this multiple of its limit, a fit that cannot be shortened would overrun the time limit.
_MAX_COST_RATIO = 2.5
_UNAFFORDABLE_PENALTY = 100.0


@dataclass(frozen=True, eq=False)
class RefitResult:
    network: Network
    soft_targets: Floats | None = None  # its outputs on the synthetic rows, the held-out ones first
    test_predictions: Floats | None = None  # only if it was fitted without the test rows
    curve: tuple[CurvePoint, ...] = ()
    divergence: float = 0.0  # of a student from its teacher


type TableCandidate = FittedCandidate[RefitResult]


@dataclass(frozen=True)
class RefitTask:
    """Fits the genome of `result` on the rows of `stage`."""

    result: TrialResult
    stage: Stage
    cost_limit: float = math.inf  # limits only the training steps beyond those of the trial
    replica: int = 0  # selects the random initial weights
    synthetic_data: SyntheticDataSpec | None = None
    records_curve: bool = False
    time_limit: float = math.inf  # seconds; the learning rate schedule is shortened to meet it
    existing_fit: RefitResult | None = None  # if set, the task only labels the synthetic rows

    def scale_genome(self, evaluator: TableEvaluator) -> Genome:
        """Return the genome with its step count scaled by the row count, which keeps the epoch count."""
        genome = self.result.genome
        values = genome.values
        if "steps" not in values or genome.family != "mlp":
            return genome
        row_ratio = len(evaluator.get_train_rows(self.stage)) / len(evaluator.get_train_rows(0))
        step_ratio = min(row_ratio, max(1.0, self.cost_limit / evaluator.estimate_fit(genome).cost))
        return replace(genome, genes=tuple((values | {"steps": round(values["steps"] * step_ratio)}).items()))

    def estimate_cost(self, evaluator: TableEvaluator) -> float:
        """Return the cost of the fit and of its predictions for the synthetic and the test rows."""
        estimate = evaluator.estimate_fit(self.scale_genome(evaluator), self.stage)
        predicted_row_count = self.synthetic_data.row_count if self.synthetic_data else 0
        if self.existing_fit:
            return predicted_row_count * estimate.row_cost
        if self.stage == "train_validation":
            predicted_row_count += len(evaluator.scorer.test_rows)
        return estimate.cost + predicted_row_count * estimate.row_cost

    def __call__(self, evaluator: TableEvaluator, raise_if_cancelled: CancelCallback) -> RefitResult:
        fit = self.existing_fit or self._fit_network(evaluator, raise_if_cancelled)
        if not self.synthetic_data:
            return fit
        outputs = []
        for rows in self.synthetic_data.get_rows(evaluator):
            raise_if_cancelled()
            outputs.append(evaluator.predict_synthetic(fit.network, self.result.genome, self.stage, rows))
        return replace(fit, soft_targets=np.concatenate(outputs, dtype=np.float32))

    def _fit_network(self, evaluator: TableEvaluator, raise_if_cancelled: CancelCallback) -> RefitResult:
        deadline = time.monotonic() + self.time_limit
        genome = self.scale_genome(evaluator)
        recorder = LearningCurveRecorder(evaluator)
        on_step = recorder if self.records_curve else None
        network = evaluator.fit(
            genome, self.stage, raise_if_cancelled, self.replica, on_step, deadline=deadline
        )
        if self.result.calibration:
            network = self.result.calibration.merge_into(network)
        return build_refit_result(evaluator, network, self.stage, recorder.points)


def build_refit_result(
    evaluator: TableEvaluator, network: Network, stage: Stage, curve: Sequence[CurvePoint]
) -> RefitResult:
    """Return `network` as it will be saved, with its test predictions if `stage` excludes the test rows."""
    network = _round_lookups(network)
    if not np.isfinite(
        evaluator.predict(network, evaluator.get_train_rows(stage)[:_FINITE_CHECK_ROWS])
    ).all():
        raise FloatingPointError("the refitted network's predictions are not finite")
    test_predictions = None
    if stage == "train_validation":
        test_predictions = evaluator.predict(network, evaluator.scorer.test_rows)
    return RefitResult(network, test_predictions=test_predictions, curve=tuple(curve))


def _round_lookups(network: Network) -> Network:
    """Round the lookups' values to float16, far below their sampling error, which halves the model file."""
    max_value = np.finfo(np.float16).max
    lookups = tuple(
        replace(
            lookup, values=lookup.values.clip(-max_value, max_value).astype(np.float16).astype(np.float32)
        )
        for lookup in network.lookups
    )
    return replace(network, lookups=lookups)


def _get_overrun_penalty(evaluator: TableEvaluator, result: TrialResult, cost_limit: float) -> float:
    """Return the fitness that `result` must gain to justify a final fit that costs more than `cost_limit`."""
    cost_ratio = RefitTask(result, "final", 0).estimate_cost(evaluator) / cost_limit
    can_be_shortened = result.genome.family == "mlp" and "steps" in result.genome.values
    if cost_ratio > _MAX_COST_RATIO and not can_be_shortened:
        return _UNAFFORDABLE_PENALTY
    return _OVERRUN_PENALTY * math.log2(max(cost_ratio, 1))


def validate_candidate(
    evaluator: TableEvaluator, penalty: Penalty, candidate: TableCandidate
) -> TableCandidate | None:
    """Return `candidate` with the size of its final fit, or None if one of its fits is not eligible."""
    network = candidate.final_fit.network
    result = update_size(candidate.result, network, evaluator.head_parameter_count)
    if not penalty.is_eligible(result) or not network.input_indices:
        return None
    holdout_fit = candidate.holdout_fit
    if holdout_fit and holdout_fit.network.memorized_row_count and not penalty.allow_stored_rows:
        return None
    return replace(candidate, result=result)


def refit_best_network(
    context: RunContext[Any],
    evaluator: TableEvaluator,
    penalty: Penalty,
    results: Sequence[TrialResult],
    cost_limit: float = 0.0,
    time_limit: float = math.inf,
) -> TableCandidate:
    """Refit the fittest of `results` that is still eligible after its fit on all rows.

    A trial whose fit exceeds a nonzero `cost_limit` must be clearly fitter. A fit has `time_limit` seconds.
    """
    ranked = penalty.rank_eligible(results)
    if cost_limit:
        ranked.sort(
            key=lambda result: (
                penalty.get_fitness(result) + _get_overrun_penalty(evaluator, result, cost_limit)
            )
        )
    # The sizes of the networks that were not eligible, before or after their refit.
    rejected = [result for result in results if result.status == "complete"] if not ranked else []

    def create_tasks(result: TrialResult) -> list[RefitTask]:
        task = RefitTask(result, "final", cost_limit, time_limit=time_limit)
        return [replace(task, stage="train_validation", records_curve=True), task]

    def validate(candidate: TableCandidate) -> TableCandidate | None:
        network = candidate.final_fit.network
        rejected.append(update_size(candidate.result, network, evaluator.head_parameter_count))
        return validate_candidate(evaluator, penalty, candidate)

    if best := refit_first_eligible(context, ranked[:_MAX_REFIT_ATTEMPTS], create_tasks, validate):
        return best
    oversized = [
        result.parameters for result in rejected if result.parameters > (penalty.max_parameters or math.inf)
    ]
    if oversized:
        raise InputError(
            f"No network kept to --max-parameters; the smallest had {min(oversized)}. "
            "Raise it, or search longer."
        )
    if not penalty.allow_stored_rows and any(result.stored_rows for result in rejected):
        raise InputError(
            "Every network that was tried holds training rows. Search longer, or give --include-rows."
        )
    raise EvonetError(
        f"No candidate could be fitted on the whole table. The causes are in the run's {FAILURE_LOG_FILE}."
    )
