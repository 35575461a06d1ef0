"""The schema of `summary.json`.

The field names are the stored keys and the attributes of an estimator's `summary_`. Do not rename them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from evonet.data.diagnostics import Diagnostic
from evonet.storage.details import encode_details
from evonet.storage.metadata import RUN_FORMAT_VERSION


@dataclass(frozen=True)
class LossSummary:
    cv_loss: float | None = None
    test_loss: float | None = None


@dataclass(frozen=True)
class ModelSummary:
    """A saved model. Its test loss is that of the fit without the test rows."""

    family: str
    description: str
    inputs: tuple[str, ...]
    parameters: int
    cv_loss: float | None
    test_loss: float | None = None
    test_margin: float | None = None  # the half-width of the test loss's 95% confidence interval
    estimated: bool = False  # whether `cv_loss` is an estimate, as it is for a distilled network
    stored_rows: int = 0
    file: str | None = None  # relative to the run directory
    training_rows: int | None = None  # the rows that the saved model was fitted on; None in format 1
    test_coverage: float | None = None  # of its prediction intervals, on the test rows
    crosses: tuple[str, ...] = ()  # the names of its column crosses
    terms: tuple[str, ...] = ()  # its strongest text terms


@dataclass(frozen=True)
class IdentifierSummary:
    """The best network's test losses on rows with a known and with a new value of an identifier column."""

    column: str
    known_rows: int
    known_loss: float | None
    new_rows: int
    new_loss: float | None
    simulated: bool  # whether `new_loss` is that of all test rows with the identifier hidden


@dataclass(frozen=True)
class RunSummary:
    task: str
    metric: str
    targets: tuple[str, ...]
    best: ModelSummary
    baseline: LossSummary = LossSummary()
    linear: LossSummary | None = None
    ensemble: ModelSummary | None = None
    beats_baseline: bool | None = None  # None without test rows
    front: tuple[ModelSummary, ...] = ()  # the Pareto front, from the simplest model
    dropped: tuple[str, ...] = ()  # usable columns that the best network does not read
    rows: Mapping[str, int] = field(default_factory=dict)  # row counts: "development", "test", "final"
    curve: tuple[tuple[int, float, float | None], ...] = ()  # step, training loss, held-out loss
    details: Mapping[str, Any] = field(default_factory=dict)  # one of the schemas in `details.py`, encoded
    notes: tuple[Diagnostic, ...] = ()
    positive_class: str | None = None  # of two classes
    identifiers: tuple[IdentifierSummary, ...] = ()
    # The runner sets the remaining fields.
    kind: str = "search"
    status: Literal["finished", "interrupted"] = "finished"
    trials: int = 0
    failed_trials: int = 0
    seconds: float = 0.0
    version: int = RUN_FORMAT_VERSION

    def get_details[T: msgspec.Struct](self, schema: type[T]) -> T:
        """Decode `details` with `schema`, the details class of this kind of run."""
        return msgspec.convert(self.details, schema)

    def with_details(self, details: msgspec.Struct) -> RunSummary:
        """Return a copy that holds `details`."""
        return replace(self, details=encode_details(details))
