"""A model's predictions, as the columns that `evonet predict` writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.data.schema import Schema
from evonet.errors import InputError
from evonet.model.model import MapGrid, Model
from evonet.model.reduction import build_reduction_columns
from evonet.nets.layers import Radial
from evonet.nets.network import apply_layers

UNKNOWN_LABEL = ""  # no class has this label, because an empty target is a missing value
_MAP_BATCH_ROWS = 2048

PredictionColumns = dict[str, NDArray[Any]]


def predict_columns(
    model: Model, x: Floats, intervals: bool = False, documents: Documents | None = None
) -> PredictionColumns:
    """Return the named output columns [rows] for `x` [rows, inputs]. Labels are arrays of str objects."""
    if intervals and not model.intervals:
        raise InputError(
            "This model has no prediction intervals: only regression does. Leave out --intervals."
        )
    if model.reduction:
        return build_reduction_columns(model.networks[0], model.reduction, x)
    columns = _build_map_columns(model, model.grid, x) if model.grid else {}
    if model.schema.classes:
        columns |= build_class_columns(model, model.predict(x, documents))
    elif model.schema.targets:
        outputs = model.predict(x, documents)
        bounds = model.intervals.compute_bounds(x, outputs) if intervals and model.intervals else None
        columns |= _build_regression_columns(model.schema, outputs, bounds)
    return columns


def get_target_suffixes(schema: Schema) -> list[str]:
    """Return the suffix of each target's output columns, which is empty for a single target."""
    return [f"_{target.name}" for target in schema.targets] if len(schema.targets) > 1 else [""]


def build_class_columns(model: Model, probabilities: Floats) -> PredictionColumns:
    """Return the predicted label and the class probabilities for `probabilities` [rows, classes]."""
    decision = model.decision
    labels = np.array([*model.schema.classes, UNKNOWN_LABEL], object)  # UNKNOWN_CLASS, -1, selects the last
    columns: PredictionColumns = {"prediction": labels[decision.select_class(probabilities)]}
    for index, label in enumerate(model.schema.classes):
        columns[f"probability_{label}"] = probabilities[:, index]
    if decision.can_abstain:
        best_classes = decision.select_best_class(probabilities)
        columns["confidence"] = probabilities[np.arange(len(probabilities)), best_classes]
    return columns


def _build_regression_columns(
    schema: Schema, outputs: Floats, bounds: tuple[Floats, Floats] | None
) -> PredictionColumns:
    columns: PredictionColumns = {}
    for index, suffix in enumerate(get_target_suffixes(schema)):
        columns[f"prediction{suffix}"] = outputs[:, index]
        if bounds:
            columns[f"lower{suffix}"] = bounds[0][:, index]
            columns[f"upper{suffix}"] = bounds[1][:, index]
    return columns


def _build_map_columns(model: Model, grid: MapGrid, x: Floats) -> PredictionColumns:
    network = model.networks[0]
    radial_index = next(index for index, layer in enumerate(network.layers) if isinstance(layer, Radial))
    layers = (network.encode, *network.layers[: radial_index + 1])
    best_matching_units = np.empty(len(x), np.int64)
    distances = np.empty(len(x))
    for start in range(0, len(x), _MAP_BATCH_ROWS):
        rows = slice(start, start + _MAP_BATCH_ROWS)
        negated_distances = apply_layers(layers, x[rows])
        best_matching_units[rows] = negated_distances.argmax(axis=1)
        distances[rows] = np.abs(negated_distances.max(axis=1))
    return {"unit": best_matching_units, "distance": distances, "novel": distances > grid.novelty_threshold}
