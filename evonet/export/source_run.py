"""What an export reads from the run directory that holds its model."""

import math
from pathlib import Path

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.model.compaction import recode_inputs
from evonet.model.file import load_model
from evonet.model.model import Model
from evonet.storage.file_names import DATASET_FILE
from evonet.storage.run_directory import RunDirectory

_MAX_SAMPLE_ROWS = 10_000


def _find_run(model_path: Path | None) -> RunDirectory | None:
    """Return the finished run that `model_path` is, or is a model file of."""
    candidates = [model_path, *model_path.resolve().parents[:2]] if model_path else []
    return next((run for run in map(RunDirectory, candidates) if run.is_run and run.has_summary), None)


def find_network_without_text(model_path: Path | None) -> Path | None:
    """Return the file of the run's best network that reads some input but no text column, if any."""
    run = _find_run(model_path)
    if run is None:
        return None
    front = run.load_summary().front
    for entry in sorted(front, key=lambda entry: math.inf if entry.cv_loss is None else entry.cv_loss):
        if entry.file and (run.path / entry.file).is_file():
            inputs = load_model(run.path / entry.file).drop_unused_inputs().schema.inputs
            if inputs and all(column.kind != "text" for column in inputs):
                return run.path / entry.file
    return None


def load_run_rows(model: Model, model_path: Path | None) -> tuple[Floats, Documents | None] | None:
    """Return a sample [rows, inputs] of the run's table, encoded for `model`, and its documents."""
    run = _find_run(model_path)
    if run is None or model.series or not (run.path / DATASET_FILE).is_file():
        return None
    dataset = run.load_dataset()
    run_columns = {(column.name, column.kind) for column in dataset.schema.inputs}
    if not run_columns >= {(column.name, column.kind) for column in model.schema.inputs}:
        return None  # the model was copied here from another run
    rows = dataset.x[:: math.ceil(len(dataset.x) / _MAX_SAMPLE_ROWS)]
    return recode_inputs(model.schema, dataset.schema, rows, dataset.documents)
