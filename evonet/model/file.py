"""The `.evonet` file: a zip archive of `model.json` and the arrays that it references."""

import io
import zipfile
import zlib
from pathlib import Path

import msgspec
import numpy as np

from evonet.errors import InputError
from evonet.files import write_atomically
from evonet.model.array_format import ArrayReader, ArrayWriter
from evonet.model.model import Model
from evonet.model.model_format import (
    FORMAT_VERSION,
    StoredHeader,
    StoredModel,
    build_stored_model,
    restore_model,
)
from evonet.model.reduction import build_reduction_columns
from evonet.model.rollout import compute_forecasts
from evonet.nets.lookups import TextLookup

MAX_UNPACKED_BYTES = 2**30
_DOCUMENT_NAME = "model.json"
_ARRAYS_NAME = "numbers.bin"
_BEST_MODEL_NAME = "best.evonet"
_CORRUPTION_ERRORS = (
    ArithmeticError,
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,  # a scalar in place of an array
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_model(model: Model, path: Path) -> None:
    write_atomically(path, serialize_model(model))


def serialize_model(model: Model) -> bytes:
    """Return the content of the model file. Equal models give equal bytes."""
    arrays = ArrayWriter()
    document = msgspec.json.encode(build_stored_model(model, arrays))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), document, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_ARRAYS_NAME), arrays.get_bytes(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def load_model(path: Path) -> Model:
    """Load the model file at `path`, or the best model if `path` is a run directory."""
    if path.is_dir():
        if not (path / _BEST_MODEL_NAME).exists():
            raise InputError(
                f"{path} holds no {_BEST_MODEL_NAME}. If it is an unfinished run, use `evonet resume`."
            )
        path = path / _BEST_MODEL_NAME
    if not path.exists():
        raise InputError(f"There is no model or run at {path}.")
    try:
        return _read_model(path)
    except InputError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path} is damaged or is not an evonet model. Copy it again from its run."
        ) from error


def _read_model(path: Path) -> Model:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB, the limit for a model."
            )
        document = archive.read(_DOCUMENT_NAME)
        version = msgspec.json.decode(document, type=StoredHeader).version
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has model format {version}, from a newer evonet. Upgrade evonet.")
        arrays = ArrayReader(archive.read(_ARRAYS_NAME))
    model = restore_model(msgspec.json.decode(document, type=StoredModel), arrays)
    _validate_indices(model)
    _validate_shapes(model)
    return model


def _validate_indices(model: Model) -> None:
    """Check the indices and sizes that predicting one row of missing values does not exercise."""
    if not (model.schema.targets or model.grid or model.reduction):
        raise ValueError("the schema has no targets")
    time_column = model.series.time_column if model.series else None
    if time_column and not abs(time_column.utc_offset or 0) < 1:
        raise ValueError(f"the UTC offset of {time_column.utc_offset} days is not within one day")
    class_count = len(model.schema.classes)
    decision = model.decision
    if decision.costs and np.shape(decision.costs) != (class_count, class_count):
        raise ValueError(f"the costs are not a matrix for {class_count} classes")
    if decision.positive_class not in (None, *range(class_count)):
        raise ValueError(f"the positive class {decision.positive_class} is not among {class_count} classes")
    if len(decision.class_frequencies) not in (0, class_count):
        raise ValueError(f"the class frequencies are not for {class_count} classes")
    for network in model.all_networks:
        for lookup in network.lookups:
            if isinstance(lookup, TextLookup):
                term_count = len(model.schema.inputs[lookup.source].levels)
                if lookup.terms.max(initial=-1) >= term_count:
                    raise ValueError(f"a text lookup reads a term beyond the {term_count} of its column")


def _validate_shapes(model: Model) -> None:
    """Predict one row of missing values, which fails unless the layers match each other and the schema."""
    missing_row = np.full((1, len(model.schema.inputs)), np.nan)
    if model.series:
        outputs = compute_forecasts(model, missing_row, np.zeros(1, int)).outputs[:, -1]
    else:
        outputs = model.predict(missing_row)
        if model.intervals and not np.isfinite(model.intervals.compute_bounds(missing_row, outputs)).all():
            raise ValueError("the interval bounds are not finite")
    expected_shape = (1, max(model.schema.output_count, 1))
    if model.reduction:
        build_reduction_columns(model.networks[0], model.reduction, missing_row)
        expected_shape = (1, len(model.reduction.residual_scales))
    if outputs.shape != expected_shape or not np.isfinite(outputs).all():
        raise ValueError(f"the outputs are not finite values of shape {expected_shape}")
