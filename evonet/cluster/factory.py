"""Choosing an executor, and the number of trials to keep in flight on it."""

import os
from collections.abc import Callable

from joblib import cpu_count

from evonet.cluster.executor import Executor
from evonet.cluster.ray.executor import RayExecutor
from evonet.cluster.threads import ThreadExecutor
from evonet.config.machine import MachineOptions

# All machines of up to SMALL_MACHINE_CORES use the same count, so that they give the same results.
MIN_IN_FLIGHT = 12
SMALL_MACHINE_CORES = 8
# While the oldest trial in flight runs, the others must occupy every worker: see experiments/many_workers.py.
IN_FLIGHT_PER_WORKER = 12
# A searcher gets no feedback among the trials in flight, so `--trials` must span several such rounds.
_MIN_FEEDBACK_ROUNDS = 4


def count_usable_cores() -> int:
    """Return the fewest cores that the CPU affinity, a container's quota or a SLURM job allows."""
    limits = [int(cpu_count())]
    for variable in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        text = os.environ.get(variable, "")
        if text.isdecimal() and int(text) > 0:
            limits.append(int(text))
    return min(limits)


def open_executor(options: MachineOptions, log_message: Callable[[str], None] = lambda _: None) -> Executor:
    """Return an executor whose workers are ready. `log_message` reports lost and awaited workers."""
    if options.cluster is None:
        return ThreadExecutor(options.workers or count_usable_cores())
    max_workers = options.workers
    if not options.uses_existing_cluster:
        max_workers = max_workers or count_usable_cores()
    return RayExecutor(options.cluster, max_workers, options.cluster_timeout, log_message)


def get_default_max_in_flight(
    options: MachineOptions, executor: Executor, trial_count: int | None = None
) -> int:
    """Return the default of `--window` for a run of at most `trial_count` trials."""
    if options.uses_existing_cluster and isinstance(executor, RayExecutor):
        worker_count = options.workers or executor.cluster_cpu_count  # the cluster may grow to `workers`
    else:
        core_count = count_usable_cores()
        worker_count = min(core_count, options.workers or core_count)
    max_in_flight = compute_max_in_flight(worker_count)
    if trial_count:
        return min(max_in_flight, max(MIN_IN_FLIGHT, trial_count // _MIN_FEEDBACK_ROUNDS))
    return max_in_flight


def compute_max_in_flight(worker_count: int) -> int:
    return MIN_IN_FLIGHT if worker_count <= SMALL_MACHINE_CORES else IN_FLIGHT_PER_WORKER * worker_count
