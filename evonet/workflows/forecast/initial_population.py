"""The initial population of a forecast search: classical forecasters, and promising nonlinear ones."""

from collections.abc import Iterator
from typing import NamedTuple

from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.genome.genome import Genome
from evonet.nets.families.base import Genes
from evonet.nets.families.registry import FAMILIES
from evonet.nets.preprocessing.encoding import MAX_LEVELS
from evonet.nets.training.data import DataShape
from evonet.search.initial_population import interleave_batches
from evonet.timeseries.lags import LagFeature
from evonet.workflows.forecast.panel_population import generate_panel_configs
from evonet.workflows.forecast.space import SeriesSpace

_GENOMES_PER_ROUND = {"linear": 4}
_PANEL_GENOMES_PER_ROUND = {"mlp": 3}
_MIN_RELEVANCE = 0.32  # of the covariate and seasonal lags that initial genomes use
_MIN_RANGE_RATIO = 1.5  # of the largest to the smallest value, below which a transform changes little
_DEFAULT_SPAN = 7
_SMOOTHED_SEASONS = 3
_ALL_GROUPS = "calendar seasons profile means"


class _InitialConfig(NamedTuple):
    feature_groups: str  # separated by spaces; see `_get_feature_group`
    genes: Genes


def build_initial_population(space: SeriesSpace, evaluator: SeriesEvaluator) -> list[Genome]:
    """Return the genomes to try first, the most useful first."""
    generate_configs = generate_panel_configs if evaluator.is_panel else _generate_configs
    genomes_per_round = _PANEL_GENOMES_PER_ROUND if evaluator.is_panel else _GENOMES_PER_ROUND
    batches = []
    for family in space.genes:
        genomes = [
            space.make_genome(family, _select_inputs(evaluator, feature_groups), genes)
            for feature_groups, genes in generate_configs(evaluator, family)
        ]
        if space.max_parameters:
            genomes = [
                space.shrink_to_limits(genome, max_parameters=space.max_parameters) for genome in genomes
            ]
        batches.append((genomes, genomes_per_round.get(family, 1)))
    return interleave_batches(batches)


def _get_feature_group(lag: LagFeature, relevance: float) -> str | None:
    if lag.column == TIME_INDEX:
        return "calendar"
    if lag.kind == "static":
        return "static"
    if lag.kind in ("ewma", "deviation"):
        return "ewmas" if lag.column == TARGET_INDEX else "deviations"
    if lag.column != TARGET_INDEX:
        return "covariates" if relevance > _MIN_RELEVANCE else None
    if lag.span > 1:
        return "profile" if lag.season else "means"
    return "seasons" if lag.season and relevance > _MIN_RELEVANCE else None


def _select_inputs(evaluator: SeriesEvaluator, feature_groups: str) -> list[int]:
    groups = {"covariates", *feature_groups.split()}
    level_counts = [len(column.levels) for column in evaluator.schema.inputs]
    return [
        index
        for index, lag in enumerate(evaluator.profile.lags)
        if lag.kind != "static" or level_counts[lag.column] <= MAX_LEVELS
        if _get_feature_group(lag, evaluator.profile.relevance[index]) in groups
    ]


def _select_transforms(evaluator: SeriesEvaluator) -> list[str]:
    profile = evaluator.profile
    if evaluator.scorer.is_classification or profile.max_target < _MIN_RANGE_RATIO * profile.min_target:
        return ["none"]
    return list(dict.fromkeys([profile.transforms[-1], "none"]))


def _generate_configs(evaluator: SeriesEvaluator, family: str) -> Iterator[_InitialConfig]:
    if family == "linear":
        return _generate_linear_configs(evaluator)
    row_count = min(evaluator.profile.min_train_length, evaluator.max_train_rows)
    shared_genes = {
        "transform": _select_transforms(evaluator)[0],
        "span": min(evaluator.profile.seasons, default=_DEFAULT_SPAN),
    }
    if family == "mlp":
        return _generate_mlp_configs(row_count, shared_genes)
    shape = DataShape(row_count, 12, 12, evaluator.schema.output_count, evaluator.scorer.is_classification)
    return (
        _InitialConfig("calendar seasons", {**genes, **shared_genes, "window": 4, "difference": "last"})
        for genes in FAMILIES[family].get_initial_configs(shape)[:2]
    )


def _generate_linear_configs(evaluator: SeriesEvaluator) -> Iterator[_InitialConfig]:
    season = min(evaluator.profile.seasons, default=0)
    designs = (
        ("calendar seasons means", "recursive", "none", 0, 9),
        ("calendar", "recursive", "last", 0, 2),
        ("seasons", "recursive", "none", season, 2),
        ("calendar means", "direct", "none", 0, 3),
        ("", "recursive", "none", 0, 9),
        ("seasons profile", "direct", "mean", 0, 3),
        ("seasons", "recursive", "last", season, 1),
        ("calendar", "recursive", "mean", 0, 2),
        (_ALL_GROUPS, "direct", "none", 0, 25),
        (_ALL_GROUPS, "recursive", "last", 0, 25),
        ("calendar profile means", "stepwise", "mean", 0, 2),
        ("means", "recursive", "last", 0, 0),
        ("", "recursive", "mean", season, 1),
        ("calendar", "direct", "trend", 0, 1),
        ("", "direct", "ewma", season, 1),
        ("calendar ewmas", "direct", "ewma", 0, 0),
    )
    for transform in _select_transforms(evaluator):
        shared_genes = {"transform": transform, "span": season or _DEFAULT_SPAN, "ridge": 1.0}
        for groups, strategy, difference, seasonal, window in designs:
            genes = {"strategy": strategy, "difference": difference, "seasonal": seasonal, "window": window}
            seasonal_genes = {"seasonal_span": _SMOOTHED_SEASONS if difference == "ewma" else 1}
            yield _InitialConfig(groups, genes | seasonal_genes | shared_genes)


def _generate_mlp_configs(row_count: int, shared_genes: Genes) -> Iterator[_InitialConfig]:
    steps = 600 * (row_count / 1000) ** 0.5
    wide = {"depth": 2, "steps": steps, "rate": 0.04, "decay": 0.05, "dropout": 0.03}
    small = {"depth": 1, "units1": 4, "activation1": "tanh", "steps": 400, "rate": 0.04, "decay": 0.1}
    designs = (
        (_ALL_GROUPS, "stepwise", "none", 2, wide),
        ("", "recursive", "none", 9, small),
        (_ALL_GROUPS, "direct", "mean", 6, wide),
        (_ALL_GROUPS, "recursive", "last", 3, wide),
        (_ALL_GROUPS, "stepwise", "last", 3, wide),
        ("", "direct", "none", 9, small | {"units1": 12, "activation1": "silu"}),
        ("calendar", "stepwise", "none", 1, wide),
        ("seasons", "recursive", "mean", 3, small),
    )
    for groups, strategy, difference, window, network_genes in designs:
        lag_genes = {"strategy": strategy, "difference": difference, "window": window}
        yield _InitialConfig(groups, {**shared_genes, **network_genes, **lag_genes})
