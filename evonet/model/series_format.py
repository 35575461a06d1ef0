"""A forecaster's series pipeline in the model file. The keys here are the stored format."""

from dataclasses import astuple
from typing import Any

import msgspec

from evonet.data.schema import Column
from evonet.data.series.frequency import Frequency
from evonet.model.array_format import ArrayReader, ArrayReference, ArrayWriter
from evonet.model.lag_transform import LagTransform, LagWeights, TargetTransform
from evonet.model.series import PredictionIntervals, SeriesPipeline

_LAG_WEIGHT_ATTRIBUTES = {
    "size": "output_count",
    "result": "output_index",
    "channel": "channel",
    "offset": "offset",
    "moves": "advances_per_step",
    "weight": "weight",
}


class _StoredLagTransform(msgspec.Struct):
    inputs: dict[str, Any]
    base: dict[str, Any]
    stride: int
    transform: TargetTransform
    floor: float
    description: str = msgspec.field(name="about")
    scale_length: int = 0


class _StoredIntervals(msgspec.Struct):
    coverage: float
    widths: tuple[float, ...]
    power: float
    offset: float
    lower_widths: tuple[float, ...] = ()
    level_weight: float = 1.0
    volatility_weight: float = 0.0
    volatility_length: int = 0
    volatility_lag: int = 1
    is_level_per_step: bool = False


class StoredSeries(msgspec.Struct):
    horizon: int
    frequency: Frequency
    time_column: Column | None = msgspec.field(name="time")
    lag_transforms: list[_StoredLagTransform] = msgspec.field(name="wirings")
    is_future_covariate: tuple[bool, ...] = msgspec.field(name="known")
    initial_values: tuple[float, ...] = msgspec.field(name="defaults")
    is_nonnegative: bool = msgspec.field(name="never_negative")
    intervals: _StoredIntervals = msgspec.field(name="bands")
    recent_values: ArrayReference = msgspec.field(name="recent")
    series_columns: tuple[str, ...] = ()
    series_labels: tuple[tuple[str, ...], ...] = ()
    last_train_time: float | None = None
    season: int = 1


def get_stored_lag_weights(weights: LagWeights) -> dict[str, Any]:
    """Return the values that define `weights`, by stored key and in stored order."""
    return {key: getattr(weights, name) for key, name in _LAG_WEIGHT_ATTRIBUTES.items()}


def serialize_series(series: SeriesPipeline, arrays: ArrayWriter) -> StoredSeries:
    return StoredSeries(
        horizon=series.horizon,
        frequency=series.frequency,
        time_column=series.time_column,
        lag_transforms=[_serialize_lag_transform(transform, arrays) for transform in series.lag_transforms],
        is_future_covariate=series.is_future_covariate,
        initial_values=series.initial_values,
        is_nonnegative=series.is_nonnegative,
        intervals=_StoredIntervals(*astuple(series.intervals)),
        recent_values=arrays.write_array(series.recent_values),
        series_columns=series.series_columns,
        series_labels=series.series_labels,
        last_train_time=series.last_train_time,
        season=series.season,
    )


def deserialize_series(stored: StoredSeries, arrays: ArrayReader) -> SeriesPipeline:
    series = SeriesPipeline(
        horizon=stored.horizon,
        frequency=stored.frequency,
        time_column=stored.time_column,
        lag_transforms=tuple(_deserialize_lag_transform(entry, arrays) for entry in stored.lag_transforms),
        is_future_covariate=stored.is_future_covariate,
        initial_values=stored.initial_values,
        is_nonnegative=stored.is_nonnegative,
        intervals=PredictionIntervals(*msgspec.structs.astuple(stored.intervals)),
        recent_values=arrays.read_array(stored.recent_values),
        series_columns=stored.series_columns,
        series_labels=stored.series_labels,
        last_train_time=stored.last_train_time,
        season=stored.season,
    )
    period_count = series.stored_series_count * (series.lookback + series.horizon)
    expected_shape = (period_count, 1 + len(series.is_future_covariate))
    if series.recent_values.shape != expected_shape:
        raise ValueError(f"series.recent has shape {series.recent_values.shape}, expected {expected_shape}")
    return series


def _serialize_lag_transform(transform: LagTransform, arrays: ArrayWriter) -> _StoredLagTransform:
    return _StoredLagTransform(
        inputs=arrays.write_fields(get_stored_lag_weights(transform.inputs)),
        base=arrays.write_fields(get_stored_lag_weights(transform.base)),
        stride=transform.stride,
        transform=transform.transform,
        floor=transform.floor,
        description=transform.description,
        scale_length=transform.scale_length,
    )


def _deserialize_lag_transform(stored: _StoredLagTransform, arrays: ArrayReader) -> LagTransform:
    return LagTransform(
        inputs=LagWeights(**arrays.read_fields(stored.inputs, _LAG_WEIGHT_ATTRIBUTES)),
        base=LagWeights(**arrays.read_fields(stored.base, _LAG_WEIGHT_ATTRIBUTES)),
        stride=stored.stride,
        transform=stored.transform,
        floor=stored.floor,
        description=stored.description,
        scale_length=stored.scale_length,
    )
