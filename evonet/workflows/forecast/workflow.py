"""The forecast workflow: a search with lag features as inputs and backtests as folds."""

from dataclasses import replace

from evonet.config.forecast import ForecastSettings
from evonet.data.dataset import Dataset
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.engine.study_setup import create_study
from evonet.errors import InputError
from evonet.fitness.constraints import get_allowed_families
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.fitness.series.metrics import get_series_metric
from evonet.fitness.series.setup import build_series_evaluator, split_series
from evonet.postprocessing.series.finalizer import SeriesFinalizer
from evonet.search.table_space import select_families
from evonet.storage.result import RunResult
from evonet.workflows.forecast.dataset import prepare_series_dataset
from evonet.workflows.forecast.initial_population import build_initial_population
from evonet.workflows.forecast.space import build_series_space
from evonet.workflows.search import run_search
from evonet.workflows.workflow import Workflow

_TRIAL_COST_FRACTION = 0.05  # of the planned duration that one trial may cost
_PANEL_TRIAL_COST_FRACTION = 0.08
_COST_GROWTH = 0.2
_PANEL_PENALTY_FACTOR = 0.25  # one network serves every series, so its size matters less
_FINALIZATION_FRACTION = 0.2
_PANEL_FINALIZATION_FRACTION = 0.5


def prepare_dataset(table: Table, settings: ForecastSettings) -> Dataset:
    if settings.search.max_inputs and len(settings.inputs.force) >= settings.search.max_inputs:
        raise InputError("--force and the target's own past are more columns than --max-inputs allows.")
    dataset = prepare_series_dataset(table, settings)
    select_families(dataset.schema, settings.search.nets)
    metric = get_series_metric(dataset.schema.task, settings.decision.metric, settings.decision.quantile)
    allowed_names = get_allowed_families(metric.base, None)
    if allowed_names and not set(settings.search.nets) <= set(allowed_names):
        raise InputError(
            f"Only {' and '.join(allowed_names)} networks can forecast a quantile. Change --nets."
        )
    return dataset


def _scale_penalty(run: RunContext[ForecastSettings], factor: float) -> RunContext[ForecastSettings]:
    search = replace(run.settings.search, penalty=factor * run.settings.search.penalty)
    return replace(run, settings=replace(run.settings, search=search))


def execute(run: RunContext[ForecastSettings]) -> RunResult:
    evaluator = build_series_evaluator(
        run.dataset, run.split, run.settings, run.planned_seconds, SeriesEvaluator
    )
    run.executor.broadcast(evaluator)
    space = build_series_space(evaluator, run.settings.search)
    study = create_study(
        _scale_penalty(run, _PANEL_PENALTY_FACTOR) if evaluator.is_panel else run,
        evaluator,
        space,
        build_initial_population(space, evaluator),
        trial_cost_fraction=_PANEL_TRIAL_COST_FRACTION if evaluator.is_panel else _TRIAL_COST_FRACTION,
        cost_growth=_COST_GROWTH,
    )
    finalizer = SeriesFinalizer(run, evaluator, study)
    if evaluator.profile.seasons:
        seasons = ", ".join(map(str, evaluator.profile.seasons))
        run.callback.log_message(f"Seasons: {seasons} steps. --season overrides this.")
    fraction = _PANEL_FINALIZATION_FRACTION if evaluator.is_panel else _FINALIZATION_FRACTION
    return run_search(
        run, study, finalizer, fraction, "Finishing: the ensemble, the test and the final fits."
    )


WORKFLOW = Workflow(ForecastSettings, prepare_dataset, execute, split_series)
