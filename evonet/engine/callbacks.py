"""The events that a run reports to its caller."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evonet.data.dataset import Dataset, Split
    from evonet.fitness.trial import TrialResult


@dataclass(frozen=True)
class Progress:
    trial_count: int
    elapsed: float  # seconds
    fraction_done: float
    best: TrialResult | None


class RunCallback:
    """Ignores every event, as a library should. The CLI's subclass prints them."""

    def on_dataset_ready(self, dataset: Dataset, split: Split) -> None:
        pass

    def log_message(self, text: str) -> None:
        pass

    def on_progress(self, progress: Progress) -> None:
        pass
