"""The part of a model that makes it a forecaster."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.schema import Column
from evonet.data.series.frequency import Frequency
from evonet.model.lag_transform import LagTransform, get_window_periods


@dataclass(frozen=True)
class PredictionIntervals:
    """An interval runs from prediction - lower_widths[step] * spread to prediction + widths[step] * spread.

    spread = (level_weight * level + volatility_weight * volatility + offset) ** power. The level is the
    absolute forecast of the step, or its mean over the horizon. The volatility is the mean absolute change
    of the target over `volatility_lag` periods, in the last `volatility_length`.

    Without `lower_widths`, as in model format 1, the interval is symmetric, and is shifted up where it would
    cross the floor.
    """

    coverage: float = 0.0
    widths: tuple[float, ...] = ()
    power: float = 0.0  # 0, 0.5 or 1
    offset: float = 0.0
    lower_widths: tuple[float, ...] = ()
    level_weight: float = 1.0
    volatility_weight: float = 0.0
    volatility_length: int = 0
    volatility_lag: int = 1
    is_level_per_step: bool = False

    @property
    def lookback(self) -> int:
        return self.volatility_length + self.volatility_lag if self.volatility_length else 0

    def compute_volatility(self, target: Floats, origins: Ints, offsets: Ints) -> Floats:
        """Return the volatility at `origins` of the stacked, forward-filled `target`."""
        if not self.volatility_length:
            return np.zeros(len(origins))
        windows = target[get_window_periods(origins, np.arange(1 - self.lookback, 1), offsets)]
        changes = windows[:, self.volatility_lag :] - windows[:, : -self.volatility_lag]
        return np.asarray(np.abs(changes).mean(axis=1))

    def compute_spread(self, levels: Floats, volatility: Floats) -> Floats:
        base = self.level_weight * levels + self.volatility_weight * volatility + self.offset
        return np.asarray(base**self.power)

    def compute_bounds(self, forecasts: Floats, floors: Floats, volatility: Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of `forecasts` [origins, horizon]. Other arrays are [origins]."""
        levels = np.abs(forecasts)
        if not self.is_level_per_step:
            levels = levels.mean(axis=1, keepdims=True)
        spread = self.compute_spread(levels, volatility[:, None])
        lower = np.maximum(forecasts - np.array(self.lower_widths or self.widths) * spread, floors[:, None])
        margins = np.array(self.widths) * spread
        return lower, forecasts + margins if self.lower_widths else lower + 2 * margins


@dataclass(frozen=True, eq=False)
class SeriesPipeline:
    """The model's first input is its target. Per-input tuples are in schema order."""

    horizon: int
    frequency: Frequency
    time_column: Column | None  # None if the series is in row order
    lag_transforms: tuple[LagTransform, ...]  # one for each network
    is_future_covariate: tuple[bool, ...]
    initial_values: tuple[float, ...]  # the value of each input before its first observation
    is_nonnegative: bool  # if so, forecasts are clipped at 0 unless their window has a negative value
    intervals: PredictionIntervals
    # The time and the inputs at the end of training: [stored series * (lookback + horizon), 1 + inputs].
    recent_values: Floats
    series_columns: tuple[str, ...] = ()  # those of a panel
    series_labels: tuple[tuple[str, ...], ...] = ()  # [series columns][stored series], with --include-rows
    last_train_time: float | None = None
    season: int = 1  # the lag of the naive forecast that scales MASE and RMSSE

    @property
    def lookback(self) -> int:
        return max(self.intervals.lookback, *(transform.lookback for transform in self.lag_transforms))

    @property
    def stored_series_count(self) -> int:
        """The number of series whose last window is in `recent_values`."""
        if not self.series_columns:
            return 1
        return len(self.series_labels[0]) if self.series_labels else 0
