"""A real head and worker nodes, each in its own namespaces. The tests share them; the last ends the head."""

import json
import sys
from types import SimpleNamespace

import pytest

from tests.cluster.network import (
    DASHBOARD_URL,
    HEAD_ADDRESS,
    TOKEN,
    Network,
    require_namespaces,
    wait_for_exit,
    wait_until,
)
from tests.workflows.runs import (
    FAST_FAMILY_ARGUMENTS,
    read_journal_entries,
    read_model_files,
    read_trial_numbers,
    resume_search,
    start_search,
)

TRIAL_COUNT = 24
FAMILIES = "linear,pnn,gmdh"
HOLD_EVERY_CPU = """
import ray, sys
from ray.util import placement_group
ray.init("auto", logging_level="error")
placement_group([{"CPU": 1}] * int(ray.cluster_resources()["CPU"])).wait(200)
print("held", flush=True)
sys.stdin.read()
"""
PRINT_REQUESTED_CPUS = """
import json, ray, sys
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.experimental import internal_kv
ray.init("auto", logging_level="error")
for _ in sys.stdin:
    if is_autoscaler_v2():
        state = get_cluster_resource_state(internal_kv.internal_kv_get_gcs_client())
        count = sum(r.count for c in state.cluster_resource_constraints for r in c.resource_requests)
    else:
        count = len(json.loads(internal_kv._internal_kv_get("autoscaler_resource_request") or "[]"))
    print(count, flush=True)
"""


@pytest.fixture(scope="module")
def cluster():
    require_namespaces()
    network = Network()
    try:
        head = network.add_machine("head")
        workers = [network.add_machine(name) for name in ("one", "two")]
        head.wait_for_ray(head.start_ray("--head", "--num-cpus", 0, "--dashboard-host", head.address))
        processes = [worker.start_ray("--address", HEAD_ADDRESS, "--num-cpus", 1) for worker in workers]
        for worker, process in zip(workers, processes, strict=True):
            worker.wait_for_ray(process)
        yield SimpleNamespace(network=network, head=head, workers=workers, laptop=network.laptop)
    finally:
        network.close()


@pytest.fixture(scope="module")
def in_process_models(wine_path, tmp_path_factory):
    run_path = tmp_path_factory.mktemp("reference") / "run"
    start_search(wine_path, run_path, trials=TRIAL_COUNT, nets=FAMILIES)
    return read_model_files(run_path)


def run_client(cluster, *arguments, **options):
    return cluster.laptop.run_cli(*arguments, "--address", DASHBOARD_URL, **options)


def get_search_states(cluster):
    return {
        entry["id"]: entry["state"]
        for entry in json.loads(run_client(cluster, "jobs", "list", "--json").stdout)
    }


def get_stored_run(cluster, search_id):
    return cluster.head.home / "evonet-runs" / search_id


def wait_for_trials(run_path, new_trial_count=3):
    trial_count = len(read_journal_entries(run_path))
    return wait_until(lambda: len(read_journal_entries(run_path)) >= trial_count + new_trial_count)


def start_on_head(cluster, wine_path, run_path, *options):
    command = [
        "search",
        wine_path,
        "--target",
        "cultivar",
        *FAST_FAMILY_ARGUMENTS,
        "--out",
        run_path,
        *options,
    ]
    return cluster.head.start("evonet", *command)


def test_searches_share_the_cluster_and_can_be_fetched_stopped_and_resumed(cluster, wine_path, tmp_path):
    local_path = tmp_path / "local"
    start_search(wine_path, local_path, trials=5)
    first_id = run_client(cluster, "submit", local_path, "--trials", 10**6).stdout.strip()
    wait_for_trials(get_stored_run(cluster, first_id))
    options = ["--target", "cultivar", *FAST_FAMILY_ARGUMENTS, "--trials", 7, "--workers", 1]
    second_id = run_client(cluster, "submit", wine_path, *options).stdout.strip()
    assert "Finished" in run_client(cluster, "jobs", "logs", second_id, "--follow").stdout
    assert get_search_states(cluster) == {first_id: "running", second_id: "finished"}

    run_client(cluster, "jobs", "fetch", first_id, "--out", tmp_path / "running")
    assert (
        read_journal_entries(tmp_path / "running")[:5] == read_journal_entries(local_path)
        and len(read_trial_numbers(tmp_path / "running")) > 5
    )
    assert "still running" in run_client(cluster, "jobs", "resume", first_id, expected_status=2).stderr
    run_client(cluster, "jobs", "stop", first_id)
    assert get_search_states(cluster)[first_id] == "stopped"
    assert "evonet jobs resume" in run_client(cluster, "jobs", "logs", first_id).stdout

    run_client(cluster, "jobs", "resume", first_id, "--trials", 7)
    run_client(cluster, "jobs", "logs", first_id, "--follow")
    resume_search(local_path, trials=7)
    assert (
        read_model_files(get_stored_run(cluster, first_id))
        == read_model_files(get_stored_run(cluster, second_id))
        == read_model_files(local_path)
    )


def test_a_wrong_address_or_token_is_reported_and_the_run_resumes(cluster, wine_path, tmp_path):
    wrong_token = {"RAY_AUTH_TOKEN": "0" * 64}
    assert "token" in run_client(cluster, "jobs", "list", expected_status=2, env=wrong_token).stderr
    for address in ("http://10.77.0.2:8266", f"http://{HEAD_ADDRESS}"):
        assert (
            address in cluster.laptop.run_cli("jobs", "list", "--address", address, expected_status=2).stderr
        )
    run_path = tmp_path / "run"
    stderr = wait_for_exit(
        start_on_head(cluster, wine_path, run_path, "--trials", 5, "--cluster", "10.77.0.2:6380"), 2
    ).stderr
    assert "Cannot reach a Ray head at 10.77.0.2:6380" in stderr and f"evonet resume {run_path}" in stderr
    assert (
        "token"
        in cluster.head.run_cli(
            "resume", run_path, "--cluster", HEAD_ADDRESS, expected_status=2, env=wrong_token
        ).stderr
    )
    assert resume_search(run_path).summary.trials == 5


def test_a_node_with_another_version_is_rejected_by_name(cluster, wine_path, tmp_path):
    dist_info = cluster.workers[0].home / "site" / "evonet_search-9.9.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: evonet-search\nVersion: 9.9\n")
    try:
        stderr = wait_for_exit(
            start_on_head(cluster, wine_path, tmp_path / "run", "--cluster", "auto"), 1
        ).stderr
    finally:
        dist_info.rename(cluster.workers[0].home / "removed")
    assert f"({cluster.workers[0].address}) has evonet 9.9" in stderr


def test_a_cluster_without_free_cpus_is_reported_and_the_run_resumes(cluster, wine_path, tmp_path):
    run_path = tmp_path / "run"
    holder = cluster.head.start(sys.executable, "-c", HOLD_EVERY_CPU, stdin=-1)
    try:
        assert holder.stdout.readline() == "held\n"
        options = ["--trials", 5, "--cluster", "auto", "--cluster-timeout", 2]
        assert (
            "no free CPUs" in wait_for_exit(start_on_head(cluster, wine_path, run_path, *options), 1).stderr
        )
    finally:
        holder.communicate()
    assert resume_search(run_path).summary.trials == 5


def test_workers_beyond_the_cluster_are_requested_from_the_autoscaler_until_the_search_dies(
    cluster, wine_path, tmp_path
):
    monitor = cluster.head.start(sys.executable, "-c", PRINT_REQUESTED_CPUS, stdin=-1)

    def get_requested_cpu_count():
        print(file=monitor.stdin, flush=True)
        return int(monitor.stdout.readline())

    try:
        process = start_on_head(
            cluster, wine_path, tmp_path / "run", "--trials", 10**6, "--cluster", "auto", "--workers", 9
        )
        try:
            wait_until(lambda: get_requested_cpu_count() == 9)
        finally:
            cluster.head.run("sh", "-c", f"kill -9 {cluster.head.list_processes('evonet')[0]}")
        wait_for_exit(process, -9)
        wait_until(lambda: get_requested_cpu_count() == 0)
    finally:
        monitor.communicate()


def test_a_submitted_search_outlives_its_client_and_a_node(cluster, wine_path, in_process_models, tmp_path):
    search_id = run_client(
        cluster, "submit", wine_path, "--target", "cultivar", "--nets", FAMILIES, "--trials", TRIAL_COUNT
    ).stdout.strip()
    cluster.laptop.run("ip", "addr", "flush", "dev", "sw")
    try:
        wait_for_trials(get_stored_run(cluster, search_id))
        cluster.workers[1].kill()
        wait_until((get_stored_run(cluster, search_id) / "summary.json").exists, 200)
    finally:
        cluster.laptop.run("ip", "addr", "add", "10.77.0.1/24", "dev", "sw")
    log = run_client(cluster, "jobs", "logs", search_id, "--follow").stdout
    assert "best so far" in log and f"({cluster.workers[1].address})" in log
    assert "class_0" not in log and "alcohol" not in log
    run_path = tmp_path / "run"
    run_client(cluster, "jobs", "fetch", search_id, "--out", run_path)
    assert read_model_files(run_path) == in_process_models
    assert read_trial_numbers(run_path) == list(range(TRIAL_COUNT))
    logs = cluster.head.get_host_path((cluster.head.home / "ray/session_latest").readlink()) / "logs"
    assert not list((logs.parent / "runtime_resources").rglob("part"))  # Ray's copy of the upload
    for path in [*run_path.rglob("*.*"), *logs.glob("*.log"), *logs.glob("*.out"), *logs.glob("*.err")]:
        assert TOKEN.encode() not in path.read_bytes(), path


def test_a_search_uses_a_new_node_outlives_one_that_is_disconnected_and_reports_a_lost_head(
    cluster, wine_path, tmp_path
):
    run_path = tmp_path / "run"
    new_node = cluster.network.add_machine("three")
    process = start_on_head(
        cluster, wine_path, run_path, "--trials", 10**6, "--cluster", HEAD_ADDRESS, "--cluster-timeout", 3
    )
    wait_for_trials(run_path)
    new_node.wait_for_ray(new_node.start_ray("--address", HEAD_ADDRESS, "--num-cpus", 1))
    wait_until(lambda: new_node.list_processes("ray::Worker"))
    cluster.network.disconnect_machine(cluster.workers[0])
    wait_until(lambda: f"({cluster.workers[0].address})" in (line := process.stderr.readline()) or not line)
    wait_for_trials(
        run_path, 30
    )  # more than the window, so the trial of the disconnected node has been evaluated again
    cluster.head.run("sh", "-c", f"kill -9 {cluster.head.list_processes('gcs_server')[0]}")
    stderr = wait_for_exit(process, 1).stderr
    assert "Lost" in stderr and "head" in stderr and f"evonet resume {run_path}" in stderr
    trial_count = max(read_trial_numbers(run_path)) + 1
    assert resume_search(run_path, trials=trial_count).summary.failed_trials == 0
    assert read_trial_numbers(run_path) == list(range(trial_count))
