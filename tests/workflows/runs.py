"""Small searches with a run directory, for the tests of resuming and of clusters."""

import json

from evonet.config.options import build_options
from evonet.config.settings import SearchSettings
from evonet.engine.callbacks import RunCallback
from evonet.workflows.runner import resume_run, start_run

FAST_FAMILIES = "linear,pnn"
FAST_FAMILY_ARGUMENTS = ("--nets", FAST_FAMILIES)


class InterruptingCallback(RunCallback):
    """Raises KeyboardInterrupt once the run has `trial_count` trials."""

    def __init__(self, trial_count):
        self._trial_count = trial_count

    def on_progress(self, progress):
        if progress.trial_count >= self._trial_count:
            raise KeyboardInterrupt


def start_search(table_path, run_path, callback=None, **options):
    settings = build_options(SearchSettings, {"target": "cultivar", "nets": FAST_FAMILIES} | options)
    return start_run("search", str(table_path), settings, run_path, callback or RunCallback())


def resume_search(run_path, callback=None, **overrides):
    return resume_run(run_path, overrides, callback or RunCallback())


def read_model_files(run_path):
    contents = {str(path.relative_to(run_path)): path.read_bytes() for path in run_path.rglob("*.evonet")}
    assert "best.evonet" in contents
    return contents


def read_journal_entries(run_path):
    """Return the result of each complete line of the journal, parsed without evonet."""
    path = run_path / "journal.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line)["result"] for line in lines]


def read_trial_numbers(run_path):
    return sorted(entry["number"] for entry in read_journal_entries(run_path))
