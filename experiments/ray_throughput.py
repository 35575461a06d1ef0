"""Compare the trials per second of a private Ray with those of threads. The target is 90%.

The trials are real ones of 0.1 to 0.2 s, and pass through each executor with the default window.
"""

import argparse
import math
from contextlib import closing
from statistics import median

from many_workers import InlineExecutor, prepare_search, run_in_window
from threadpoolctl import threadpool_limits

from evonet.cluster.factory import compute_max_in_flight, count_usable_cores, open_executor
from evonet.config.machine import MachineOptions
from evonet.fitness.trial import Trial
from evonet.nets.warm_up import compile_kernels
from evonet.storage.journal import Journal


def select_trials(sample_size, min_seconds, max_seconds):
    """Return an evaluator, and those of its first `sample_size` trials with a duration in the range."""
    context, evaluator, study = prepare_search(InlineExecutor(), Journal(), 600, 3.0, 12, trials=sample_size)
    context.run_trials(study, math.inf)
    trials = [
        Trial(result.number, result.genome)
        for result in study.results
        if result.status == "complete" and min_seconds <= result.seconds <= max_seconds
    ]
    if not trials:
        raise SystemExit(f"No trial took from {min_seconds} to {max_seconds} s on this machine.")
    return evaluator, trials


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=count_usable_cores())
    parser.add_argument("--trials", type=int, default=30, help="for each worker, in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sample", type=int, default=60, help="trials from which to select")
    parser.add_argument("--seconds", type=float, nargs=2, default=(0.1, 0.2), help="the range of durations")
    arguments = parser.parse_args(argv)
    compile_kernels()
    threadpool_limits(1)
    evaluator, sample = select_trials(arguments.sample, *arguments.seconds)
    trials = [sample[index % len(sample)] for index in range(arguments.trials * arguments.workers)]
    max_in_flight = compute_max_in_flight(arguments.workers)
    rates = {}
    for name, cluster in (("threads", None), ("Ray", "local")):
        with closing(open_executor(MachineOptions(workers=arguments.workers, cluster=cluster))) as executor:
            executor.broadcast(evaluator)
            run_in_window(executor, sample * arguments.workers, max_in_flight)  # fills each worker's caches
            seconds = [run_in_window(executor, trials, max_in_flight) for _ in range(arguments.rounds)]
        rates[name] = len(trials) / median(seconds)
        print(f"{name}: median {rates[name]:.2f} trials/s, worst {len(trials) / max(seconds):.2f}")
    print(f"{arguments.workers} workers, mean trial {arguments.workers / rates['threads'] * 1e3:.0f} ms")
    print(f"Ray reaches {rates['Ray'] / rates['threads']:.0%} of the throughput of threads.")


if __name__ == "__main__":
    main()
