"""Every number of a model as a CSV table, one to a row."""

import csv
import io
import math
from collections.abc import Iterator, Sequence

import numpy as np

from evonet.data.schema import Schema
from evonet.export.options import ExportOptions, SerializedModel
from evonet.model.lag_transform import LagTransform
from evonet.model.layer_format import get_layer_tag, get_stored_fields
from evonet.model.model import Model
from evonet.nets.layers import Activation, Encode, FeatureKind, Layer, PiecewiseLinearEmbedding, Radial
from evonet.nets.lookups import MISSING_CODE, KeyPart, Lookup
from evonet.nets.network import Network

_HEADER = ("network", "layer", "kind", "array", "row", "column", "label", "value")
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_FEATURE_SUFFIXES = {FeatureKind.MISSING: " is missing", FeatureKind.PERIODIC: " wave"}


def serialize_weights(model: Model, options: ExportOptions) -> SerializedModel:
    return SerializedModel(format_weights_table(model).encode())


def format_weights_table(model: Model) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADER)
    for number, (network, weight) in enumerate(zip(model.networks, model.weights, strict=True), 1):
        writer.writerow([number, "", network.family, "weight", "", "", "", float(weight)])
        if model.series:
            lag_rows = _iterate_lag_rows(model, model.series.lag_transforms[number - 1])
            writer.writerows([number, "", *row] for row in lag_rows)
        labels = [] if model.series else _get_feature_labels(model, network)
        writer.writerows([number, *row] for row in _iterate_lookup_rows(model.schema, network))
        layer_rows = _iterate_layer_rows((network.encode, *network.layers), labels)
        writer.writerows([number, *row] for row in layer_rows)
    writer.writerows(["head", *row] for row in _iterate_layer_rows(model.head, []))
    return text.getvalue()


def _iterate_lag_rows(model: Model, lag_transform: LagTransform) -> Iterator[list[object]]:
    """Yield a row for each term of a forecaster's inputs and base. `column` is the offset from the origin."""
    target, *covariates = map(_escape_formula, model.schema.input_names)
    target_channels = [f"{target} = {label}" for label in model.schema.classes] or [target]
    channel_names = [*target_channels, "steps ahead", *covariates]
    yield ["transform", lag_transform.transform, "", "", target, lag_transform.floor]
    if lag_transform.scale_length:
        yield ["scaling", "periods", "", "", target, lag_transform.scale_length]
    for kind, lags in ("inputs", lag_transform.inputs), ("base", lag_transform.base):
        arrays = (lags.output_index, lags.channel, lags.offset, lags.advances_per_step, lags.weight)
        for index, channel, offset, advances, weight in zip(*(a.tolist() for a in arrays), strict=True):
            yield [kind, "moving" if advances else "fixed", index, offset, channel_names[channel], weight]


def _iterate_lookup_rows(schema: Schema, network: Network) -> Iterator[list[object]]:
    """Yield a row for each value of the lookups, labelled with its key or term."""
    for number, lookup in enumerate(network.lookups, 1):
        if isinstance(lookup, Lookup):
            kind, last_array, last_row = "lookup", "default", lookup.default
            parts = zip(lookup.parts, lookup.get_entry_codes(), strict=True)
            by_part = [
                [_describe_code(schema, part, code) for code in codes.tolist()] for part, codes in parts
            ]
            labels = [" and ".join(conditions) for conditions in zip(*by_part, strict=True)]
        else:
            kind, last_array, last_row = "text", "bias", lookup.bias
            column = schema.inputs[lookup.source]
            labels = [f"{column.name} contains {column.levels[term]}" for term in lookup.terms]
        layer = f"lookup {number}"
        for (row, index), value in np.ndenumerate(lookup.values):
            yield [layer, kind, "values", row, index, _escape_formula(labels[row]), value.item()]
        label = _escape_formula(lookup.describe(schema.input_names))
        yield from (
            [layer, kind, last_array, index, "", label, value]
            for index, value in enumerate(last_row.tolist())
        )


def _describe_code(schema: Schema, part: KeyPart, code: int) -> str:
    column = schema.inputs[part.source]
    name = part.describe(schema.input_names)
    if code == MISSING_CODE:
        return f"{name} is missing"
    if part.kind == "cycle":
        return f"{name} = {code - 1}"
    if part.kind == "range":
        edges = [-math.inf, *part.points.tolist(), math.inf]
        return f"{name} in [{edges[code - 1]}, {edges[code]})"
    if code > len(part.points):
        return f"{name} is unlisted"
    value = part.points[code - 1]
    return f"{name} = {column.levels[int(value)] if column.kind == 'category' else value}"


def _escape_formula(name: str) -> str:
    """Prefix `name` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{name}" if name.lstrip().startswith(_FORMULA_PREFIXES) else name


def _iterate_layer_rows(layers: Sequence[Layer], labels: list[str]) -> Iterator[list[object]]:
    """Yield a row for each number of `layers`.

    `labels` name the features that the next layer reads, until a layer mixes several inputs.
    """
    for layer_index, layer in enumerate(layers):
        kind = layer.name if isinstance(layer, Activation) else get_layer_tag(layer)
        arrays = {} if isinstance(layer, Activation) else get_stored_fields(layer)
        if not arrays:
            yield [layer_index, kind, "", "", "", "", ""]
        for array_name, array in arrays.items():
            for index, value in np.ndenumerate(array):
                feature = _find_input_feature(layer, array_name, index)
                label = labels[feature] if labels and feature is not None else ""
                row, column = (*index, "", "")[:2]
                yield [layer_index, kind, array_name, row, column, label, value.item()]
        if isinstance(layer, PiecewiseLinearEmbedding) and labels:
            embedded = [f"{labels[i]} curve {j}" for i in layer.source for j in range(layer.values.shape[1])]
            labels = [label for i, label in enumerate(labels) if i not in layer.source] + embedded
        elif not isinstance(layer, Encode):
            labels = []


def _find_input_feature(layer: Layer, array_name: str, index: tuple[int, ...]) -> int | None:
    """Return the feature that element `index` of the stored array `array_name` belongs to, if any."""
    if isinstance(layer, PiecewiseLinearEmbedding):
        if array_name == "starts":
            return None
        if array_name == "source":
            return int(layer.source[index[0]])
        return int(layer.source[np.searchsorted(layer.starts, index[0], "right") - 1])
    if isinstance(layer, Radial) and array_name in ("scale", "centres"):
        return index[-1]
    return index[0] if isinstance(layer, Encode) or array_name == "weights" else None


def _get_feature_labels(model: Model, network: Network) -> list[str]:
    encode = network.encode
    labels = []
    for source, kind, shift in zip(encode.source, encode.kind, encode.shift, strict=True):
        column = model.schema.inputs[source]
        label = _escape_formula(column.name)
        if kind == FeatureKind.ONE_HOT and column.levels:
            label += f" = {column.levels[int(shift)]}"
        labels.append(label + _FEATURE_SUFFIXES.get(kind, ""))
    for lookup in network.lookups:
        name = _escape_formula(lookup.describe(model.schema.input_names))
        labels += [f"{name} lookup {index}" for index in range(lookup.width)]
    return labels
