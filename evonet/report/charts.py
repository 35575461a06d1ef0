"""Creating Matplotlib axes, and rendering them as charts for the page.

Margins are computed here and legends are HTML, because Matplotlib's layout engine is slower than the drawing.
"""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.rcsetup import cycler
from matplotlib.ticker import Formatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from evonet.arrays import Floats
from evonet.report.blocks import Chart, ColorScale, Legend, Width
from evonet.report.colors import COLORS, GRAY, TEXT_COLOR
from evonet.report.formatting import format_number, format_tick_labels, truncate_text

VALUE_COLORMAP = matplotlib.colormaps["viridis"]
COUNT_COLORMAP = LinearSegmentedColormap.from_list("blues", ["#f5f8fc", COLORS[0]])
REFERENCE_LINE: dict[str, Any] = {"color": GRAY, "linewidth": 1, "linestyle": "--"}

# Lengths are in points, which are the SVG's pixels.
_POINTS_PER_INCH = 72
_SIZES: dict[Width, tuple[int, int]] = {"full": (1040, 320), "half": (500, 290), "third": (320, 220)}
_TICK_CHARACTER_WIDTH = 6.6
_X_TICK_SPACING = 90
_Y_TICK_COUNT = 6
_TOP_MARGIN = 16
_RIGHT_MARGIN = 20
_LEFT_MARGIN = 10
_BOTTOM_MARGIN = 24
_Y_LABEL_WIDTH = 24
_X_LABEL_HEIGHT = 18
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evonet",
    "text.parse_math": False,  # a column may be named $x$
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 12,
    "text.color": TEXT_COLOR,
    "axes.labelcolor": "#52606d",
    "axes.edgecolor": "#cbd2d9",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLORS),
    "grid.color": "#edf0f3",
    "lines.linewidth": 1.8,
    "lines.markeredgewidth": 0,
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
}


class _NumberFormatter(Formatter):
    """Writes every tick in full. Matplotlib's default moves an exponent or an offset to a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return format_tick_labels([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        return format_tick_labels(values)


@contextmanager
def use_chart_style() -> Iterator[None]:
    """Apply the report's Matplotlib settings, and restore the caller's on exit."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser supplies the fonts
        yield


def create_axes(x_label: str, y_label: str, width: Width = "half", height: int | None = None) -> Axes:
    figure_width, default_height = _SIZES[width]
    figure_height = height or default_height
    size_in_inches = (figure_width / _POINTS_PER_INCH, figure_height / _POINTS_PER_INCH)
    axes = Figure(size_in_inches, dpi=_POINTS_PER_INCH, frameon=False).add_axes((0, 0, 1, 1))
    axes.set_xlabel(truncate_text(x_label, figure_width // 9))
    axes.set_ylabel(truncate_text(y_label, figure_height // 8))
    for axis, tick_count in ((axes.xaxis, figure_width // _X_TICK_SPACING + 1), (axes.yaxis, _Y_TICK_COUNT)):
        axis.set_major_locator(MaxNLocator(tick_count, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_NumberFormatter())
    return axes


def render_chart(
    axes: Axes, title: str, caption: str = "", format_limit: Callable[[float], str] = format_number
) -> Chart:
    """Render `axes` as SVG.

    Labelled lines and collections form the legend. An image adds a color scale, whose ends `format_limit`
    formats.
    """
    figure = axes.get_figure(root=True)
    assert figure
    width, height = figure.get_size_inches() * _POINTS_PER_INCH
    if axes.axison:
        _set_margins(axes, width, height)
    axes.set_title("", y=1)  # a fixed position saves Matplotlib a pass over every tick
    buffer = io.StringIO()
    FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))  # type: ignore[no-untyped-call]
    # Group IDs would repeat across charts, and HTML implies the namespaces.
    body = re.sub(r'(?<=<g) id="[^"]*"', "", buffer.getvalue().partition("<svg")[2].partition(">")[2])
    svg = f'<svg viewBox="0 0 {width:g} {height:g}" role="img">{body}'
    color_scale = None
    if axes.images:
        image = axes.images[0]
        color_scale = build_color_scale(image.get_cmap(), *map(format_limit, image.get_clim()))
    width_name = next(name for name, size in _SIZES.items() if size[0] == round(width))
    return Chart(title, caption, svg, width_name, _build_legend(axes), color_scale)


def _set_margins(axes: Axes, width: float, height: float) -> None:
    tick_labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
    left = _LEFT_MARGIN + _TICK_CHARACTER_WIDTH * max(map(len, tick_labels), default=0)
    if axes.get_ylabel():
        left += _Y_LABEL_WIDTH
    bottom = _BOTTOM_MARGIN + (_X_LABEL_HEIGHT if axes.get_xlabel() else 0)
    plot_width = width - left - _RIGHT_MARGIN
    plot_height = height - bottom - _TOP_MARGIN
    axes.set_position((left / width, bottom / height, plot_width / width, plot_height / height))
    axes.xaxis.set_label_coords(0.5, -26 / plot_height)
    axes.yaxis.set_label_coords((16 - left) / plot_width, 0.5)


def _build_legend(axes: Axes) -> Legend:
    entries = [(line.get_label(), line.get_color()) for line in axes.lines]
    entries += [(c.get_label(), color) for c in axes.collections for color in c.get_facecolor()[:1]]  # type: ignore[misc]
    # Matplotlib names unlabelled artists _child0, _child1, ...
    return [(str(label), to_hex(color)) for label, color in entries if not str(label).startswith("_child")]


def build_color_scale(colormap: Colormap, low_label: str, high_label: str) -> ColorScale:
    return ColorScale(low_label, high_label, [to_hex(color) for color in colormap(np.linspace(0, 1, 6))])


def encode_png(values: Floats, colormap: Colormap) -> str:
    """Return `values` [rows, columns] as a base64 PNG with one pixel per value."""
    buffer = io.BytesIO()
    imsave(buffer, np.ma.masked_invalid(values), cmap=colormap, format="png", metadata={"Software": ""})
    return base64.b64encode(buffer.getvalue()).decode()


def set_log_scale(axes: Axes, axis: Axis) -> None:
    """Make `axis` logarithmic. Call it after plotting, because the ticks depend on the data range."""
    low, high = axis.get_data_interval()
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def set_percent_ticks(*axis_list: Axis) -> None:
    for axis in axis_list:
        axis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:g}%"))
