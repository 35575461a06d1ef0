"""What a workflow is given: its settings, its data, and the means to run tasks."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace

from evonet.cluster.executor import Executor, Task
from evonet.config.settings import Settings
from evonet.data.dataset import Dataset, Split
from evonet.engine.callbacks import Progress, RunCallback
from evonet.engine.clock import Clock
from evonet.engine.scheduler import TrialScheduler
from evonet.errors import EvonetError
from evonet.search.study import Study
from evonet.storage.journal import Journal
from evonet.storage.result import RunResult


@dataclass(frozen=True)
class RunContext[S: Settings]:
    """Every `deadline` is in the seconds of `clock`."""

    settings: S
    dataset: Dataset
    split: Split
    planned_seconds: float  # sizes the trials; it is fixed when the run starts
    max_in_flight: int
    executor: Executor
    journal: Journal
    clock: Clock
    callback: RunCallback

    def run_trials(self, study: Study, deadline: float) -> None:
        """Evaluate the trials of `study` until it stops, is exhausted, or `deadline` passes."""
        max_trials = self.settings.max_trials
        scheduler = TrialScheduler(
            study, self.executor, self.journal, self.clock, self.max_in_flight, max_trials
        )
        has_explicit_budget = bool(self.settings.budget.time_limit or max_trials)
        scheduler.run(deadline, has_explicit_budget, lambda: self._report_progress(study))
        self._report_progress(study)
        if not any(result.status == "complete" for result in study.results):
            detail = f" The first: {study.results[0].error}" if study.results else ""
            raise EvonetError(f"Every candidate failed.{detail}")

    def run_tasks[T](
        self, tasks: Sequence[Task[T]], deadline: float = math.inf, required_count: int = 0
    ) -> list[T | None]:
        """Return each task's result, or None if it failed or missed `deadline`.

        The first `required_count` tasks are awaited regardless of `deadline`.
        """
        futures = [self.executor.submit(task) for task in tasks]
        try:
            wait(futures[:required_count])
            wait(futures, None if deadline == math.inf else max(0.0, deadline - self.clock.elapsed))
            return [self._get_task_result(task, future) for task, future in zip(tasks, futures, strict=True)]
        finally:
            self.executor.cancel_all()

    def run_with_interrupt_fallback(
        self, run: Callable[[], RunResult], fallback: Callable[[], RunResult | None]
    ) -> RunResult:
        """Return `run()` or, after a KeyboardInterrupt, `fallback()` marked as interrupted."""
        try:
            return run()
        except KeyboardInterrupt:
            self.executor.cancel_all()
            self.callback.log_message(
                "Interrupted. Saving the best network so far; interrupt again to skip that."
            )
            if (result := fallback()) is None:
                raise
            return replace(result, summary=replace(result.summary, status="interrupted"))

    def _report_progress(self, study: Study) -> None:
        trial_count = len(self.journal.results)
        elapsed = self.clock.elapsed
        fraction_done = max(elapsed / self.clock.limit, trial_count / (self.settings.max_trials or math.inf))
        self.callback.on_progress(Progress(trial_count, elapsed, min(fraction_done, 1.0), study.best))

    def _get_task_result[T](self, task: Task[T], future: Future[T]) -> T | None:
        if not future.done() or future.cancelled():
            return None
        error = future.exception()
        if isinstance(error, EvonetError):
            raise error
        if error:
            self.journal.record_failure(type(task).__name__, error)
            return None
        return future.result()
