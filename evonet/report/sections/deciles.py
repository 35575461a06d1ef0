"""A regression by decile of its prediction: lift, the Lorenz curve, and the coverage of its intervals."""

from collections.abc import Mapping

import numpy as np

from evonet.arrays import Floats
from evonet.model.model import Model
from evonet.report.blocks import Block, Chart, Table
from evonet.report.charts import REFERENCE_LINE, create_axes, render_chart, set_percent_ticks
from evonet.report.colors import COLORS, TEXT_COLOR
from evonet.report.formatting import format_number, format_percent
from evonet.report.scored_rows import ScoredRows
from evonet.report.statistics import compute_lorenz_curve, is_amount
from evonet.report.subsets import SUBSET_COLORS, TRAINING, Subsets, get_breakdown_name

_DECILE_COUNT = 10
_MIN_ROW_COUNT = 100
_LORENZ_FRACTIONS = np.linspace(0, 1, 101)


def build_decile_blocks(model: Model, subsets: Subsets, target_index: int) -> list[Block]:
    subset_name = get_breakdown_name(subsets)
    rows = subsets[subset_name].rows
    if subsets[subset_name].statistics.row_count < _MIN_ROW_COUNT:
        return []
    description = f"On the {subset_name.lower()} rows."
    blocks: list[Block] = []
    if is_amount(rows, target_index):
        curves = {name: (s.rows, SUBSET_COLORS[name]) for name, s in subsets.items() if name != TRAINING}
        blocks.append(_build_lift_chart(model, rows, target_index, description))
        blocks.append(build_lorenz_chart(model, curves, target_index))
    if model.intervals:
        blocks.append(_build_coverage_table(rows, target_index, model.intervals.coverage, description))
    return blocks


def build_lorenz_chart(
    model: Model, curves: Mapping[str, tuple[ScoredRows, str]], target_index: int
) -> Chart:
    """Plot a curve for each of `curves`, which maps a label to its rows and its color."""
    target_name = model.schema.targets[target_index].name
    unit = "Rows" if model.exposure_input is None else "Exposure"
    axes = create_axes(f"{unit}, the lowest predictions first", f"Share of all {target_name}")
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for label, (rows, color) in curves.items():
        if is_amount(rows, target_index):
            curve = compute_lorenz_curve(rows, target_index, rows.outputs[:, target_index])
            axes.plot(_LORENZ_FRACTIONS, np.interp(_LORENZ_FRACTIONS, *curve), color=color, label=label)
    set_percent_ticks(axes.xaxis, axes.yaxis)
    caption = "The further below the dashed line, the better the ranking. The Gini index measures that area."
    return render_chart(axes, "Lorenz curve", caption)


def _split_into_deciles(rows: ScoredRows, sort_keys: Floats, sizes: Floats) -> list[ScoredRows]:
    """Split `rows` by ascending `sort_keys` into at most ten groups with about equal sums of `sizes`."""
    order = np.argsort(sort_keys, kind="stable")
    midpoints = (np.cumsum(sizes[order]) - sizes[order] / 2) / sizes.sum()
    deciles = np.minimum(midpoints * _DECILE_COUNT, _DECILE_COUNT - 1).astype(int)
    return [rows.select(order[deciles == decile]) for decile in np.unique(deciles)]


def _compute_rate(rows: ScoredRows, amounts: Floats) -> float:
    return float(rows.weights @ amounts / (rows.weights @ rows.exposures))


def _build_lift_chart(model: Model, rows: ScoredRows, target_index: int, description: str) -> Chart:
    rows = rows.select(rows.exposures > 0)
    rates = rows.outputs[:, target_index] / rows.exposures
    deciles = _split_into_deciles(rows, rates, rows.weights * rows.exposures)
    observed = [_compute_rate(decile, decile.y[:, target_index]) for decile in deciles]
    predicted = [_compute_rate(decile, decile.outputs[:, target_index]) for decile in deciles]
    mean = _compute_rate(rows, rows.y[:, target_index])
    y_label = f"Mean {model.schema.targets[target_index].name}"
    if model.exposure_input is not None:
        y_label += " per exposure"
    axes = create_axes("Decile of the prediction", y_label)
    numbers = np.arange(1, len(deciles) + 1)
    axes.axhline(mean, **REFERENCE_LINE)
    axes.plot(numbers, predicted, "o-", color=COLORS[0], markersize=6, label="Predicted")
    axes.plot(numbers, observed, "o", color=TEXT_COLOR, markersize=6, label="Observed")
    axes.set_xticks(numbers)
    caption = f"{description} The dashed line is the mean of all."
    if mean:
        caption += f" The top decile has {observed[-1] / mean:.2f} times that."
    return render_chart(axes, "Lift", caption)


def _build_coverage_table(rows: ScoredRows, target_index: int, coverage: float, description: str) -> Table:
    table_rows = []
    for number, decile in enumerate(
        _split_into_deciles(rows, rows.outputs[:, target_index], rows.weights), 1
    ):
        observed, predicted, lower, upper = (
            values[:, target_index] for values in (decile.y, decile.outputs, decile.lower, decile.upper)
        )
        masks = ((lower <= observed) & (observed <= upper), observed < lower, observed > upper)
        table_rows.append(
            [
                str(number),
                f"{format_number(float(predicted.min()))} to {format_number(float(predicted.max()))}",
                format_number(float(np.average(upper - lower, weights=decile.weights))),
                *(format_percent(float(np.average(mask, weights=decile.weights))) for mask in masks),
            ]
        )
    headings = ["Decile", "Predictions", "Mean width", "Within", "Below", "Above"]
    caption = f"{description} The intervals aim to hold {100 * coverage:g}% of the rows in every decile."
    return Table("Interval coverage by decile", headings, table_rows, caption, text_column_count=2)
