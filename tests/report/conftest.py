"""Run directories of every kind, each created once and only when a test requests it."""

from functools import cache

import pytest

from evonet.config.options import build_options
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.report.page import write_report
from evonet.workflows.registry import get_workflow
from evonet.workflows.runner import start_run
from tests.report.runs import RUN_SPECS


@pytest.fixture(scope="session")
def get_run(tmp_path_factory):
    @cache
    def create_run(name):
        kind, make_frame, options = RUN_SPECS[name]
        run_directory = tmp_path_factory.mktemp("report") / "run"
        settings = build_options(get_workflow(kind).settings_type, {"workers": 1, **options})
        start_run(kind, Table.from_frame(make_frame()), settings, run_directory, RunCallback())
        write_report(run_directory)
        return run_directory

    return create_run
