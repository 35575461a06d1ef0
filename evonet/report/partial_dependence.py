"""Partial dependence: a model's mean outputs as inputs are set to the points of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.data.schema import Column
from evonet.model.model import Model
from evonet.report.sampling import estimate_row_budget, subsample_indices

_MAX_PLOTTED_INPUTS = 6
_GRID_SIZE = 20
_GRID_QUANTILES = (0.01, 0.99)
_MAX_DISCRETE_VALUES = 8
_MIN_AVERAGED_ROWS = 10
_MAX_AVERAGED_ROWS = 300


@dataclass(frozen=True, eq=False)
class Grid:
    column: Column
    values: Floats
    is_discrete: bool  # the input has no values between the points, so no line may join them

    @property
    def positions(self) -> Floats:
        """The coordinates of the points on an axis."""
        return np.arange(len(self.values), dtype=float) if self.is_discrete else self.values


def select_plottable_inputs(model: Model, x: Floats, ranking: Sequence[int]) -> list[int]:
    """Return the first inputs of `ranking` with values in `x`, except texts, identifiers and exposure."""
    columns = model.schema.inputs
    inputs = [
        index
        for index in ranking
        if not (columns[index].kind == "text" or columns[index].is_identifier or columns[index].is_exposure)
        and not np.isnan(x[:, index]).all()
    ]
    return inputs[:_MAX_PLOTTED_INPUTS]


def build_grid(column: Column, values: Floats) -> Grid:
    """Take the commonest levels of a category, all of a few numbers, or even steps over the usual range."""
    values = values[~np.isnan(values)]
    unique_values, counts = np.unique(values, return_counts=True)
    if column.kind == "category" or len(unique_values) <= _MAX_DISCRETE_VALUES:
        commonest = np.argsort(-counts, kind="stable")[:_MAX_DISCRETE_VALUES]
        return Grid(column, np.sort(unique_values[commonest]), is_discrete=True)
    low, high = np.quantile(values, _GRID_QUANTILES)
    if low == high:
        low, high = unique_values[[0, -1]]
    return Grid(column, np.linspace(low, high, _GRID_SIZE), is_discrete=False)


def sample_averaged_rows(model: Model, x: Floats, point_count: int, seconds: float) -> Floats:
    """Return as many rows of `x` as `model` predicts at `point_count` points in about `seconds`."""
    row_budget = estimate_row_budget(model, seconds) // point_count
    return x[subsample_indices(len(x), int(np.clip(row_budget, _MIN_AVERAGED_ROWS, _MAX_AVERAGED_ROWS)))]


def compute_partial_dependence(
    model: Model, x: Floats, documents: Documents | None, inputs: list[int], points: Floats
) -> Floats:
    """Return the mean outputs [points, outputs] over `x`, with `inputs` set to each of `points`."""
    copies = np.tile(x, (len(points), 1, 1))
    copies[:, :, inputs] = points[:, None, :]
    outputs = model.predict(copies.reshape(-1, x.shape[1]), documents)
    return outputs.reshape(len(points), len(x), -1).mean(axis=1)
