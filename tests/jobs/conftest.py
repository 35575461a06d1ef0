import os
from contextlib import closing

import pytest

from evonet.jobs import dashboard
from tests.jobs.fake_dashboard import FakeDashboard
from tests.workflows.runs import start_search


@pytest.fixture(scope="session")
def finished_run(wine_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("transfer") / "run"
    start_search(wine_path, path, trials=6)
    return path


@pytest.fixture
def fake_dashboard(monkeypatch, tmp_path):
    """Return the server, for a client that has no token or proxy and retries at once."""
    for name in list(os.environ):
        if name.startswith("RAY_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(dashboard, "RETRY_DELAYS_SECONDS", (0, 0))
    with closing(FakeDashboard()) as server:
        yield server
