"""The ensemble of a table: its members, their calibration, and its out-of-fold and test predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evonet.arrays import Floats
from evonet.fitness.calibration import Calibration
from evonet.fitness.scorer import Scorer
from evonet.fitness.table import Stage
from evonet.fitness.trial import TrialResult
from evonet.postprocessing.ensemble_selection import average_predictions
from evonet.postprocessing.table.divergence import LossEstimator
from evonet.postprocessing.table.ensemble_plan import EnsemblePlan
from evonet.postprocessing.table.refit import RefitResult, TableCandidate

_CALIBRATION_PRIOR_STRENGTH = 10  # the members are already calibrated
_BEST_NETWORK_WEIGHTS = (0.15, 0.3, 0.5, 0.7, 0.85)


@dataclass(frozen=True, eq=False)
class EnsembleMember:
    """The fits of one genome, which share `weight`. For a student, `result` has its teacher's predictions."""

    result: TrialResult
    weight: float
    holdout_fits: tuple[RefitResult, ...]
    final_fits: tuple[RefitResult, ...]  # empty if none finished in time

    @classmethod
    def from_candidate(cls, candidate: TableCandidate, weight: float) -> EnsembleMember:
        assert candidate.holdout_fit
        return cls(candidate.result, weight, (candidate.holdout_fit,), (candidate.final_fit,))

    @property
    def saved_fits(self) -> tuple[RefitResult, ...]:
        return self.final_fits or self.holdout_fits

    @property
    def has_memorized_rows(self) -> bool:
        return any(fit.network.memorized_row_count for fit in self.saved_fits)

    def get_fits(self, stage: Stage) -> tuple[RefitResult, ...]:
        return self.final_fits if stage == "final" else self.holdout_fits


@dataclass(frozen=True, eq=False)
class TableEnsemble:
    members: tuple[EnsembleMember, ...]  # their weights add up to 1
    calibration: Calibration | None
    oof_predictions: Floats
    cv_loss: float  # an estimate if `is_estimated`

    @classmethod
    def from_members(cls, scorer: Scorer, members: Sequence[EnsembleMember]) -> TableEnsemble:
        """Normalize the weights of `members`, and calibrate their mean."""
        total_weight = sum(member.weight for member in members)
        members = [replace(member, weight=member.weight / total_weight) for member in members]
        mean = average_predictions(
            [member.result.predictions for member in members], [member.weight for member in members]
        )
        oof_predictions, calibration = scorer.calibrate(mean, _CALIBRATION_PRIOR_STRENGTH)
        # The students' deviations from their teachers are taken to be independent.
        divergence = sum(member.weight**2 * member.holdout_fits[0].divergence for member in members)
        cv_loss = LossEstimator(scorer, oof_predictions).estimate_loss(divergence)
        return cls(tuple(members), calibration, oof_predictions, cv_loss)

    @classmethod
    def from_candidate(cls, candidate: TableCandidate) -> TableEnsemble:
        """Return the ensemble whose only member is `candidate`."""
        member = EnsembleMember.from_candidate(candidate, 1.0)
        return cls((member,), None, candidate.result.predictions, candidate.result.loss)

    @property
    def is_estimated(self) -> bool:
        return any(member.result.distilled for member in self.members)

    @property
    def weighted_fits(self) -> list[tuple[RefitResult, float]]:
        """The fits to save, each with its weight."""
        return [
            (fit, float(member.weight / len(member.saved_fits)))
            for member in self.members
            for fit in member.saved_fits
        ]

    def predict_test_rows(self) -> Floats:
        """Return the calibrated mean of the holdout fits' test predictions."""
        fits = [(fit, member) for member in self.members for fit in member.holdout_fits]
        mean = average_predictions(
            [fit.test_predictions for fit, _ in fits],
            [member.weight / len(member.holdout_fits) for _, member in fits],
        )
        return self.calibration.apply(mean) if self.calibration else mean


def collect_members(plan: EnsemblePlan, fits: Sequence[RefitResult | None]) -> list[EnsembleMember]:
    """Group `fits`, the results of `plan.tasks`, by member. A member without a holdout fit is dropped."""
    finished: dict[tuple[int, Stage], list[RefitResult]] = {}
    for task, fit in zip(plan.tasks, fits, strict=True):
        if available_fit := fit or task.existing_fit:
            finished.setdefault((task.result.number, task.stage), []).append(available_fit)
    return [
        EnsembleMember(result, weight, tuple(holdout_fits), tuple(finished.get((result.number, "final"), ())))
        for result, weight in zip(plan.members, plan.weights, strict=True)
        if (holdout_fits := finished.get((result.number, "train_validation")))
    ]


def blend_with_best(scorer: Scorer, ensemble: TableEnsemble, best: TableCandidate) -> TableEnsemble:
    """Give `best` a weight with which the ensemble's cross-validated loss is no higher than its own.

    Part of a trial's lead is selection bias, so it gets the smallest such weight. A student has none, and
    gets the weight with the lowest loss: it carries what the members with training rows knew.
    """
    if ensemble.cv_loss <= best.result.loss and not (best.result.distilled and ensemble.is_estimated):
        return ensemble
    blends = [ensemble, *(_add_member(scorer, ensemble, best, weight) for weight in _BEST_NETWORK_WEIGHTS)]
    if best.result.distilled:
        blends.sort(key=lambda blend: blend.cv_loss)
    sufficient_blends = (blend for blend in blends if blend.cv_loss <= best.result.loss)
    return next(sufficient_blends, TableEnsemble.from_candidate(best))


def _add_member(
    scorer: Scorer, ensemble: TableEnsemble, candidate: TableCandidate, weight: float
) -> TableEnsemble:
    members = {
        member.result.number: replace(member, weight=(1 - weight) * member.weight)
        for member in ensemble.members
    }
    member = members.get(candidate.result.number) or EnsembleMember.from_candidate(candidate, 0.0)
    members[candidate.result.number] = replace(member, weight=member.weight + weight)
    return TableEnsemble.from_members(scorer, list(members.values()))
