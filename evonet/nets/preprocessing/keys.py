"""The ways in which a column can key a lookup, and the entry that each training row falls in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.schema import Column
from evonet.nets.lookups import KeyPart, Lookup, combine_codes, count_keys

# A view names how a column's values are grouped. Genomes store these names.
VALUE_VIEW = "value"  # each level, or each exact number
BINS_VIEW = "ranges"
_NONRECURRING_PERIOD = 2**20  # buckets; even hours repeat only after 119 years
_BUCKET_DAYS = {"month": 365.2425 / 12, "week": 7.0, "day": 1.0, "4 hours": 1 / 6, "hour": 1 / 24}
_CYCLES = {"month of year": (365.2425 / 12, 12), "day of week": (1.0, 7), "hour of day": (1 / 24, 24)}
_FIRST_MONDAY = 4  # days after 1970-01-01

MIN_ENTRY_ROWS = 2  # an entry that rested on one row would store that row
DEFAULT_ENTRY = 0
_BIN_COUNT = 12
_MAX_DISCRETE_VALUES = 30  # a number with more distinct values is binned
# A number's exact values are a view if this fraction of the rows has a value that recurs this often.
_MIN_RECURRING_FRACTION = 0.02
_MIN_RECURRING_ROWS = 5
_SAMPLE_SIZE = 50_000


def list_views(column: Column, values: Floats, has_time_order: bool) -> list[str]:
    """Return the views that suit the training `values` of `column`, the coarsest first.

    With `has_time_order`, new rows are later than all training rows, so only recurring times are views.
    """
    if column.kind == "category":
        return [VALUE_VIEW]
    sample = _sample_observed(values)
    distinct, counts = np.unique(sample, return_counts=True)
    if column.kind == "text" or column.is_exposure or len(distinct) < 2:
        return []
    if column.kind == "date":
        return [BINS_VIEW, *_list_time_views(distinct, has_time_order)]
    if values.dtype == np.float32 and (distinct % 1).any():  # rounded values would not match at prediction
        return [BINS_VIEW]
    if len(distinct) <= _MAX_DISCRETE_VALUES:
        return [VALUE_VIEW]
    has_spikes = counts[counts >= _MIN_RECURRING_ROWS].sum() >= _MIN_RECURRING_FRACTION * len(sample)
    return [BINS_VIEW, VALUE_VIEW] if has_spikes else [BINS_VIEW]


def _list_time_views(distinct_days: Floats, has_time_order: bool) -> list[str]:
    duration = distinct_days[-1] - distinct_days[0]
    min_bucket_days = 0.99 * np.diff(distinct_days).min()
    views = [
        view
        for view, (days, period) in _CYCLES.items()
        if days >= min_bucket_days and duration >= 2 * days * period
    ]
    if not has_time_order:
        views += [view for view, days in _BUCKET_DAYS.items() if min_bucket_days <= days <= duration / 4]
    return views


def _sample_observed(values: Floats) -> Floats:
    sample = values[:: 1 + len(values) // _SAMPLE_SIZE].astype(float)
    return sample[~np.isnan(sample)]


def fit_key_part(source: int, view: str, values: Floats) -> KeyPart:
    """Return the part that groups the column `source` by `view`, given its training `values`."""
    if view in _BUCKET_DAYS:
        origin = _FIRST_MONDAY if view == "week" else 0
        return KeyPart.from_cycle(source, _BUCKET_DAYS[view], _NONRECURRING_PERIOD, view, origin)
    if view in _CYCLES:
        return KeyPart.from_cycle(source, *_CYCLES[view], view)
    if view == BINS_VIEW:
        return KeyPart(source, "range", _find_bin_edges(_sample_observed(values)), label=BINS_VIEW)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return KeyPart(source, "exact", distinct[counts >= MIN_ENTRY_ROWS].astype(float))


def _find_bin_edges(sample: Floats) -> Floats:
    """Return quantiles, each moved midway to the next lower value so that rounding moves no row."""
    distinct, counts = np.unique(sample, return_counts=True)
    ranks = np.arange(1, _BIN_COUNT) * len(sample) / _BIN_COUNT
    indices = np.unique(np.searchsorted(np.cumsum(counts), ranks, "right").clip(1, None))
    indices = indices[indices < len(distinct)]
    return np.unique(distinct[indices - 1] / 2 + distinct[indices] / 2)


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """The keys that occur in at least MIN_ENTRY_ROWS training rows. Key i is entry i + 1."""

    parts: tuple[KeyPart, ...]
    keys: Ints  # ascending
    entries: Ints  # [rows], int32; DEFAULT_ENTRY for a row whose key is not listed

    @classmethod
    def from_codes(cls, parts: Sequence[KeyPart], codes: Sequence[Ints]) -> KeyIndex:
        """Index the training rows, given the `codes` [rows] of each of `parts`."""
        row_keys = combine_codes(parts, [part_codes.astype(np.int64) for part_codes in codes])
        for part, part_codes in zip(parts, codes, strict=True):
            if part.kind == "exact":  # unlisted values must not pool into one entry
                row_keys[part_codes > len(part.points)] = -1
        if count_keys(parts) <= 4 * len(row_keys):
            distinct = np.arange(-1, count_keys(parts))
            inverse = row_keys + 1
        else:
            distinct, inverse = np.unique(row_keys, return_inverse=True)
        is_listed = (np.bincount(inverse, minlength=len(distinct)) >= MIN_ENTRY_ROWS) & (distinct >= 0)
        entry_numbers = np.where(is_listed, np.cumsum(is_listed), DEFAULT_ENTRY).astype(np.int32)
        return cls(tuple(parts), distinct[is_listed], entry_numbers[inverse])

    @property
    def entry_count(self) -> int:
        """The number of entries, the default included."""
        return len(self.keys) + 1

    def build_lookup(self, values: Floats) -> Lookup:
        """Return the lookup with `values` [entry_count, width]."""
        return Lookup(self.parts, self.keys, values[1:], values[DEFAULT_ENTRY])
