"""A classifier's accuracy: statistics, ranking curves, calibration and counts."""

import math

import numpy as np

from evonet.arrays import Floats
from evonet.model.model import Model
from evonet.report.blocks import Block, Chart
from evonet.report.charts import REFERENCE_LINE, create_axes, render_chart, set_percent_ticks
from evonet.report.colors import COLORS
from evonet.report.formatting import quote_names, truncate_text
from evonet.report.sections.ranking_curves import (
    build_gains_chart,
    build_lift_chart,
    build_roc_chart,
    compute_ranking_curve,
)
from evonet.report.sections.thresholds import build_threshold_table
from evonet.report.statistics_tables import build_class_tables, build_statistics_tables
from evonet.report.subsets import SUBSET_COLORS, TRAINING, Subsets, get_held_out_name

_MIN_CALIBRATION_BINS = 3
_MAX_CALIBRATION_BINS = 10
_MIN_BIN_ROWS = 5


def select_plotted_classes(model: Model, y: Floats) -> list[int]:
    """Return the positive of two classes, or as many of the commonest in `y` as there are colors."""
    if model.decision.positive_class is not None:
        return [model.decision.positive_class]
    class_counts = np.bincount(y[:, 0].astype(int), minlength=len(model.schema.classes))
    order: list[int] = np.argsort(-class_counts, kind="stable").tolist()
    return order[1:] if len(order) == 2 else sorted(order[: len(COLORS)])


def build_classification_blocks(model: Model, subsets: Subsets, has_user_costs: bool) -> list[Block]:
    plotted_classes = select_plotted_classes(model, subsets[TRAINING].rows.y)
    blocks: list[Block] = [
        *build_statistics_tables(model, {name: subset.statistics for name, subset in subsets.items()}),
        *_build_ranking_charts(model, subsets, plotted_classes),
        _build_calibration_chart(model, subsets, plotted_classes),
    ]
    if len(model.schema.classes) == 2:
        blocks.append(build_threshold_table(model, subsets, plotted_classes[0], has_user_costs))
    for name, subset in reversed(subsets.items()):
        assert subset.statistics.classification
        blocks += build_class_tables(subset.statistics.classification, f"{name.lower()} rows")
    return blocks


def _build_ranking_charts(model: Model, subsets: Subsets, plotted_classes: list[int]) -> list[Chart]:
    classes = model.schema.classes
    if len(classes) == 2:
        description = f"For {quote_names([classes[plotted_classes[0]]])}."
        lines = [
            (subset.rows, plotted_classes[0], name, SUBSET_COLORS[name]) for name, subset in subsets.items()
        ]
    else:
        name = get_held_out_name(subsets)
        subject = "Each class"
        if len(plotted_classes) < len(classes):
            subject = f"Each of the {len(plotted_classes)} commonest classes"
        description = f"{subject} against the rest, on the {name.lower()} rows."
        lines = [
            (subsets[name].rows, k, truncate_text(classes[k]), color)
            for k, color in zip(plotted_classes, COLORS, strict=False)
        ]
    optional_curves = [
        compute_ranking_curve(rows.y[:, 0] == k, rows.outputs[:, k], rows.weights, label, color)
        for rows, k, label, color in lines
    ]
    curves = [curve for curve in optional_curves if curve]
    return [build(curves, description) for build in (build_roc_chart, build_gains_chart, build_lift_chart)]


def _build_calibration_chart(model: Model, subsets: Subsets, plotted_classes: list[int]) -> Chart:
    is_binary = len(model.schema.classes) == 2
    axes = create_axes("Stated probability", "Observed share")
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for name, subset in subsets.items():
        rows = subset.rows
        row_count = len(rows)
        row_classes = np.full(row_count, plotted_classes[0]) if is_binary else rows.outputs.argmax(axis=1)
        probabilities = rows.outputs[np.arange(row_count), row_classes]
        is_correct = rows.y[:, 0] == row_classes
        bin_count = int(np.clip(math.sqrt(row_count) / 2, _MIN_CALIBRATION_BINS, _MAX_CALIBRATION_BINS))
        bins = np.minimum(probabilities * bin_count, bin_count - 1).astype(int)
        is_plotted = np.bincount(bins) >= min(_MIN_BIN_ROWS, row_count // bin_count + 1)
        weight_sums = np.bincount(bins, rows.weights)[is_plotted]
        stated = np.bincount(bins, rows.weights * probabilities)[is_plotted] / weight_sums
        observed = np.bincount(bins, rows.weights * is_correct)[is_plotted] / weight_sums
        axes.plot(stated, observed, "o-", color=SUBSET_COLORS[name], label=name, markersize=6)
    set_percent_ticks(axes.xaxis, axes.yaxis)
    subject = "each row's likeliest class"
    if is_binary:
        subject = quote_names([model.schema.classes[plotted_classes[0]]])
    return render_chart(
        axes, "Calibration", f"For {subject}. On the dashed line, 80% comes true 8 times in 10."
    )
