"""What a search learns about its series before the first trial. None of it depends on the test rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.data.contacts import has_contact_levels
from evonet.data.dataset import Dataset, Split
from evonet.data.series.frequency import Frequency
from evonet.data.series.layout import TARGET_INDEX
from evonet.data.series.missing import forward_fill
from evonet.data.series.panel import find_static_columns
from evonet.fitness.series.metrics import is_intermittent
from evonet.model.lag_transform import TargetTransform
from evonet.timeseries.lags import LagFeature, get_candidate_lags
from evonet.timeseries.panel import Panel, get_typical_length
from evonet.timeseries.seasons import detect_seasons

_SEASON_VOTERS = 9  # the longest series, whose autocorrelation is examined
_MAX_LOG_ZERO_FRACTION = 0.002  # a panel with a few zeros still gains from the logarithm


@dataclass(frozen=True)
class ForecastSpec:
    """The forecasting task. Columns are indices into the dataset's inputs."""

    horizon: int
    frequency: Frequency
    is_future_covariate: tuple[bool, ...]
    forced_columns: tuple[int, ...] = ()
    seasons: Sequence[int] = ()
    series_columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class SeriesProfile:
    min_train_length: int  # of a typical series, in the earliest fold
    seasons: dict[int, float]  # as `detect_seasons` returns them
    lags: list[LagFeature]
    relevance: Floats  # [lags]
    min_target: float
    max_target: float
    log_floor: float | None  # None if the target has too many values that are not positive
    is_intermittent: bool

    @property
    def transforms(self) -> tuple[TargetTransform, ...]:
        """The target transforms that apply. They would bias the totals of intermittent demand."""
        if self.min_target < 0 or self.is_intermittent:
            return ("none",)
        return ("none", "sqrt") if self.log_floor is None else ("none", "sqrt", "log")

    @property
    def naive_season(self) -> int:
        """The lag of the naive forecast that scales MASE and RMSSE."""
        return min(self.seasons, default=1)


def build_profile(
    dataset: Dataset, split: Split, panel: Panel, spec: ForecastSpec, first_cutoff: float, test_cutoff: float
) -> SeriesProfile:
    min_train_length = get_typical_length(panel.get_train_lengths(first_cutoff))
    lengths = panel.get_train_lengths(test_cutoff)
    is_training = np.arange(len(panel.times)) < (panel.offsets[:-1] + lengths)[panel.series_indices]
    filled = forward_fill(dataset.x, np.array(panel.initial_values), panel.offsets)
    longest = np.argsort(-lengths, kind="stable")[: min(_SEASON_VOTERS, np.count_nonzero(lengths))]
    histories = [filled[panel.offsets[index] :, TARGET_INDEX][: lengths[index]] for index in longest]
    seasons = detect_seasons(spec.frequency, spec.seasons, histories, min_train_length)
    candidates = get_candidate_lags(
        dataset.schema.inputs,
        filled[is_training],
        spec.is_future_covariate,
        spec.forced_columns,
        find_static_columns(dataset),
        seasons,
        min_train_length,
    )
    # A model stores the labels of each series column that it reads.
    contact_columns = {
        index
        for index, column in enumerate(dataset.schema.inputs)
        if column.name in spec.series_columns
        and index not in spec.forced_columns
        and has_contact_levels(column)
    }
    candidates = {
        lag: relevance for lag, relevance in candidates.items() if lag.column not in contact_columns
    }
    target = dataset.x[split.train_validation, TARGET_INDEX]
    max_zero_fraction = _MAX_LOG_ZERO_FRACTION if spec.series_columns else 0
    allows_log = target.min() >= 0 and (target == 0).mean() <= max_zero_fraction
    return SeriesProfile(
        min_train_length,
        seasons,
        list(candidates),
        np.array(list(candidates.values())),
        float(target.min()),
        float(target.max()),
        float(target[target > 0].min() / 2) if allows_log else None,
        is_intermittent(np.where(is_training, dataset.x[:, TARGET_INDEX], np.nan), panel.offsets),
    )
