"""The options that select where trials run."""

import re
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from evonet.config.options import PositiveInt, declare_option
from evonet.errors import InputError


@dataclass(frozen=True)
class MachineOptions:
    workers: PositiveInt | None = declare_option(
        None, "Trials that run at once. Default: every usable core.", "Machines"
    )
    window: PositiveInt | None = declare_option(
        None,
        "Trials in flight; the result depends on it. Default: 12, or more with over 8 cores.",
        "Machines",
    )
    cluster: str | None = declare_option(None, "Run on Ray: local, auto or HOST:PORT.", "Machines", "WHERE")
    cluster_timeout: Annotated[float, Meta(ge=1)] = declare_option(
        20.0, "How long to wait for an unresponsive head or a free CPU.", "Machines", "SECONDS"
    )

    def __post_init__(self) -> None:
        if self.cluster not in (None, "local", "auto"):
            match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", self.cluster or "")
            if not match or not 0 < int(match[1]) < 2**16:
                raise InputError(
                    f"--cluster cannot be {self.cluster!r}. Give local, auto, or the head's HOST:PORT, "
                    "such as 10.0.0.1:6379. A dashboard's URL is for evonet submit --address."
                )

    @property
    def uses_existing_cluster(self) -> bool:
        """Whether the workers belong to a cluster that is already running."""
        return self.cluster not in (None, "local")
