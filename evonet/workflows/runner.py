"""Starting and resuming a run of any kind: its dataset, directory, executor and clock."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from evonet.cluster.errors import InfrastructureError
from evonet.cluster.executor import Executor
from evonet.cluster.factory import get_default_max_in_flight, open_executor
from evonet.config.options import build_options
from evonet.config.settings import Settings
from evonet.data.dataset import Dataset, Split
from evonet.data.diagnostics import format_count
from evonet.data.io.sources import read_table, redact_source
from evonet.data.serialization import compute_fingerprint
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.engine.clock import Clock
from evonet.engine.context import RunContext
from evonet.errors import InputError
from evonet.storage.journal import Journal, read_trial_results
from evonet.storage.metadata import RunMetadata
from evonet.storage.result import RunResult
from evonet.storage.run_directory import RunDirectory
from evonet.storage.settings_file import get_stored_options
from evonet.workflows import resume
from evonet.workflows.registry import get_workflow

# The run durations that trials are sized for when --time-limit is not given.
_PLANNED_SECONDS_WITH_TRIAL_LIMIT = 15.0
_PLANNED_SECONDS_BY_DEFAULT = 30.0
_RUN_PATH_OPTIONS = ("inputs_from", "retrain", "continue_from")


@dataclass(frozen=True, eq=False)
class _PreparedRun:
    metadata: RunMetadata
    settings: Settings
    dataset: Dataset
    split: Split


def start_run(
    kind: str, source: str | Table, settings: Settings, output_directory: Path | None, callback: RunCallback
) -> RunResult:
    """Run the workflow `kind` on the table at `source`. Without an `output_directory`, write nothing."""
    run_directory = RunDirectory(output_directory) if output_directory else None
    if run_directory:
        run_directory.require_available()
    get_workflow(kind)  # import it before the clock starts
    clock = Clock(settings.max_seconds)
    run = _prepare_run(kind, source, settings, callback)
    if not run_directory:
        return _execute_run(run, Journal(), clock, callback, None)
    with run_directory.lock_for_writing():
        run_directory.initialize(run.metadata, run.settings, run.dataset)
        journal = Journal(run_directory.path)
        try:
            return _execute_run(run, journal, clock, callback, run_directory)
        except InputError as error:
            # Resuming with the same options would fail again, so release the directory.
            if not journal.results and not isinstance(error, InfrastructureError):
                run_directory.remove_initial_files()
            raise


def create_run_directory(
    kind: str, source: str, settings: Settings, output_directory: Path, callback: RunCallback
) -> None:
    """Write a run without trials, for `resume_run` to execute on another machine."""
    run = _prepare_run(kind, source, settings, callback)
    run_directory = RunDirectory(output_directory)
    with run_directory.lock_for_writing():
        run_directory.initialize(run.metadata, run.settings, run.dataset)


def resume_run(path: Path, overrides: Mapping[str, Any], callback: RunCallback) -> RunResult:
    """Continue the run at `path`.

    `overrides` may hold machine options and a new budget: the total trial count, or seconds from now.
    """
    run_directory = RunDirectory(path)
    run_directory.load_metadata()  # fail before locking, which would create the directory
    with run_directory.lock_for_writing():
        metadata = run_directory.load_metadata()
        settings = resume.build_resume_settings(run_directory, metadata, overrides)
        dataset = resume.load_verified_dataset(run_directory, metadata, settings)
        journal = Journal(path)
        previous_summary = resume.load_finished_summary(run_directory)
        if resume.has_budget_override(overrides):
            start_time = max(journal.elapsed, previous_summary.seconds if previous_summary else 0.0)
            metadata = replace(metadata, start_time=start_time, is_finished=False)
        elif metadata.is_finished and previous_summary:
            callback.log_message("This run is finished. To extend it, give --trials or --time-limit.")
            return _load_stored_result(run_directory)
        # A later release stores the defaults of its new options too.
        settings_digest = resume.compute_settings_digest(get_stored_options(settings))
        metadata = replace(metadata, settings_digest=settings_digest)
        run_directory.save_metadata(metadata)
        run_directory.save_settings(settings)
        if journal.results:
            callback.log_message(f"Going on from trial {len(journal.results):,}.")
        clock = Clock(metadata.start_time + settings.max_seconds, max(metadata.start_time, journal.elapsed))
        split = get_workflow(metadata.kind).split_dataset(dataset, settings)
        run = _PreparedRun(metadata, settings, dataset, split)
        return _execute_run(run, journal, clock, callback, run_directory)


def _prepare_run(kind: str, source: str | Table, settings: Settings, callback: RunCallback) -> _PreparedRun:
    workflow = get_workflow(kind)
    table = read_table(source, settings.read) if isinstance(source, str) else source
    dataset = workflow.prepare_dataset(table, settings)
    split = workflow.split_dataset(dataset, settings)
    callback.on_dataset_ready(dataset, split)
    settings = _resolve_run_paths(settings)
    source_path = _get_source_path(source)
    metadata = RunMetadata(
        kind,
        source=redact_source(source) if isinstance(source, str) else "-",
        fingerprint=compute_fingerprint(dataset),
        max_in_flight=settings.machine.window,
        planned_seconds=_get_planned_seconds(settings),
        source_path=source_path,
        source_digest=resume.compute_source_digest(source_path) if source_path else None,
        settings_digest=resume.compute_settings_digest(get_stored_options(settings)),
    )
    return _PreparedRun(metadata, settings, dataset, split)


def _resolve_run_paths(settings: Settings) -> Settings:
    """Make the paths of other runs and models absolute, so that the run resumes from any directory."""
    options = get_stored_options(settings)
    paths = {name: str(Path(options[name]).resolve()) for name in _RUN_PATH_OPTIONS if name in options}
    return build_options(type(settings), options | paths) if paths else settings


def _get_planned_seconds(settings: Settings) -> float:
    if settings.max_seconds == math.inf:
        return _PLANNED_SECONDS_WITH_TRIAL_LIMIT
    return settings.budget.time_limit or _PLANNED_SECONDS_BY_DEFAULT


def _get_source_path(source: str | Table) -> str | None:
    """Return the absolute path of `source`, or None for standard input, a pipe, a database or a frame."""
    if not isinstance(source, str) or source == "-" or "://" in source:
        return None
    path = Path(source).expanduser().resolve()
    return str(path) if path.is_file() and str(path).isprintable() else None


def _execute_run(
    run: _PreparedRun,
    journal: Journal,
    clock: Clock,
    callback: RunCallback,
    run_directory: RunDirectory | None,
) -> RunResult:
    metadata = run.metadata
    settings = run.settings
    with _start_executor(settings, clock, callback) as executor:
        max_in_flight = metadata.max_in_flight
        if not max_in_flight:
            max_in_flight = get_default_max_in_flight(settings.machine, executor, settings.max_trials)
            metadata = replace(metadata, max_in_flight=max_in_flight)
            if run_directory:
                run_directory.save_metadata(metadata)
        context = RunContext(
            settings=settings,
            dataset=run.dataset,
            split=run.split,
            planned_seconds=metadata.planned_seconds,
            max_in_flight=max_in_flight,
            executor=executor,
            journal=journal,
            clock=clock,
            callback=callback,
        )
        result = _add_run_statistics(get_workflow(metadata.kind).execute(context), metadata.kind, context)
        return _save_result(result, metadata, run_directory, context) if run_directory else result


@contextmanager
def _start_executor(settings: Settings, clock: Clock, callback: RunCallback) -> Iterator[Executor]:
    """Compile the kernels and open the executor, with `clock` paused."""
    with ExitStack() as stack:
        with clock.paused():
            from evonet.nets.warm_up import COMPILING_MESSAGE, compile_kernels

            compile_kernels(lambda: callback.log_message(COMPILING_MESSAGE))
            stack.enter_context(threadpool_limits(1))  # the workers already use every core
            executor = stack.enter_context(closing(open_executor(settings.machine, callback.log_message)))
        if settings.machine.cluster:
            callback.log_message(f"Running on Ray with {format_count(executor.worker_count, 'worker')}.")
        yield executor


def _add_run_statistics(result: RunResult, kind: str, context: RunContext[Any]) -> RunResult:
    """Return `result` with the fields that do not depend on the workflow."""
    max_trials = context.settings.max_trials or math.inf
    journaled = context.journal.results
    trial_results = tuple(journaled[number] for number in sorted(journaled) if number < max_trials)
    summary = replace(
        result.summary,
        kind=kind,
        trials=len(trial_results),
        failed_trials=sum(trial.status == "failed" for trial in trial_results),
        seconds=round(context.clock.elapsed, 2),
        notes=context.dataset.diagnostics + context.split.diagnostics + result.summary.notes,
    )
    return replace(result, summary=summary, trial_results=trial_results)


def _save_result(
    result: RunResult, metadata: RunMetadata, run_directory: RunDirectory, context: RunContext[Any]
) -> RunResult:
    """Save `result`, unless it is an interrupted or time-limited extension worse than the stored one."""
    summary = result.summary
    previous_summary = resume.load_finished_summary(run_directory)
    is_interrupted = summary.status == "interrupted"
    may_be_truncated = is_interrupted or context.clock.limit < math.inf
    if previous_summary and may_be_truncated and not resume.is_improvement(summary, previous_summary):
        context.callback.log_message("The earlier result is still the better one, and is kept.")
        if is_interrupted:
            raise KeyboardInterrupt
        run_directory.save_summary(
            replace(
                previous_summary,
                trials=summary.trials,
                failed_trials=summary.failed_trials,
                seconds=summary.seconds,
            )
        )
        result = _load_stored_result(run_directory)
    else:
        run_directory.save_result(result)
    run_directory.save_metadata(replace(metadata, is_finished=not is_interrupted))
    return result


def _load_stored_result(run_directory: RunDirectory) -> RunResult:
    return replace(run_directory.load_result(), trial_results=tuple(read_trial_results(run_directory.path)))
