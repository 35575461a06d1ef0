"""The exceptions that executors raise."""

from evonet.errors import EvonetError, InputError

INVALID_TOKEN_MESSAGE = (
    "The Ray cluster at {address} needs its token, and the one here is wrong or missing. Copy the head's "
    "~/.ray/auth_token to this machine, or set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH. "
    "If its authentication is disabled, set RAY_AUTH_MODE=disabled."
)


class InfrastructureError(EvonetError):
    """A machine failure, such as a lost head node or a full disk. The run can be resumed."""


class ClusterConnectionError(InfrastructureError, InputError):
    """The cluster's address or token is wrong."""


class TaskCancelled(BaseException):
    """Raised inside a cancelled task. It is no `Exception`, so that no trainer catches it."""


class WorkerLostError(Exception):
    """A task's worker crashed or hung on every attempt."""
