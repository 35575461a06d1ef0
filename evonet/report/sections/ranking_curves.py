"""ROC, gains and lift curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.fitness.metrics import compute_cumulative_counts
from evonet.report.blocks import Chart
from evonet.report.charts import REFERENCE_LINE, create_axes, render_chart, set_percent_ticks

_MAX_CURVE_POINTS = 200
_LIFT_FRACTIONS = np.linspace(0.02, 1, 50)
_RANKED_ROWS_LABEL = "Rows taken, the likeliest first"


@dataclass(frozen=True, eq=False)
class RankingCurve:
    """The fractions of rows that score above each of a sequence of descending thresholds."""

    label: str
    color: str
    true_positive_rates: Floats
    false_positive_rates: Floats
    selected_fractions: Floats


def compute_ranking_curve(
    is_positive: Bools, scores: Floats, weights: Floats, label: str, color: str
) -> RankingCurve | None:
    """Return the curve of `scores` [rows], or None if the rows lack positives or negatives."""
    _, positives, negatives = compute_cumulative_counts(is_positive.astype(float), scores, weights)
    if not positives[-1] or not negatives[-1]:
        return None
    # Points are evenly spaced along the curve, so that a rare class keeps its steep start.
    path_lengths = positives / positives[-1] + negatives / negatives[-1]
    indices = np.searchsorted(path_lengths, np.linspace(0, 2, _MAX_CURVE_POINTS))
    indices = np.unique(indices.clip(max=len(path_lengths) - 1))
    positives = np.append(0, positives[indices])
    negatives = np.append(0, negatives[indices])
    totals = positives + negatives
    return RankingCurve(
        label, color, positives / positives[-1], negatives / negatives[-1], totals / totals[-1]
    )


def build_roc_chart(curves: Sequence[RankingCurve], description: str) -> Chart:
    axes = create_axes("False positive rate", "True positive rate")
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for curve in curves:
        axes.plot(curve.false_positive_rates, curve.true_positive_rates, color=curve.color, label=curve.label)
    set_percent_ticks(axes.xaxis, axes.yaxis)
    caption = f"{description} The nearer the top left, the better; the dashed line is chance."
    return render_chart(axes, "ROC curve", caption)


def build_gains_chart(curves: Sequence[RankingCurve], description: str) -> Chart:
    axes = create_axes(_RANKED_ROWS_LABEL, "Share of the class found")
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for curve in curves:
        axes.plot(curve.selected_fractions, curve.true_positive_rates, color=curve.color, label=curve.label)
    set_percent_ticks(axes.xaxis, axes.yaxis)
    return render_chart(axes, "Gains", f"{description} How much of the class the top-ranked rows hold.")


def build_lift_chart(curves: Sequence[RankingCurve], description: str) -> Chart:
    axes = create_axes(_RANKED_ROWS_LABEL, "Lift")
    axes.plot([0, 1], [1, 1], **REFERENCE_LINE)
    for curve in curves:
        gains = np.interp(_LIFT_FRACTIONS, curve.selected_fractions, curve.true_positive_rates)
        axes.plot(_LIFT_FRACTIONS, gains / _LIFT_FRACTIONS, color=curve.color, label=curve.label)
    set_percent_ticks(axes.xaxis)
    caption = f"{description} How many times commoner the class is among the top-ranked rows."
    return render_chart(axes, "Lift", caption)
