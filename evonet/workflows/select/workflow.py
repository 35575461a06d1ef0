"""The select workflow: search the subsets of inputs, then measure the contribution of each column."""

import math

from evonet.config.select import SelectSettings
from evonet.config.settings import EvolutionOptions, SearchOptions
from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.engine.study_setup import create_table_evaluator
from evonet.errors import InputError
from evonet.fitness.penalty import build_penalty
from evonet.fitness.relevance import estimate_relevance
from evonet.fitness.subsets import SubsetEvaluator
from evonet.fitness.trial import Trial
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace, is_gene_active
from evonet.nets.families.registry import FAMILIES
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.table.result import build_table_result
from evonet.search.searcher import build_searcher_config
from evonet.search.study import Study
from evonet.search.subsets import SUBSET_SEARCHERS
from evonet.storage.details import SelectDetails
from evonet.storage.result import RunResult
from evonet.workflows import supervised
from evonet.workflows.select.analysis import SelectionAnalysis
from evonet.workflows.select.network import fit_selected_network
from evonet.workflows.workflow import Workflow

# The fractions of the time limit at which each phase ends.
_SEARCH_END = 0.6
_REFINEMENT_END = 0.75
_ANALYSIS_END = 0.9
_STORED_ROWS_PER_SECOND = 400  # of the planned duration
_MIN_STORED_ROWS = 2048
_SCALE_STEPS = 40
_TEMPLATE_INPUT_COUNT = 10


def prepare_dataset(table: Table, settings: SelectSettings) -> Dataset:
    dataset = supervised.prepare_dataset(table, settings)
    supervised.validate_forced_inputs(dataset.schema, settings.inputs.force, settings.select.max_inputs)
    if settings.select.method != "ga" and settings.evolution != EvolutionOptions():
        raise InputError("--population, --generations, --crossover and --mutation need --method ga.")
    return dataset


def execute(context: RunContext[SelectSettings]) -> RunResult:
    table = create_table_evaluator(context)
    evaluator = SubsetEvaluator(table, context.dataset, context.split, context.planned_seconds)
    context.executor.broadcast(evaluator)
    study = _create_study(context, evaluator)
    start_time = context.clock.elapsed
    duration = max(context.clock.limit - start_time, 0)

    def search_and_finalize() -> RunResult:
        context.run_trials(study, start_time + _SEARCH_END * duration)
        context.callback.log_message("Measuring what each column is worth.")
        analysis = SelectionAnalysis(context, evaluator, study)
        analysis.refine_selection(start_time + _REFINEMENT_END * duration)
        return _build_result(context, evaluator, study, analysis, start_time + _ANALYSIS_END * duration)

    def finalize_after_interrupt() -> RunResult | None:
        if not study.best:
            return None
        return _build_result(
            context, evaluator, study, SelectionAnalysis(context, evaluator, study), -math.inf
        )

    return context.run_with_interrupt_fallback(search_and_finalize, finalize_after_interrupt)


def _create_study(context: RunContext[SelectSettings], evaluator: SubsetEvaluator) -> Study:
    settings = context.settings
    family = "pnn" if evaluator.scorer.is_classification else "grnn"
    space = SearchSpace(
        genes={family: ()},
        family_weights={family: 1},
        relevance=estimate_relevance(evaluator.table, context.planned_seconds),
        estimate=evaluator.estimate,
        forced_inputs=supervised.resolve_forced_inputs(evaluator.schema, settings.inputs.force),
        max_inputs=settings.select.max_inputs,
    )
    template = _select_template(context, evaluator, family, space.ranking[:_TEMPLATE_INPUT_COUNT])
    # A subset's result has no hidden units, so the "units" criterion penalizes each input.
    penalty_options = SearchOptions(nets=(family,), penalty=settings.select.penalty, criterion="units")
    penalty = build_penalty(evaluator.scorer, penalty_options)
    config = build_searcher_config(settings, space, penalty)
    return Study(space, penalty, SUBSET_SEARCHERS[settings.select.method](config, template))


def _select_template(
    context: RunContext[SelectSettings], evaluator: SubsetEvaluator, family: str, inputs: list[int]
) -> Genome:
    """Return the genes for scoring every subset. Ranks suit skewed columns, so both variants are tried."""
    family_genes = FAMILIES[family].get_genes(evaluator.table.get_shape())
    genes = {gene.name: gene.default for gene in family_genes if is_gene_active(gene, {"widths": "learned"})}
    stored_count = max(_MIN_STORED_ROWS, int(_STORED_ROWS_PER_SECOND * context.planned_seconds))
    genes |= {"scaling": "standard", "stored": stored_count, "steps": _SCALE_STEPS}

    def make_genome(**overrides: object) -> Genome:
        return Genome(family, tuple(sorted(inputs)), tuple(sorted((genes | overrides).items())))

    if smoothing := context.settings.select.smoothing:
        return make_genome(smoothing=smoothing, steps=0, ranks=False)
    trials = [Trial(0, make_genome(ranks=use_ranks)) for use_ranks in (False, True)]
    results = context.run_tasks(trials, required_count=len(trials))
    complete = [result for result in results if result and result.status == "complete"]
    return min(complete, key=lambda result: result.loss).genome if complete else make_genome()


def _build_result(
    context: RunContext[SelectSettings],
    evaluator: SubsetEvaluator,
    study: Study,
    analysis: SelectionAnalysis,
    deadline: float,
) -> RunResult:
    best = analysis.best
    options = context.settings.select
    candidate = fit_selected_network(context, evaluator, best, deadline)
    details = SelectDetails(
        method=options.method,
        penalty=options.penalty,
        loss=best.loss,
        validation="folds" if evaluator.uses_folds else "leave-one-out",
        columns=analysis.analyze_columns(deadline),
    )
    diagnostics = []
    if not analysis.has_converged:
        text = "It ended early, so some kept columns may be redundant. Allow more time."
        diagnostics.append(Diagnostic(text, warning=True))
    decision_config = DecisionConfig.from_options(context.settings.decision, evaluator.schema)
    return build_table_result(
        evaluator.table, decision_config, candidate, details=details, diagnostics=tuple(diagnostics)
    )


WORKFLOW = Workflow(SelectSettings, prepare_dataset, execute, supervised.split_dataset)
