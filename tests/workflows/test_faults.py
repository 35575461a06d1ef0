"""Signals, concurrent writers, a full disk and lost workers, through the real command if possible."""

import resource
import signal
import subprocess
import sys

import pytest

from evonet.cluster.errors import WorkerLostError
from evonet.errors import InputError
from evonet.fitness.trial import Trial
from evonet.storage.run_directory import RunDirectory
from tests.cluster.network import wait_for_exit, wait_until
from tests.workflows.runs import (
    FAST_FAMILY_ARGUMENTS,
    read_journal_entries,
    read_model_files,
    read_trial_numbers,
    resume_search,
    start_search,
)

TRIAL_COUNT = 40


@pytest.fixture(scope="module")
def expected_models(wine_path, tmp_path_factory):
    run_path = tmp_path_factory.mktemp("uninterrupted") / "run"
    start_search(wine_path, run_path, trials=TRIAL_COUNT)
    return read_model_files(run_path)


def test_a_run_survives_each_signal_in_turn_and_admits_one_writer(wine_path, expected_models, tmp_path):
    run_path = tmp_path / "run"
    command = [
        "search",
        wine_path,
        "--target",
        "cultivar",
        *FAST_FAMILY_ARGUMENTS,
        "--trials",
        10**6,
        "--workers",
        1,
        "--out",
        run_path,
    ]
    for signal_number, expected_status in ((signal.SIGKILL, -9), (signal.SIGTERM, 130), (signal.SIGINT, 130)):
        previous_entries = read_journal_entries(run_path)
        process = subprocess.Popen(
            [sys.executable, "-m", "evonet", *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            wait_until(
                lambda previous_entries=previous_entries: (
                    len(read_journal_entries(run_path)) > len(previous_entries) + 5
                )
            )
            with pytest.raises(InputError, match="Another process is writing"):
                resume_search(run_path)
        finally:
            process.send_signal(signal_number)
        stderr = wait_for_exit(process, expected_status).stderr
        if expected_status == 130:
            assert f"evonet resume {run_path}" in stderr
            assert RunDirectory(run_path).load_summary().status == "interrupted" and read_model_files(
                run_path
            )
        assert read_journal_entries(run_path)[: len(previous_entries)] == previous_entries
        command = ["resume", run_path]
    resume_search(run_path, trials=TRIAL_COUNT)
    assert read_model_files(run_path) == expected_models
    assert len(set(read_trial_numbers(run_path))) == len(read_trial_numbers(run_path))


def test_a_full_disk_is_reported_and_the_run_resumes(run_cli, wine_path, expected_models, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    run_path = tmp_path / "run"
    command = [
        "search",
        wine_path,
        "--target",
        "cultivar",
        *FAST_FAMILY_ARGUMENTS,
        "--trials",
        TRIAL_COUNT,
        "--out",
        run_path,
    ]
    stderr = run_cli(*command, expected_status=1, preexec_fn=limit_file_size).stderr
    assert "disk is full" in stderr and f"evonet resume {run_path}" in stderr
    assert 0 < len(read_trial_numbers(run_path)) < TRIAL_COUNT
    resume_search(run_path)
    assert read_model_files(run_path) == expected_models


def test_a_candidate_that_loses_its_workers_is_recorded_and_the_search_continues(
    wine_path, tmp_path, monkeypatch
):
    evaluate_trial = Trial.__call__

    def lose_worker(trial, evaluator, raise_if_cancelled):
        if trial.number == 3:
            raise WorkerLostError("its worker crashed")
        return evaluate_trial(trial, evaluator, raise_if_cancelled)

    monkeypatch.setattr(Trial, "__call__", lose_worker)
    result = start_search(wine_path, tmp_path / "run", trials=20)
    assert (result.summary.trials, result.summary.failed_trials) == (20, 1)
    assert "its worker crashed" in result.trial_results[3].error
    failure_log = (tmp_path / "run" / "failures.log").read_text()
    assert "Trial 3 failed" in failure_log and "in lose_worker" in failure_log
