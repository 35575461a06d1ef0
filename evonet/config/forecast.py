"""The options of a forecast search, and of training a forecaster."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from evonet.config.options import declare_option
from evonet.config.settings import SearchSettings
from evonet.config.train import TrainSettings
from evonet.errors import InputError

MAX_HORIZON = 2000
MAX_LAGS = 2000
_PANEL = "Time series"


@dataclass(frozen=True)
class SeriesOptions:
    horizon: Annotated[int, Meta(ge=1, le=MAX_HORIZON)] | None = declare_option(
        None, "Forecast this many steps ahead.", _PANEL, "STEPS"
    )
    time_column: str | None = declare_option(
        None, "The dates, or numbers such as years. Default: the date column, or row order.", _PANEL, "COLUMN"
    )
    series_column: tuple[str, ...] = declare_option(
        (), "A column that tells several series apart, such as a store or a product.", _PANEL, "COLUMN"
    )
    known: tuple[str, ...] = declare_option(
        (), "A column whose future values you will supply, such as a price.", _PANEL, "COLUMN"
    )
    frequency: str | None = declare_option(
        None,
        "The step: hourly, daily, weekdays, weekly, monthly, quarterly, yearly, 15min, 6h, ... or rows. "
        "Default: inferred.",
        _PANEL,
        "STEP",
    )
    season: tuple[int, ...] = declare_option(
        (),
        "Steps in a cycle, such as 24,168; 1 for none. Default: inferred.",
        _PANEL,
        "STEPS",
        comma_separated=True,
    )

    def __post_init__(self) -> None:
        if any(season < 1 for season in self.season):
            raise InputError("--season counts the steps in a cycle, such as 12. Give 1 for no season.")


@dataclass(frozen=True)
class ForecastSettings(SearchSettings):
    series: SeriesOptions = field(default_factory=SeriesOptions)


@dataclass(frozen=True)
class LagOptions:
    """The inputs of a forecaster that the user designs."""

    lags: Annotated[int, Meta(ge=1, le=MAX_LAGS)] | None = declare_option(
        None, "With --horizon: read this many past values of the target.", _PANEL, "N"
    )
    difference: tuple[int, ...] = declare_option(
        (), "Difference the target by these lags: 1, a season, or both.", _PANEL, "LAGS", comma_separated=True
    )
    transform: Literal["sqrt", "log"] | None = declare_option(
        None, "Forecast the square root or the logarithm of the target.", _PANEL, "sqrt|log"
    )
    strategy: Literal["recursive", "direct", "stepwise"] | None = declare_option(
        None, "recursive (default), direct or stepwise.", _PANEL, "NAME"
    )

    def __post_init__(self) -> None:
        seasons = [lag for lag in self.difference if lag != 1]
        if (
            len(seasons) > 1
            or self.difference.count(1) > 1
            or not all(1 < lag <= MAX_LAGS for lag in seasons)
        ):
            raise InputError("--difference takes 1, one season such as 12, or both, as in 1,12.")


@dataclass(frozen=True)
class TrainForecastSettings(TrainSettings):
    series: SeriesOptions = field(default_factory=SeriesOptions)
    design: LagOptions = field(default_factory=LagOptions)


type SeriesSettings = ForecastSettings | TrainForecastSettings
