"""How soon `ga` and `tpe` reach the fitness that `random` has after a minute, and what a second worker adds.

python experiments/searchers.py DATA/tables --only concrete vehicle
"""

import argparse
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
from common import geometric_mean, load_cases

from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.engine.callbacks import RunCallback
from evonet.workflows.runner import start_run


class GoalReachedError(Exception):
    pass


class StopAtGoal(RunCallback):
    """Ends a search, before its finalization, at an elapsed time, a fitness or a trial count."""

    def __init__(self, seconds=math.inf, fitness=-math.inf, trial_count=math.inf):
        self.seconds = seconds
        self.fitness = fitness
        self.trial_count = trial_count
        self.progress = None

    def on_progress(self, progress):
        self.progress = progress
        if progress.best and (
            progress.elapsed >= self.seconds
            or progress.best.fitness <= self.fitness
            or progress.trial_count >= self.trial_count
        ):
            raise GoalReachedError


def search_until(case, callback, **options):
    settings = build_options(SearchSettings, {"target": case.target, **options})
    with suppress(GoalReachedError):
        start_run("search", str(case.train), settings, None, callback)
    return callback.progress


def compare_searchers(cases, seconds, seed):
    time_ratios = {"ga": [], "tpe": []}
    options = {"time_limit": 2.1 * seconds, "seed": seed}  # the trials get half of a time limit
    for case in cases:
        goal = search_until(case, StopAtGoal(seconds), searcher="random", **options).best.fitness
        for name, ratios in time_ratios.items():
            progress = search_until(case, StopAtGoal(seconds, goal), searcher=name, **options)
            ratios.append(progress.elapsed / seconds if progress.best.fitness <= goal else math.inf)
        print(case.name, *(f"{name} {ratios[-1]:.2f}" for name, ratios in time_ratios.items()), flush=True)
    for name, ratios in time_ratios.items():
        print(f"{name} needs a median {np.median(ratios):.2f} of random's time")


def compare_worker_counts(cases, trial_count):
    speedups = []
    for case in cases:
        # The trials are the same for any worker count, so their duration gives the rate.
        one, two = (
            search_until(
                case, StopAtGoal(trial_count=trial_count), trials=2 * trial_count, workers=count
            ).elapsed
            for count in (1, 2)
        )
        speedups.append(one / two)
        print(
            f"{case.name}: {trial_count} trials in {one:.1f} s on one worker, {two:.1f} s on two", flush=True
        )
    print(f"Two workers finish {geometric_mean(speedups):.2f} times the trials of one")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--workers", type=int, metavar="TRIALS", help="compare worker counts on this many trials"
    )
    arguments = parser.parse_args()
    cases = load_cases(arguments.directory, arguments.only)
    if arguments.workers:
        compare_worker_counts(cases, arguments.workers)
    else:
        compare_searchers(cases, arguments.seconds, arguments.seed)


if __name__ == "__main__":
    main()
