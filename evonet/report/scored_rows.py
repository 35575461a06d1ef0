"""Rows with their true targets and a model's predictions, which every statistic is computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.documents import Documents
from evonet.fitness.metrics import Metric, compute_confusion_matrix, get_metric
from evonet.model.decision import Decision
from evonet.model.model import Model
from evonet.nets.layers import Decode


@dataclass(frozen=True, eq=False)
class ScoredRows:
    y: Floats  # [rows, targets], coded as in a dataset; a class that the model lacks is the class count
    outputs: Floats  # [rows, outputs]
    weights: Floats  # [rows]
    exposures: Floats  # [rows], 1 for a model without exposure
    # The prediction intervals [rows, targets]. They have no columns if the model has none.
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.y)

    def select(self, indices: Ints | Bools) -> ScoredRows:
        return ScoredRows(*(getattr(self, field.name)[indices] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[ScoredRows]) -> ScoredRows:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def score_rows(
    model: Model,
    x: Floats,
    documents: Documents | None,
    y: Floats,
    weights: Floats,
    outputs: Floats | None = None,
) -> ScoredRows:
    """Predict `x` [rows, inputs], unless `outputs` gives out-of-fold predictions for it."""
    outputs = model.predict(x, documents) if outputs is None else outputs.astype(float)
    exposures = np.ones(len(x))
    if model.exposure_input is not None:
        exposures = np.maximum(np.nan_to_num(x[:, model.exposure_input], nan=1.0), 0)
    lower, upper = model.intervals.compute_bounds(x, outputs) if model.intervals else (x[:, :0], x[:, :0])
    return ScoredRows(y.astype(float), outputs, weights.astype(float), exposures, lower.copy(), upper.copy())


def get_model_metric(model: Model, name: str | None = None) -> Metric:
    """Return the metric `name`, or the model's own, with the model's quantile and positive class."""
    metric = get_metric(model.schema.task, name or model.metric)
    if metric.name == "quantile":
        return get_metric("regression", metric.name, model.quantile)
    return metric.with_positive_class(model.decision.positive_class)


def compute_loss(
    model: Model, metric: Metric, rows: ScoredRows, decision: Decision | None = None
) -> float | None:
    """Return the loss of `rows` without abstention, or None where `metric` is undefined.

    `decision` defaults to that of `model`.
    """
    if not model.schema.classes:
        if not metric.is_defined_for(rows.y, rows.outputs):
            return None
        scale = _get_target_scales(model) if metric.is_shift_invariant else 1.0
        return metric.compute_loss(rows.y / scale, rows.outputs / scale, rows.weights)
    one_hot = encode_true_classes(model, rows)
    if metric.from_confusion:
        predicted_classes = (decision or model.decision).select_best_class(rows.outputs)
        return metric.from_confusion(compute_confusion_matrix(one_hot, predicted_classes, rows.weights))
    if metric.name == "auc" and rows.y.min() == rows.y.max():
        return None
    return metric.compute_loss(one_hot[:, : len(model.schema.classes)], rows.outputs, rows.weights)


def encode_true_classes(model: Model, rows: ScoredRows) -> Floats:
    """Return one-hot [rows, classes], with one more column if a row has a class that `model` lacks."""
    true_classes = rows.y[:, 0].astype(int)
    class_count = max(len(model.schema.classes), int(true_classes.max()) + 1)
    return np.asarray(np.eye(class_count, dtype=np.float32)[true_classes])


def _get_target_scales(model: Model) -> Floats | float:
    """Several targets are divided by their standard deviations in training, as in the search."""
    scales = [layer.scale for layer in model.head if isinstance(layer, Decode) and len(layer.scale) > 1]
    return scales[0] if scales else 1.0
