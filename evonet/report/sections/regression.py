"""A regression's accuracy: statistics, predicted against observed, and residuals."""

import math
from dataclasses import replace

import numpy as np

from evonet.model.model import Model
from evonet.report.blocks import Block, Chart, Text
from evonet.report.charts import REFERENCE_LINE, create_axes, render_chart
from evonet.report.colors import GRAY
from evonet.report.sampling import subsample_indices
from evonet.report.sections.deciles import build_decile_blocks
from evonet.report.statistics_tables import build_statistics_tables
from evonet.report.subsets import SUBSET_COLORS, TRAINING, Subsets

_MAX_PLOTTED_TARGETS = 4
_MAX_ZERO_FRACTION = 0.75
_MAX_POINTS = 1400  # divided among the subsets and the targets
_HISTOGRAM_QUANTILES = (0.005, 0.995)
_MIN_HISTOGRAM_EDGES = 10
_MAX_HISTOGRAM_EDGES = 40


def build_regression_blocks(model: Model, subsets: Subsets) -> list[Block]:
    tables = build_statistics_tables(model, {name: subset.statistics for name, subset in subsets.items()})
    held_out = {name: subset for name, subset in subsets.items() if name != TRAINING}
    point_count = _MAX_POINTS // len(held_out) // min(len(tables), _MAX_PLOTTED_TARGETS)
    blocks: list[Block] = []
    for target_index, table in enumerate(tables[:_MAX_PLOTTED_TARGETS]):
        decile_blocks = build_decile_blocks(model, subsets, target_index)
        zero_fraction = (subsets[TRAINING].rows.y[:, target_index] == 0).mean()
        if decile_blocks and zero_fraction > _MAX_ZERO_FRACTION:  # single claims show only their noise
            blocks.append(table)
        else:
            blocks.append(replace(table, width="half"))
            blocks += _build_scatter_charts(model, held_out, target_index, point_count)
            blocks.append(_build_error_histogram(held_out, target_index))
        blocks += decile_blocks
    blocks += [replace(table, width="half") for table in tables[_MAX_PLOTTED_TARGETS:]]
    if len(tables) > _MAX_PLOTTED_TARGETS:
        blocks.append(Text(f"Only the first {_MAX_PLOTTED_TARGETS} targets are plotted."))
    return blocks


def _build_scatter_charts(model: Model, subsets: Subsets, target_index: int, point_count: int) -> list[Chart]:
    target_name = model.schema.targets[target_index].name
    fit_axes = create_axes(f"Observed {target_name}", "Predicted", height=420)
    residual_axes = create_axes(f"Predicted {target_name}", "Error")
    for name, subset in subsets.items():
        first_occurrences = np.unique(subset.indices, return_index=True)[1]
        indices = first_occurrences[subsample_indices(len(first_occurrences), point_count)]
        predicted = subset.rows.outputs[indices, target_index]
        observed = subset.rows.y[indices, target_index]
        for axes, x, y in ((fit_axes, observed, predicted), (residual_axes, predicted, predicted - observed)):
            axes.plot(x, y, "o", color=SUBSET_COLORS[name], label=name, markersize=4.5, alpha=0.55)
    observed_range = fit_axes.dataLim.intervalx.copy()
    fit_axes.plot(observed_range, observed_range, **REFERENCE_LINE)
    residual_axes.axhline(0, color=GRAY, linewidth=1)
    return [
        render_chart(fit_axes, "Predicted against observed", "A perfect prediction lies on the dashed line."),
        render_chart(residual_axes, "Residuals", "A curve or a funnel shows where the model is weak."),
    ]


def _build_error_histogram(subsets: Subsets, target_index: int) -> Chart:
    axes = create_axes("Error", "Share of rows, %")
    errors_by_subset = {name: (s.rows.outputs - s.rows.y)[:, target_index] for name, s in subsets.items()}
    low, high = np.quantile(np.concatenate(list(errors_by_subset.values())), _HISTOGRAM_QUANTILES)
    min_row_count = min(map(len, errors_by_subset.values()))
    edge_count = int(np.clip(1.5 * math.sqrt(min_row_count), _MIN_HISTOGRAM_EDGES, _MAX_HISTOGRAM_EDGES))
    edges = np.linspace(low, high, edge_count)
    for name, errors in errors_by_subset.items():
        percentages = 100 * np.histogram(errors.clip(low, high), edges)[0] / len(errors)
        axes.plot(edges.repeat(2), np.pad(percentages.repeat(2), 1), color=SUBSET_COLORS[name], label=name)
    return render_chart(axes, "Spread of the errors", "The outermost bars hold every error beyond them too.")
