"""The schema of `run.json`."""

from msgspec import Struct, field

# Of the whole directory, including the journal and the summary. Every key that format 2 adds has a default.
RUN_FORMAT_VERSION = 2


class RunMetadata(Struct, frozen=True):
    """The state that resuming needs besides the settings, the dataset and the journal."""

    kind: str
    source: str  # the table's source, without credentials
    fingerprint: str  # of the dataset
    max_in_flight: int | None = field(name="window")  # None until an executor has been opened
    planned_seconds: float = field(name="pace")  # the duration that the trials are sized for
    source_path: str | None = field(name="origin", default=None)  # absolute, if the source is a file
    settings_digest: str = field(name="choices", default="")  # of the options that trials depend on
    start_time: float = field(name="began", default=0.0)  # the run's clock when its budget was set
    is_finished: bool = field(name="finished", default=False)  # whether that budget is spent
    source_digest: str | None = None  # the SHA-256 of the source file
    initial_version: int = RUN_FORMAT_VERSION  # the format in which the run was started
    version: int = RUN_FORMAT_VERSION
