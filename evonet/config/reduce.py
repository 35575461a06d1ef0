"""The options of `evonet reduce`."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from evonet.config.options import NonNegativeFloat, declare_option
from evonet.config.settings import Settings

MAX_COMPONENTS = 256


@dataclass(frozen=True)
class ReduceOptions:
    components: Annotated[int, Meta(ge=1, le=MAX_COMPONENTS)] | None = declare_option(
        None, "The size of the bottleneck. Default: chosen under --penalty.", "Main"
    )
    penalty: NonNegativeFloat = declare_option(
        0.6, "The weight of the penalty on the component count. A lower one keeps more.", "Search"
    )


@dataclass(frozen=True)
class ReduceSettings(Settings):
    reduce: ReduceOptions = field(default_factory=ReduceOptions)
