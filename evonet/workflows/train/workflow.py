"""The `train` workflow."""

from collections.abc import Sequence
from dataclasses import replace

from evonet.config.settings import SearchOptions
from evonet.config.train import TrainSettings
from evonet.data.dataset import Dataset, Split
from evonet.data.diagnostics import Diagnostic
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.errors import EvonetError, InputError
from evonet.fitness.constraints import validate_objective
from evonet.fitness.metrics import get_metric
from evonet.fitness.penalty import build_penalty
from evonet.fitness.table import TableEvaluator
from evonet.fitness.trial import Trial
from evonet.genome.genome import Genome
from evonet.nets.families.base import Genes
from evonet.postprocessing.decisions import DecisionConfig
from evonet.postprocessing.table.refit import refit_best_network
from evonet.postprocessing.table.result import build_table_result
from evonet.search.table_space import select_families
from evonet.storage.result import RunResult
from evonet.workflows import supervised
from evonet.workflows.parent_run import split_with_parent_labels
from evonet.workflows.train import design
from evonet.workflows.train.base_model import BaseModel
from evonet.workflows.train.epoch_run import EpochRun, record_only_trial
from evonet.workflows.train.epochs import validate_epoch_plan
from evonet.workflows.train.target_scaling import NO_ROW_LIMIT_SECONDS, build_target_transform
from evonet.workflows.workflow import Workflow


def prepare_dataset(table: Table, settings: TrainSettings) -> Dataset:
    """Build the dataset, and reject an invalid design before anything is compiled or written."""
    if base_model := BaseModel.from_settings(settings):
        if settings.inputs.inputs_from or settings.inputs.force:
            raise InputError(f"{base_model.path} has its own inputs. Leave out --inputs-from and --force.")
        for name in base_model.model.schema.input_names:
            table.resolve_column(name, f"The input of {base_model.path}")
        settings = base_model.complete_settings(settings)
        dataset = base_model.adapt_dataset(supervised.build_supervised_dataset(table, settings), settings)
    else:
        dataset = supervised.prepare_dataset(table, settings)
    family, inherited_genes = _get_base_design(settings, base_model)
    select_families(dataset.schema, [family])
    validate_objective(dataset, settings, [family])
    if design.is_trained_by_epochs(family, inherited_genes, settings):
        design.build_mlp_genes(inherited_genes, settings, bool(dataset.schema.classes))
    return dataset


def split_dataset(dataset: Dataset, settings: TrainSettings) -> Split:
    """Use one validation set, the latest rows if they are ordered, unless the user asks for folds."""
    split = split_with_parent_labels(dataset, settings)
    if settings.split.folds or settings.split.repeats:
        return split
    return replace(split, folds=split.folds[-1:], is_user_defined=True)


def execute(context: RunContext[TrainSettings]) -> RunResult:
    settings = context.settings
    schema = context.dataset.schema
    base_model = BaseModel.from_settings(settings)
    if base_model:
        settings = base_model.complete_settings(settings)
        context = replace(context, settings=settings)
    crosses = base_model.crosses if base_model else ()
    initial_model = base_model.model if base_model and settings.network.continue_from else None
    family, inherited_genes = _get_base_design(settings, base_model)
    uses_epochs = design.is_trained_by_epochs(family, inherited_genes, settings)
    genes = design.build_mlp_genes(inherited_genes, settings, bool(schema.classes)) if uses_epochs else {}
    metric = get_metric(schema.task, settings.decision.metric, settings.decision.quantile)
    evaluator = TableEvaluator(
        context.dataset,
        context.split,
        metric,
        settings.budget.seed,
        NO_ROW_LIMIT_SECONDS,
        build_target_transform(context.dataset, context.split, genes, initial_model, metric),
        settings,
    )
    context.executor.broadcast(evaluator)
    diagnostics = []
    train_row_count = len(evaluator.get_train_rows(0))
    if train_row_count < len(context.split.folds[0][0]):
        text = f"To bound the memory, it was validated after learning from {train_row_count:,} rows."
        diagnostics.append(Diagnostic(text))
    if not uses_epochs:
        genome = design.build_family_genome(family, inherited_genes, crosses, settings, evaluator)
        return _train_with_family(context, evaluator, genome, diagnostics)
    shape = evaluator.get_shape()
    design.validate_mlp_size(genes, shape.feature_count, shape.output_count)
    validate_epoch_plan(genes, evaluator.scorer, initial_model is not None)
    genome = Genome("mlp", design.get_trainable_inputs(schema), tuple(sorted(genes.items())), crosses)
    initial_network = initial_model.networks[0] if initial_model else None
    return EpochRun(context, evaluator, genome, initial_network, diagnostics).execute()


def _get_base_design(settings: TrainSettings, base_model: BaseModel | None) -> tuple[str, Genes]:
    """Return the family, and the inherited genes that the options override."""
    if base_model:
        return base_model.family, base_model.genes
    return str(settings.network.net).lower(), {}


def _train_with_family(
    context: RunContext[TrainSettings],
    evaluator: TableEvaluator,
    genome: Genome,
    diagnostics: Sequence[Diagnostic],
) -> RunResult:
    """Cross-validate and refit `genome` with its family's own trainer, as a search would."""
    settings = context.settings
    result = context.journal.results.get(0) or context.run_tasks([Trial(0, genome)], required_count=1)[0]
    if result is None or result.status != "complete":
        if result and result.traceback:
            context.journal.record_failure("Trial 0", result.traceback)
        raise EvonetError(f"The network could not be trained. {result.error if result else ''}")
    record_only_trial(context, result)
    penalty = build_penalty(evaluator.scorer, SearchOptions(nets=(genome.family,)))
    return build_table_result(
        evaluator,
        DecisionConfig.from_options(settings.decision, evaluator.schema),
        refit_best_network(context, evaluator, penalty, [result]),
        forced=supervised.resolve_forced_inputs(evaluator.schema, settings.inputs.force),
        diagnostics=diagnostics,
    )


WORKFLOW = Workflow(TrainSettings, prepare_dataset, execute, split_dataset)
