"""The metrics of forecasts: those of tables, and the scale-free MASE, RMSSE and WAPE."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.schema import Task
from evonet.data.series.panel import compute_series_ranges, get_series_indices
from evonet.errors import InputError
from evonet.fitness.metrics import METRICS, Metric, get_metric

# The label of each series metric, and the table metric with the same optimal forecast.
_SERIES_METRICS = {"mase": ("MASE", "mae"), "rmsse": ("RMSSE", "rmse"), "wape": ("WAPE", "mae")}
# Demand is intermittent if this fraction of its values is zero, or this fraction of the series mostly are.
_INTERMITTENT_ZERO_FRACTION = 0.25
_INTERMITTENT_SERIES_FRACTION = 0.1


@dataclass(frozen=True)
class SeriesMetric:
    name: str
    base: Metric  # what networks are trained on

    @property
    def is_scaled(self) -> bool:
        """Whether each series' errors are divided by those of its naive forecast."""
        return self.name in ("mase", "rmsse")

    def compute_loss(self, actual: Floats, predicted: Floats, series: Ints, scales: Floats) -> float:
        """Return the loss of numeric forecasts. `series` [points] indexes the `scales` of a scaled metric."""
        errors = predicted - actual
        if self.name == "wape":
            return float(np.abs(errors).sum() / (np.abs(actual).sum() or 1.0))
        if not self.is_scaled:
            return self.base.compute_loss(actual[:, None], predicted[:, None], np.ones(len(actual)))
        return float(np.nanmean(self.compute_series_losses(errors, series, scales)))

    def compute_series_losses(self, errors: Floats, series: Ints, scales: Floats) -> Floats:
        """Return each series' mean absolute or root mean squared error over its scale; NaN without points."""
        power = 2 if self.base.is_root else 1
        counts = np.bincount(series, minlength=len(scales))
        sums = np.bincount(series, np.abs(errors) ** power, len(scales))
        is_defined = (counts > 0) & np.isfinite(scales)
        return np.where(is_defined, (sums / np.maximum(counts, 1)) ** (1 / power) / scales, np.nan)

    def compute_scales(self, target: Floats, is_training: Bools, offsets: Ints, season: int) -> Floats:
        """Return each series' error of the seasonal naive forecast on its training rows; infinity for 0.

        A series with at most one season of training rows is scaled by the naive forecast instead.
        """
        power = 2 if self.base.is_root else 1
        series = get_series_indices(offsets)
        values = np.where(is_training, target, np.nan)
        scales = np.full(len(offsets) - 1, np.nan)
        for lag in dict.fromkeys((season, 1)):
            changes = np.abs(values[lag:] - values[:-lag])
            is_valid = (series[lag:] == series[:-lag]) & ~np.isnan(changes)
            counts = np.bincount(series[lag:][is_valid], minlength=len(scales))
            sums = np.bincount(series[lag:][is_valid], changes[is_valid] ** power, len(scales))
            is_new = np.isnan(scales) & (counts > 0)
            scales[is_new] = (sums[is_new] / counts[is_new]) ** (1 / power)
        return np.where(scales > 0, scales, np.inf)


def get_series_metric(task: Task, name: str | None, quantile: float | None = None) -> SeriesMetric:
    """Return the metric that the user's `name` denotes. The default is that of a table."""
    normalized = (name or "").strip().lower()
    if normalized in _SERIES_METRICS and task == "regression":
        if quantile is not None:
            raise InputError(f"--quantile is for --metric quantile, not {name}. Leave out one of them.")
        return SeriesMetric(normalized, METRICS[_SERIES_METRICS[normalized][1]])
    is_supported = normalized in METRICS and METRICS[normalized].is_shift_invariant
    if task == "regression" and normalized and not is_supported:
        raise InputError(
            f"--metric {name} is not valid for a numeric series. "
            "Choose from rmse, mae, mase, rmsse, wape, quantile."
        )
    metric = get_metric(task, name, quantile)
    return SeriesMetric(metric.name, metric)


def get_metric_label(name: str) -> str:
    """Return the label of a metric of tables or series."""
    return _SERIES_METRICS[name][0] if name in _SERIES_METRICS else METRICS[name].label


def is_intermittent(target: Floats, offsets: Ints) -> bool:
    """Return whether the stacked `target` is so often zero that a median would understate the totals."""
    minimum, maximum = compute_series_ranges(target, offsets)
    is_active = maximum > 0
    if not is_active.any() or (minimum < 0).any():
        return False
    zero_counts = np.add.reduceat(target == 0, offsets[:-1], dtype=int)[is_active]
    counts = np.add.reduceat(~np.isnan(target), offsets[:-1], dtype=int)[is_active]
    return bool(
        zero_counts.sum() >= _INTERMITTENT_ZERO_FRACTION * counts.sum()
        or (2 * zero_counts >= counts).mean() >= _INTERMITTENT_SERIES_FRACTION
    )
