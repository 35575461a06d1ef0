"""The charts of a forecaster's report. `history` is the dataset's matrix up to the last observed target."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.ticker import MaxNLocator

from evonet.arrays import Floats
from evonet.data.diagnostics import format_count
from evonet.data.schema import Schema
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.fitness.series.metrics import get_metric_label
from evonet.model.model import Model
from evonet.model.predict import PredictionColumns
from evonet.report.blocks import Chart
from evonet.report.charts import create_axes, render_chart
from evonet.report.colors import COLORS, GRAY, TEXT_COLOR
from evonet.report.formatting import capitalize_first, truncate_text
from evonet.report.stored_run import StoredRun

_MAX_POINTS = 1500
_MAX_PLOTTED_CLASSES = 8
_MAX_LABELED_LEVELS = 16
_MAX_MARKED_STEPS = 30  # longer lines have no markers
_CONTEXT_HORIZONS = 5  # of history before a forecast
_MIN_CONTEXT_PERIODS = 40
_CLASS_OFFSET = 0.12  # keeps a predicted class from hiding the actual one
FORECAST_COLOR = COLORS[1]
BACKTEST_COLOR = COLORS[0]
_STEP_ERROR_LINES = (  # array name, label, color
    ("naive_by_step", "Naive", GRAY),
    ("seasonal_naive_by_step", "Seasonal naive", COLORS[2]),
    ("ets_by_step", "Exponential smoothing", COLORS[3]),
    ("ensemble_by_step", "Ensemble", FORECAST_COLOR),
    ("best_by_step", "Best", BACKTEST_COLOR),
)


def build_history_chart(run: StoredRun, history: Floats) -> Chart:
    axes = create_time_axes(run.dataset.schema)
    plot_actual_values(axes, run.dataset.schema, history)
    test_length = run.summary.rows["test"]
    if test_length:
        times = history[~np.isnan(history[:, TARGET_INDEX]), TIME_INDEX]
        axes.axvspan(times[-test_length], times[-1], color=BACKTEST_COLOR, alpha=0.12, linewidth=0)
    return render_chart(axes, "History", "The shaded period is the test." if test_length else "")


def build_backtest_chart(run: StoredRun, history: Floats) -> Chart:
    schema = run.dataset.schema
    arrays = run.report_arrays
    origins = arrays["back_test_origins"].astype(int)
    outputs = arrays["back_test_outputs"]
    horizon = outputs.shape[1]
    periods = np.minimum(origins[:, None] + 1 + np.arange(horizon), len(history))

    def flatten_forecasts(values: Floats) -> Floats:
        """Flatten `values` [origins, steps] to one line, with NaN between multi-step forecasts."""
        values = np.where(periods < len(history), values, np.nan)
        return np.pad(values, ((0, 0), (0, 1 if horizon > 1 else 0)), constant_values=np.nan).ravel()

    times = flatten_forecasts(np.append(history[:, TIME_INDEX], np.nan)[periods])
    axes = create_time_axes(schema)
    plot_actual_values(axes, schema, history[max(0, origins[0] - horizon) :])
    if schema.classes:
        predicted_classes = flatten_forecasts(outputs.argmax(axis=2) + _CLASS_OFFSET)
        axes.plot(
            times, predicted_classes, "o", color=BACKTEST_COLOR, markersize=3, label="The likeliest class"
        )
    else:
        lower = flatten_forecasts(arrays["back_test_lower"])
        upper = flatten_forecasts(arrays["back_test_upper"])
        axes.fill_between(times, lower, upper, color=BACKTEST_COLOR, alpha=0.18, linewidth=0)
        axes.plot(times, flatten_forecasts(outputs[..., 0]), color=BACKTEST_COLOR, label="Forecast")
    caption = (
        f"{format_count(len(origins), 'forecast')} of {format_count(horizon, 'step')} in the test period, "
        "each from the true history before it, by the best forecaster as fitted without that period."
    )
    return render_chart(axes, "Back-test", caption)


def build_forecast_chart(run: StoredRun, model: Model, history: Floats, columns: PredictionColumns) -> Chart:
    schema = run.dataset.schema
    series = model.get_series()
    times = series.recent_values[-series.horizon :, 0]
    if schema.classes:
        axes = create_time_axes(schema, "Probability")
        for label in schema.classes[:_MAX_PLOTTED_CLASSES]:
            axes.plot(times, columns[f"probability_{label}"], "o-", markersize=4, label=label)
        return render_chart(axes, "Forecast")
    axes = create_time_axes(schema)
    plot_actual_values(axes, schema, history[-get_context_length(series.horizon) :])
    axes.fill_between(times, columns["lower"], columns["upper"], color=FORECAST_COLOR, alpha=0.2, linewidth=0)
    line_style = _get_line_style(series.horizon)
    axes.plot(times, columns["prediction"], line_style, color=FORECAST_COLOR, markersize=4, label="Forecast")
    return render_chart(axes, "Forecast", f"The band is the {100 * series.intervals.coverage:g}% interval.")


def build_step_error_chart(run: StoredRun) -> Chart:
    axes = create_axes("Steps ahead", capitalize_first(get_metric_label(run.summary.metric)))
    for array_name, label, color in _STEP_ERROR_LINES:
        if array_name not in run.report_arrays:
            continue
        losses = run.report_arrays[array_name]
        steps = np.arange(1, len(losses) + 1)
        axes.plot(steps, losses, _get_line_style(len(losses)), color=color, markersize=4, label=label)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return render_chart(axes, "Error by step ahead", "In the test period.")


def get_context_length(horizon: int) -> int:
    """Return the number of periods of history to plot before a forecast."""
    return max(_CONTEXT_HORIZONS * horizon, _MIN_CONTEXT_PERIODS)


def _get_line_style(step_count: int) -> str:
    return "o-" if step_count <= _MAX_MARKED_STEPS else "-"


def create_time_axes(schema: Schema, y_label: str | None = None) -> Axes:
    target = schema.inputs[TARGET_INDEX]
    time = schema.inputs[TIME_INDEX]
    axes = create_axes(time.name, y_label or target.name, "full", 280)
    if time.kind == "date":  # Matplotlib also counts days from 1970
        locator = AutoDateLocator(minticks=3, maxticks=10)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(AutoDateFormatter(locator))  # type: ignore[no-untyped-call]
    if target.levels and not y_label and len(target.levels) <= _MAX_LABELED_LEVELS:
        axes.set_yticks(range(len(target.levels)), [truncate_text(level, 14) for level in target.levels])
    return axes


def plot_actual_values(axes: Axes, schema: Schema, history: Floats) -> None:
    observed = history[~np.isnan(history[:, TARGET_INDEX])]
    if len(observed) > _MAX_POINTS:  # keep each block's minimum and maximum, which preserves the envelope
        block_size = 2 * len(observed) // _MAX_POINTS + 1
        blocks = np.resize(observed[:, TARGET_INDEX], (len(observed) // block_size, block_size))
        offsets = block_size * np.arange(len(blocks))
        extreme_indices = np.array([blocks.argmin(axis=1), blocks.argmax(axis=1)]) + offsets
        observed = observed[np.unique([0, *extreme_indices.ravel(), len(observed) - 1])]
    axes.plot(
        observed[:, TIME_INDEX],
        observed[:, TARGET_INDEX],
        "o" if schema.classes else "-",
        color=TEXT_COLOR,
        linewidth=1,
        markersize=3,
        label="Actual",
    )
