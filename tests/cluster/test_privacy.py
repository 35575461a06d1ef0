"""A search on one machine contacts no other host, and leaves no file or process behind."""

import ipaddress
import re
import sys

import pytest

from tests.cluster.network import Network, require_namespaces, require_tools, wait_for_exit, wait_until
from tests.workflows.runs import (
    FAST_FAMILY_ARGUMENTS,
    read_model_files,
)


@pytest.fixture(scope="module")
def machine():
    """Return a machine with an address besides loopback, which Ray would prefer."""
    require_namespaces()
    network = Network()
    yield network.laptop
    network.close()


def list_leftovers(machine):
    files = {path.name for path in machine.home.iterdir()} - {"ray_bootstrap_config.yaml"}
    return [*files, *machine.list_processes()]


def test_threads_and_a_private_ray_stay_on_loopback_and_give_the_same_models(machine, wine_path, tmp_path):
    require_tools("strace")
    (machine.home / "ray_bootstrap_config.yaml").unlink()  # evonet must bring its own
    for name, cluster_arguments in (("threads", []), ("ray", ["--cluster", "local", "--workers", 1])):
        trace = tmp_path / f"{name}.trace"
        strace_command = [
            "strace",
            "-f",
            "--seccomp-bpf",
            "-qq",
            "-e",
            "trace=bind,connect,sendto",
            "-o",
            trace,
        ]
        arguments = [
            "search",
            wine_path,
            "--target",
            "cultivar",
            *FAST_FAMILY_ARGUMENTS,
            "--trials",
            6,
            "--out",
            tmp_path / name,
        ]
        machine.run(*strace_command, sys.executable, "-m", "evonet", *arguments, *cluster_arguments)
        addresses = re.findall(
            r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', trace.read_text()
        )
        assert all(ipaddress.ip_address(address).is_loopback for address in addresses), set(addresses)
        assert bool(addresses) == bool(cluster_arguments)
        assert not list_leftovers(machine)
    assert read_model_files(tmp_path / "ray") == read_model_files(tmp_path / "threads")


def test_a_killed_search_ends_its_private_ray(machine, wine_path, tmp_path):
    run_path = tmp_path / "run"
    pid_path = tmp_path / "pid"
    arguments = [
        "search",
        wine_path,
        "--target",
        "cultivar",
        "--out",
        run_path,
        "--cluster",
        "local",
        "--workers",
        1,
    ]
    process = machine.start("sh", "-c", f'echo $$ > {pid_path}; exec evonet "$@"', "-", *arguments)
    wait_until(lambda: (run_path / "journal.jsonl").exists() and (run_path / "journal.jsonl").stat().st_size)
    assert list_leftovers(machine)
    machine.run("sh", "-c", f"kill -9 {int(pid_path.read_text())}")
    wait_for_exit(process, -9)
    wait_until(lambda: not list_leftovers(machine))
