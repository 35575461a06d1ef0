"""The holdout model's outputs on the training, validation and test rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.documents import Documents
from evonet.model.compaction import recode_inputs
from evonet.model.model import Model
from evonet.report.colors import COLORS, GRAY
from evonet.report.sampling import estimate_row_budget, subsample_indices
from evonet.report.scored_rows import ScoredRows, score_rows
from evonet.report.statistics import Statistics, compute_statistics
from evonet.report.stored_run import StoredRun

TRAINING = "Training"
VALIDATION = "Validation"
TEST = "Test"
SUBSET_COLORS = {TRAINING: GRAY, VALIDATION: COLORS[0], TEST: COLORS[1]}

_ROW_ARRAY_NAMES = {TRAINING: "training_rows", VALIDATION: "validation_rows", TEST: "test_rows"}
_MIN_SAMPLE_ROWS = 1000
_MAX_TRAINING_ROWS = 20_000
_MAX_VALIDATION_ROWS = 40_000
_TRAINING_SECONDS = 0.05
_MIN_BREAKDOWN_TEST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Subset:
    indices: Ints  # into the dataset; repeated folds list a row several times
    x: Floats  # [rows, the model's inputs]
    documents: Documents | None
    rows: ScoredRows
    statistics: Statistics
    is_sampled: bool


Subsets = dict[str, Subset]


def build_subsets(run: StoredRun, model: Model, names: Iterable[str] = _ROW_ARRAY_NAMES) -> Subsets:
    """Return those of the subsets `names` that have rows. Only the test rows are never sampled."""
    dataset = run.dataset
    subsets = {}
    for name in names:
        all_indices = run.report_arrays[_ROW_ARRAY_NAMES[name]].astype(int)
        positions = subsample_indices(len(all_indices), _get_max_row_count(name, model) or len(all_indices))
        indices = all_indices[positions]
        if not len(indices):
            continue
        x, documents = recode_inputs(model.schema, dataset.schema, dataset.x[indices], dataset.documents)
        weights = np.ones(len(indices)) if dataset.weights is None else dataset.weights[indices]
        outputs = run.report_arrays["validation_outputs"][positions] if name == VALIDATION else None
        rows = score_rows(model, x, documents, dataset.y[indices], weights, outputs)
        statistics = compute_statistics(model, rows, 1 / np.bincount(indices)[indices])
        subsets[name] = Subset(indices, x, documents, rows, statistics, len(indices) < len(all_indices))
    return subsets


def get_held_out_name(subsets: Subsets) -> str:
    """Return the name of the subset that best estimates the loss on new rows."""
    return TEST if TEST in subsets else VALIDATION


def get_breakdown_name(subsets: Subsets) -> str:
    """Return the name of the held-out subset to split into groups: the test rows, if there are enough."""
    has_large_test = TEST in subsets and len(subsets[TEST].rows) >= _MIN_BREAKDOWN_TEST_ROWS
    return TEST if has_large_test else VALIDATION


def _get_max_row_count(name: str, model: Model) -> int | None:
    if name == TEST:  # its figures must equal those of the summary
        return None
    if name == VALIDATION:  # its outputs are stored
        return _MAX_VALIDATION_ROWS
    return min(_MAX_TRAINING_ROWS, max(_MIN_SAMPLE_ROWS, estimate_row_budget(model, _TRAINING_SECONDS)))
