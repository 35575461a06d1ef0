"""`evonet search` on a table: the trials, then finalization."""

from typing import Any

from evonet.config.settings import SearchSettings
from evonet.data.dataset import Dataset
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.engine.study_setup import create_table_evaluator, create_table_study
from evonet.fitness.constraints import validate_objective
from evonet.postprocessing.finalization import Finalizer
from evonet.postprocessing.table.finalizer import TableFinalizer
from evonet.search.study import Study
from evonet.search.table_space import select_families
from evonet.storage.result import RunResult
from evonet.workflows import supervised
from evonet.workflows.workflow import Workflow

_FINALIZATION_FRACTION = 0.5


def prepare_dataset(table: Table, settings: SearchSettings) -> Dataset:
    dataset = supervised.prepare_dataset(table, settings)
    validate_objective(dataset, settings, settings.search.nets)
    select_families(dataset.schema, settings.search.nets)
    supervised.validate_forced_inputs(dataset.schema, settings.inputs.force, settings.search.max_inputs)
    return dataset


def run_search(
    context: RunContext[Any],
    study: Study,
    finalizer: Finalizer[Any, Any],
    finalization_fraction: float,
    message: str,
) -> RunResult:
    """Run the trials of `study`, log `message`, and finalize in `finalization_fraction` of the time.

    On an interrupt, only the best trial so far is finalized.
    """

    def run_to_completion() -> RunResult:
        start_time = context.clock.elapsed
        search_seconds = (1 - finalization_fraction) * (context.clock.limit - start_time)
        context.run_trials(study, start_time + search_seconds)
        context.callback.log_message(message)
        return finalizer.finalize(finalization_fraction)

    return context.run_with_interrupt_fallback(run_to_completion, finalizer.finalize_best_only)


def execute(context: RunContext[SearchSettings]) -> RunResult:
    evaluator = create_table_evaluator(context)
    forced_inputs = supervised.resolve_forced_inputs(evaluator.schema, context.settings.inputs.force)
    study = create_table_study(context, evaluator, forced_inputs)
    finalizer = TableFinalizer(context, evaluator, study)
    message = "Finishing: the ensemble, small networks that learn from it, and the final fits."
    return run_search(context, study, finalizer, _FINALIZATION_FRACTION, message)


WORKFLOW = Workflow(SearchSettings, prepare_dataset, execute, supervised.split_dataset)
