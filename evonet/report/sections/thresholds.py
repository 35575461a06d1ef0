"""The table of decision thresholds for two classes."""

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.model.model import Model
from evonet.report.blocks import Table
from evonet.report.formatting import format_number, format_percent, quote_names
from evonet.report.model_description import get_threshold
from evonet.report.scored_rows import ScoredRows
from evonet.report.subsets import TEST, VALIDATION, Subsets

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
_THRESHOLDS_FROM_BOTH_ENDS = sorted({*_THRESHOLDS, *(round(1 - threshold, 3) for threshold in _THRESHOLDS)})
_MAX_BASE_RATE_RATIO = 8  # a threshold further below a class's frequency flags nearly every row


def build_threshold_table(model: Model, subsets: Subsets, positive_class: int, has_user_costs: bool) -> Table:
    rows = subsets[VALIDATION].rows
    is_positive = rows.y[:, 0] == positive_class
    probabilities = rows.outputs[:, positive_class]
    base_rate = float(np.average(is_positive, weights=rows.weights))
    low = max(base_rate / _MAX_BASE_RATE_RATIO, float(probabilities.min()))
    high = min(1 - (1 - base_rate) / _MAX_BASE_RATE_RATIO, float(probabilities.max()))
    thresholds = [threshold for threshold in _THRESHOLDS_FROM_BOTH_ENDS if low <= threshold <= high]
    model_threshold = get_threshold(model, positive_class)
    if model_threshold is not None:
        thresholds = sorted([model_threshold, *(t for t in thresholds if not np.isclose(t, model_threshold))])
    costs = np.array(model.decision.costs) if has_user_costs else 1 - np.eye(2)
    format_cost = format_number if has_user_costs else format_percent
    held_out = {name: subsets[name].rows for name in (VALIDATION, TEST) if name in subsets}
    table_rows = []
    for threshold in thresholds:
        is_flagged = probabilities > threshold
        table_rows.append(
            [
                f"{threshold:.4g}",
                format_percent(float(np.average(is_flagged, weights=rows.weights))),
                format_percent(_compute_fraction(is_positive, rows.weights * is_flagged)),
                format_percent(_compute_fraction(is_flagged, rows.weights * is_positive)),
                format_percent(_compute_fraction(is_flagged, rows.weights * ~is_positive)),
                *(
                    format_cost(_compute_mean_cost(r, positive_class, threshold, costs))
                    for r in held_out.values()
                ),
            ]
        )
    cost_label = "mean cost" if has_user_costs else "error rate"
    headings = ["Threshold", "Flagged", "Precision", "Recall", "False positive rate"]
    caption = (
        f"A row is flagged as {quote_names([model.schema.classes[positive_class]])} if its probability "
        "exceeds the threshold. The shares are of the validation rows. The model uses the marked threshold, "
        "and evonet edit --threshold changes it."
    )
    return Table(
        "Thresholds",
        [*headings, *(f"{name} {cost_label}" for name in held_out)],
        table_rows,
        caption,
        highlighted_row=None if model_threshold is None else thresholds.index(model_threshold),
    )


def _compute_fraction(mask: Bools, weights: Floats) -> float | None:
    return float(np.average(mask, weights=weights)) if weights.any() else None


def _compute_mean_cost(rows: ScoredRows, positive_class: int, threshold: float, costs: Floats) -> float:
    predicted = np.where(rows.outputs[:, positive_class] > threshold, positive_class, 1 - positive_class)
    return float(np.average(costs[rows.y[:, 0].astype(int), predicted], weights=rows.weights))
