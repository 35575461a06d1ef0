"""Fits the `Encode` layer: scaled numbers, one-hot categories, date cycles and missing-value indicators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.schema import Column
from evonet.nets.layers import Encode, FeatureKind

Scaling = Literal["robust", "standard", "minmax"]
MAX_LEVELS = 256  # the most frequent levels of a category are one-hot encoded; the others encode as zeros
_MIN_HIGH_CARDINALITY = 48  # a category with this many levels has a lookup,
_MAX_FREQUENT_LEVELS = 12  # and one-hot features for at most this many levels
_MIN_FREQUENT_FRACTION = 0.02  # that each have this fraction of the rows
_MAX_LISTED_LEVELS = 1000
_STATISTICS_SAMPLE_SIZE = 50_000  # rows that suffice to estimate a column's center and spread
_DATE_PERIODS = (1.0, 3.5, 7.0, 365.2425)  # days; the half week separates weekends from weekdays
_MAX_ROWS_PER_MISSING_VALUE = 500  # a column with rarer missing values gets no indicator
_MAX_LEVELS_WITH_SINGLETONS = 16  # with more levels, a level that occurs once gets no feature
_BLOCK_ELEMENT_COUNT = 2**16


class _Feature(NamedTuple):
    source: int
    kind: FeatureKind
    shift: float
    scale: float


def is_high_cardinality(column: Column) -> bool:
    return column.kind == "category" and len(column.levels) >= _MIN_HIGH_CARDINALITY


def distinguishes_missing(column: Column) -> bool:
    """Return whether a network may treat a missing value of `column` differently from an unlisted one.

    If it may not, a saved model can omit the levels and terms that its networks do not use.
    """
    return not (column.kind == "text" or column.is_identifier or len(column.levels) > _MAX_LISTED_LEVELS)


def fit_encoding(
    x: Floats,
    rows: Ints,
    columns: Sequence[Column],
    scaling: Scaling,
    with_target_encoding: bool = False,
    column_indices: Ints | None = None,
) -> tuple[Encode, Bools]:
    """Fit the layer on `x[rows]`, for all columns or only `column_indices`.

    Also returns which features are continuous, meaning that they take more than two values.
    """
    rows = rows if scaling == "minmax" else rows[:: 1 + len(rows) // _STATISTICS_SAMPLE_SIZE]
    if column_indices is not None:
        selected = [columns[index] for index in column_indices]
        values = x[np.ix_(rows, column_indices)]
        encode, is_continuous = fit_encoding(
            values, np.arange(len(rows)), selected, scaling, with_target_encoding
        )
        return replace(encode, source=column_indices[encode.source]), is_continuous
    x = np.asarray(x[rows], float)
    sorted_columns = x.T.copy()
    sorted_columns.sort(axis=1)  # NaN sorts last
    observed_counts = (~np.isnan(sorted_columns)).sum(axis=1)
    distinct_counts = 1 + (sorted_columns[:, 1:] > sorted_columns[:, :-1]).sum(axis=1)
    centers, spreads = _estimate_center_and_spread(sorted_columns, observed_counts, scaling)
    number_kind = FeatureKind.SOFT_CLIPPED if scaling == "robust" else FeatureKind.LINEAR
    features: list[_Feature] = []
    for index, column in enumerate(columns):
        if column.is_exposure:
            continue
        values = sorted_columns[index, : observed_counts[index]]
        missing_count = len(x) - len(values)
        if column.kind == "category":
            max_count = get_max_feature_count(column, with_target_encoding)
            has_lookup = with_target_encoding and is_high_cardinality(column)
            min_rows = _MIN_FREQUENT_FRACTION * len(x) if has_lookup else 0
            features += _build_one_hot_features(index, values, max_count, min_rows, missing_count > 0)
        elif column.kind != "text" and distinct_counts[index] > 1:
            features.append(_Feature(index, number_kind, centers[index], 1 / spreads[index]))
            if column.kind == "date":
                features += _build_periodic_features(index, values)
            elif column.kind == "time":
                features += [_Feature(index, FeatureKind.PERIODIC, phase, 2 * np.pi) for phase in (0, 0.25)]
        is_often_missing = missing_count >= max(2, len(x) / _MAX_ROWS_PER_MISSING_VALUE)
        if len(values) and is_often_missing and distinguishes_missing(column):
            features.append(_Feature(index, FeatureKind.MISSING, 0.0, 1.0))
    source, kind, shift, scale = np.array(features, float).reshape(-1, 4).T
    encode = Encode(source.astype(int), kind.astype(int), shift.copy(), scale.copy())
    return encode, (encode.kind <= FeatureKind.SOFT_CLIPPED) & (distinct_counts[encode.source] > 2)


def encode_features(encode: Encode, x: Floats, rows: Ints) -> Floats:
    """Return `encode.apply(x[rows])` as float32, without a float64 copy of the whole result."""
    features = np.empty((len(rows), len(encode.source)), np.float32)
    used_columns = None
    if 4 * len(encode.source) < x.shape[1]:  # gathering whole rows would mostly copy unused columns
        used_columns = np.unique(encode.source)
        encode = replace(encode, source=np.searchsorted(used_columns, encode.source))
    block_size = 1 + _BLOCK_ELEMENT_COUNT // max(features.shape[1], 1)
    for start in range(0, len(rows), block_size):
        block = rows[start : start + block_size]
        values = x[block] if used_columns is None else x[np.ix_(block, used_columns)]
        features[start : start + block_size] = encode.apply(values)
    return features


def get_max_feature_count(column: Column, with_target_encoding: bool) -> int:
    """Return the most one-hot features that `column` can have, or 1 if it is not a category."""
    if with_target_encoding and is_high_cardinality(column):
        return _MAX_FREQUENT_LEVELS
    return max(1, min(len(column.levels), MAX_LEVELS)) if column.kind == "category" else 1


def _estimate_center_and_spread(
    sorted_columns: Floats, observed_counts: Ints, scaling: Scaling
) -> tuple[Floats, Floats]:
    def get_quantile(probability: float) -> Floats:
        ranks = (probability * np.maximum(observed_counts - 1, 0)).round().astype(int)
        quantile: Floats = sorted_columns[np.arange(len(sorted_columns)), ranks]
        return quantile

    if scaling == "minmax":
        low = get_quantile(0)
        high = get_quantile(1)
        return (low + high) / 2, (high - low) / 2
    median = get_quantile(0.5)
    offsets = sorted_columns - median[:, None]  # centering avoids cancellation when the mean is large
    offsets[np.isnan(offsets)] = 0
    counts = np.maximum(observed_counts, 1)
    mean_offset = offsets.sum(axis=1) / counts
    deviation = np.sqrt(np.maximum(np.einsum("ij,ij->i", offsets, offsets) / counts - mean_offset**2, 0))
    if scaling == "standard":
        return median + mean_offset, deviation
    # The interquartile range is 0 in a column that is mostly one value.
    interquartile_range = get_quantile(0.75) - get_quantile(0.25)
    return median, np.where(interquartile_range > 0, interquartile_range, deviation)


def _build_one_hot_features(
    source: int, values: Floats, max_count: int, min_rows: float, has_missing: bool
) -> list[_Feature]:
    counts = np.bincount(values.astype(int))
    levels = np.argsort(-counts, kind="stable")[:max_count]
    min_count = 2 if len(counts) > _MAX_LEVELS_WITH_SINGLETONS else 1
    levels = levels[counts[levels] >= max(min_count, min_rows)]
    if not has_missing and np.count_nonzero(counts) <= 2:
        levels = levels[1:]  # one feature distinguishes two levels
    return [_Feature(source, FeatureKind.ONE_HOT, float(level), 1.0) for level in np.sort(levels)]


def _build_periodic_features(source: int, sorted_days: Floats) -> list[_Feature]:
    """Return a sine and a cosine for each period that `sorted_days` both resolve and cover twice."""
    duration = sorted_days[-1] - sorted_days[0]
    resolution = np.diff(np.unique(sorted_days)).min()
    return [
        _Feature(source, FeatureKind.PERIODIC, sorted_days[0] + phase * period, 2 * np.pi / period)
        for period in _DATE_PERIODS
        if 3 * resolution <= period <= duration / 2
        for phase in (0, 0.25)
    ]
