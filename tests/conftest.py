"""Fixtures for every test: the real command, and small tables."""

import subprocess
import sys

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

COMMAND_TIMEOUT = 240  # seconds

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _limit_blas_threads():
    """Use one BLAS thread: idle ones spin, which starves the other test process."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def run_cli():
    """Return a function that runs `evonet` in a subprocess and asserts its exit status."""

    def run_command(*arguments, expected_status=0, **subprocess_options):
        command = [sys.executable, "-m", "evonet", *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT, **subprocess_options
        )
        assert result.returncode == expected_status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_command


@pytest.fixture(scope="session")
def wine_path(run_cli, tmp_path_factory):
    """Return a CSV file whose target is `cultivar`, with the classes class_0, class_1 and class_2."""
    return write_example(run_cli, "wine", tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session")
def diabetes_path(run_cli, tmp_path_factory):
    """Return a CSV file whose target is the number `progression`."""
    return write_example(run_cli, "diabetes", tmp_path_factory.mktemp("tables"))


def write_example(run_cli, name, output_directory):
    path = output_directory / f"{name}.csv"
    run_cli("example", name, "--out", path)
    return path
