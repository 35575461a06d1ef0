import json
import shutil
from copy import replace

import pytest

from evonet.data.serialization import load_dataset, save_dataset
from evonet.errors import InputError
from evonet.storage.run_directory import RunDirectory
from tests.workflows.runs import (
    InterruptingCallback,
    read_journal_entries,
    read_model_files,
    read_trial_numbers,
    resume_search,
    start_search,
)


@pytest.fixture(scope="module")
def reference_run(wine_path, tmp_path_factory):
    run = tmp_path_factory.mktemp("reference_run") / "run"
    start_search(wine_path, run, trials=40)
    return run


@pytest.fixture
def finished_run(reference_run, tmp_path):
    return shutil.copytree(reference_run, tmp_path / "moved")


@pytest.mark.parametrize("searcher", ["ga", "tpe", "random"])
def test_a_resumed_run_gives_the_models_of_an_uninterrupted_run(wine_path, tmp_path, searcher):
    complete_run = tmp_path / "complete"
    interrupted_run = tmp_path / "interrupted"
    start_search(wine_path, complete_run, trials=50, searcher=searcher, workers=2)
    result = start_search(wine_path, interrupted_run, InterruptingCallback(25), trials=50, searcher=searcher)
    assert result.summary.status == "interrupted"
    journal = interrupted_run / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-30])
    intact_entries = read_journal_entries(interrupted_run)
    assert resume_search(interrupted_run, workers=1).summary.status == "finished"
    assert read_model_files(interrupted_run) == read_model_files(complete_run)
    assert read_trial_numbers(interrupted_run) == list(range(50))
    assert read_journal_entries(interrupted_run)[: len(intact_entries)] == intact_entries


def test_an_extended_run_equals_a_run_started_with_the_larger_budget(wine_path, reference_run, tmp_path):
    start_search(wine_path, tmp_path / "run", trials=15)
    assert resume_search(tmp_path / "run", trials=40).summary.trials == 40
    assert read_model_files(tmp_path / "run") == read_model_files(reference_run)


def test_a_new_time_limit_counts_from_now_and_replaces_the_stored_budget(finished_run):
    summary = RunDirectory(finished_run).load_summary()
    RunDirectory(finished_run).save_summary(replace(summary, seconds=1000.0))
    result = resume_search(finished_run, time_limit=1)
    assert result.summary.seconds > 1000 and result.summary.trials >= 40
    assert "trials" not in RunDirectory(finished_run).load_options()


def test_an_interrupted_extension_stores_its_budget(finished_run):
    resume_until_interrupt(finished_run, InterruptingCallback(42), trials=60)
    assert resume_search(finished_run).summary.trials == 60


def resume_until_interrupt(run, callback, **overrides):
    try:
        return resume_search(run, callback, **overrides)
    except KeyboardInterrupt:
        return None


@pytest.mark.parametrize("budget", [{"trials": 500}, {"time_limit": 0.3}])
def test_a_truncated_extension_does_not_replace_a_better_result(finished_run, budget):
    run_directory = RunDirectory(finished_run)
    previous_models = read_model_files(finished_run)
    summary = run_directory.load_summary()
    minimal_losses = {name: replace(getattr(summary, name), cv_loss=1e-9) for name in ("best", "ensemble")}
    run_directory.save_summary(replace(summary, **minimal_losses))
    result = resume_until_interrupt(
        finished_run, InterruptingCallback(45 if "trials" in budget else 10**9), **budget
    )
    assert (result is None) == ("trials" in budget)
    assert read_model_files(finished_run) == previous_models
    assert (
        run_directory.load_summary().status == "finished"
        and run_directory.load_summary().best.cv_loss == 1e-9
    )


def test_a_finished_run_is_not_modified(run_cli, finished_run):
    previous_bytes = (finished_run / "summary.json").read_bytes()
    assert "--trials or --time-limit" in run_cli("resume", finished_run).stderr
    with pytest.raises(InputError, match="already has 40 trials"):
        resume_search(finished_run, trials=10)
    assert (finished_run / "summary.json").read_bytes() == previous_bytes


def test_an_unfinished_run_can_be_finished_with_the_trials_that_it_has(wine_path, reference_run, tmp_path):
    start_search(wine_path, tmp_path / "run", InterruptingCallback(55), trials=10_000)
    assert resume_search(tmp_path / "run", trials=40).summary.trials == 40
    assert read_model_files(tmp_path / "run") == read_model_files(reference_run)


def test_a_changed_table_is_rejected_but_a_reformatted_or_deleted_one_is_not(wine_path, tmp_path):
    table = shutil.copy(wine_path, tmp_path / "mine.csv")
    run = tmp_path / "run"
    start_search(table, run, trials=3)
    text = table.read_text()
    table.write_text(text.replace("14.23", "14.24", 1))
    with pytest.raises(InputError, match=r"mine\.csv has changed"):
        resume_search(run, trials=4)
    table.write_text(text.replace(",", "\t"))
    assert resume_search(run, trials=4).summary.trials == 4
    table.unlink()
    assert resume_search(run, trials=5).summary.trials == 5


def test_a_changed_copy_of_the_table_is_rejected(finished_run):
    dataset = load_dataset(finished_run / "data.npz")
    save_dataset(replace(dataset, x=dataset.x + 1), finished_run / "data.npz")
    with pytest.raises(InputError, match=r"data\.npz has changed"):
        resume_search(finished_run, trials=41)


def test_settings_that_the_trials_depend_on_cannot_change(finished_run):
    with pytest.raises(InputError, match="--window is fixed"):
        resume_search(finished_run, window=3)
    settings = finished_run / "settings.toml"
    settings.write_text(settings.read_text().replace("seed = 0", "seed = 1"))
    with pytest.raises(InputError, match=r"settings\.toml has changed"):
        resume_search(finished_run, trials=41)


def test_the_window_is_retained_and_the_cluster_is_not(finished_run):
    settings = finished_run / "settings.toml"
    settings.write_text('cluster = "127.0.0.1:1"\nworkers = 500\n' + settings.read_text())
    RunDirectory(finished_run).save_metadata(
        replace(RunDirectory(finished_run).load_metadata(), max_in_flight=7)
    )
    resume_search(finished_run, trials=41)
    assert not {"cluster", "workers"} & set(RunDirectory(finished_run).load_options())
    assert json.loads((finished_run / "run.json").read_text())["window"] == 7


def test_a_missing_run_directory_is_rejected_and_not_created(tmp_path):
    with pytest.raises(InputError, match="not a run"):
        resume_search(tmp_path / "nothing")
    assert not (tmp_path / "nothing").exists()


def test_a_run_with_a_relative_parent_resumes_from_another_directory(
    wine_path, reference_run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    table = shutil.copy(wine_path, tmp_path / "mine.csv")
    parent = shutil.copytree(reference_run, tmp_path / "parent")
    start_search(table, tmp_path / "run", trials=2, inputs_from="parent")
    monkeypatch.chdir(tmp_path.parent)
    table.write_text(table.read_text().replace(",", "\t"))
    assert resume_search(tmp_path / "run", trials=3).summary.trials == 3
    shutil.copy(wine_path, table)
    shutil.rmtree(parent)
    assert resume_search(tmp_path / "run", trials=4).summary.trials == 4
