"""The evaluator of series: it scores genomes by backtests, and fits the forecasters that are saved."""

import math
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, Split
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.errors import InputError
from evonet.fitness.cache import ProcessCache
from evonet.fitness.cross_validation import cross_validate, evaluate_with_timing
from evonet.fitness.series.cost import TRIAL_COST, estimate_fit_cost
from evonet.fitness.series.metrics import SeriesMetric
from evonet.fitness.series.profile import ForecastSpec, build_profile
from evonet.fitness.series.scorer import build_series_scorer
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.model.lag_transform import NAIVE_FAMILY
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.base import CostEstimate
from evonet.nets.inference import forward_float32
from evonet.timeseries.baselines import build_baseline, build_series_mean_baseline, fit_smoothing_baseline
from evonet.timeseries.examples import ExampleConfig, Examples, Teacher, build_examples, count_examples
from evonet.timeseries.forecaster import FittedForecaster, fit_forecaster
from evonet.timeseries.layout import FeatureLayout, LagConfig, LayoutSpec, build_feature_layout
from evonet.timeseries.panel import Panel, get_typical_length
from evonet.timeseries.splits import BacktestWindow, build_backtest_window

FINAL_CUTOFF = math.inf
# The points that a trial is scored on, and the range of the number of origins that they come from.
_VALIDATION_POINTS = 12_000
_ORIGIN_COUNT_RANGE = (40, 1200)
_PANEL_VALIDATION_POINTS = 60_000
_PANEL_ORIGIN_COUNT_RANGE = (200, 6000)
_TRAIN_ROWS_PER_SECOND = 400  # of the planned duration, in one fit
_TRAIN_ROW_RANGE = (5000, 60_000)
_PANEL_TRAIN_ROWS_PER_SECOND = 700
_PANEL_TRAIN_ROW_RANGE = (8000, 300_000)
_MAX_MEAN_LENGTH = 200
_MAX_CACHED_LAYOUTS = 256
_LAG_GENES = (
    "strategy",
    "transform",
    "window",
    "seasonal",
    "difference",
    "span",
    "seasonal_span",
    "normalize",
)


class SeriesEvaluator:
    """Its rows are periods. The scorer has one validation row for each backtest point, so rows repeat."""

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        metric: SeriesMetric,
        seed: int,
        planned_seconds: float,
        spec: ForecastSpec,
    ) -> None:
        self.dataset = dataset
        self.schema = dataset.schema
        self.seed = seed
        self.spec = spec
        self.planned_seconds = planned_seconds
        times = dataset.x[:, TIME_INDEX]
        first_cutoff = float(times[split.folds[-1][1]].min())
        self.test_cutoff = float(times[split.test].min(initial=FINAL_CUTOFF))
        self.panel = Panel.from_dataset(dataset, spec.is_future_covariate, first_cutoff)
        self.profile = build_profile(dataset, split, self.panel, spec, first_cutoff, self.test_cutoff)
        naive_errors = self._compute_naive_errors(metric, self.test_cutoff)
        self.validation_windows, self.test_window = self._build_windows(split, metric, naive_errors)
        validation_folds = [window.rows for window in self.validation_windows]
        self.scorer = build_series_scorer(
            dataset, split, metric, validation_folds, self.panel.series_indices, naive_errors
        )
        if self.is_panel:
            max_rows = np.clip(_PANEL_TRAIN_ROWS_PER_SECOND * planned_seconds, *_PANEL_TRAIN_ROW_RANGE)
        else:
            max_rows = np.clip(_TRAIN_ROWS_PER_SECOND * planned_seconds, *_TRAIN_ROW_RANGE)
        self.max_train_rows = int(max_rows)
        log_floor = self.profile.log_floor or 0.0
        self._layout_spec = LayoutSpec(
            self.schema, spec.is_future_covariate, spec.horizon, log_floor, self.profile.min_train_length // 2
        )
        self._cache = ProcessCache()

    def _compute_naive_errors(self, metric: SeriesMetric, cutoff: float) -> Floats:
        target = self.dataset.x[:, TARGET_INDEX]
        return metric.compute_scales(
            target, self.panel.times < cutoff, self.panel.offsets, self.profile.naive_season
        )

    def _build_windows(
        self, split: Split, metric: SeriesMetric, naive_errors: Floats
    ) -> tuple[list[BacktestWindow], BacktestWindow]:
        panel = self.panel
        horizon = self.spec.horizon
        points_per_origin = horizon * self.schema.output_count
        if self.is_panel:
            max_origins = int(
                np.clip(_PANEL_VALIDATION_POINTS // points_per_origin, *_PANEL_ORIGIN_COUNT_RANGE)
            )
        else:
            max_origins = int(np.clip(_VALIDATION_POINTS // points_per_origin, *_ORIGIN_COUNT_RANGE))
        is_scored = panel.is_observed
        if metric.is_scaled:
            is_scored = is_scored & np.isfinite(naive_errors)[panel.series_indices]
        is_validated = is_scored & (panel.times < self.test_cutoff)
        origins_per_fold = max(2, max_origins // len(split.folds))
        windows = [
            build_backtest_window(rows, is_validated, panel.times, panel.offsets, horizon, origins_per_fold)
            for _, rows in split.folds
        ]
        if not all(len(window.origins) for window in windows):
            raise InputError(
                "A back-test has nothing to score: its series are new, or never changed before the test. "
                "Add history, lower --folds, or use --metric mae."
            )
        return windows, build_backtest_window(
            split.test, is_scored, panel.times, panel.offsets, horizon, max_origins
        )

    @property
    def is_panel(self) -> bool:
        return self.panel.series_count > 1

    @property
    def head_parameter_count(self) -> int:
        """The parameters of the calibration and of the priors."""
        class_count = len(self.schema.classes)
        return class_count * (class_count + 1)

    @property
    def checkpoint_row_counts(self) -> list[int]:
        """The effective sample size at each pruning checkpoint: overlapping forecasts are not independent."""
        period_counts = np.cumsum([len(np.unique(window.rows)) for window in self.validation_windows])
        return [
            max(1, int(period_counts[fold_count - 1] / np.sqrt(self.spec.horizon)))
            for fold_count in self.scorer.checkpoints[:-1]
        ]

    def get_lag_config(self, genome: Genome) -> LagConfig:
        genes = {name: value for name, value in genome.genes if name in _LAG_GENES}
        return LagConfig(tuple(self.profile.lags[index] for index in genome.inputs), **genes)

    def get_layout(self, genome: Genome) -> FeatureLayout:
        layouts: dict[LagConfig, FeatureLayout] = self._cache.get_or_create("layouts", dict)
        config = self.get_lag_config(genome)
        layout = layouts.get(config)
        if layout is None:
            if len(layouts) >= _MAX_CACHED_LAYOUTS:
                layouts.clear()
            layout = build_feature_layout(config, self._layout_spec)
            layouts[config] = layout
        return layout

    def get_train_lengths(self, cutoff: float) -> Ints:
        return self._cache.get_or_create(("lengths", cutoff), lambda: self.panel.get_train_lengths(cutoff))

    def _get_example_config(self, cutoff: float) -> ExampleConfig:
        def create_config() -> ExampleConfig:
            metric = self.scorer.series_metric
            scales: Floats | None = None
            if self.is_panel and not self.schema.classes:
                scales = np.ones(self.panel.series_count)
                # In intermittent demand a small scale means few sales: weighting by it understates totals.
                if metric.is_scaled and not (self.profile.is_intermittent and metric.base.is_root):
                    scales = self._compute_naive_errors(metric, cutoff)
            return ExampleConfig(self.spec.horizon, self.max_train_rows, scales)

        return self._cache.get_or_create(("examples", cutoff), create_config)

    def estimate(self, genome: Genome) -> CostEstimate:
        """Estimate the cost of all backtests of `genome`, and the size of its final fit."""
        if genome.family == NAIVE_FAMILY:
            return CostEstimate(TRIAL_COST, 1, 0.0)
        layout = self.get_layout(genome)

        def estimate_fit(cutoff: float, origin_count: int) -> CostEstimate:
            lengths = self.get_train_lengths(cutoff)
            row_count = count_examples(layout, lengths, self._get_example_config(cutoff))
            sizes = (row_count, len(self.panel.times), origin_count, self.spec.horizon)
            return estimate_fit_cost(genome, layout, *sizes, self.scorer.is_classification)

        folds = [estimate_fit(window.cutoff, len(window.origins)) for window in self.validation_windows]
        cost = TRIAL_COST + sum(fold.cost for fold in folds)
        return CostEstimate(cost, estimate_fit(FINAL_CUTOFF, 0).parameter_count, folds[-1].row_cost)

    def build_examples(self, genome: Genome, cutoff: float, teacher: Teacher | None = None) -> Examples:
        lengths = self.get_train_lengths(cutoff)
        config = self._get_example_config(cutoff)
        return build_examples(
            self.get_layout(genome), self.panel, lengths, config, genome.values.get("recency", 0), teacher
        )

    def fit_forecaster(
        self, genome: Genome, cutoff: float, raise_if_cancelled: CancelCallback
    ) -> FittedForecaster:
        """Train on the periods before the time `cutoff`."""
        if genome.family == NAIVE_FAMILY:
            return self._fit_baseline(genome, cutoff)
        examples = self.build_examples(genome, cutoff)
        loss = None if self.scorer.is_classification else self.scorer.metric.training_loss
        rng = genome.make_rng(self.seed, int(self.get_train_lengths(cutoff).sum()), 0)
        layout = self.get_layout(genome)
        return fit_forecaster(genome, layout, examples, self.spec.horizon, loss, rng, raise_if_cancelled)

    def _fit_baseline(self, genome: Genome, cutoff: float) -> FittedForecaster:
        panel = self.panel
        lengths = self.get_train_lengths(cutoff)
        if method := genome.values.get("smoothing"):
            log_floor = self.profile.log_floor if "log" in self.profile.transforms else None
            scales = self._get_example_config(cutoff).error_scales
            return fit_smoothing_baseline(
                method, panel, lengths, self.spec.horizon, list(self.profile.seasons), log_floor, scales
            )
        lag = genome.values["repeat"]
        if lag == 0 and self.is_panel and not self.scorer.is_classification:
            return build_series_mean_baseline(min(get_typical_length(lengths), _MAX_MEAN_LENGTH))
        targets = panel.channel_buffer[: self.schema.output_count, panel.is_observed & (panel.times < cutoff)]
        return build_baseline(lag, targets.mean(axis=1), self.scorer.is_classification)

    def backtest(
        self, forecaster: FittedForecaster, window: BacktestWindow, raise_if_cancelled: CancelCallback
    ) -> Floats:
        """Return the forecasts [points, outputs] of `window`, as the scorer encodes them."""
        forecasts = self.forecast(forecaster, window.origins, raise_if_cancelled)
        return self.scorer.encode_forecasts(forecasts[window.observed_mask], window.rows)

    def forecast(
        self, forecaster: FittedForecaster, origins: Ints, raise_if_cancelled: CancelCallback
    ) -> Floats:
        """Return forecasts [origins, horizon, outputs]. Raise FloatingPointError unless they are finite."""
        network = forecaster.network
        *hidden_layers, output_layer = network.layers

        def predict(x: Floats) -> Floats:
            raise_if_cancelled()
            if network.lookups:
                return network.apply(x)
            outputs = forward_float32(hidden_layers, network.encode.apply(x).astype(np.float32))
            return output_layer.apply(outputs.astype(float))  # unscaling needs double precision

        panel = self.panel
        forecasts = forecaster.lag_transform.roll_out(
            predict, panel.channel_buffer, panel.is_future_channel, origins, self.spec.horizon, panel.offsets
        )
        if not np.isfinite(forecasts).all():
            raise FloatingPointError("its forecasts are not finite")
        return np.maximum(forecasts, 0) if self.profile.min_target >= 0 else forecasts

    def evaluate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        return evaluate_with_timing(
            trial,
            lambda: self._run_backtests(trial, raise_if_cancelled),
            lambda: self.estimate(trial.genome).cost / len(self.validation_windows),
        )

    def _run_backtests(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        """The result's predictions are uncalibrated, because a forecaster is calibrated after averaging."""
        genome = trial.genome
        forecasters: list[FittedForecaster] = []

        def predict_fold(fold: int) -> Floats:
            window = self.validation_windows[fold]
            forecasters.append(self.fit_forecaster(genome, window.cutoff, raise_if_cancelled))
            return self.backtest(forecasters[-1], window, raise_if_cancelled)

        validation = cross_validate(self.scorer, predict_fold, trial.pruning_thresholds)
        latest = forecasters[0]
        estimate = self.estimate(genome)
        memorized_row_count = max(forecaster.network.memorized_row_count for forecaster in forecasters)
        parameter_count = latest.network.parameter_count
        if memorized_row_count:  # the final fit stores more rows
            parameter_count = max(parameter_count, estimate.parameter_count)
        parameter_count += self.head_parameter_count
        return TrialResult(
            trial.number,
            genome,
            validation.status,
            validation.losses,
            description=latest.lag_transform.describe(latest.network),
            parameters=parameter_count,
            hidden_units=latest.network.hidden_unit_count,
            stored_rows=memorized_row_count,
            optimism=self._compute_selection_bias(genome, parameter_count),
            cost=estimate.cost * validation.fold_count / len(self.validation_windows),
            predictions=validation.outputs if validation.is_complete else None,
        )

    def _compute_selection_bias(self, genome: Genome, parameter_count: int) -> float:
        """Overlapping forecasts share their errors, so a short series supports only a few free choices."""
        effective_count = self.scorer.validation_row_count / math.sqrt(self.spec.horizon)
        return (0.5 * len(genome.inputs) + 0.5 * math.log(parameter_count + 1)) / effective_count


@dataclass(frozen=True)
class ForecasterFitTask:
    """Fits `genome` on the periods before `cutoff`, and fails unless its forecasts from there are finite."""

    genome: Genome
    cutoff: float

    def __call__(self, evaluator: SeriesEvaluator, raise_if_cancelled: CancelCallback) -> FittedForecaster:
        forecaster = evaluator.fit_forecaster(self.genome, self.cutoff, raise_if_cancelled)
        lengths = evaluator.get_train_lengths(self.cutoff)
        origins = (evaluator.panel.offsets[:-1] + lengths - 1)[lengths > 0]
        evaluator.forecast(forecaster, origins[: _ORIGIN_COUNT_RANGE[0]], raise_if_cancelled)
        return forecaster
