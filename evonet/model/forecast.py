"""A forecaster's predictions, as the columns that `evonet forecast` writes."""

import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic, format_count, quote
from evonet.data.series.description import describe_special_series
from evonet.data.series.frequency import SECONDS_PER_DAY, to_datetimes
from evonet.data.series.layout import ROW_TIME_COLUMN
from evonet.data.series.panel import find_series_ends
from evonet.data.series.timeline import describe_missing_periods
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.forecast_windows import (
    ForecastWindows,
    cut_last_windows,
    fill_future_covariates,
    get_stored_windows,
    validate_future_covariates,
)
from evonet.model.history import SeriesHistory, get_dataset_history, read_history
from evonet.model.model import Model
from evonet.model.predict import PredictionColumns, build_class_columns
from evonet.model.rollout import Forecasts, compute_forecasts
from evonet.model.series import SeriesPipeline

_MAX_RANGES_FROM_CENTER = 1.5  # a last value farther from the middle of the training range gets a warning
_MAX_INTEGER_DIGITS = 18


def forecast_columns(
    model: Model, history: Table | Dataset | None = None, future: Table | None = None
) -> tuple[PredictionColumns, list[Diagnostic]]:
    """Forecast each series from the end of `history`, or else from the windows in the model.

    A dataset must be that of the model's run. `future` holds future covariates. The columns are the series
    columns, the time and the predictions, with one row for each series and step.
    """
    series = model.get_series()
    diagnostics: list[Diagnostic] = []
    if history is None:
        windows = get_stored_windows(series)
    else:
        if isinstance(history, Dataset):
            series_history = get_dataset_history(model.schema, series.series_columns, history)
        else:
            series_history = read_history(model, history, diagnostics)
        diagnostics += _diagnose_history(model, series_history)
        windows = cut_last_windows(series, series_history)
    if future is not None:
        fill_future_covariates(model, future, windows, diagnostics)
    diagnostics += validate_future_covariates(model, windows)
    diagnostics += _diagnose_range(model, windows)
    forecasts = forecast_windows(model, windows)
    if forecasts.lower is None or forecasts.upper is None:
        columns = build_class_columns(model, forecasts.outputs.reshape(-1, model.schema.output_count))
    else:
        columns = {
            "prediction": forecasts.outputs.ravel(),
            "lower": forecasts.lower.ravel(),
            "upper": forecasts.upper.ravel(),
        }
    index_columns = {
        name: np.repeat(_convert_labels(labels), series.horizon)
        for name, labels in zip(series.series_columns, windows.labels, strict=True)
    }
    index_columns[(series.time_column or ROW_TIME_COLUMN).name] = _convert_times(series, windows)
    renamed = {f"{name}_" if name in columns else name: values for name, values in index_columns.items()}
    return renamed | columns, diagnostics


def forecast_windows(model: Model, windows: ForecastWindows) -> Forecasts:
    """Return one forecast for each series of `windows`."""
    series = model.get_series()
    series_count, length, input_count = windows.values.shape
    if series.time_column in model.schema.inputs:
        windows.values[..., model.schema.inputs.index(series.time_column)] = windows.times
    offsets = np.arange(series_count + 1) * length
    origins = offsets[:-1] + series.lookback - 1
    return compute_forecasts(model, windows.values.reshape(-1, input_count), origins, offsets)


def _convert_labels(labels: tuple[str, ...]) -> NDArray[Any]:
    """Return integers if that loses nothing, so that the output joins with a table of numeric codes."""
    is_integer = all(
        label.isascii() and label.isdigit() and len(label) <= _MAX_INTEGER_DIGITS and str(int(label)) == label
        for label in labels
    )
    return np.array([int(label) for label in labels]) if is_integer else np.array(labels, object)


def _convert_times(series: SeriesPipeline, windows: ForecastWindows) -> NDArray[Any]:
    if series.time_column is None:
        return np.tile(np.arange(1, series.horizon + 1), len(windows.times))
    times = windows.times[:, series.lookback :].ravel()
    if series.time_column.kind != "date":
        return times if (times % 1).any() else times.astype(np.int64)
    if windows.utc_offset is None:
        return to_datetimes(times)
    zone = datetime.timezone(datetime.timedelta(seconds=round(windows.utc_offset * SECONDS_PER_DAY)))
    distinct_times, inverse = np.unique(times, return_inverse=True)
    return np.asarray(pd.DatetimeIndex(to_datetimes(distinct_times)).tz_localize(zone), object)[inverse]


def _diagnose_history(model: Model, history: SeriesHistory) -> list[Diagnostic]:
    """Report missing values in the last windows. Only a panel's series may be shorter than a window."""
    series = model.get_series()
    offsets = history.offsets
    target = history.values[:, 0]
    ends = find_series_ends(~np.isnan(target), offsets)
    diagnostics = []
    if series.series_columns:
        diagnostics += describe_special_series(target, history.times, offsets, series.horizon)
    elif ends[0] < series.lookback:
        raise InputError(
            f"The history is too short: the model reads the last {format_count(series.lookback, 'period')} "
            f"of {quote(model.schema.inputs[0].name)}, and it has {ends[0]:,}. Start it earlier. "
            "A table of future values alone goes after --future."
        )
    starts = np.maximum(offsets[:-1], ends - series.lookback)
    for column, values in zip(model.schema.inputs, history.values.T, strict=True):
        if column.name not in series.series_columns and (is_missing := np.isnan(values)).any():
            counts = np.append(0, np.cumsum(is_missing))
            missing_count = int((counts[ends] - counts[starts]).sum())
            diagnostics += describe_missing_periods(column.name, missing_count, int((ends - starts).sum()))
    return diagnostics


def _diagnose_range(model: Model, windows: ForecastWindows) -> list[Diagnostic]:
    """Warn of recent targets that lie outside what the networks can represent."""
    series = model.get_series()
    target = model.schema.inputs[0]
    past = windows.values[:, : series.lookback, 0]
    diagnostics = []
    distances = np.abs(past[:, -1] - (target.low + target.high) / 2)
    is_far = distances.max() > _MAX_RANGES_FROM_CENTER * (target.high - target.low)
    if is_far and not target.levels and not all(lags.scale_length for lags in series.lag_transforms):
        text = (
            f"{quote(target.name)} is now {past[distances.argmax(), -1]:g}, far outside its range in "
            "training. Consider a new search."
        )
        diagnostics.append(Diagnostic(text, warning=True))
    floor = max((lags.floor for lags in series.lag_transforms if lags.transform != "none"), default=-np.inf)
    if (past < min(floor, target.low)).any():
        text = f"Recent values below {floor:g} count as {floor:g}: training saw none. Search again with them."
        diagnostics.append(Diagnostic(text, warning=True))
    return diagnostics
