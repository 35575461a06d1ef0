"""The reduce workflow: search for an auto-associative network, with principal components as a candidate."""

from dataclasses import replace

import numpy as np

from evonet.config.reduce import ReduceSettings
from evonet.data.builder import build_dataset
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic, format_name_list
from evonet.data.schema import Column
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.errors import InputError
from evonet.fitness.reduction import LOSS_FLOOR, ComponentPenalty, ReductionEvaluator
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.model.reduction import AUTOENCODER_FAMILY, PCA_FAMILY
from evonet.nets.families import autoencoder
from evonet.nets.families.base import Genes
from evonet.search.registry import create_searcher
from evonet.search.searcher import SearcherConfig
from evonet.search.study import Study
from evonet.storage.result import RunResult
from evonet.workflows.parent_run import select_inputs
from evonet.workflows.reduce.result import build_reduce_result
from evonet.workflows.workflow import Workflow

_COMPONENT_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64)
_MAX_LEVELS = 50  # a category with more would outnumber the other columns' features
_SIZE_PENALTY = 0.01  # the fraction of the loss that e times as many parameters must save
_FAMILY_WEIGHTS = {PCA_FAMILY: 0.1, AUTOENCODER_FAMILY: 1.0}
# Fractions of the time limit.
_SEARCH_FRACTION = 0.65
_TRIAL_COST_FRACTION = 0.04
_REFINEMENT_COST_FRACTION = 0.1
_OTHER_INITIAL_CONFIGS: tuple[Genes, ...] = (
    {"activation": "relu", "units": 48},
    {"depth": 3, "units": 64, "rate": 0.04},
)


def prepare_dataset(table: Table, settings: ReduceSettings) -> Dataset:
    if settings.table.target:
        raise InputError("reduce has no target. To leave a column out, use --ignore.")
    dataset = build_dataset(table, settings.table)
    names = [column.name for column in dataset.schema.inputs if _is_reconstructable(column)]
    if not names:
        raise InputError(
            f"reduce needs columns of numbers, or of categories with at most {_MAX_LEVELS} levels."
        )
    if excluded_names := [name for name in dataset.schema.input_names if name not in set(names)]:
        text = (
            f"Left out {format_name_list(excluded_names)}: only numbers, and categories with at most "
            f"{_MAX_LEVELS} levels, are reconstructed."
        )
        dataset = select_inputs(dataset, names, "reduce")
        dataset = replace(dataset, diagnostics=(*dataset.diagnostics, Diagnostic(text)))
    return dataset


def execute(context: RunContext[ReduceSettings]) -> RunResult:
    evaluator = ReductionEvaluator(context.dataset, context.split, context.settings.budget.seed)
    study = _create_study(context, evaluator)
    context.executor.broadcast(evaluator)

    def search_and_finalize() -> RunResult:
        start_time = context.clock.elapsed
        context.run_trials(study, start_time + _SEARCH_FRACTION * (context.clock.limit - start_time))
        context.callback.log_message("Finishing: longer training of the best network, then on all rows.")
        refinement_cost = _REFINEMENT_COST_FRACTION * min(
            context.planned_seconds, context.settings.max_seconds
        )
        return build_reduce_result(context, evaluator, study, refinement_cost)

    return context.run_with_interrupt_fallback(
        search_and_finalize,
        lambda: build_reduce_result(context, evaluator, study, 0.0) if study.best else None,
    )


def _is_reconstructable(column: Column) -> bool:
    """A date is not: every later row would be novel."""
    return column.kind == "number" or (column.kind == "category" and len(column.levels) <= _MAX_LEVELS)


def _create_study(context: RunContext[ReduceSettings], evaluator: ReductionEvaluator) -> Study:
    options = context.settings.reduce
    component_counts = _get_component_counts(options.components, evaluator)
    genes = autoencoder.get_genes(component_counts)
    inputs = tuple(range(len(context.dataset.schema.inputs)))
    space = SearchSpace(
        {PCA_FAMILY: genes[:1], AUTOENCODER_FAMILY: genes},
        _FAMILY_WEIGHTS,
        np.ones(len(inputs)),
        evaluator.estimate,
        forced_inputs=inputs,
    )
    row_count = len(context.split.train_validation)
    penalty = ComponentPenalty(_SIZE_PENALTY, LOSS_FLOOR, row_count, component_strength=options.penalty)
    searcher = create_searcher("ga", SearcherConfig(space, penalty, evaluator.seed))
    population = _build_initial_population(space, component_counts)
    return Study(space, penalty, searcher, population, _TRIAL_COST_FRACTION * context.planned_seconds)


def _get_component_counts(requested_count: int | None, evaluator: ReductionEvaluator) -> list[int]:
    """Return the candidate bottleneck sizes: by default up to half the columns, and at least up to 2."""
    feature_count = evaluator.output_count
    row_count = min(len(train_rows) for train_rows, _ in evaluator.folds)
    max_count = min(feature_count, row_count) - 1
    if requested_count is None:
        column_count = len(np.unique(evaluator.encode.source))
        return [count for count in _COMPONENT_COUNTS if count <= min(max_count, max(2, column_count // 2))]
    if requested_count > max_count:
        raise InputError(
            f"--components must be at most {max_count}, not {requested_count}: fewer than the "
            f"{feature_count} encoded columns and the {row_count:,} training rows."
        )
    return [requested_count]


def _build_initial_population(space: SearchSpace, component_counts: list[int]) -> list[Genome]:
    """Return both families at each size, the likeliest sizes first, then other designs at those."""
    counts = sorted(component_counts, key=lambda count: abs(count - 2.4))
    designs: list[tuple[str, Genes]] = [
        (family, {"bottleneck": count}) for count in counts for family in (PCA_FAMILY, AUTOENCODER_FAMILY)
    ]
    for config in _OTHER_INITIAL_CONFIGS:
        designs += [(AUTOENCODER_FAMILY, {"bottleneck": count, **config}) for count in counts[:2]]
    return [space.make_genome(family, space.forced_inputs, genes) for family, genes in designs]


WORKFLOW = Workflow(ReduceSettings, prepare_dataset, execute)
