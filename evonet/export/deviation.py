"""An estimate of how far an export in reduced precision is from `predict`.

It rounds the inputs and the constants as the export does, and predicts in double precision.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.export.offsets import get_input_offsets, subtract_offsets
from evonet.export.quantization import quantize_model
from evonet.model.model import Model
from evonet.model.reduction import reconstruct_rows
from evonet.model.rollout import compute_forecasts

_SYNTHETIC_ROW_COUNT = 2000
_SYNTHETIC_WINDOW_COUNT = 100
_MAX_MULTIPLICATIONS = 2e9  # rows times parameters: about a second
_MIN_ROW_COUNT = 100


def describe_deviation(
    model: Model, precision: str, sample: tuple[Floats, Documents | None] | None, has_typed_inputs: bool
) -> str:
    """Compare the export of `model` in `precision` with `model`, on the rows `sample` or on random rows."""
    source = "rows of the run" if sample else "random rows within the columns' ranges"
    rows, documents = sample or (_draw_rows(model), None)
    if not model.series:
        rows = rows[: max(_MIN_ROW_COUNT, int(_MAX_MULTIPLICATIONS / max(model.parameter_count, 1)))]
    expected = _compute_outputs(model, rows, documents)
    actual = predict_rounded(model, precision, rows, documents, has_typed_inputs)
    errors = np.abs(actual - expected).max(axis=1)
    spread = f"{np.median(errors):.2g} at the median and {errors.max():.2g} at most"
    prefix = f"Estimated difference from evonet, on {len(rows):,} {source}:"
    if model.schema.classes:
        is_same = model.decision.select_class(actual) == model.decision.select_class(expected)
        return f"{prefix} {is_same.mean():.2%} of labels are unchanged, and probabilities differ by {spread}."
    if not model.schema.targets and model.grid:
        return f"{prefix} {(errors == 0).mean():.2%} of rows keep their unit."
    return (
        f"{prefix} outputs differ by {spread}; their standard deviation is {expected.std(axis=0).max():.3g}."
    )


def predict_rounded(
    model: Model,
    precision: str,
    x: Floats,
    documents: Documents | None = None,
    has_typed_inputs: bool = False,
) -> Floats:
    """Return the outputs for `x` with the inputs and constants rounded to `precision`."""
    offsets = get_input_offsets(model, has_typed_inputs)
    rounded_x = x.astype(np.float32).astype(float)
    for index, offset in offsets.items():
        values = x if offset.needs_double else rounded_x
        rounded_x[:, index] = (values[:, index] - offset.value).astype(np.float32)
    model = subtract_offsets(model, offsets)
    if precision == "int8":
        model = quantize_model(model)
    model = replace(model.map_networks(_round_arrays), head=_round_arrays(model.head))
    return _compute_outputs(model, rounded_x, documents)


def _round_arrays(value: Any) -> Any:
    """Round every floating-point array in `value`, a nest of tuples and dataclasses, to float32."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return value.astype(np.float32).astype(float)
    if isinstance(value, tuple):
        return tuple(map(_round_arrays, value))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _round_arrays(getattr(value, f.name)) for f in fields(value)})
    return value


def _compute_outputs(model: Model, x: Floats, documents: Documents | None) -> Floats:
    if model.reduction:
        return reconstruct_rows(model.networks[0], model.reduction.encoder_layer_count, x).components
    if model.series is None:
        return model.predict(x, documents)
    origins = np.arange(model.series.lookback - 1, len(x) - model.series.horizon)
    return compute_forecasts(model, x, origins).outputs.reshape(-1, model.schema.output_count)


def _draw_rows(model: Model) -> Floats:
    series = model.series
    row_count = series.lookback + series.horizon + _SYNTHETIC_WINDOW_COUNT if series else _SYNTHETIC_ROW_COUNT
    rng = np.random.default_rng(0)
    x = np.full((row_count, len(model.schema.inputs)), np.nan)
    for index, column in enumerate(model.schema.inputs):
        if column.kind == "category":
            x[:, index] = rng.integers(len(column.levels), size=row_count) if column.levels else np.nan
        elif column.kind != "text":
            x[:, index] = rng.uniform(column.low, column.high, row_count)
    return x
