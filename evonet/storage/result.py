"""Everything that a run produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evonet.fitness.trial import TrialResult
from evonet.model.model import Model
from evonet.storage.summary import RunSummary


@dataclass(frozen=True)
class RunResult:
    summary: RunSummary
    models: Mapping[str, Model]  # by file name in the run directory
    # Arrays that the report plots, such as `validation_rows` and the matching `validation_outputs`.
    report_arrays: Mapping[str, Any] = field(default_factory=dict)
    trial_results: tuple[TrialResult, ...] = ()  # ordered by trial number; set by the runner
