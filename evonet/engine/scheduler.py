"""The trial loop: ask, evaluate, journal, tell."""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from queue import Empty, SimpleQueue

from evonet.cluster.executor import Executor
from evonet.engine.clock import Clock
from evonet.engine.stopping import should_stop
from evonet.errors import EvonetError
from evonet.fitness.trial import Trial, TrialResult
from evonet.search.study import Study
from evonet.storage.journal import Journal

logger = logging.getLogger(__name__)
_POLL_INTERVAL = 0.25  # seconds between progress reports while no trial ends


class TrialScheduler:
    """Keeps up to `max_in_flight` trials running, and tells their results in the order asked.

    Trial k therefore depends only on the trials up to k - `max_in_flight`, never on which worker finished
    first. A journaled trial is not evaluated again. If its genome is not the one asked for, as in a run
    from an earlier release, it and the later journaled trials are told as history.
    """

    def __init__(
        self,
        study: Study,
        executor: Executor,
        journal: Journal,
        clock: Clock,
        max_in_flight: int,
        max_trials: int | None,
    ) -> None:
        self._study = study
        self._executor = executor
        self._journal = journal
        self._clock = clock
        self._max_in_flight = max_in_flight
        self._max_trials = max_trials or math.inf
        self._in_flight: deque[Trial] = deque()
        # Waiting on the futures themselves would take time proportional to their number.
        self._finished: SimpleQueue[tuple[Trial, Future[TrialResult]]] = SimpleQueue()
        self._has_diverged = False

    def run(self, deadline: float, has_explicit_budget: bool, report_progress: Callable[[], None]) -> None:
        """Run trials until the study stops or is exhausted. `deadline` is in the clock's seconds."""
        results = self._journal.results
        try:
            while not should_stop(self._study, self._clock.elapsed >= deadline, has_explicit_budget):
                self._submit_trials()
                if not self._in_flight:
                    break
                if self._in_flight[0].number in results:
                    self._study.tell(results[self._in_flight.popleft().number])
                else:
                    remaining = deadline - self._clock.elapsed
                    self._journal_finished(
                        min(_POLL_INTERVAL, remaining) if remaining > 0 else _POLL_INTERVAL
                    )
                    report_progress()
            try:
                self._journal_finished(timeout=0.0)
            except EvonetError:
                logger.info("The executor failed after the last trial; its next task raises", exc_info=True)
        finally:
            self._executor.cancel_all()
            told_count = len(self._study.results)
            for number, result in sorted(results.items()):
                if told_count <= number < self._max_trials:
                    self._study.tell(result)

    def _submit_trials(self) -> None:
        while len(self._in_flight) < self._max_in_flight:
            number = len(self._study.results) + len(self._in_flight)
            if number >= self._max_trials:
                return
            journaled = self._journal.results.get(number)
            trial = self._replay_trial(journaled) if journaled else self._study.ask()
            if trial is None:
                return
            self._in_flight.append(trial)
            if not journaled:
                self._submit_trial(trial)

    def _submit_trial(self, trial: Trial) -> None:
        self._executor.submit(trial).add_done_callback(lambda future: self._finished.put((trial, future)))

    def _replay_trial(self, journaled: TrialResult) -> Trial | None:
        """Advance the study past the trial of `journaled`, unless it awaits the trials in flight."""
        if not self._has_diverged:
            trial = self._study.ask()
            if trial is None and self._in_flight:
                return None
            if trial and trial.genome == journaled.genome:
                return trial
            if trial:
                self._study.withdraw(trial)
            logger.info("Journaled trial %d is not the one asked for; the rest is history", journaled.number)
            self._has_diverged = True
        return self._study.adopt(journaled.genome)

    def _journal_finished(self, timeout: float) -> None:
        """Journal every finished trial, waiting up to `timeout` seconds for the first."""
        results: list[TrialResult] = []
        try:
            while True:
                trial, future = self._finished.get(timeout=0.0 if results else timeout)
                results.append(self._get_result(trial, future))
        except Empty:
            return
        finally:
            self._journal.extend(results)

    def _get_result(self, trial: Trial, future: Future[TrialResult]) -> TrialResult:
        try:
            result = future.result()
        except EvonetError:  # the executor itself has failed
            raise
        except Exception as error:
            result = trial.build_failed_result(error)
        if result.traceback:
            self._journal.record_failure(f"Trial {trial.number}", result.traceback)
        penalty = self._study.penalty
        fitness = penalty.get_fitness(result) if penalty.is_eligible(result) else None
        return replace(result, elapsed=self._clock.elapsed, fitness=fitness, traceback="")
