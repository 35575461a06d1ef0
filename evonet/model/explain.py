"""The reasons for each row's prediction, as the columns reason_N, value_N and effect_N."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evonet.arrays import Floats, Ints
from evonet.data.documents import Documents
from evonet.data.raw_column import factorize
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.model import Model
from evonet.model.predict import PredictionColumns, get_target_suffixes
from evonet.model.reduction import compute_column_deviations
from evonet.model.shapley import ShapleyExplainer

REASON_COUNT = 3
_MAX_ATTRIBUTION_ELEMENTS = 2**20


class ReasonFinder:
    """An effect is an input's Shapley value: in the target's units, or in log odds of the predicted class."""

    def __init__(self, model: Model) -> None:
        model.require_tabular()
        if model.grid:
            raise InputError("A map has no reasons to give for its units. Leave out --explain.")
        self._model = model

    @cached_property
    def explainer(self) -> ShapleyExplainer:
        if not self._model.schema.targets:
            raise InputError("This model has no target to attribute. Use predict_frame with explain=True.")
        return ShapleyExplainer(self._model)

    def find_reasons(self, table: Table, x: Floats, documents: Documents | None) -> PredictionColumns:
        """Return the reason columns for `table`, whose encoded rows are `x` [rows, inputs]."""
        model = self._model
        schema = model.schema
        if model.reduction:
            scores, deviations = compute_column_deviations(model.networks[0], model.reduction, x)
            return _build_reason_columns(table, schema.input_names, deviations, [-scores])
        effects = np.empty((len(x), len(schema.inputs), len(schema.targets)))
        block_size = max(1, _MAX_ATTRIBUTION_ELEMENTS // (len(schema.inputs) * schema.output_count))
        for start in range(0, len(x), block_size):
            rows = slice(start, start + block_size)
            effects[rows] = self._compute_effects(x[rows], documents)
        columns: PredictionColumns = {}
        for index, suffix in enumerate(get_target_suffixes(schema)):
            target_effects = effects[:, :, index]
            sort_keys: list[NDArray[Any]] = [-np.abs(target_effects)]
            if schema.classes:  # every input that supports the decision precedes those that oppose it
                sort_keys.append(target_effects <= 0)
            columns |= _build_reason_columns(table, schema.input_names, target_effects, sort_keys, suffix)
        return columns

    def _compute_effects(self, x: Floats, documents: Documents | None) -> Floats:
        """Return [rows, inputs, targets]."""
        model = self._model
        attributions = self.explainer.compute_attributions(x, documents)
        if not model.schema.classes:
            return attributions
        predicted_classes = model.decision.select_best_class(model.predict(x, documents))
        return np.take_along_axis(attributions, predicted_classes[:, None, None], axis=2)


def _build_reason_columns(
    table: Table, input_names: Sequence[str], effects: Floats, sort_keys: list[NDArray[Any]], suffix: str = ""
) -> PredictionColumns:
    """List the first inputs of each row, with their `effects` [rows, inputs] and their values in `table`.

    `sort_keys` are [rows, inputs], ascending, and the last is the primary one.
    """
    ranking = np.lexsort(sort_keys, axis=1)[:, :REASON_COUNT]
    ranked_effects = np.take_along_axis(effects, ranking, axis=1)
    ranking[ranked_effects == 0] = -1  # no reason
    names = np.array([*input_names, ""], object)[ranking]
    values = _get_written_values(table, input_names, ranking)
    columns: PredictionColumns = {}
    for rank in range(ranking.shape[1]):
        columns[f"reason_{rank + 1}{suffix}"] = names[:, rank]
        columns[f"value_{rank + 1}{suffix}"] = values[:, rank]
        columns[f"effect_{rank + 1}{suffix}"] = ranked_effects[:, rank]
    return columns


def _get_written_values(table: Table, input_names: Sequence[str], input_indices: Ints) -> NDArray[Any]:
    """Return the text of each row's `input_indices` [rows, reasons], and "" for the index -1."""
    values = np.full(input_indices.shape, "", object)
    for index in np.unique(input_indices[input_indices >= 0]):
        codes, strings = factorize(table.columns[table.resolve_column(input_names[index])])
        rows, ranks = np.nonzero(input_indices == index)
        values[rows, ranks] = np.array(strings, object)[codes[rows]]
    return values
