"""The history of a panel, which its model files do not hold and its run directory does."""

from pathlib import Path

from evonet.data.dataset import Dataset
from evonet.model.model import Model
from evonet.storage.run_directory import RunDirectory


def load_panel_history(model: Model, model_path: Path | None) -> Dataset | None:
    """Return the dataset of the run that contains `model_path`, if `model` needs it and belongs to it."""
    if model_path is None or model.get_series().stored_series_count:
        return None
    for path in (model_path, model_path.parent, model_path.parent.parent):
        if path.is_dir() and RunDirectory(path).is_run:
            dataset = RunDirectory(path).load_dataset()
            has_inputs = all(column in dataset.schema.inputs for column in model.schema.inputs)
            has_keys = set(model.get_series().series_columns) <= set(dataset.schema.input_names)
            return dataset if has_inputs and has_keys else None
    return None
