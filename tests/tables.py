"""Small generated tables, and shortcuts for running the package on them."""

import numpy as np
import pandas as pd

from evonet.config.data import SplitOptions, TableOptions
from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.data.builder import build_dataset
from evonet.data.row_encoder import encode_rows
from evonet.data.splitting import split_dataset
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.fitness.metrics import get_metric
from evonet.fitness.table import TableEvaluator
from evonet.nets.training.data import TrainingData
from evonet.workflows.runner import start_run

CLASS_BOUNDARIES = {2: [0.7], 3: [0.1, 1.3]}
PLANNED_SECONDS = 10.0


def make_mixed_frame(row_count=300, class_count=0, seed=0, noise_column_count=2):
    """Return a frame whose `y` depends on a category and two numbers, one with missing values."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=row_count)
    b = rng.uniform(-2, 2, row_count)
    color_indices = rng.integers(3, size=row_count)
    y = np.sin(2 * a) + b**2 / 2 + np.array([-1, 0, 1])[color_indices] + 0.1 * rng.normal(size=row_count)
    frame = pd.DataFrame({"a": a, "b": b, "colour": np.array(["red", "green", "blue"])[color_indices]})
    frame.loc[np.abs(b) < 0.05, "b"] = np.nan
    frame = frame.join(pd.DataFrame(rng.normal(size=(row_count, noise_column_count))).add_prefix("noise"))
    if class_count:
        y = np.array(["low", "high", "top"])[np.searchsorted(CLASS_BOUNDARIES[class_count], y)]
    return frame.assign(y=y)


def make_evaluator(frame, metric=None, **table_options):
    dataset = build_dataset(Table.from_frame(frame), TableOptions(("y",), **table_options))
    split = split_dataset(dataset, SplitOptions(repeats=1), 0)
    return TableEvaluator(dataset, split, get_metric(dataset.schema.task, metric), 0, PLANNED_SECONDS)


def make_training_data(x, y, is_classification=False, weights=None):
    weights = np.ones(len(x)) if weights is None else weights / weights.mean()
    x, y, weights = (np.asarray(array, np.float32) for array in (x, y, weights))
    return TrainingData(x, y.reshape(len(x), -1), weights, np.ones(x.shape[1], bool), is_classification)


def run_search(frame, **options):
    settings = build_options(SearchSettings, {"target": "y", **options})
    return start_run("search", Table.from_frame(frame), settings, None, RunCallback())


def compute_outputs(model, frame):
    return model.predict(encode_rows(Table.from_frame(frame), model.schema.inputs)[0])
