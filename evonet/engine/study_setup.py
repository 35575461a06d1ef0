"""Builds the study of a search, for a table or a series."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evonet.arrays import Floats
from evonet.config.settings import SearchSettings, SupervisedSettings
from evonet.engine.context import RunContext
from evonet.errors import InputError
from evonet.fitness.cross_screen import Screening, screen_lookups
from evonet.fitness.evaluator import SupervisedEvaluator
from evonet.fitness.metrics import get_metric
from evonet.fitness.penalty import build_penalty
from evonet.fitness.relevance import estimate_relevance
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.search.initial_population import build_table_population
from evonet.search.registry import create_searcher
from evonet.search.searcher import build_searcher_config
from evonet.search.study import Study
from evonet.search.table_space import build_table_space, is_large_table

_TABLE_TRIAL_COST_FRACTION = 0.08
# A large table has few trials, so each gets less, though enough for the first genome with a margin.
_LARGE_TABLE_COST_RATIO = 0.35
_FIRST_TRIAL_COST_MARGIN = 1.5
_TABLE_COST_GROWTH = 0.5
_MIN_SUBSAMPLED_ROWS = 2000
_MIN_GROWTH_DIVISOR = 12
_MAX_CANDIDATE_INPUTS = 1000


def create_study[S: SearchSettings](
    context: RunContext[S],
    evaluator: SupervisedEvaluator,
    space: SearchSpace,
    initial_population: Sequence[Genome],
    *,
    trial_cost_fraction: float,
    cost_growth: float,
    scales_penalty_with_gain: bool = False,
) -> Study:
    """Return a study in which one trial may cost `trial_cost_fraction` of the planned seconds.

    Later, the trials in flight may together cost `cost_growth` times all the previous trials.
    """
    settings = context.settings
    penalty = build_penalty(
        evaluator.scorer,
        settings.search,
        include_rows=settings.privacy.include_rows,
        scales_with_gain=scales_penalty_with_gain,
    )
    with context.clock.paused():  # it may import Optuna
        searcher = create_searcher(settings.search.searcher, build_searcher_config(settings, space, penalty))
    return Study(
        space,
        penalty,
        searcher,
        initial_population,
        cost_limit=trial_cost_fraction * context.planned_seconds,
        cost_growth=cost_growth / max(context.max_in_flight, _MIN_GROWTH_DIVISOR),
        checkpoint_row_counts=evaluator.checkpoint_row_counts,
        incomparable_numbers={
            number
            for number, result in context.journal.results.items()
            if result.status == "complete" and not _is_comparable(evaluator, result)
        },
    )


def _is_comparable(evaluator: SupervisedEvaluator, result: TrialResult) -> bool:
    """Return whether the journaled `result` has the checkpoints and the validation rows of `evaluator`."""
    scorer = evaluator.scorer
    rows = scorer.validation_rows
    if len(result.losses) != len(evaluator.checkpoint_row_counts) + 1 or len(result.predictions) != len(rows):
        return False
    # Only subsampled or reordered rows can differ at an equal count, and a forecaster has neither.
    if not isinstance(evaluator, TableEvaluator) or len(scorer.train_rows) < _MIN_SUBSAMPLED_ROWS:
        return True
    return math.isclose(
        scorer.compute_loss(result.predictions, rows),
        result.loss,
        rel_tol=0.02,
        abs_tol=2e-3 * scorer.targets.loss_scale,
    )


def create_table_evaluator[S: SupervisedSettings](context: RunContext[S]) -> TableEvaluator:
    """Return the evaluator of the run's table, after broadcasting it to the workers."""
    settings = context.settings
    metric = get_metric(context.dataset.schema.task, settings.decision.metric, settings.decision.quantile)
    evaluator = TableEvaluator(
        context.dataset,
        context.split,
        metric,
        settings.budget.seed,
        context.planned_seconds,
        settings=settings,
        refit_seconds=settings.budget.time_limit or 0.0,
    )
    context.executor.broadcast(evaluator)
    return evaluator


def create_table_study(
    context: RunContext[SearchSettings], evaluator: TableEvaluator, forced_inputs: tuple[int, ...]
) -> Study:
    relevance = estimate_relevance(evaluator, context.planned_seconds)
    screening = _screen_table(evaluator, relevance, context.planned_seconds)
    space = build_table_space(evaluator, context.settings.search, relevance, forced_inputs, screening)
    has_too_many_inputs = len(space.ranking) > _MAX_CANDIDATE_INPUTS
    if has_too_many_inputs:
        # Encoding thousands of irrelevant columns in every fold would take longer than the trials.
        evaluator.partitions.restrict_inputs(space.ranking[:_MAX_CANDIDATE_INPUTS])
        space = replace(
            space, excluded_inputs=space.excluded_inputs.union(space.ranking[_MAX_CANDIDATE_INPUTS:])
        )
    if has_too_many_inputs or screening.utilities:
        context.executor.broadcast(evaluator)
    population = build_table_population(space, evaluator.get_shape, screening.crosses)
    min_parameters = min(space.estimate(genome).parameter_count for genome in population)
    if space.max_parameters and min_parameters > space.max_parameters:
        raise InputError(
            f"--max-parameters {space.max_parameters} is too few: "
            f"the smallest network needs {min_parameters}."
        )
    cost_fraction = _TABLE_TRIAL_COST_FRACTION
    if is_large_table(evaluator.get_shape()):
        first_cost = _FIRST_TRIAL_COST_MARGIN * space.estimate(population[0]).cost
        first_fraction = first_cost / context.planned_seconds
        cost_fraction *= float(np.clip(first_fraction / cost_fraction, _LARGE_TABLE_COST_RATIO, 1))
    return create_study(
        context,
        evaluator,
        space,
        population,
        trial_cost_fraction=cost_fraction,
        cost_growth=_TABLE_COST_GROWTH,
        scales_penalty_with_gain=True,
    )


def _screen_table(evaluator: TableEvaluator, relevance: Floats, planned_seconds: float) -> Screening:
    """Screen the training rows of the first fold, so that its validation rows judge the crosses."""
    directions = evaluator.scorer.input_directions
    constrained_inputs = [] if directions is None else np.flatnonzero(directions).tolist()
    ranked_inputs = np.argsort(-relevance, kind="stable").tolist()
    fold = evaluator.partitions.get_lookup_fold(0)
    screening = screen_lookups(fold, ranked_inputs, constrained_inputs, planned_seconds)
    evaluator.cost_model.utilities |= screening.utilities
    return screening
