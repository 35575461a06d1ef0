"""Simulate how busy many workers stay, and measure whether evolution still pays at their window.

1. A real search gives the durations of real trials.
2. Each searcher runs the real scheduler on cheap trials, at the default window for that many workers.
   That gives its best fitness, and the search process's CPU time per trial.
3. A private Ray gives the CPU time of the executor per task, and of its driver per call and per task.
4. A discrete-event simulation runs the real task queue on simulated workers with those durations and costs.
"""

import argparse
import heapq
import itertools
import math
import operator
import pickle
import tempfile
import time
from collections import deque
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from evonet.cluster.executor import run_task
from evonet.cluster.factory import compute_max_in_flight, open_executor
from evonet.cluster.ray.task_queue import MAX_BATCH_SECONDS, QueuedTask, TaskQueue
from evonet.config.machine import MachineOptions
from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.engine.clock import Clock
from evonet.engine.context import RunContext
from evonet.engine.study_setup import create_table_evaluator, create_table_study
from evonet.nets.warm_up import compile_kernels
from evonet.storage.journal import Journal
from evonet.workflows.registry import get_workflow

TARGET_UTILIZATION = 0.85
MEAN_TRIAL_SECONDS = (0.07, 1.0)
SIMULATED_WINDOW_COUNT = 20
NETWORK_ROUND_TRIP_SECONDS = 0.002  # assumed, for each call to a worker


@dataclass(frozen=True)
class OverheadSeconds:
    """CPU times. The defaults are those of a free executor."""

    executor_per_task: float = 0.0  # in the search process
    driver_per_call: float = 0.0
    driver_per_task: float = 0.0


class InlineExecutor:
    """Runs each task at submission and times it. Tasks and results are pickled, as they are for Ray."""

    worker_count = 1

    def __init__(self):
        self.durations = []

    def broadcast(self, shared):
        self._shared = shared

    def submit(self, task):
        pickle.dumps(task)
        start_time = time.thread_time()
        reply = pickle.dumps(run_task(task, self._shared, lambda: None))
        self.durations.append(time.thread_time() - start_time)
        future = Future()
        future.set_result(pickle.loads(reply))
        return future

    def cancel_all(self):
        pass


def prepare_search(executor, journal, row_count, planned_seconds, max_in_flight, **options):
    """Return the context, evaluator and study of a search of Friedman #1 with 15 noise columns."""
    x, y = make_friedman1(row_count, 20, noise=1.0, random_state=options.get("seed", 0))
    table = Table.from_frame(pd.DataFrame(x).add_prefix("x").assign(y=y))
    settings = build_options(SearchSettings, {"target": "y"} | options)
    workflow = get_workflow("search")
    dataset = workflow.prepare_dataset(table, settings)
    split = workflow.split_dataset(dataset, settings)
    context = RunContext(
        settings,
        dataset,
        split,
        planned_seconds,
        max_in_flight,
        executor,
        journal,
        Clock(math.inf),
        RunCallback(),
    )
    evaluator = create_table_evaluator(context)
    return context, evaluator, create_table_study(context, evaluator, ())


def time_search(row_count, planned_seconds, max_in_flight, **options):
    """Return the best fitness, each trial's duration, and the scheduler's CPU seconds per trial."""
    executor = InlineExecutor()
    with tempfile.TemporaryDirectory() as directory:
        journal = Journal(Path(directory))
        context, _, study = prepare_search(
            executor, journal, row_count, planned_seconds, max_in_flight, **options
        )
        start_time = time.thread_time()
        context.run_trials(study, math.inf)
        scheduler_seconds = time.thread_time() - start_time - sum(executor.durations)
    durations = np.array(executor.durations)
    return study.penalty.get_fitness(study.best), durations, scheduler_seconds / len(durations)


def run_in_window(executor, tasks, max_in_flight):
    """Run `tasks` with at most `max_in_flight` unfinished, and return the elapsed seconds."""
    start_time = time.perf_counter()
    in_flight = deque()
    for task in tasks:
        if len(in_flight) == max_in_flight:
            in_flight.popleft().result()
        in_flight.append(executor.submit(task))
    for future in in_flight:
        future.result()
    return time.perf_counter() - start_time


def measure_ray_overhead():
    with closing(open_executor(MachineOptions(workers=1, cluster="local"))) as executor:
        driver_process = psutil.Process(executor.driver_process.pid)

        def measure_cpu_seconds(task_count, max_in_flight):
            client_start_time = time.process_time()
            driver_start = sum(driver_process.cpu_times()[:2])
            run_in_window(executor, [operator.is_] * task_count, max_in_flight)
            driver_seconds = sum(driver_process.cpu_times()[:2]) - driver_start
            return (time.process_time() - client_start_time) / task_count, driver_seconds / task_count

        _, driver_per_call = measure_cpu_seconds(1000, 1)
        executor_per_task, driver_per_task = measure_cpu_seconds(10_000, 1000)  # in batches
    return OverheadSeconds(executor_per_task, driver_per_call, driver_per_task)


class ClusterSimulation:
    """The search process and the driver each serve one event at a time. Results are told in order."""

    def __init__(self, durations, worker_count, scheduler_seconds, overhead):
        self._durations = durations
        self._worker_count = worker_count
        self._idle_count = worker_count
        self._search_seconds = scheduler_seconds + overhead.executor_per_task
        self._overhead = overhead
        self._queue = TaskQueue()
        self._events = []
        self._event_numbers = itertools.count()
        self._search_free_time = 0.0
        self._driver_free_time = 0.0
        self._finished_numbers = set()
        self._asked_count = 0
        self._told_count = 0

    def measure_utilization(self):
        """Return the workers' busy fraction from the first trial's submission to the last one's end."""
        self._submit_trials(0.0)
        while self._events:
            now, _, handler, arguments = heapq.heappop(self._events)
            handler(now, *arguments)
            self._dispatch_tasks(now)
        return sum(self._durations) / self._worker_count / now

    def _schedule_event(self, event_time, handler, *arguments):
        heapq.heappush(self._events, (event_time, next(self._event_numbers), handler, arguments))

    def _submit_trials(self, now):
        limit = min(len(self._durations), self._told_count + compute_max_in_flight(self._worker_count))
        while self._asked_count < limit:
            self._search_free_time = max(now, self._search_free_time) + self._search_seconds
            task = QueuedTask(self._asked_count, b"", None)
            self._schedule_event(self._search_free_time, lambda _, task: self._queue.push(task), task)
            self._asked_count += 1

    def _dispatch_tasks(self, now):
        while self._queue and self._idle_count and self._driver_free_time <= now:
            batch = self._queue.pop_batch(self._worker_count, self._idle_count)
            self._idle_count -= 1
            driver_seconds = self._overhead.driver_per_call + len(batch) * self._overhead.driver_per_task
            self._driver_free_time = now + driver_seconds
            self._schedule_event(self._driver_free_time, lambda _: None)
            batch_seconds = 0.0
            run_count = 0
            while run_count < len(batch) and batch_seconds <= MAX_BATCH_SECONDS:
                batch_seconds += self._durations[batch[run_count].number]
                run_count += 1
            end_time = self._driver_free_time + batch_seconds + NETWORK_ROUND_TRIP_SECONDS
            self._schedule_event(end_time, self._finish_batch, batch, run_count, batch_seconds)

    def _finish_batch(self, now, batch, run_count, batch_seconds):
        self._idle_count += 1
        self._queue.record_duration(batch_seconds, run_count)
        for task in batch[run_count:]:
            self._queue.push(task)
        self._finished_numbers.update(task.number for task in batch[:run_count])
        while self._told_count in self._finished_numbers:
            self._told_count += 1
        self._submit_trials(now)


def simulate_utilization(sample_durations, worker_count, scheduler_seconds, overhead):
    trial_count = SIMULATED_WINDOW_COUNT * compute_max_in_flight(worker_count)
    durations = np.random.default_rng(0).choice(sample_durations, trial_count).tolist()
    return ClusterSimulation(durations, worker_count, scheduler_seconds, overhead).measure_utilization()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=256)
    parser.add_argument("--windows", type=float, default=3, help="trials of each searcher, in windows")
    parser.add_argument("--window", type=int, help="a smaller window for step 2, to save time")
    parser.add_argument("--searchers", default="ga,random")
    parser.add_argument("--sample", type=int, default=150, help="real trials whose durations are sampled")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-ray", action="store_true", help="skip step 3, and assume a free executor")
    arguments = parser.parse_args(argv)
    compile_kernels()
    threadpool_limits(1)

    _, durations, _ = time_search(300, 15.0, 12, trials=arguments.sample, seed=arguments.seed)
    print(
        f"Real trials: mean {durations.mean():.3f} s, median {np.median(durations):.3f} s, "
        f"longest {durations.max():.3f} s."
    )
    overhead = OverheadSeconds() if arguments.no_ray else measure_ray_overhead()
    print(
        f"Executor: {overhead.executor_per_task * 1e3:.3f} ms a task. Ray driver: "
        f"{overhead.driver_per_call * 1e3:.3f} ms a call and {overhead.driver_per_task * 1e3:.3f} ms a task."
    )
    max_in_flight = arguments.window or compute_max_in_flight(arguments.workers)
    trial_count = round(arguments.windows * max_in_flight)
    print(f"{arguments.workers} workers, window {max_in_flight}, {trial_count} trials for each searcher.")
    for searcher in arguments.searchers.split(","):
        options = {
            "searcher": searcher,
            "trials": trial_count,
            "folds": 2,
            "repeats": 1,
            "seed": arguments.seed,
        }
        fitness, _, scheduler_seconds = time_search(200, 0.1, max_in_flight, **options)
        print(
            f"{searcher}: best fitness {fitness:.4f} (lower is better), {scheduler_seconds * 1e3:.2f} ms each"
        )
        for mean_seconds in MEAN_TRIAL_SECONDS:
            scaled_durations = durations * mean_seconds / durations.mean()
            utilization = simulate_utilization(
                scaled_durations, arguments.workers, scheduler_seconds, overhead
            )
            max_worker_count = mean_seconds / (scheduler_seconds + overhead.executor_per_task)
            print(
                f"  trials of {mean_seconds:.2f} s: workers {utilization:.0%} busy (target "
                f"{TARGET_UTILIZATION:.0%}); the scheduler saturates at {max_worker_count:,.0f} workers",
                flush=True,
            )


if __name__ == "__main__":
    main()
