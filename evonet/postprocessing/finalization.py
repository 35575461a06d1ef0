"""The finalization sequence that tables and time series share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from evonet.engine.context import RunContext
from evonet.postprocessing.budget import ComputeBudget
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.decisions import DecisionConfig
from evonet.search.study import Study
from evonet.storage.result import RunResult


class Finalizer[Fit, Ensemble](ABC):
    """Turns the trials of a study into the models and the summary of a run.

    Every step leaves a result that can be saved, so a step that runs out of time only costs accuracy.
    `Fit` is the result type of one refit, and `Ensemble` the type of a fitted ensemble.
    """

    def __init__(self, context: RunContext[Any], study: Study) -> None:
        self._context = context
        self._study = study
        self._penalty = study.penalty
        self._max_front_size: int = context.settings.search.keep_networks
        self._decision_config = DecisionConfig.from_options(context.settings.decision, context.dataset.schema)

    def finalize(self, finalization_fraction: float) -> RunResult:
        """Fit the best network, the ensemble and the Pareto front in `finalization_fraction` of the run."""
        budget = ComputeBudget.from_study(self._context, self._study, finalization_fraction)
        best = self._fit_best(budget)
        ensemble = self._fit_ensemble(best, budget)
        best, alternatives = self._fit_front(best, ensemble, budget)
        front = sorted(
            [*alternatives, best], key=lambda candidate: self._penalty.get_complexity(candidate.result)
        )
        return self._build_result(best, ensemble, front[: self._max_front_size])

    def finalize_best_only(self) -> RunResult | None:
        """Refit only the best trial so far, as after an interrupt. Return None if there is none."""
        if self._study.best is None:
            return None
        best = self._fit_best(None)
        return self._build_result(best, None, [best])

    @abstractmethod
    def _fit_best(self, budget: ComputeBudget | None) -> FittedCandidate[Fit]:
        """Select and refit the best trial. Without a `budget`, train it no longer than its folds did."""

    @abstractmethod
    def _fit_ensemble(self, best: FittedCandidate[Fit], budget: ComputeBudget) -> Ensemble | None:
        """Select and refit the ensemble's members. Return None if `best` must serve as the ensemble."""

    @abstractmethod
    def _fit_front(
        self, best: FittedCandidate[Fit], ensemble: Ensemble | None, budget: ComputeBudget
    ) -> tuple[FittedCandidate[Fit], list[FittedCandidate[Fit]]]:
        """Return the best candidate, which a student of `ensemble` may replace, and the rest of the front."""

    @abstractmethod
    def _build_result(
        self, best: FittedCandidate[Fit], ensemble: Ensemble | None, front: Sequence[FittedCandidate[Fit]]
    ) -> RunResult:
        """Build and evaluate the models."""
