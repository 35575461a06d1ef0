"""The content of `model.json`. The fields of the structs here are the stored format.

A field that version 2 added has a default, which is its meaning in version 1.
"""

from dataclasses import astuple
from typing import Any, Literal

import msgspec

from evonet.data.schema import Schema
from evonet.model.array_format import ArrayReader, ArrayReference, ArrayWriter
from evonet.model.decision import Decision
from evonet.model.intervals import IntervalModel
from evonet.model.layer_format import deserialize_layer, serialize_layer
from evonet.model.model import MapGrid, Model
from evonet.model.network_format import StoredNetwork, deserialize_network, serialize_network
from evonet.model.reduction import Reduction
from evonet.model.series_format import StoredSeries, deserialize_series, serialize_series
from evonet.nets.layers import PiecewiseLinearEmbedding

FORMAT_VERSION = 2


class _StoredDecision(msgspec.Struct, omit_defaults=True):
    costs: tuple[tuple[float, ...], ...]
    accept: float
    reject: float
    positive_class: int | None = None
    class_frequencies: tuple[float, ...] = ()
    # The constant intervals of version 1.
    coverage: float = 0.0
    half_widths: tuple[float, ...] = ()


class _StoredIntervals(msgspec.Struct):
    coverage: float
    offsets: dict[str, Any]
    low: ArrayReference
    high: ArrayReference
    spread: StoredNetwork | None


class _StoredGrid(msgspec.Struct):
    row_count: int = msgspec.field(name="rows")
    column_count: int = msgspec.field(name="columns")
    novelty_threshold: float = msgspec.field(name="novel_beyond")


class _StoredReduction(msgspec.Struct):
    encoder_layer_count: int
    residual_scales: tuple[float, ...]
    novelty_threshold: float


class StoredHeader(msgspec.Struct):
    """The fields that every version has, which are read first."""

    format: Literal["evonet-model"]
    version: int


class StoredModel(StoredHeader):
    schema: Schema
    networks: list[StoredNetwork]
    weights: tuple[float, ...]
    head: list[dict[str, Any]]
    decision: _StoredDecision
    grid: _StoredGrid | None
    genome: str
    metric: str
    series: StoredSeries | None
    intervals: _StoredIntervals | None = None
    quantile: float | None = None
    monotonic: tuple[tuple[str, Literal[-1, 1]], ...] = ()
    reduction: _StoredReduction | None = None


def build_stored_model(model: Model, arrays: ArrayWriter) -> StoredModel:
    """Return the JSON document of `model`, and write its arrays to `arrays`."""
    decision = model.decision
    return StoredModel(
        format="evonet-model",
        version=FORMAT_VERSION,
        schema=model.schema,
        networks=[serialize_network(network, arrays) for network in model.networks],
        weights=tuple(float(weight) for weight in model.weights),
        head=[serialize_layer(layer, arrays) for layer in model.head],
        decision=_StoredDecision(
            decision.costs,
            decision.accept,
            decision.reject,
            decision.positive_class,
            decision.class_frequencies,
        ),
        grid=_StoredGrid(*astuple(model.grid)) if model.grid else None,
        genome=model.genome,
        metric=model.metric,
        series=serialize_series(model.series, arrays) if model.series else None,
        intervals=_serialize_intervals(model.intervals, arrays) if model.intervals else None,
        quantile=model.quantile,
        monotonic=tuple((name, 1 if direction > 0 else -1) for name, direction in model.monotonic),
        reduction=_StoredReduction(*astuple(model.reduction)) if model.reduction else None,
    )


def restore_model(stored: StoredModel, arrays: ArrayReader) -> Model:
    decision = stored.decision
    intervals = None
    if stored.intervals:
        intervals = _deserialize_intervals(stored.intervals, arrays)
    elif decision.half_widths:
        intervals = IntervalModel.from_half_widths(decision.coverage, decision.half_widths)
    return Model(
        schema=stored.schema,
        networks=tuple(deserialize_network(network, arrays) for network in stored.networks),
        weights=stored.weights,
        head=tuple(deserialize_layer(layer, arrays) for layer in stored.head),
        decision=Decision(
            decision.costs,
            decision.accept,
            decision.reject,
            positive_class=decision.positive_class,
            class_frequencies=decision.class_frequencies,
        ),
        grid=MapGrid(*msgspec.structs.astuple(stored.grid)) if stored.grid else None,
        genome=stored.genome,
        metric=stored.metric,
        series=deserialize_series(stored.series, arrays) if stored.series else None,
        intervals=intervals,
        quantile=stored.quantile,
        monotonic=stored.monotonic,
        reduction=Reduction(*msgspec.structs.astuple(stored.reduction)) if stored.reduction else None,
    )


def _serialize_intervals(intervals: IntervalModel, arrays: ArrayWriter) -> _StoredIntervals:
    return _StoredIntervals(
        coverage=intervals.coverage,
        offsets=serialize_layer(intervals.offsets, arrays),
        low=arrays.write_array(intervals.low),
        high=arrays.write_array(intervals.high),
        spread=serialize_network(intervals.spread, arrays) if intervals.spread else None,
    )


def _deserialize_intervals(stored: _StoredIntervals, arrays: ArrayReader) -> IntervalModel:
    offsets = deserialize_layer(stored.offsets, arrays)
    if not isinstance(offsets, PiecewiseLinearEmbedding):
        raise TypeError(f"the intervals' offsets are {type(offsets).__name__}, expected an embedding")
    return IntervalModel(
        coverage=stored.coverage,
        offsets=offsets,
        low=arrays.read_array(stored.low),
        high=arrays.read_array(stored.high),
        spread=deserialize_network(stored.spread, arrays) if stored.spread else None,
    )
