"""The page of `evonet compare --out`: losses, sizes, and overlaid ranking and response curves."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from evonet.arrays import Floats
from evonet.data.diagnostics import format_count
from evonet.data.schema import Column
from evonet.report.blocks import Block, Chart, Section, Text
from evonet.report.charts import use_chart_style
from evonet.report.colors import COLORS
from evonet.report.comparison import ComparedModel, Comparison, build_comparison_tables
from evonet.report.formatting import quote_names
from evonet.report.importance import get_importance_metric, measure_loss_ratios, screen_inputs
from evonet.report.partial_dependence import (
    Grid,
    build_grid,
    compute_partial_dependence,
    select_plottable_inputs,
)
from evonet.report.sampling import subsample_indices
from evonet.report.sections.classification import select_plotted_classes
from evonet.report.sections.deciles import build_lorenz_chart
from evonet.report.sections.ranking_curves import build_lift_chart, build_roc_chart, compute_ranking_curve
from evonet.report.sections.response_curves import RESPONSE_CURVE_TEXT, ResponseLine, plot_response_lines
from evonet.report.statistics import is_amount
from evonet.report.template import render_page

_MAX_RANKED_CLASSES = 4
_MAX_MEASURED_INPUTS = 20
_MEASUREMENT_SECONDS = 0.2
_AVERAGED_ROW_COUNT = 200


def render_comparison_page(comparison: Comparison, source_name: str) -> bytes:
    reference = comparison.models[0].evaluation
    schema = reference.model.schema
    output_indices = select_plotted_classes(reference.model, reference.rows.y) if schema.classes else [0]
    warnings = [Text(diagnostic.text, diagnostic.warning) for diagnostic in comparison.diagnostics]
    with use_chart_style(), threadpool_limits(1):
        sections = [
            Section("Summary", [*warnings, *build_comparison_tables(comparison)]),
            Section("Ranking", _build_ranking_charts(comparison.models, output_indices)),
            Section("Inputs", _build_response_blocks(comparison, output_indices[0])),
        ]
    title = f"Comparing {len(comparison.models)} models of {quote_names([t.name for t in schema.targets])}"
    return render_page(
        title, ["evonet compare", source_name, format_count(comparison.row_count, "row")], sections
    )


def _build_ranking_charts(entries: Sequence[ComparedModel], output_indices: list[int]) -> list[Chart]:
    reference = entries[0].evaluation
    classes = reference.model.schema.classes
    lines = {
        entry.name: (entry.evaluation.rows, color) for entry, color in zip(entries, COLORS, strict=False)
    }
    if not classes:
        return [build_lorenz_chart(reference.model, lines, 0)] if is_amount(reference.rows, 0) else []
    charts = []
    for k in output_indices[:_MAX_RANKED_CLASSES]:
        curves = [
            curve
            for name, (rows, color) in lines.items()
            if (
                curve := compute_ranking_curve(
                    rows.y[:, 0] == k, rows.outputs[:, k], rows.weights, name, color
                )
            )
        ]
        description = f"For {quote_names([classes[k]])}."
        charts += (
            [build_roc_chart(curves, description), build_lift_chart(curves, description)] if curves else []
        )
    return charts


def _build_response_blocks(comparison: Comparison, output_index: int) -> list[Block]:
    """Plot the inputs that matter most to the first model."""
    entries = comparison.models
    model = entries[0].evaluation.model
    sample = entries[0].sample
    measured_inputs = screen_inputs(model, sample.x, sample.documents, _MAX_MEASURED_INPUTS)
    metric = get_importance_metric(comparison.metric)
    ratios = measure_loss_ratios(
        model, metric, sample.x, sample.documents, sample.rows, measured_inputs, _MEASUREMENT_SECONDS
    )
    inputs = select_plottable_inputs(model, sample.x, sorted(ratios, key=lambda index: -ratios[index]))
    if not inputs:
        return []
    grids = [build_grid(model.schema.inputs[index], sample.x[:, index]) for index in inputs]
    line_sets = [
        [
            ResponseLine(entry.name, color, _compute_response(entry, grid)[:, output_index])
            for entry, color in zip(entries, COLORS, strict=False)
        ]
        for grid in grids
    ]
    return [Text(RESPONSE_CURVE_TEXT), *plot_response_lines(model, [output_index], grids, line_sets)]


def _compute_response(entry: ComparedModel, grid: Grid) -> Floats:
    """Return [points, outputs]: flat if the model lacks the column, and NaN if it has another kind."""
    model = entry.evaluation.model
    x = entry.sample.x[subsample_indices(len(entry.sample.x), _AVERAGED_ROW_COUNT)]
    names = model.schema.input_names
    if grid.column.name not in names:
        return np.tile(model.predict(x, entry.sample.documents).mean(axis=0), (len(grid.values), 1))
    index = names.index(grid.column.name)
    column = model.schema.inputs[index]
    if column.kind != grid.column.kind:
        return np.full((len(grid.values), model.schema.output_count), np.nan)
    points = _recode_grid(grid, column)[:, None]
    return compute_partial_dependence(model, x, entry.sample.documents, [index], points)


def _recode_grid(grid: Grid, column: Column) -> Floats:
    if column.kind != "category":
        return grid.values
    indices = {level: float(index) for index, level in enumerate(column.levels)}
    return np.array([indices.get(grid.column.levels[int(value)], np.nan) for value in grid.values])
