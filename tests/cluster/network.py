"""Test machines in Linux namespaces: each has its own network, processes and disk, and no route out."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).parents[2]
SCRIPTS_DIRECTORY = Path(sys.executable).parent
TOKEN = "a1b2c3d4" * 8
HEAD_ADDRESS = "10.77.0.2:6379"
DASHBOARD_URL = "http://10.77.0.2:8265"


def require_tools(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        _skip_or_fail(f"needs {', '.join(missing)}")


def require_namespaces():
    if os.geteuid():
        pytest.skip("needs root, to create network namespaces")
    require_tools("unshare", "nsenter", "ip", "mount")
    if subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        _skip_or_fail("this system does not allow network namespaces")


def _skip_or_fail(reason):
    if os.environ.get("EVONET_REQUIRE_TOOLS") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def wait_until(condition, timeout=120):
    """Return the first true value of `condition()`. The timeout only keeps a failing test from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.05)
    return value


def wait_for_exit(process, expected_status=0):
    stdout, stderr = process.communicate(timeout=240)
    assert process.returncode == expected_status, stdout + stderr
    assert "Traceback" not in stderr and TOKEN not in stdout + stderr
    return subprocess.CompletedProcess(process.args, expected_status, stdout, stderr)


class Machine:
    """Its init process exits when its standard input closes, so it cannot outlive the tests."""

    def __init__(self, mount_point, name):
        self.mount_point = mount_point
        self.name = name
        self.address = None
        init_command = "env --ignore-signal=CHLD cat"  # so that orphans leave no zombies
        boot_script = f"mount -t tmpfs -o size=4g none {mount_point} && ip link set lo up && echo up"
        namespaces = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        self._init_process = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-c", f"{boot_script} && exec {init_command}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._init_process.stdout.readline() == b"up\n"
        self.pid = self._init_process.pid
        self.home = self.get_host_path(mount_point)
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # otherwise Ray queries cloud metadata
        # Variables such as OPENBLAS_CORETYPE are inherited, so that the machines round as the host does.
        inherited = {
            name: value for name, value in os.environ.items() if not re.search("^RAY_|(?i:_proxy$)", name)
        }
        self.environment = inherited | {
            "PATH": f"{SCRIPTS_DIRECTORY}:{os.environ['PATH']}",
            "PYTHONPATH": f"{mount_point}/site:{PROJECT_ROOT}",
            "HOME": str(mount_point),
            "TMPDIR": str(mount_point),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": TOKEN,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",
        }

    def get_host_path(self, path):
        """Return the path under which the tests see this machine's `path`."""
        return Path(f"/proc/{self.pid}/root{path}")

    def list_processes(self, name_prefix=""):
        """Return the ids, on this machine, of the processes whose name starts with `name_prefix`."""
        process_ids = []
        for path in self.get_host_path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # the process has exited
                if path.name != "1" and (path / "comm").read_text().startswith(name_prefix):
                    process_ids.append(int(path.name))
        return process_ids

    def start(self, *command, env=(), **popen_options):
        nsenter = [
            "nsenter",
            "-t",
            self.pid,
            "--net",
            "--mount",
            f"--pid=/proc/{self.pid}/ns/pid_for_children",
        ]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        arguments = list(map(str, [*nsenter, "env", "-C", self.mount_point, *command]))
        return subprocess.Popen(
            arguments, env=self.environment | dict(env), text=True, **streams | popen_options
        )

    def run(self, *command, expected_status=0, env=()):
        return wait_for_exit(self.start(*command, env=env), expected_status)

    def run_cli(self, *arguments, **options):
        return self.run(sys.executable, "-m", "evonet", *arguments, **options)

    def start_ray(self, *options):
        assert "default" not in self.run("ip", "route").stdout
        common = ["--node-ip-address", self.address, "--object-store-memory", 10**8, "--disable-usage-stats"]
        with (self.home / "ray.log").open("w") as log:
            return self.start(SCRIPTS_DIRECTORY / "ray", "start", *common, *options, stdout=log, stderr=log)

    def wait_for_ray(self, start_process):
        assert start_process.wait(180) == 0, (self.home / "ray.log").read_text()

    def kill(self):
        if self._init_process.returncode is None:
            self._init_process.communicate()


class Network:
    """Machines connected by a bridge on the first of them, `laptop`."""

    def __init__(self):
        self._mount_point = Path(tempfile.mkdtemp(prefix="ev", dir="/tmp"))  # short, for Ray's sockets
        self.laptop = Machine(self._mount_point, "laptop")
        self._machines = [self.laptop]
        self.laptop.run(
            "sh", "-ec", "ip link add name sw type bridge; ip addr add 10.77.0.1/24 dev sw; ip link set sw up"
        )

    def add_machine(self, name):
        machine = Machine(self._mount_point, name)
        self._machines.append(machine)
        machine.address = f"10.77.0.{len(self._machines)}"
        add_link = ["nsenter", "-t", self.laptop.pid, "--net", "ip", "link", "add"]
        veth_pair = ["name", name, "type", "veth", "peer", "name", "eth0", "netns", machine.pid]
        subprocess.run(list(map(str, add_link + veth_pair)), check=True)
        self.laptop.run("ip", "link", "set", "dev", name, "master", "sw", "up")
        machine.run("sh", "-ec", f"ip addr add {machine.address}/24 dev eth0; ip link set eth0 up")
        return machine

    def disconnect_machine(self, machine):
        self.laptop.run("ip", "link", "set", "dev", machine.name, "nomaster")

    def close(self):
        for machine in self._machines:
            machine.kill()
        self._mount_point.rmdir()
