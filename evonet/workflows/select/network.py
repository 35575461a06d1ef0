"""The network that a select run saves, on the selected inputs."""

from dataclasses import replace

import numpy as np

from evonet.config.select import SelectSettings
from evonet.config.settings import SearchOptions
from evonet.engine.context import RunContext
from evonet.errors import EvonetError
from evonet.fitness.penalty import build_penalty
from evonet.fitness.subsets import SubsetEvaluator
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.nets.families.base import Genes
from evonet.nets.families.registry import FAMILIES
from evonet.postprocessing.table.refit import TableCandidate, refit_best_network
from evonet.search.table_space import build_table_space

_RBF_CONFIGS: tuple[Genes, ...] = (
    {"kernel": "gaussian", "metric": "evidence", "steps": 32},  # one width for each input
    {"kernel": "gaussian", "metric": "plain", "width": 0.35, "ridge": 1.0},  # one shared width
)
_PNN_CONFIG: Genes = {"widths": "own", "ranks": False}
_MLP_CONFIG_COUNT = 3
_TRIAL_COST_FRACTION = 0.04  # of the planned duration


def fit_selected_network(
    context: RunContext[SelectSettings], evaluator: SubsetEvaluator, selected: TrialResult, deadline: float
) -> TableCandidate:
    """Cross-validate a few networks on the inputs of `selected`, and refit the most accurate.

    The PNN or GRNN that scored the subsets contains the rows, so it competes only under `--include-rows`.
    """
    table = evaluator.table
    include_rows = context.settings.privacy.include_rows
    genomes = _propose_genomes(context, table, selected.genome)
    penalty = build_penalty(table.scorer, SearchOptions(penalty=0), include_rows=include_rows)
    context.executor.broadcast(table)
    try:
        trials = [Trial(number, genome) for number, genome in enumerate(genomes)]
        results = context.run_tasks(trials, deadline, required_count=min(2, len(trials)))
        complete = [result for result in results if result and result.status == "complete"]
        if not complete:
            cause = results[0].error if results[0] else ""
            raise EvonetError(f"The selected inputs could not be validated. {cause}")
        # All have the same inputs, and so the same selection bias.
        return refit_best_network(
            context, table, penalty, [replace(result, optimism=0) for result in complete]
        )
    finally:  # an interrupt falls back on code that scores subsets
        context.executor.broadcast(evaluator)


def _propose_genomes(
    context: RunContext[SelectSettings], table: TableEvaluator, selected: Genome
) -> list[Genome]:
    """Return genomes with the inputs of `selected`. The first two are evaluated even after the deadline."""
    settings = context.settings
    include_rows = settings.privacy.include_rows
    relevance = np.ones(len(table.schema.inputs))
    space = build_table_space(table, SearchOptions(), relevance, forced_inputs=selected.inputs)
    can_save_selected = include_rows and selected.family in space.genes
    if can_save_selected and settings.select.smoothing:
        return [selected]
    max_cost = _TRIAL_COST_FRACTION * context.planned_seconds
    mlp_configs = FAMILIES["mlp"].get_initial_configs(table.get_shape(selected.inputs))[:_MLP_CONFIG_COUNT]
    mlp_genomes = [
        space.shrink_to_limits(space.make_genome("mlp", selected.inputs, config), max_cost)
        for config in mlp_configs
    ]
    inherited = {name: selected.values[name] for name in ("scaling", "ranks")}
    kernel_configs = [("rbf", config) for config in _RBF_CONFIGS]
    if include_rows:
        kernel_configs.append(("pnn", _PNN_CONFIG))
    kernel_genomes = [
        space.make_genome(family, selected.inputs, {**inherited, **config})
        for family, config in kernel_configs
        if family in space.genes
    ]
    return [
        *([selected] if can_save_selected else []),
        space.make_genome("linear", selected.inputs, {}),
        *dict.fromkeys(mlp_genomes),
        *(genome for genome in kernel_genomes if table.estimate(genome).cost < max_cost),
    ]
