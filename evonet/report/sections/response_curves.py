"""Charts of the partial dependence on one input or two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axis import Axis

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.model.model import Model
from evonet.report.blocks import Chart
from evonet.report.charts import VALUE_COLORMAP, create_axes, render_chart, set_percent_ticks
from evonet.report.colors import COLORS
from evonet.report.formatting import format_number, format_percent, format_value, quote_names, truncate_text
from evonet.report.partial_dependence import (
    Grid,
    build_grid,
    compute_partial_dependence,
    sample_averaged_rows,
)

RESPONSE_CURVE_TEXT = (
    "Each response curve shows the mean prediction as one input runs over its usual range, with the "
    "others left as they are in the table. It describes the model, not a cause."
)
_MAX_LINES = 4
_DOT_SPREAD = 0.5
_CURVE_SECONDS = 0.02
_SURFACE_SECONDS = 0.06
_TIME_TICKS = np.array([0, 0.25, 0.5, 0.75, 1])


class ResponseLine(NamedTuple):
    label: str  # empty if the chart needs no legend
    color: str
    values: Floats  # [grid points]


def build_response_curves(
    model: Model, x: Floats, documents: Documents | None, inputs: list[int], output_indices: list[int]
) -> list[Chart]:
    """Plot each of `inputs`, averaged over `x` [rows, inputs]."""
    grids = [build_grid(model.schema.inputs[index], x[:, index]) for index in inputs]
    rows = sample_averaged_rows(model, x, max(len(grid.values) for grid in grids), _CURVE_SECONDS)
    line_sets = []
    for index, grid in zip(inputs, grids, strict=True):
        response = compute_partial_dependence(model, rows, documents, [index], grid.values[:, None])
        lines = [
            ResponseLine(model.schema.classes[k] if len(output_indices) > 1 else "", color, response[:, k])
            for k, color in zip(output_indices, COLORS, strict=False)
        ]
        by_range = np.argsort([-np.ptp(line.values) for line in lines], kind="stable")
        line_sets.append([lines[position] for position in sorted(by_range[:_MAX_LINES])])
    caption = "The classes that change most." if len(output_indices) > _MAX_LINES else ""
    return plot_response_lines(model, output_indices, grids, line_sets, caption)


def plot_response_lines(
    model: Model,
    output_indices: Sequence[int],
    grids: Sequence[Grid],
    line_sets: Sequence[Sequence[ResponseLine]],
    caption: str = "",
) -> list[Chart]:
    """Return a chart for each of `grids`. They share one scale, so that a weak input looks flat."""
    all_values = np.concatenate([line.values for lines in line_sets for line in lines])
    corners = [(limit, limit) for limit in (np.nanmin(all_values), np.nanmax(all_values))]
    output_label = _get_output_label(model, output_indices)
    charts = []
    for grid, lines in zip(grids, line_sets, strict=True):
        # A discrete input runs down the y axis, where its labels fit.
        axes = create_axes(*((output_label, "") if grid.is_discrete else ("", output_label)), "third")
        for position, line in enumerate(lines):
            label = truncate_text(line.label) or None
            if grid.is_discrete:
                offset = _DOT_SPREAD * ((position + 0.5) / len(lines) - 0.5)  # keeps equal values visible
                axes.plot(
                    line.values, grid.positions + offset, "o", color=line.color, markersize=8, label=label
                )
            else:
                axes.plot(grid.positions, line.values, color=line.color, label=label)
        axes.update_datalim(corners, updatex=grid.is_discrete, updatey=not grid.is_discrete)
        input_axis, output_axis = (axes.yaxis, axes.xaxis) if grid.is_discrete else (axes.xaxis, axes.yaxis)
        _set_input_ticks(input_axis, grid, 18)
        if grid.is_discrete:
            axes.set_ylim(len(grid.values) - 0.5, -0.5)
        if model.schema.classes:
            set_percent_ticks(output_axis)
        charts.append(render_chart(axes, truncate_text(grid.column.name, 64), caption))
    return charts


def build_response_surface(
    model: Model, x: Floats, documents: Documents | None, inputs: list[int], output_indices: list[int]
) -> Chart:
    """Plot the output that varies most over the two `inputs`."""
    x_grid, y_grid = (build_grid(model.schema.inputs[index], x[:, index]) for index in inputs)
    points = np.stack(np.meshgrid(x_grid.values, y_grid.values), axis=2).reshape(-1, 2)
    rows = sample_averaged_rows(model, x, len(points), _SURFACE_SECONDS)
    response = compute_partial_dependence(model, rows, documents, inputs, points)
    output_index = max(output_indices, key=lambda index: float(np.ptp(response[:, index])))
    axes = create_axes(x_grid.column.name, y_grid.column.name)
    axes.grid(False)
    axes.imshow(
        response[:, output_index].reshape(len(y_grid.values), -1),
        VALUE_COLORMAP,
        aspect="auto",
        interpolation="none",
        origin="lower",
        extent=(*_get_image_limits(x_grid), *_get_image_limits(y_grid)),
    )
    _set_input_ticks(axes.xaxis, x_grid, 54 // len(x_grid.values))
    _set_input_ticks(axes.yaxis, y_grid, 16)
    caption = (
        f"The colour shows {_get_output_label(model, [output_index])}, as "
        f"{quote_names([x_grid.column.name, y_grid.column.name])} vary together."
    )
    format_limit = format_percent if model.schema.classes else format_number
    return render_chart(axes, "Response surface", caption, format_limit)


def _get_image_limits(grid: Grid) -> tuple[float, float]:
    return (-0.5, len(grid.values) - 0.5) if grid.is_discrete else (grid.values[0], grid.values[-1])


def _set_input_ticks(axis: Axis, grid: Grid, max_label_length: int) -> None:
    column = grid.column
    if grid.is_discrete:
        labels = [truncate_text(format_value(column, value), max_label_length) for value in grid.values]
        axis.set_ticks(grid.positions, labels)
    elif column.kind in ("date", "time"):
        ticks = grid.values[[2, -3]]
        in_range = _TIME_TICKS[(grid.values[0] <= _TIME_TICKS) & (grid.values[-1] >= _TIME_TICKS)]
        if column.kind == "time" and len(in_range) > 1:
            ticks = in_range
        axis.set_ticks(ticks, [format_value(column, value) for value in ticks])


def _get_output_label(model: Model, output_indices: Sequence[int]) -> str:
    if not model.schema.classes:
        return model.schema.targets[output_indices[0]].name
    return f"P({model.schema.classes[output_indices[0]]})" if len(output_indices) == 1 else "Probability"
