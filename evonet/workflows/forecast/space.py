"""The search space of forecasters."""

from collections.abc import Iterable
from dataclasses import dataclass

from evonet.config.settings import SearchOptions
from evonet.data.series.layout import TARGET_INDEX
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.nets.families.base import Family, Gene, Genes
from evonet.nets.training.data import DataShape
from evonet.search.table_space import select_families
from evonet.timeseries.lags import LagFeature

_WINDOWS = (0, 1, 2, 3, 4, 6, 9, 13, 18, 25, 36, 50)
_PANEL_WINDOWS = (0, 1, 2, 4, 6, 8, 12, 16, 24, 32, 40, 48, 60, 72, 96, 120, 168, 240, 336)
_SPANS = (2, 3, 4, 7, 12, 24)
_SEASONAL_SPANS = (1, 2, 3, 5)
_SCALE_LENGTHS = (8, 12, 16, 24, 36, 48, 72, 96, 168, 336)
_RECENCY_RATES = (0.0, 1.5, 4.0)
_PANEL_RECENCY_RATES = (0.0, 1.5, 4.0, 10.0)
_PANEL_FAMILIES = ("mlp", "linear")  # the others neither scale to so many windows nor learn quantiles
_MAX_DIRECT_OUTPUTS = 100
_FAMILY_WEIGHTS = {"linear": 3.0, "mlp": 2.5, "rbf": 0.7}
_PANEL_FAMILY_WEIGHTS = {"linear": 0.7, "mlp": 3.0}
_OTHER_FAMILY_WEIGHT = 0.3  # they cannot extrapolate a trend


@dataclass(frozen=True, eq=False)
class SeriesSpace(SearchSpace):
    """Its inputs are lag features, but --max-inputs counts the user's columns, including the target."""

    input_columns: tuple[int, ...] = ()  # the column of each input
    max_columns: int | None = None

    def make_genome(
        self, family: str, inputs: Iterable[int], values: Genes, crosses: Iterable[Cross] = ()
    ) -> Genome:
        selected = {*inputs, *self.forced_inputs}
        if self.max_columns:
            ranked_columns = (self.input_columns[index] for index in self.ranking if index in selected)
            allowed_columns = list(dict.fromkeys([TARGET_INDEX, *ranked_columns]))[: self.max_columns]
            selected = {index for index in selected if self.input_columns[index] in allowed_columns}
        return super().make_genome(family, selected or {0}, values)


def build_series_space(evaluator: SeriesEvaluator, options: SearchOptions) -> SeriesSpace:
    is_restricted = evaluator.is_panel or evaluator.scorer.family_names
    families = select_families(evaluator.schema, options.nets or (_PANEL_FAMILIES if is_restricted else ()))
    lags = evaluator.profile.lags
    shape = DataShape(
        row_count=min(
            int(evaluator.get_train_lengths(evaluator.validation_windows[0].cutoff).sum()),
            evaluator.max_train_rows,
        ),
        feature_count=len(lags),
        continuous_count=len(lags),
        output_count=evaluator.schema.output_count,
        is_classification=evaluator.scorer.is_classification,
    )
    family_weights = _PANEL_FAMILY_WEIGHTS if evaluator.is_panel else _FAMILY_WEIGHTS
    lag_genes = _build_lag_genes(evaluator)
    return SeriesSpace(
        genes={family.name: [*lag_genes, *_get_network_genes(family, shape)] for family in families},
        family_weights={
            family.name: family_weights.get(family.name, _OTHER_FAMILY_WEIGHT) for family in families
        },
        relevance=evaluator.profile.relevance,
        estimate=evaluator.estimate,
        forced_inputs=tuple(_find_best_lag(evaluator, column) for column in evaluator.spec.forced_columns),
        max_parameters=options.max_parameters,
        input_columns=tuple(lag.column for lag in lags),
        max_columns=options.max_inputs,
    )


def _get_network_genes(family: Family, shape: DataShape) -> list[Gene]:
    genes = list(family.get_genes(shape))
    if family.name == "mlp" and not shape.is_classification:
        genes.append(Gene("skip", (False, True), False, ordered=False, mutation_weight=0.5))
    return genes


def _find_best_lag(evaluator: SeriesEvaluator, column: int) -> int:
    indices = (index for index, lag in enumerate(evaluator.profile.lags) if lag.column == column)
    return max(indices, key=lambda index: evaluator.profile.relevance[index])


def _get_strategies(evaluator: SeriesEvaluator) -> tuple[str, ...]:
    horizon = evaluator.spec.horizon
    length = evaluator.profile.min_train_length
    if horizon == 1:
        return ("recursive",)
    max_direct_horizon = min(_MAX_DIRECT_OUTPUTS, length * 2 // 3 if evaluator.is_panel else length // 3)
    # A quantile that is fed back as the next input compounds.
    is_quantile = evaluator.scorer.metric.quantile not in (None, 0.5)
    is_allowed = {
        "recursive": not is_quantile,
        "direct": not evaluator.scorer.is_classification and horizon <= max_direct_horizon,
        "stepwise": evaluator.is_panel or is_quantile or horizon < length // 2,
    }
    return tuple(strategy for strategy, allowed in is_allowed.items() if allowed)


def _build_lag_genes(evaluator: SeriesEvaluator) -> list[Gene]:
    profile = evaluator.profile
    is_panel = evaluator.is_panel
    # A panel pads the windows of short series, so they may be longer.
    max_lag = profile.min_train_length if is_panel else profile.min_train_length // 2
    strategies = _get_strategies(evaluator)
    windows = tuple(window for window in (_PANEL_WINDOWS if is_panel else _WINDOWS) if window <= max_lag)
    default_strategy = strategies[-1] if is_panel else strategies[0]
    genes = [
        Gene("strategy", strategies, default_strategy, ordered=False),
        Gene(
            "window", windows, 2, cost_direction=0 if is_panel else -1, size_direction=-1, mutation_weight=1.5
        ),
        Gene("recency", _PANEL_RECENCY_RATES if is_panel else _RECENCY_RATES, 0.0, mutation_weight=0.4),
    ]
    if evaluator.scorer.is_classification:
        return genes
    seasons = tuple(
        lag.lag for lag in profile.lags if lag == LagFeature(TARGET_INDEX, lag=lag.lag, season=lag.lag)
    )
    seasonal_spans = tuple(
        span for span in _SEASONAL_SPANS if span == 1 or span * max(seasons, default=1) <= max_lag
    )
    spans = tuple(span for span in _SPANS if span <= max_lag) or _SPANS[:1]
    max_scale_length = max(max_lag, _SCALE_LENGTHS[0]) if is_panel else max_lag
    scale_lengths = (0, *(length for length in _SCALE_LENGTHS if length <= max_scale_length))
    return [
        *genes,
        Gene("transform", profile.transforms, "none", ordered=False, mutation_weight=0.7),
        Gene("seasonal", (0, *seasons), 0, ordered=False, mutation_weight=0.6),
        Gene("seasonal_span", seasonal_spans, 1, when={"seasonal": seasons}, mutation_weight=0.6),
        Gene("difference", ("none", "last", "mean", "ewma", "trend"), "none", ordered=False),
        Gene("span", spans, spans[-1], when={"difference": ("mean", "ewma", "trend")}),
        Gene("normalize", scale_lengths, 0, mutation_weight=0.7 if is_panel else 0.3),
    ]
