"""Rolling-origin validation: each fold trains on all earlier times, and the latest times are the test.

Cutoffs are calendar times that all series share, so no series' future can inform another's forecast.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.config.data import SplitOptions
from evonet.data.dataset import Dataset, Split
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.panel import find_series_ends, get_dataset_offsets
from evonet.errors import InputError
from evonet.random_streams import FIXED_SEED, make_rng

_TEST_FRACTION = 0.15
_FOLD_COUNT = 4
_INITIAL_TRAIN_FRACTION = 0.5
_SHORT_SERIES_LENGTH = 200
_SHORT_SERIES_TRAIN_FRACTION = 0.6
_MIN_TRAIN_LENGTH = 6
# Many series give enough points within a short, recent stretch of the calendar.
_PANEL_TEST_POINTS = 2000
_PANEL_VALIDATION_POINTS = 4000
_PANEL_VALIDATION_HORIZONS = 3
_PANEL_FOLD_COUNT = 2
_MAX_PANEL_TEST_FRACTION = 0.2
_MAX_PANEL_VALIDATION_FRACTION = 0.3


def split_by_rolling_origin(
    dataset: Dataset, options: SplitOptions, horizon: int, max_fold_count: int = _FOLD_COUNT
) -> Split:
    """Split the rows in which the target is observed. The latest fold comes first."""
    observed = np.flatnonzero(~np.isnan(dataset.x[:, TARGET_INDEX]))
    times = dataset.x[observed, TIME_INDEX]
    series_count = len(get_dataset_offsets(dataset)) - 1
    validation_start, test_start, fold_count = _plan_split(len(observed), series_count, options, horizon)
    fold_count = (
        options.folds if options.folds and len(options.fractions) < 3 else min(fold_count, max_fold_count)
    )
    if validation_start < _MIN_TRAIN_LENGTH or test_start - validation_start < max(fold_count, 2):
        raise InputError(
            f"This split leaves {validation_start} values to train on and {test_start - validation_start} "
            "to validate on, which is too few. Change --split or --folds."
        )
    edges = np.linspace(validation_start, test_start, fold_count + 1).round().astype(int)
    cutoffs = np.unique(np.append(np.sort(times), np.inf)[edges])
    if len(cutoffs) < 2 or cutoffs[0] == times.min():
        raise InputError("The series span too few periods to train and to validate on. Add history.")
    folds = tuple(
        (observed[times < start], observed[(start <= times) & (times < stop)])
        for start, stop in pairwise(cutoffs)
    )
    is_test = times >= cutoffs[-1]
    return Split(observed[~is_test], observed[is_test], folds[::-1], observed, is_user_defined=True)


def _plan_split(count: int, series_count: int, options: SplitOptions, horizon: int) -> tuple[int, int, int]:
    """Return how many of `count` values precede the validation and the test, and the number of folds."""
    fractions = options.fractions
    horizon_points = horizon * series_count
    if fractions:
        test_count = fractions[-1] * count
    elif series_count == 1:
        test_count = max(_TEST_FRACTION * count, min(horizon, count / 4))
    else:
        test_count = max(min(_PANEL_TEST_POINTS, _TEST_FRACTION * count), horizon_points)
        test_count = min(test_count, _MAX_PANEL_TEST_FRACTION * count)
    test_start = count - round(test_count)
    if len(fractions) == 3:
        return round(fractions[0] * count), test_start, 1
    if series_count == 1:
        is_short = test_start < _SHORT_SERIES_LENGTH
        train_fraction = _SHORT_SERIES_TRAIN_FRACTION if is_short else _INITIAL_TRAIN_FRACTION
        validation_start = round(test_start * train_fraction)
        return validation_start, test_start, min(_FOLD_COUNT, test_start - validation_start)
    validation_count = max(_PANEL_VALIDATION_HORIZONS * horizon_points, _PANEL_VALIDATION_POINTS)
    validation_count = min(validation_count, round(_MAX_PANEL_VALIDATION_FRACTION * test_start))
    fold_count = int(np.clip(validation_count // horizon_points, 1, _PANEL_FOLD_COUNT))
    return test_start - validation_count, test_start, fold_count


@dataclass(frozen=True, eq=False)
class BacktestWindow:
    """Forecasts to be scored. A point is one step of one forecast at which the target is observed."""

    cutoff: float  # only earlier times may be trained on
    origins: Ints  # rows
    observed_mask: Bools  # [origins, horizon]

    @property
    def points(self) -> tuple[Ints, Ints]:
        """Each point's origin, and its step counted from 0."""
        origin_indices, steps = np.nonzero(self.observed_mask)
        return self.origins[origin_indices], steps

    @property
    def rows(self) -> Ints:
        origins, steps = self.points
        return origins + steps + 1


def build_backtest_window(
    first_rows: Ints, is_scored: Bools, times: Floats, offsets: Ints, horizon: int, max_origins: int
) -> BacktestWindow:
    """Sample forecasts whose first step is one of `first_rows`. Their points are where `is_scored` holds.

    A panel has enough forecasts to prefer those that are scored over the whole horizon.
    """
    cutoff = float(times[first_rows].min(initial=np.inf))
    series = np.searchsorted(offsets, first_rows, "right") - 1
    is_candidate = (first_rows > offsets[series]) & is_scored[first_rows]
    first_rows = first_rows[is_candidate]
    if len(offsets) > 2:
        series = series[is_candidate]
        is_complete = first_rows + horizon <= find_series_ends(is_scored, offsets)[series]
        first_rows = first_rows[is_complete | (np.diff(series, prepend=-1) > 0)]
    if len(first_rows) > max_origins:
        # Evenly spaced origins could all fall on one phase of a season.
        sampled = make_rng(FIXED_SEED).choice(first_rows[1:], max_origins - 1, replace=False)
        first_rows = np.sort(np.append(first_rows[0], sampled))
    rows = first_rows[:, None] + np.arange(horizon)
    is_in_series = rows < offsets[np.searchsorted(offsets, first_rows, "right"), None]
    return BacktestWindow(cutoff, first_rows - 1, is_in_series & is_scored.take(rows, mode="clip"))
