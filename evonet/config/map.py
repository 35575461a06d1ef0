"""The options of `evonet map`."""

import math
import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from evonet.config.options import declare_option
from evonet.config.settings import Settings
from evonet.errors import InputError

MAX_MAP_NODES = 10_000


@dataclass(frozen=True)
class MapOptions:
    label: str | None = declare_option(
        None, "Label the units by this column, which is no input.", "Main", "COLUMN"
    )
    grid: str | None = declare_option(
        None, "Such as 12x8. Default: chosen by the errors.", "Main", "ROWSxCOLUMNS"
    )
    lvq: bool = declare_option(False, "Refine the units by LVQ, to separate the label's classes.", "Map")
    ordering_epochs: Annotated[int, Meta(ge=0, le=10_000)] = declare_option(
        5, "Epochs in which the neighbourhood shrinks to 1.", "Map"
    )
    tuning_epochs: Annotated[int, Meta(ge=1, le=10_000)] = declare_option(
        5, "Epochs in which it shrinks on to --radius.", "Map"
    )
    radius: Annotated[float, Meta(ge=0.1, le=100)] = declare_option(
        0.45, "The last neighbourhood, in units. Wider is smoother.", "Map"
    )
    scaling: Literal["standard", "minmax", "robust"] = declare_option(
        "standard", "standard, minmax or robust.", "Map", "NAME"
    )

    def __post_init__(self) -> None:
        if self.lvq and not self.label:
            raise InputError("--lvq needs class labels. Name their column with --label.")
        if self.grid_shape and not 2 <= math.prod(self.grid_shape) <= MAX_MAP_NODES:
            raise InputError(f"--grid {self.grid} must have from 2 to {MAX_MAP_NODES:,} units.")

    @property
    def grid_shape(self) -> tuple[int, int] | None:
        if self.grid is None:
            return None
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", self.grid)):
            raise InputError(f"--grid cannot be {self.grid!r}. Write rows and columns, such as 12x8.")
        return int(match[1]), int(match[2])


@dataclass(frozen=True)
class MapSettings(Settings):
    map: MapOptions = field(default_factory=MapOptions)
