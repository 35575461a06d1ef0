"""The sections for an auto-associative network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from evonet.arrays import Floats, Ints
from evonet.data.diagnostics import format_count
from evonet.model.model import Model
from evonet.model.reduction import build_reduction_columns, compute_column_deviations
from evonet.report.blocks import Block, Card, Cards, Chart, Section, Table, Text
from evonet.report.charts import REFERENCE_LINE, create_axes, render_chart, set_log_scale
from evonet.report.colors import COLORS, GRAY
from evonet.report.formatting import format_number, format_percent
from evonet.report.reduce_summary import build_component_table, describe_reduction
from evonet.report.sampling import subsample_indices
from evonet.report.stored_run import StoredRun
from evonet.storage.details import ReduceDetails
from evonet.storage.file_names import BEST_MODEL_FILE, HOLDOUT_MODEL_FILE
from evonet.storage.summary import RunSummary

_MAX_POINTS = 1500
_MAX_COLUMNS = 30
_MIN_LOG_SCALE_RATIO = 10
_NOVEL_COLOR = COLORS[3]


def build_reduce_sections(run: StoredRun) -> list[Section]:
    details = run.summary.get_details(ReduceDetails)
    model = run.load_model(BEST_MODEL_FILE)
    assert model.reduction
    rows = subsample_indices(len(run.dataset.x), _MAX_POINTS)
    columns = build_reduction_columns(model.networks[0], model.reduction, _select_inputs(run, model, rows))
    row_blocks: list[Block] = [_build_component_chart(columns), _build_error_chart(rows, columns)]
    sections = [_build_overview_section(run.summary, details), Section("The rows", row_blocks)]
    if len(details.component_scores) > 1:
        blocks: list[Block] = [_build_count_chart(details), build_component_table(details)]
        sections.append(Section("How many components", blocks))
    if len(test_rows := run.report_arrays["test_rows"].astype(int)):
        holdout_model = run.load_model(HOLDOUT_MODEL_FILE)
        x = _select_inputs(run, holdout_model, test_rows[subsample_indices(len(test_rows), _MAX_POINTS)])
        sections.append(Section("Columns", [_build_column_table(holdout_model, x)]))
    return sections


def _select_inputs(run: StoredRun, model: Model, rows: Ints) -> Floats:
    indices = {name: index for index, name in enumerate(run.dataset.schema.input_names)}
    return np.asarray(
        run.dataset.x[np.ix_(rows, [indices[name] for name in model.schema.input_names])], float
    )


def _build_overview_section(summary: RunSummary, details: ReduceDetails) -> Section:
    best = summary.best
    introduction = (
        f"evonet compressed {format_count(len(best.inputs), 'column')} to "
        f"{format_count(details.component_count, 'component')}, from which it reconstructs them. The "
        "reconstruction error is the mean squared difference, with numbers in standard deviations: 0 is "
        "perfect, and always giving a number's mean has 1. A row that differs unusually much is novel."
    )
    cards = [Card("Components", str(details.component_count), best.description)]
    if best.test_loss is not None:
        cards += [
            Card("Reconstruction error", format_number(best.test_loss), "on the test rows"),
            Card("With PCA", format_number(summary.baseline.test_loss), "as many principal components"),
            Card("Novel", format_percent(details.test_novel_fraction), "of the test rows"),
        ]
    return Section("Summary", [Text(introduction), Text(" ".join(describe_reduction(summary))), Cards(cards)])


def _plot_rows(
    x: NDArray[Any], y: Floats, columns: dict[str, NDArray[Any]], x_label: str, y_label: str
) -> Axes:
    axes = create_axes(x_label, y_label)
    is_novel = columns["novel"]
    axes.plot(x[~is_novel], y[~is_novel], "o", color=COLORS[0], markersize=3.5, alpha=0.5, label="A row")
    if is_novel.any():
        axes.plot(x[is_novel], y[is_novel], "o", color=_NOVEL_COLOR, markersize=5, label="A novel row")
    return axes


def _build_component_chart(columns: dict[str, NDArray[Any]]) -> Chart:
    y_name = "component_2" if "component_2" in columns else "reconstruction_error"
    y_label = y_name.replace("_", " ").capitalize()
    axes = _plot_rows(columns["component_1"], columns[y_name], columns, "Component 1", y_label)
    caption = f"Similar rows lie close together. At most {_MAX_POINTS:,} rows are drawn."
    return render_chart(axes, "The components", caption)


def _build_error_chart(rows: Ints, columns: dict[str, NDArray[Any]]) -> Chart:
    axes = _plot_rows(rows + 1, columns["reconstruction_error"], columns, "Row", "Reconstruction error")
    caption = "Novelty weighs each column by its usual error, so a novel row need not have the largest error."
    return render_chart(axes, "Error in the table's order", caption)


def _build_count_chart(details: ReduceDetails) -> Chart:
    scores = details.component_scores
    counts = np.array([score.component_count for score in scores])
    losses = np.array([[score.pca_loss, score.autoencoder_loss] for score in scores], float)
    axes = create_axes("Components", "Validation error")
    for values, label, color in zip(losses.T, ("PCA", "Best autoencoder"), (GRAY, COLORS[0]), strict=True):
        is_measured = ~np.isnan(values)
        axes.plot(counts[is_measured], values[is_measured], "o-", color=color, label=label)
    axes.axvline(details.component_count, **REFERENCE_LINE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if 0 < _MIN_LOG_SCALE_RATIO * np.nanmin(losses) < np.nanmax(losses):
        set_log_scale(axes, axes.yaxis)
    caption = "The dashed line is the saved count. The search spends most of its trials near it."
    return render_chart(axes, "Error against the component count", caption)


def _build_column_table(model: Model, x: Floats) -> Table:
    assert model.reduction
    deviations = compute_column_deviations(model.networks[0], model.reduction, x)[1]
    entries = []
    for index, column in enumerate(model.schema.inputs):
        is_observed = ~np.isnan(x[:, index])
        if column.kind == "number" and is_observed.any() and (spread := x[is_observed, index].std()) > 0:
            error = float(np.sqrt(np.mean(np.square(deviations[is_observed, index]))))
            entries.append((1 - (error / spread) ** 2, column.name, error))
    entries = sorted(entries)[:_MAX_COLUMNS]
    return Table(
        "How well each number is reconstructed",
        ["Column", "RMSE, in its units", "Variance explained"],
        [[name, format_number(error), format_percent(explained)] for explained, name, error in entries],
        f"On the test rows, the worst first. At most {_MAX_COLUMNS} columns are listed.",
        bar_lengths=[max(0.0, explained) for explained, _, _ in entries],
    )
