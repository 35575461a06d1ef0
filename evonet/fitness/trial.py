"""A trial, which is a genome to evaluate, and its result."""

from dataclasses import dataclass, field
from traceback import format_exception
from typing import TYPE_CHECKING, Any, Literal

from evonet.fitness.calibration import Calibration
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback

if TYPE_CHECKING:
    from evonet.fitness.evaluator import Evaluator

type TrialStatus = Literal["complete", "stopped", "failed"]  # "stopped" is the stored name for pruned


@dataclass(frozen=True)
class TrialResult:
    """The result of a trial. `evonet.trials` returns these, so the field names are public."""

    number: int
    genome: Genome
    status: TrialStatus
    losses: tuple[float, ...] = ()  # at each checkpoint reached; the last of a complete trial is its score
    description: str = ""
    parameters: int = 0  # parameter count of the network as it would be saved
    hidden_units: int = 0
    stored_rows: int = 0  # training rows that the network memorizes
    optimism: float = 0.0  # selection bias of the log of the loss, from the choice of inputs
    calibration: Calibration | None = None
    cost: float = 0.0  # estimated, in seconds on one core
    seconds: float = field(default=0.0, compare=False)  # measured duration
    elapsed: float = field(default=0.0, compare=False)  # the run's clock when the trial ended
    error: str = ""
    fitness: float | None = field(default=None, compare=False)  # None unless eligible as the best network
    distilled: bool = False  # if so, `loss` is an estimate and `predictions` are the teacher's
    # Out-of-fold predictions [validation rows, outputs] of a complete trial.
    predictions: Any = field(default=None, compare=False, repr=False)
    traceback: str = field(default="", compare=False, repr=False)  # of a failed trial, for the failure log

    @property
    def loss(self) -> float:
        return self.losses[-1]


@dataclass(frozen=True)
class Trial:
    """The task of evaluating `genome` on a worker."""

    number: int
    genome: Genome
    pruning_thresholds: tuple[float, ...] = ()  # it is pruned at the first checkpoint with a higher loss

    def __call__(self, evaluator: Evaluator, raise_if_cancelled: CancelCallback) -> TrialResult:
        return evaluator.evaluate(self, raise_if_cancelled)

    def build_failed_result(self, error: Exception, cost: float = 0.0) -> TrialResult:
        message = f"{type(error).__name__}: {error}"
        traceback = "".join(format_exception(error))
        return TrialResult(self.number, self.genome, "failed", cost=cost, error=message, traceback=traceback)
