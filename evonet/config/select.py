"""The options of `evonet select`."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from evonet.config.options import NonNegativeFloat, PositiveInt, declare_option
from evonet.config.settings import EvolvingSettings


@dataclass(frozen=True)
class SelectOptions:
    method: Literal["ga", "forward", "backward"] = declare_option(
        "ga", "A genetic algorithm, or one column at a time.", "Main", "ga|forward|backward"
    )
    penalty: NonNegativeFloat = declare_option(
        0.005, "The fraction of the loss that an input must save to be kept.", "Main"
    )
    smoothing: Annotated[float, Meta(ge=1e-3, le=1e3)] | None = declare_option(
        None, "One fixed kernel width, in standard deviations. Default: learned for each input.", "Search"
    )
    max_inputs: PositiveInt | None = declare_option(None, "The maximum number of columns to keep.", "Search")


@dataclass(frozen=True)
class SelectSettings(EvolvingSettings):
    select: SelectOptions = field(default_factory=SelectOptions)
