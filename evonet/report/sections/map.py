"""The sections for a Kohonen map."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from evonet.arrays import Floats
from evonet.data.diagnostics import format_count
from evonet.data.schema import Column
from evonet.fitness.metrics import METRICS
from evonet.report.blocks import Block, Card, Cards, Chart, Gallery, GalleryImage, Section, Table, Text
from evonet.report.charts import (
    COUNT_COLORMAP,
    VALUE_COLORMAP,
    build_color_scale,
    create_axes,
    encode_png,
    render_chart,
)
from evonet.report.colors import COLORS
from evonet.report.formatting import format_number, format_percent, format_value, quote_names, truncate_text
from evonet.report.stored_run import StoredRun
from evonet.storage.details import MapDetails
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.storage.summary import RunSummary

_MAX_PLANES = 500
# Hit counts are written into the nodes if both fit these limits.
_MAX_ANNOTATED_SIDE = 16
_MAX_ANNOTATED_COUNT = 9999
_MAX_DISTANCE_QUANTILE = 0.93  # or a few outlying nodes would take the whole color scale
_MIN_PURE_FRACTION = 0.75
_LEVEL_COLORS = (*COLORS, *(f"{color}80" for color in COLORS))


def build_map_sections(run: StoredRun) -> list[Section]:
    schema = run.load_model(BEST_MODEL_FILE).schema
    details = run.summary.get_details(MapDetails)
    arrays = run.report_arrays
    hit_counts = arrays["hits"]
    blocks: list[Block] = [_build_distance_chart(arrays["distances"]), _build_hit_chart(hit_counts)]
    if "labels" in arrays:
        blocks.append(_build_label_chart(schema.targets[0], arrays["labels"], hit_counts))
    if len(details.grid_scores) > 1:
        blocks.append(_build_grid_table(details))
    return [
        _build_overview_section(run.summary, details, hit_counts),
        Section("The map", blocks),
        Section("Columns", [_build_component_planes(schema.inputs, arrays["planes"])]),
    ]


def _build_overview_section(summary: RunSummary, details: MapDetails, hit_counts: Floats) -> Section:
    grid_size = f"{details.row_count} × {details.column_count}"
    quantization_error = format_number(details.quantization_error)
    topographic_error = format_percent(details.topographic_error)
    layout_text = (
        f"evonet laid {format_count(round(hit_counts.sum()), 'row')} with "
        f"{format_count(len(summary.best.inputs), 'column')} on a map of {grid_size} units, so that similar "
        "rows lie near each other."
    )
    if empty_count := int((hit_counts == 0).sum()):
        layout_text += f" {format_count(empty_count, 'unit holds', 'units hold')} no row."
    paragraphs = [
        layout_text,
        f"After scaling, a row lies {quantization_error} from its unit on average, and a new row beyond "
        f"{format_number(details.novelty_threshold)} is flagged as novel. For {topographic_error} of the "
        "rows the two nearest units are not neighbours; the fewer, the more faithful the map.",
    ]
    cards = [
        Card("Units", grid_size, "rows × columns"),
        Card("Quantisation error", quantization_error, "distance of a row from its unit"),
        Card("Topographic error", topographic_error, "rows whose nearest units lie apart"),
    ]
    if details.label and summary.best.test_loss is not None:
        label = METRICS[summary.metric].label
        test_loss = format_number(summary.best.test_loss)
        paragraphs.append(
            f"Reading {quote_names([details.label])} from each row's unit gives a test {label} of "
            f"{test_loss}, against {format_number(summary.baseline.test_loss)} for a baseline that ignores "
            "the inputs. Lower is better."
        )
        test_rows = format_count(summary.rows["test"], "row")
        if details.test_error_rate is None:
            cards.append(Card(f"Test {label}", test_loss, test_rows))
        else:
            cards.append(Card("Test accuracy", format_percent(1 - details.test_error_rate), test_rows))
    return Section("Summary", [*map(Text, paragraphs), Cards(cards)])


def _create_grid_axes(grid_shape: tuple[int, ...]) -> Axes:
    axes = create_axes("", "", height=int(np.clip(500 * grid_shape[0] / grid_shape[1], 120, 500)))
    axes.set_axis_off()
    return axes


def _get_level_colors(level_count: int) -> list[str]:
    return [_LEVEL_COLORS[index % len(_LEVEL_COLORS)] for index in range(level_count)]


def _build_distance_chart(distances: Floats) -> Chart:
    axes = _create_grid_axes(distances.shape)
    max_distance = float(np.quantile(distances, _MAX_DISTANCE_QUANTILE))
    axes.imshow(distances, "bone_r", vmax=max_distance, interpolation="none")
    caption = (
        "Each unit's mean distance to its neighbours. Light areas are clusters, and dark ridges part them. "
        "The farthest few share the darkest shade."
    )
    return render_chart(axes, "Distance map", caption)


def _build_hit_chart(hit_counts: Floats) -> Chart:
    axes = _create_grid_axes(hit_counts.shape)
    max_count = float(hit_counts.max())
    axes.imshow(hit_counts, COUNT_COLORMAP, vmin=0, interpolation="none")
    if max(hit_counts.shape) <= _MAX_ANNOTATED_SIDE and max_count <= _MAX_ANNOTATED_COUNT:
        for (row, column), count in np.ndenumerate(hit_counts):
            if count:
                color = "white" if count > 0.6 * max_count else "black"
                axes.text(column, row, f"{count:.0f}", ha="center", va="center", size=11, color=color)
    caption = "How many rows fall on each unit. Units are numbered row by row, from 0 at the top left."
    return render_chart(axes, "Hit counts", caption, "{:,.0f}".format)


def _build_label_chart(target: Column, labels: Floats, hit_counts: Floats) -> Chart:
    """Plot `labels` [grid rows, grid columns, outputs]: each node's mean target or class fractions."""
    axes = _create_grid_axes(hit_counts.shape)
    title = f"Labels: {target.name}"
    has_rows = hit_counts > 0
    if not target.levels:
        axes.imshow(np.where(has_rows, labels[:, :, 0], np.nan), VALUE_COLORMAP, interpolation="none")
        return render_chart(axes, title, "The mean of each unit's rows. A blank unit has none.")
    colors = _get_level_colors(len(target.levels))
    majority_classes = np.where(has_rows, labels.argmax(axis=2), np.nan)
    axes.imshow(
        majority_classes, ListedColormap(colors), vmin=-0.5, vmax=len(colors) - 0.5, interpolation="none"
    )
    mixed_rows, mixed_columns = np.nonzero(has_rows & (labels.max(axis=2) < _MIN_PURE_FRACTION))
    axes.plot(mixed_columns, mixed_rows, "o", color="white", markersize=5)
    caption = (
        f"Each unit's commonest class. A dot marks one where that has under {_MIN_PURE_FRACTION:.0%}; "
        "a blank unit has no rows."
    )
    if len(colors) > len(_LEVEL_COLORS):
        caption += f" Colours repeat after {len(_LEVEL_COLORS)} classes."
    legend = [(truncate_text(level), color) for level, color in zip(target.levels, colors, strict=True)]
    return replace(render_chart(axes, title, caption), color_scale=None, legend=legend)


def _build_grid_table(details: MapDetails) -> Table:
    shapes = [(score.row_count, score.column_count) for score in details.grid_scores]
    rows = [
        [
            f"{score.row_count} × {score.column_count}",
            format_number(score.quantization_error),
            format_percent(score.topographic_error),
        ]
        for score in details.grid_scores
    ]
    return Table(
        "Sizes tried",
        ["Units", "Quantisation error", "Topographic error"],
        rows,
        "On held-out rows.",
        width="half" if details.label else "full",
        highlighted_row=shapes.index((details.row_count, details.column_count)),
    )


def _build_component_planes(columns: tuple[Column, ...], planes: Floats) -> Gallery:
    images = [
        _build_plane_image(column, plane)
        for column, plane in zip(columns[:_MAX_PLANES], planes, strict=False)
        if np.isfinite(plane).any()
    ]
    caption = "Each column's value across the map. Columns whose planes look alike go together."
    if len(columns) > _MAX_PLANES:
        caption += f" These are the first {_MAX_PLANES} of {len(columns):,}."
    return Gallery("Component planes", caption, images)


def _build_plane_image(column: Column, plane: Floats) -> GalleryImage:
    values = np.unique(plane[np.isfinite(plane)])
    if column.levels:
        colors = _get_level_colors(len(values))
        png = encode_png(
            np.where(np.isnan(plane), np.nan, values.searchsorted(plane)), ListedColormap(colors)
        )
        legend = [
            (truncate_text(format_value(column, value)), color)
            for value, color in zip(values, _LEVEL_COLORS, strict=False)
        ]
        return GalleryImage(column.name, png, legend)
    limits = values[[0, -1]]
    limits[np.abs(limits) < 1e-3 * np.ptp(limits)] = 0  # rounding error would print as 1e-17
    color_scale = build_color_scale(VALUE_COLORMAP, *(format_value(column, limit) for limit in limits))
    return GalleryImage(column.name, encode_png(plane, VALUE_COLORMAP), color_scale)
