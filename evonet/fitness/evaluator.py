"""The interface between the engine and the code that trains and scores networks."""

from typing import Protocol

from evonet.data.schema import Schema
from evonet.fitness.scorer import Scorer
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.base import CostEstimate


class Evaluator(Protocol):
    """Scores genomes on one dataset. It is broadcast to each worker once, and threads share it."""

    def estimate(self, genome: Genome) -> CostEstimate:
        """Return the cost of a whole trial of `genome` and its parameter count, without training."""

    def evaluate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        """Train and score `trial.genome`. The result does not depend on the worker or the time."""


class SupervisedEvaluator(Evaluator, Protocol):
    """An evaluator that cross-validates predictions of a target."""

    @property
    def schema(self) -> Schema: ...

    @property
    def seed(self) -> int: ...

    @property
    def scorer(self) -> Scorer: ...

    @property
    def head_parameter_count(self) -> int:
        """The parameters that a saved model adds to its network's."""

    @property
    def checkpoint_row_counts(self) -> list[int]:
        """The effective number of validation rows behind each checkpoint at which pruning can occur."""
