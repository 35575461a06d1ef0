"""The contract of every executor, and the failures that the Ray executor must survive."""

import os
import sys
import traceback
from contextlib import closing

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from evonet.cluster import factory
from evonet.cluster.errors import WorkerLostError
from evonet.config.machine import MachineOptions
from evonet.errors import InputError
from tests.cluster import tasks
from tests.cluster.network import PROJECT_ROOT, wait_until


@pytest.fixture(scope="module")
def log_messages():
    return []


@pytest.fixture(scope="module")
def ray_executor(log_messages):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(PROJECT_ROOT))
        patch.setenv("RAY_ADDRESS", "127.0.0.1:1")  # a private Ray ignores the user's cluster
        environment = dict(os.environ)
        options = MachineOptions(workers=2, cluster="local", cluster_timeout=2)
        executor = factory.open_executor(options, log_messages.append)
        assert dict(os.environ) == environment
    with closing(executor):
        yield executor


@pytest.fixture(params=["threads", "ray"])
def executor(request):
    if request.param == "ray":
        yield request.getfixturevalue("ray_executor")
    else:
        with threadpool_limits(1), closing(factory.open_executor(MachineOptions(workers=2))) as threads:
            yield threads


def test_tasks_get_the_object_that_was_broadcast_before_them(executor):
    executor.broadcast({"value": 2})
    futures = [executor.submit(tasks.Multiply(factor)) for factor in range(2000)]  # enough to be batched
    executor.broadcast({"value": 3})
    assert executor.submit(tasks.Multiply(5)).result() == 15
    assert [future.result() for future in futures] == list(range(0, 4000, 2))


def test_a_worker_keeps_the_broadcast_object_between_tasks(executor):
    executor.broadcast({})
    call_counts = [executor.submit(tasks.count_calls).result() for _ in range(10)]
    assert call_counts.count(1) <= 2


def test_an_exception_fails_only_its_own_task_and_keeps_its_traceback(executor):
    executor.broadcast({"value": 1})
    failing = executor.submit(tasks.raise_error)
    succeeding = executor.submit(tasks.Multiply(7))
    with pytest.raises(ArithmeticError, match="diverged") as error:
        failing.result()
    assert "in raise_error" in "".join(traceback.format_exception(error.value))
    assert succeeding.result() == 7


def test_blas_has_one_thread_in_a_worker(executor):
    assert executor.submit(tasks.count_blas_threads).result() == 1


def test_cancelling_frees_the_workers_for_later_tasks(executor, tmp_path):
    executor.broadcast({"value": 1})
    state_path = tmp_path / "0"
    for name in "0123":
        executor.submit(tasks.RunUntilCancelled(tmp_path / name))
    wait_until(state_path.exists)
    executor.cancel_all()
    assert executor.submit(tasks.Multiply(4)).result(60) == 4
    wait_until(lambda: state_path.read_text() == "ended")
    assert not (tmp_path / "3").exists()


def test_progress_arrives_in_order_while_the_task_runs(executor):
    steps = []
    future = executor.submit_with_progress(tasks.send_step_counts, steps.append)
    wait_until(lambda: len(steps) >= 3)
    assert not future.done()
    executor.cancel_all()
    assert steps[0] < steps[1] < steps[2]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ray_workers_map_large_arrays_from_shared_memory(ray_executor, tmp_path):
    values = np.arange(200_000.0).reshape(-1, 4)
    np.save(tmp_path / "values.npy", values)
    ray_executor.broadcast(
        [values, np.asfortranarray(values), np.load(tmp_path / "values.npy", mmap_mode="r")]
    )
    for total, _, permissions in (arrays := ray_executor.submit(tasks.inspect_arrays).result()):
        assert (total, permissions) == (values.sum(), "rw-s")
    assert [is_writable for _, is_writable, _ in arrays] == [True, True, False]  # as in this process


def test_a_task_outlives_a_worker_that_crashes_hangs_or_runs_out_of_memory(
    ray_executor, log_messages, tmp_path
):
    ray_executor.cancel_all()  # forgets the durations of earlier tasks, so these are not batched
    modes = ("hang", "crash", "memory")
    futures = [ray_executor.submit(tasks.FailWorker(mode, tmp_path / mode)) for mode in modes]
    assert [future.result(200) for future in futures] == [2, 2, 2]
    assert any("hung" in line for line in log_messages) and any("crashed" in line for line in log_messages)


def test_a_task_that_always_kills_its_worker_fails_alone_even_in_a_batch(ray_executor, tmp_path):
    ray_executor.cancel_all()
    ray_executor.broadcast({"value": 1})
    futures = [ray_executor.submit(tasks.Multiply(factor)) for factor in range(1000)]
    crashing = ray_executor.submit(tasks.FailWorker("crash", tmp_path / "attempts", failure_count=99))
    futures += [ray_executor.submit(tasks.Multiply(factor)) for factor in range(1000, 1100)]
    with pytest.raises(WorkerLostError, match="3 attempts"):
        crashing.result(200)
    assert [future.result(200) for future in futures] == list(range(1100))
    assert (tmp_path / "attempts").read_text() == "xxx"


def test_the_default_worker_count_follows_a_slurm_job_or_the_affinity(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    with closing(factory.open_executor(MachineOptions())) as executor:
        assert executor.worker_count == 1
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "64")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    assert factory.count_usable_cores() == 1


@pytest.mark.parametrize(
    ("core_count", "workers", "is_small"),
    [(1, None, True), (8, None, True), (8, 64, True), (32, None, False)],
)
def test_only_a_large_machine_raises_the_default_window(monkeypatch, core_count, workers, is_small):
    monkeypatch.setattr(factory, "count_usable_cores", lambda: core_count)
    max_in_flight = factory.get_default_max_in_flight(MachineOptions(workers=workers, cluster="local"), None)
    assert max_in_flight == 12 if is_small else max_in_flight > core_count


def test_a_trial_count_spans_several_default_windows(monkeypatch):
    monkeypatch.setattr(factory, "count_usable_cores", lambda: 64)
    counts = [
        factory.get_default_max_in_flight(MachineOptions(), None, trial_count) for trial_count in (20, 400)
    ]
    assert counts == [12, 100]


@pytest.mark.parametrize("cluster", ["", "head", "http://head:8265", "ray://head:10001", "head:99999"])
def test_a_malformed_cluster_is_rejected(cluster):
    with pytest.raises(InputError, match="HOST:PORT"):
        MachineOptions(cluster=cluster)


def test_a_cluster_on_windows_is_rejected_with_the_alternative(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError, match="evonet submit"):
        factory.open_executor(MachineOptions(workers=1, cluster="auto"))
