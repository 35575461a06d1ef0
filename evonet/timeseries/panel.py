"""The series that a search trains and validates on, and their history before a cutoff."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.dataset import Dataset
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.missing import forward_fill
from evonet.data.series.panel import find_series_ends, get_dataset_offsets, get_series_indices, select_series
from evonet.model.lag_transform import build_channel_buffer, get_future_channel_mask
from evonet.random_streams import FIXED_SEED, make_rng

MAX_SEARCH_ROWS = 1_000_000  # a larger panel is searched on a random sample of its series
UNKNOWN_LEVEL = -1.0  # the initial value of a panel's category, which matches none of its levels


def sample_series(dataset: Dataset) -> Dataset:
    """Return `dataset`, or a random sample of its series with about MAX_SEARCH_ROWS rows."""
    lengths = np.diff(get_dataset_offsets(dataset))
    if len(dataset.x) <= MAX_SEARCH_ROWS or len(lengths) == 1:
        return dataset
    order = make_rng(FIXED_SEED).permutation(len(lengths))
    is_selected = np.zeros(len(lengths), bool)
    is_selected[order[: max(2, np.searchsorted(np.cumsum(lengths[order]), MAX_SEARCH_ROWS))]] = True
    return select_series(dataset, is_selected)


@dataclass(frozen=True, eq=False)
class Panel:
    """Stacked series, prepared for reading windows."""

    channel_buffer: Floats  # [channels, rows], forward-filled
    is_future_channel: Bools  # [channels]
    is_observed: Bools  # [rows]: where the target has a value
    times: Floats  # [rows]
    offsets: Ints  # [series + 1]
    initial_values: tuple[float, ...]  # [inputs]

    @classmethod
    def from_dataset(cls, dataset: Dataset, is_future_covariate: tuple[bool, ...], cutoff: float) -> Panel:
        """Build the panel. Only times before `cutoff` determine the initial values."""
        offsets = get_dataset_offsets(dataset)
        times = np.ascontiguousarray(dataset.x[:, TIME_INDEX])
        initial_values = _get_initial_values(dataset, times < cutoff)
        values = forward_fill(dataset.x, np.array(initial_values), offsets)
        return cls(
            build_channel_buffer(values, len(dataset.schema.classes)),
            get_future_channel_mask(is_future_covariate, dataset.schema.output_count),
            ~np.isnan(dataset.x[:, TARGET_INDEX]),
            times,
            offsets,
            initial_values,
        )

    @property
    def series_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def series_indices(self) -> Ints:
        return get_series_indices(self.offsets)

    @cached_property
    def interpolated_target(self) -> Floats:
        """The numeric target with its missing values interpolated, for use as a training label only."""
        target: Floats = self.channel_buffer[0]
        if self.is_observed.all():
            return target
        rows = np.arange(len(target))
        return np.asarray(np.interp(rows, rows[self.is_observed], target[self.is_observed]))

    def get_train_lengths(self, cutoff: float) -> Ints:
        """Return, for each series, the number of periods up to its last value before `cutoff`."""
        return find_series_ends(self.is_observed & (self.times < cutoff), self.offsets) - self.offsets[:-1]


def get_typical_length(lengths: Ints) -> int:
    """Return the length of the series that holds the median row."""
    return int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))


def _get_initial_values(dataset: Dataset, is_training: Bools) -> tuple[float, ...]:
    """Return what precedes each input's first value: that value, or in a panel the median or no level."""
    initial_values = []
    for column, values in zip(dataset.schema.inputs, dataset.x.T, strict=True):
        observed = values[is_training & ~np.isnan(values)]
        if dataset.groups is not None and column.levels:
            initial_values.append(UNKNOWN_LEVEL)
        elif not len(observed):
            initial_values.append(0.0)
        else:
            initial_values.append(float(observed[0] if dataset.groups is None else np.median(observed)))
    return tuple(initial_values)
