import errno
import shutil
from pathlib import Path

import pytest

from evonet.engine.callbacks import RunCallback
from evonet.errors import EvonetError, InputError
from evonet.storage.run_directory import RunDirectory
from tests.workflows.runs import (
    read_model_files,
    resume_search,
    start_search,
)


@pytest.fixture(scope="module")
def finished_runs(wine_path, tmp_path_factory):
    """Return the directories of one search after 2 and after 30 trials."""
    base = tmp_path_factory.mktemp("runs")
    start_search(wine_path, base / "short", trials=2)
    start_search(wine_path, base / "long", trials=30)
    return base / "short", base / "long"


@pytest.mark.parametrize("interrupted_file", ["best.evonet", "evidence.npz", "summary.json"])
def test_an_interrupted_save_never_leaves_a_mixed_result(
    finished_runs, tmp_path, monkeypatch, interrupted_file
):
    run_path = shutil.copytree(finished_runs[0], tmp_path / "run")
    move_file = Path.replace

    def move_or_interrupt(path, target):
        if target == run_path / interrupted_file:
            raise KeyboardInterrupt
        return move_file(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move_or_interrupt)
        resume_search(run_path, trials=30)
    with pytest.raises(InputError, match="evonet resume"):
        RunDirectory(run_path).load_summary()
    resume_search(run_path)
    assert read_model_files(run_path) == read_model_files(finished_runs[1])


def test_a_disk_that_fills_during_a_save_leaves_the_previous_result(finished_runs, tmp_path, monkeypatch):
    run_path = shutil.copytree(finished_runs[0], tmp_path / "run")

    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(RunDirectory, "save_summary", raise_disk_full)
    with pytest.raises(EvonetError, match="disk is full"):
        resume_search(run_path, trials=30)
    assert (
        read_model_files(run_path) == read_model_files(finished_runs[0])
        and RunDirectory(run_path).load_summary().trials == 2
    )


def test_a_directory_that_is_created_while_the_table_is_read_is_not_overwritten(
    wine_path, finished_runs, tmp_path
):
    class ConcurrentWriter(RunCallback):
        def on_dataset_ready(self, dataset, split):
            shutil.copytree(finished_runs[0], tmp_path / "run")

    with pytest.raises(InputError, match="already exists"):
        start_search(wine_path, tmp_path / "run", ConcurrentWriter(), trials=5)
    assert read_model_files(tmp_path / "run") == read_model_files(finished_runs[0])


def test_an_aborted_start_is_replaced_but_a_users_file_is_not(wine_path, tmp_path):
    (tmp_path / "data.npz").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        start_search(wine_path, tmp_path, trials=2)
    (tmp_path / ".draft").mkdir()
    assert start_search(wine_path, tmp_path, trials=2).summary.trials == 2


def test_unsatisfiable_options_leave_the_directory_available(wine_path, tmp_path):
    with pytest.raises(InputError, match="--max-parameters"):
        start_search(wine_path, tmp_path / "run", trials=2, max_parameters=1)
    assert start_search(wine_path, tmp_path / "run", trials=2).summary.trials == 2


@pytest.mark.parametrize(("text", "message"), [('{"version": 99}', "Upgrade evonet"), ("{", "damaged")])
def test_unreadable_metadata_is_rejected(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=message):
        resume_search(tmp_path)


def test_files_with_a_value_for_each_row_are_private(finished_runs):
    for name in ("data.npz", "evidence.npz", "predictions.bin"):
        assert not (finished_runs[0] / name).stat().st_mode & 0o077


def test_a_run_in_format_1_is_written_in_the_current_format_and_keeps_its_initial_version(tmp_path):
    stored_path = Path(__file__).parents[1] / "stored" / "0.1.0" / "search"
    run_directory = RunDirectory(shutil.copytree(stored_path, tmp_path / "run"))
    run_directory.save_metadata(run_directory.load_metadata())
    metadata = run_directory.load_metadata()
    assert (metadata.initial_version, metadata.version, metadata.max_in_flight) == (1, 2, 12)
