"""`evonet train --horizon`: one forecaster of the user's own design, trained as a table of lags."""

import math
from copy import replace
from typing import override

import numpy as np

from evonet.config.forecast import TrainForecastSettings
from evonet.data.dataset import Dataset, Split
from evonet.data.schema import Column, Schema
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.errors import EvonetError, InputError
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.series.setup import build_series_evaluator, split_series
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import Trial
from evonet.genome.genome import Genome
from evonet.model.lag_transform import NAIVE_FAMILY
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.base import CostEstimate, Genes
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.series.baselines import create_fit_tasks, fit_baselines
from evonet.postprocessing.series.result import build_series_result
from evonet.search.table_space import select_families
from evonet.storage.result import RunResult
from evonet.timeseries.forecaster import FittedForecaster
from evonet.workflows.forecast.dataset import prepare_series_dataset
from evonet.workflows.train import design
from evonet.workflows.train.epoch_run import record_only_trial
from evonet.workflows.train.epochs import EpochPlan, train_by_epochs, validate_epoch_plan
from evonet.workflows.train.target_scaling import NO_ROW_LIMIT_SECONDS, build_target_transform
from evonet.workflows.workflow import Workflow

_EARLY_STOPPING_FRACTION = 0.2  # the latest examples of each fit
_FIT_TIME_FRACTION = 0.28  # of the time limit, for each of the backtest, the holdout fit and the final fit
_MIN_SCALE_LENGTH = 8
_MIN_EXAMPLES = 5


class DesignEvaluator(SeriesEvaluator):
    """Trains with the options of `train` instead of the genes of a search."""

    settings: TrainForecastSettings

    @override
    def estimate(self, genome: Genome) -> CostEstimate:
        return CostEstimate(0.0, 0, 0.0)  # nothing is chosen by cost

    @override
    def fit_forecaster(
        self, genome: Genome, cutoff: float, raise_if_cancelled: CancelCallback
    ) -> FittedForecaster:
        if genome.family == NAIVE_FAMILY:
            return super().fit_forecaster(genome, cutoff, raise_if_cancelled)
        table, network_genome = self.prepare_table(genome, cutoff)
        if design.is_trained_by_epochs(genome.family, {}, self.settings):
            refits = self.settings.training.refit
            time_limit = _FIT_TIME_FRACTION * self.settings.max_seconds / (2 if refits else 1)
            fit = train_by_epochs(table, EpochPlan(network_genome, 0, time_limit), raise_if_cancelled)
            if refits:
                plan = EpochPlan(network_genome, "final", time_limit, fit.epoch)
                fit = train_by_epochs(table, plan, raise_if_cancelled)
            if fit.stopped_by == "divergence" and fit.epoch <= 1:
                raise FloatingPointError("training diverged. Lower --rate.")
            network = fit.network
        else:
            network = table.fit(network_genome, "final", raise_if_cancelled)
        network = replace(network, layers=(*network.layers, *table.scorer.targets.head))
        return FittedForecaster(network, self.get_layout(genome).lag_transform)

    def prepare_table(self, genome: Genome, cutoff: float) -> tuple[TableEvaluator, Genome]:
        """Return the examples before `cutoff` as a table, and the genome of the network on that table."""
        examples = self.build_examples(genome, cutoff)
        if len(examples.x) < _MIN_EXAMPLES:
            raise InputError(
                f"These lags leave {len(examples.x)} examples to train on. Lower --lags or --horizon."
            )
        columns = self.get_layout(genome).columns
        inputs = tuple(replace(column, name=f"feature {index}") for index, column in enumerate(columns))
        x = np.where((examples.x < 0) & [bool(column.levels) for column in columns], np.nan, examples.x)
        y = examples.y
        targets = tuple(Column(f"output {index}") for index in range(y.shape[1]))
        if self.schema.classes:
            y = y.argmax(axis=1)[:, None].astype(float)
            targets = self.schema.targets
        weights = examples.error_factors ** (2 if self.scorer.metric.is_root else 1)
        dataset = Dataset(Schema(inputs, targets), x, y, weights / weights.mean())
        rows = np.argsort(self.panel.times[examples.origins], kind="stable")
        train_rows, validation_rows = np.split(rows, [int((1 - _EARLY_STOPPING_FRACTION) * len(rows))])
        split = Split(rows, rows[:0], ((train_rows, validation_rows),), rows, is_user_defined=True)
        uses_epochs = design.is_trained_by_epochs(genome.family, {}, self.settings)
        genes = _build_mlp_genes(self.settings, self.scorer.metric.name, dataset) if uses_epochs else {}
        target_transform = build_target_transform(dataset, split, genes, None)
        if target_transform.decode:  # a series can leave the range that it had in training
            limits = np.full(y.shape[1], np.inf)
            target_transform = replace(
                target_transform, decode=replace(target_transform.decode, low=-limits, high=limits)
            )
        table = TableEvaluator(
            dataset, split, self.scorer.metric, self.seed, NO_ROW_LIMIT_SECONDS, target_transform
        )
        if not uses_epochs:
            return table, design.build_family_genome(genome.family, {}, (), self.settings, table)
        design.validate_mlp_size(genes, table.get_shape().feature_count, y.shape[1])
        validate_epoch_plan(genes, table.scorer, False)
        return table, Genome("mlp", tuple(range(len(inputs))), tuple(sorted(genes.items())))


def _build_mlp_genes(settings: TrainForecastSettings, metric_name: str, dataset: Dataset) -> Genes:
    settings = replace(settings, decision=replace(settings.decision, metric=metric_name))
    return design.build_mlp_genes({}, settings, bool(dataset.schema.classes))


def prepare_dataset(table: Table, settings: TrainForecastSettings) -> Dataset:
    if settings.network.source_path:
        raise InputError(
            "--retrain and --continue-from are for tables. Design a forecaster with --net and --lags."
        )
    dataset = prepare_series_dataset(table, settings)
    if settings.design.lags is None:
        raise InputError("Say how many past values the network reads, such as --lags 12.")
    select_families(dataset.schema, [str(settings.network.net).lower()])
    if dataset.schema.classes and (settings.design.difference or settings.design.transform):
        raise InputError("--difference and --transform need a numeric target. Leave them out, or see --task.")
    if dataset.schema.classes and settings.design.strategy == "direct":
        raise InputError("--strategy direct needs a numeric target. Use recursive or stepwise.")
    return dataset


def _build_genome(evaluator: SeriesEvaluator, settings: TrainForecastSettings) -> Genome:
    """Read the lags, each future covariate at the forecast step, and the last value of each other one."""
    options = settings.design
    profile = evaluator.profile
    lag_count = options.lags or 1
    season = max((lag for lag in options.difference if lag > 1), default=0)
    if lag_count + sum(options.difference) >= profile.min_train_length:
        raise InputError(
            f"--lags and --difference reach {lag_count + sum(options.difference):,} periods back, and the "
            f"back-test trains on {profile.min_train_length:,}. Lower them, or add history."
        )
    if options.transform and (
        profile.min_target < 0 or (options.transform == "log" and not profile.log_floor)
    ):
        requirement = "positive" if options.transform == "log" else "nonnegative"
        raise InputError(f"--transform {options.transform} needs a {requirement} target.")
    spec = evaluator.spec
    is_quantile = evaluator.scorer.metric.quantile is not None
    needs_scaling = evaluator.is_panel and options.transform != "log" and not evaluator.schema.classes
    genes = {
        "strategy": options.strategy or ("stepwise" if is_quantile and spec.horizon > 1 else "recursive"),
        "window": lag_count,
        "transform": options.transform or "none",
        "difference": "last" if 1 in options.difference else "none",
        "seasonal": season,
        "normalize": max(lag_count, _MIN_SCALE_LENGTH) if needs_scaling else 0,
    }
    names = evaluator.schema.input_names
    inputs = tuple(
        index
        for index, lag in enumerate(profile.lags)
        if lag.column not in (TARGET_INDEX, TIME_INDEX)
        and (names[lag.column] not in spec.series_columns or lag.column in spec.forced_columns)
        and lag.span == 1
        and (
            lag.kind == "static"
            or (lag.kind == "value" and lag.lag == int(not spec.is_future_covariate[lag.column]))
        )
    )
    return Genome(str(settings.network.net).lower(), inputs, tuple(sorted(genes.items())))


def execute(context: RunContext[TrainForecastSettings]) -> RunResult:
    settings = context.settings
    evaluator = build_series_evaluator(context.dataset, context.split, settings, math.inf, DesignEvaluator)
    evaluator.settings = settings
    genome = _build_genome(evaluator, settings)
    evaluator.prepare_table(genome, evaluator.validation_windows[-1].cutoff)  # rejects an invalid design
    context.executor.broadcast(evaluator)
    result = context.journal.results.get(0) or context.run_tasks([Trial(0, genome)], required_count=1)[0]
    if result is None or result.status != "complete":
        raise EvonetError(f"The network could not be trained. {result.error if result else ''}")
    record_only_trial(context, result)
    holdout_fit, final_fit = context.run_tasks(create_fit_tasks(evaluator, result), required_count=2)
    if holdout_fit is None or final_fit is None:
        raise EvonetError("The network could not be trained on the whole series.")
    best = FittedCandidate(result, final_fit, holdout_fit)
    return build_series_result(context, evaluator, best, baselines=fit_baselines(context, evaluator))


WORKFLOW = Workflow(TrainForecastSettings, prepare_dataset, execute, split_series)
