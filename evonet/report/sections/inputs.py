"""Which inputs matter, and how the outputs depend on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.fitness.metrics import Metric
from evonet.model.model import Model
from evonet.report.blocks import Block, Section, Table, Text
from evonet.report.formatting import format_number
from evonet.report.importance import get_importance_metric, measure_loss_ratios, screen_inputs
from evonet.report.partial_dependence import select_plottable_inputs
from evonet.report.scored_rows import get_model_metric
from evonet.report.sections.classification import select_plotted_classes
from evonet.report.sections.response_curves import (
    RESPONSE_CURVE_TEXT,
    build_response_curves,
    build_response_surface,
)
from evonet.report.sections.terms import build_term_tables
from evonet.report.stored_run import StoredRun
from evonet.report.subsets import TEST, TRAINING, Subsets

_MAX_MEASURED_INPUTS = 20
_MAX_LISTED_COLUMNS = 60
_MIN_LEADING_RATIO = 1.005
_MIN_FULL_BAR_RATIO = 1.02
_MEASUREMENT_SECONDS = {TRAINING: 0.2, TEST: 0.1}


@dataclass(frozen=True)
class Sensitivity:
    metric: Metric
    ranking: list[int]  # the measured inputs, by descending ratio on the training rows
    ratios: dict[str, dict[int, float]]  # by subset and input

    @property
    def leading_inputs(self) -> list[int]:
        return [index for index in self.ranking if self.ratios[TRAINING][index] >= _MIN_LEADING_RATIO]


def measure_sensitivity(model: Model, subsets: Subsets) -> Sensitivity:
    """Measure the loss with each input shuffled, divided by the original loss."""
    metric = get_importance_metric(get_model_metric(model))
    training = subsets[TRAINING]
    inputs = screen_inputs(model, training.x, training.documents, _MAX_MEASURED_INPUTS)
    ratios = {
        name: measure_loss_ratios(model, metric, s.x, s.documents, s.rows, inputs, _MEASUREMENT_SECONDS[name])
        for name, s in subsets.items()
        if name in _MEASUREMENT_SECONDS
    }
    return Sensitivity(metric, sorted(inputs, key=lambda index: -ratios[TRAINING][index]), ratios)


def build_inputs_section(run: StoredRun, model: Model, subsets: Subsets, sensitivity: Sensitivity) -> Section:
    training = subsets[TRAINING]
    x = training.x
    documents = training.documents
    plotted_inputs = select_plottable_inputs(model, x, sensitivity.ranking)
    has_surface = len(plotted_inputs) > 1
    output_indices = select_plotted_classes(model, training.rows.y) if model.schema.classes else [0]
    blocks: list[Block] = [_build_sensitivity_table(model, sensitivity)]
    blocks += build_term_tables(model, x, documents, output_indices)
    if plotted_inputs:
        blocks.append(Text(RESPONSE_CURVE_TEXT))
        blocks += build_response_curves(model, x, documents, plotted_inputs, output_indices)
    if has_surface:
        blocks.append(build_response_surface(model, x, documents, plotted_inputs[:2], output_indices))
    groups = {"Needed": run.summary.best.inputs, "Not needed": run.summary.dropped}
    lines = [[f"{label} ({len(names):,}): {_join_names(names)}"] for label, names in groups.items() if names]
    blocks.append(Table("Columns", [], lines, width="half" if has_surface else "full"))
    return Section("Inputs", blocks)


def _join_names(names: Sequence[str]) -> str:
    text = ", ".join(names[:_MAX_LISTED_COLUMNS])
    if len(names) > _MAX_LISTED_COLUMNS:
        text += f" and {len(names) - _MAX_LISTED_COLUMNS:,} more, listed in summary.json"
    return text


def _build_sensitivity_table(model: Model, sensitivity: Sensitivity) -> Table:
    ranking = sensitivity.ranking
    names = model.schema.input_names
    rows = [
        [names[index], *(_format_ratio(ratios[index]) for ratios in sensitivity.ratios.values())]
        for index in ranking
    ]
    caption = (
        f"Permutation importance: the {sensitivity.metric.label} with an input shuffled among the rows, over "
        "that without shuffling. At 1 the input does not matter. Correlated inputs can hide each other."
    )
    if len(ranking) < len(names):
        caption += f" These {len(ranking)} of the {len(names):,} inputs move the outputs most."
    log_ratios = np.log([max(1.0, sensitivity.ratios[TRAINING][index]) for index in ranking])
    bar_lengths = (log_ratios / max(log_ratios.max(), np.log(_MIN_FULL_BAR_RATIO))).tolist()
    headings = ["Input", *(f"{name} ratio" for name in sensitivity.ratios)]
    return Table("Sensitivity", headings, rows, caption, bar_lengths=bar_lengths)


def _format_ratio(ratio: float) -> str:
    return f"{ratio:.3f}" if ratio < 10 else format_number(ratio)
