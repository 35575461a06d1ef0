"""The blocks for a panel: accuracy over the series, three examples, and the totals."""

import numpy as np

from evonet.arrays import Floats
from evonet.data.dataset import Dataset
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.panel import get_dataset_offsets
from evonet.errors import InputError
from evonet.model.forecast import forecast_windows
from evonet.model.forecast_windows import cut_last_windows, validate_future_covariates
from evonet.model.history import get_dataset_history
from evonet.model.model import Model
from evonet.report.blocks import Block, Chart, Text
from evonet.report.charts import create_axes, render_chart
from evonet.report.colors import GRAY
from evonet.report.formatting import format_number, format_percent
from evonet.report.sections.forecast_charts import (
    BACKTEST_COLOR,
    FORECAST_COLOR,
    create_time_axes,
    get_context_length,
    plot_actual_values,
)
from evonet.report.stored_run import StoredRun
from evonet.storage.details import ForecastDetails

_EXAMPLE_NAMES = ("Best series", "Median series", "Worst series")
_PLOTTED_QUANTILES = np.linspace(0, 0.98, 99)


def build_panel_blocks(run: StoredRun, model: Model, details: ForecastDetails) -> list[Block]:
    if run.dataset.schema.classes:
        return [Text("`evonet forecast` gives the class probabilities of every series.")]
    blocks: list[Block] = [_build_total_chart(run, model)]
    if "series_losses" in run.report_arrays:
        blocks += [_build_example_chart(run, details, index) for index in range(len(_EXAMPLE_NAMES))]
    return blocks


def build_distribution_chart(run: StoredRun) -> Chart:
    """Plot the cumulative distribution of the series' scaled test errors."""
    losses = run.report_arrays["series_losses"]
    baseline_losses = run.report_arrays["series_baseline_losses"]
    is_defined = ~np.isnan(losses)
    axes = create_axes("Scaled error of a series", "Percent of the series at or below")
    for values, label, color in ((baseline_losses, "Seasonal naive", GRAY), (losses, "Best", BACKTEST_COLOR)):
        axes.plot(
            np.quantile(values[is_defined], _PLOTTED_QUANTILES),
            100 * _PLOTTED_QUANTILES,
            color=color,
            label=label,
        )
    win_fraction = float((losses < baseline_losses)[is_defined].mean())
    caption = (
        f"The best forecaster beats the seasonal naive one on {format_percent(win_fraction)} of "
        f"{is_defined.sum():,} series. An error of 1 is that of the seasonal naive forecast in training."
    )
    return render_chart(axes, "Errors of the series", caption)


def _sum_by_time(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    distinct_times = np.unique(times)
    return distinct_times, np.bincount(np.searchsorted(distinct_times, times), values).astype(float)


def _build_total_chart(run: StoredRun, model: Model) -> Chart:
    dataset = run.dataset
    series = model.get_series()
    is_observed = ~np.isnan(dataset.x[:, TARGET_INDEX])
    times, totals = _sum_by_time(dataset.x[is_observed, TIME_INDEX], dataset.x[is_observed, TARGET_INDEX])
    axes = create_time_axes(dataset.schema)
    history = np.column_stack([totals, times])[-2 * get_context_length(series.horizon) :]
    plot_actual_values(axes, dataset.schema, history)
    caption = "The sum over the series that have a value in each period."
    arrays = run.report_arrays
    if "total_times" in arrays:
        actual_totals = totals[np.searchsorted(times, arrays["total_times"])]
        if np.allclose(arrays["total_actual"], actual_totals, rtol=0.05):  # the test covers all series
            axes.plot(
                arrays["total_times"], arrays["total_forecast"], color=BACKTEST_COLOR, label="Test forecast"
            )
        forecast_sum = float(arrays["total_forecast"].sum())
        actual_sum = float(arrays["total_actual"].sum())
        caption += (
            f" In the test, the forecasts add up to {format_number(forecast_sum)}, and the "
            f"actual values to {format_number(actual_sum)}."
        )
    if model.metric in ("mase", "mae", "wape"):
        caption += " These forecasts are medians. For means, which add up to the totals, use --metric rmsse."
    windows = cut_last_windows(series, get_dataset_history(model.schema, series.series_columns, dataset))
    try:
        validate_future_covariates(model, windows)
    except InputError:
        return render_chart(
            axes, "Total", f"{caption} A forecast needs the next values of the --known columns."
        )
    is_current = ~windows.is_discontinued
    forecasts = forecast_windows(model, windows).outputs[is_current]
    future_times = windows.times[is_current, series.lookback :].max(axis=0)
    axes.plot(future_times, forecasts[..., 0].sum(axis=0), ".-", color=FORECAST_COLOR, label="Forecast")
    return render_chart(axes, "Total", caption)


def _find_series_rows(dataset: Dataset, key_indices: list[int], keys: Floats) -> Floats:
    offsets = get_dataset_offsets(dataset)
    index = int((dataset.x[offsets[:-1]][:, key_indices] == keys).all(axis=1).argmax())
    return dataset.x[offsets[index] : offsets[index + 1]]


def _build_example_chart(run: StoredRun, details: ForecastDetails, index: int) -> Chart:
    schema = run.dataset.schema
    arrays = run.report_arrays
    key_indices = [schema.input_names.index(name, TIME_INDEX + 1) for name in details.series_columns]
    keys = arrays["example_keys"][index]
    rows = _find_series_rows(run.dataset, key_indices, keys)
    train_length = int(arrays["example_lengths"][index])
    end = train_length + details.horizon
    times = rows[train_length:end, TIME_INDEX]
    predicted, lower, upper = arrays["example_forecasts"][index, :, : len(times)]
    axes = create_time_axes(schema)
    plot_actual_values(axes, schema, rows[max(0, train_length - get_context_length(details.horizon)) : end])
    axes.fill_between(times, lower, upper, color=BACKTEST_COLOR, alpha=0.18, linewidth=0)
    axes.plot(times, predicted, ".-", color=BACKTEST_COLOR, label="Test forecast")
    labels = ", ".join(
        schema.inputs[column].levels[int(key)] for column, key in zip(key_indices, keys, strict=True)
    )
    caption = f"Its scaled error in the test is {format_number(arrays['example_losses'][index])}."
    return render_chart(axes, f"{_EXAMPLE_NAMES[index]}: {labels}", caption)
