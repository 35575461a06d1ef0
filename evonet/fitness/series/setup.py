"""From a series dataset and the settings of a run to its split, its metric and its evaluator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evonet.config.forecast import ForecastSettings, SeriesSettings, TrainForecastSettings
from evonet.config.options import build_options
from evonet.data.dataset import Dataset, Split
from evonet.data.series.builder import get_dataset_frequency
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.series.panel import get_dataset_offsets
from evonet.data.table import Table
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.series.metrics import SeriesMetric, get_series_metric, is_intermittent
from evonet.fitness.series.profile import ForecastSpec
from evonet.timeseries.panel import sample_series
from evonet.timeseries.splits import split_by_rolling_origin


def split_series(dataset: Dataset, settings: SeriesSettings) -> Split:
    horizon = settings.series.horizon or 1
    if isinstance(settings, TrainForecastSettings):  # one design needs no comparison across folds
        return split_by_rolling_origin(dataset, settings.split, horizon, max_fold_count=1)
    return split_by_rolling_origin(dataset, settings.split, horizon)


def select_metric(dataset: Dataset, split: Split, settings: SeriesSettings) -> SeriesMetric:
    """Return the requested metric. A panel's default is MASE, or RMSSE if its demand is intermittent."""
    name = settings.decision.metric
    has_default = name is None and settings.decision.quantile is None
    if has_default and dataset.groups is not None and not dataset.schema.classes:
        target = np.full(len(dataset.x), np.nan)
        target[split.train_validation] = dataset.x[split.train_validation, TARGET_INDEX]
        name = "rmsse" if is_intermittent(target, get_dataset_offsets(dataset)) else "mase"
    return get_series_metric(dataset.schema.task, name, settings.decision.quantile)


def build_series_evaluator[E: SeriesEvaluator](
    dataset: Dataset,
    split: Split,
    settings: SeriesSettings,
    planned_seconds: float,
    evaluator_type: type[E],
) -> E:
    metric = select_metric(dataset, split, settings)
    frequency = get_dataset_frequency(dataset, settings.series.frequency)
    input_names = dataset.schema.input_names
    future_covariates = set(_resolve_covariates(input_names, settings.series.known))
    if frequency.unit != "row":
        future_covariates.add(TIME_INDEX)
    key_indices = _resolve_covariates(input_names, settings.series.series_column)
    spec = ForecastSpec(
        horizon=settings.series.horizon or 1,
        frequency=frequency,
        is_future_covariate=tuple(index in future_covariates for index in range(len(input_names))),
        forced_columns=_resolve_covariates(input_names, settings.inputs.force),
        seasons=settings.series.season,
        series_columns=tuple(input_names[index] for index in key_indices),
    )
    sample = sample_series(dataset)
    if sample is not dataset:
        split = split_series(sample, settings)
    return evaluator_type(sample, split, metric, settings.budget.seed, planned_seconds, spec)


def get_genome_input_names(
    dataset: Dataset, option_values: Mapping[str, Any], kind: str = "forecast"
) -> list[str]:
    """Return the name of each input index in the genomes of a run of `kind` with `option_values`."""
    settings: SeriesSettings
    if kind == "forecast":
        settings = build_options(ForecastSettings, option_values)
    else:
        settings = build_options(TrainForecastSettings, option_values)
    evaluator = build_series_evaluator(
        dataset, split_series(dataset, settings), settings, 1.0, SeriesEvaluator
    )
    return [f"{dataset.schema.input_names[lag.column]}: {lag.describe()}" for lag in evaluator.profile.lags]


def _resolve_covariates(input_names: list[str], requested_names: Sequence[str]) -> tuple[int, ...]:
    """Return the input indices of `requested_names`, matched by the same rules as a table's header."""
    header = Table({name: [] for name in input_names[TIME_INDEX + 1 :]}, 0)
    names = header.resolve_columns(requested_names, "")
    return tuple(input_names.index(name, TIME_INDEX + 1) for name in names)
