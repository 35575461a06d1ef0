"""The dataset of a forecast run, and the validation of its options."""

from dataclasses import replace

import numpy as np

from evonet.config.forecast import SeriesSettings
from evonet.config.options import flatten_options, format_flag
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.series.builder import build_series_dataset
from evonet.data.series.layout import TIME_INDEX
from evonet.data.series.panel import find_static_columns, get_dataset_offsets
from evonet.data.table import Table
from evonet.errors import InputError, format_suggestion
from evonet.fitness.series.setup import select_metric, split_series
from evonet.postprocessing.decisions import DecisionConfig
from evonet.timeseries.panel import MAX_SEARCH_ROWS

_TABLE_ONLY_OPTIONS = (
    "weight_column",
    "group_column",
    "order_column",
    "split_column",
    "exposure_column",
    "shuffle",
    "repeats",
    "inputs_from",
    "increasing",
    "decreasing",
    "text",
    "positive_class",
)


def prepare_series_dataset(table: Table, settings: SeriesSettings) -> Dataset:
    _validate_options(table, settings)
    future_covariates = table.resolve_columns(settings.series.known, "--known")
    forced = table.resolve_columns(settings.inputs.force, "--force")
    dataset = build_series_dataset(table, settings.table, settings.series, [*future_covariates, *forced])
    DecisionConfig.from_options(settings.decision, dataset.schema)
    split = split_series(dataset, settings)
    metric = select_metric(dataset, split, settings)
    offsets = get_dataset_offsets(dataset)
    times = dataset.x[:, TIME_INDEX]
    is_trained = times < times[split.folds[-1][1]].min()
    _validate_seasons(settings, int(np.add.reduceat(is_trained, offsets[:-1], dtype=int).max()))
    texts = []
    static_columns = find_static_columns(dataset)
    past_covariates = [
        name
        for index, name in enumerate(dataset.schema.input_names)
        if index > TIME_INDEX and index not in static_columns and name not in future_covariates
    ]
    if past_covariates:
        names = format_name_list(past_covariates)
        texts.append(f"Only the past of {names} is used. --known declares a column known in advance.")
    if metric.name == "rmsse" and not settings.decision.metric:
        texts.append(
            "Demand is intermittent, so the metric is RMSSE, and forecasts are means whose totals are right. "
            "--metric mase forecasts the median instead, which is often 0."
        )
    if len(offsets) > 2 and len(dataset.x) > MAX_SEARCH_ROWS:
        texts.append(
            f"The networks are trained and tested on a random sample of the series, with about "
            f"{MAX_SEARCH_ROWS:,} rows. Every series gets a forecast."
        )
    return replace(dataset, diagnostics=(*dataset.diagnostics, *map(Diagnostic, texts)))


def _validate_options(table: Table, settings: SeriesSettings) -> None:
    """Raise InputError for options that do not apply to a series."""
    targets = settings.table.target
    if not targets:
        suggestion = format_suggestion("", table.column_names)
        raise InputError(f"Name the column to forecast with --target. {suggestion}")
    if len(targets) > 1:
        raise InputError(f"A forecaster has one target, not {format_name_list(targets)}. Search for each.")
    if not settings.series.horizon:
        raise InputError(f"Say how many steps ahead to forecast {quote(targets[0])}, such as --horizon 12.")
    option_values = flatten_options(settings)
    invalid = [name for name in _TABLE_ONLY_OPTIONS if option_values[name]]
    if settings.table.gaps == "drop":
        invalid.append("gaps")
    if invalid:
        hint = "For several series, use --series-column" if invalid[0] == "group_column" else "Leave it out"
        raise InputError(
            f"{format_flag(invalid[0])} is for tables, not for a time series, which keeps every period and "
            f"is validated in time order. {hint}."
        )


def _validate_seasons(settings: SeriesSettings, train_length: int) -> None:
    longest_season = max(settings.series.season, default=0)
    if longest_season + 2 > train_length:
        raise InputError(
            f"The series is too short for --season {longest_season}: the first back-test trains on only "
            f"{format_count(train_length, 'period')}. Add history, or give a shorter season."
        )
