"""Some or all members of an ensemble as the teacher of students."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evonet.arrays import Floats
from evonet.fitness.calibration import Calibration
from evonet.fitness.table import Stage
from evonet.postprocessing.ensemble_selection import average_predictions
from evonet.postprocessing.table.ensemble import EnsembleMember
from evonet.postprocessing.table.refit import STAGES
from evonet.postprocessing.table.student import SoftTargets
from evonet.postprocessing.table.synthetic import SyntheticDataSpec

_MIN_LABELED_WEIGHT = 0.7  # of the members that must have labeled a stage's synthetic rows


@dataclass(frozen=True, eq=False)
class Teacher:
    members: tuple[EnsembleMember, ...]
    oof_predictions: Floats
    soft_targets: Mapping[Stage, SoftTargets]

    @classmethod
    def from_members(
        cls,
        members: Sequence[EnsembleMember],
        synthetic_data: Mapping[Stage, SyntheticDataSpec],
        calibration: Calibration | None = None,
    ) -> Teacher | None:
        """Return the calibrated mean of `members`, or None if too few labeled the synthetic rows in time."""
        weights = [member.weight for member in members]

        def combine_outputs(outputs: Sequence[Floats | None], output_weights: Sequence[float]) -> Floats:
            mean = average_predictions(outputs, output_weights)
            return calibration.apply(mean) if calibration else mean

        soft_targets = {}
        for stage in STAGES:
            outputs: list[Floats] = []
            output_weights: list[float] = []
            for member in members:
                labels = [fit.soft_targets for fit in member.get_fits(stage) if fit.soft_targets is not None]
                outputs += labels
                output_weights += [member.weight / len(labels) for _ in labels]
            if sum(output_weights) <= _MIN_LABELED_WEIGHT * sum(weights):
                return None
            soft_targets[stage] = SoftTargets(synthetic_data[stage], combine_outputs(outputs, output_weights))
        oof_predictions = combine_outputs([member.result.predictions for member in members], weights)
        return cls(tuple(members), oof_predictions, soft_targets)

    @property
    def optimism(self) -> float:
        total_weight = sum(member.weight for member in self.members)
        return sum(member.weight * member.result.optimism for member in self.members) / total_weight
