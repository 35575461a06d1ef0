"""Smoke tests of the experiments on clusters, `reduce` and Hopfield-Tank networks."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _import_from_experiments(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")


@pytest.fixture
def table_directory(tmp_path):
    frame = import_module("common").generate_friedman(120, 5)
    (tmp_path / "tiny").mkdir()
    frame[:80].to_csv(tmp_path / "tiny" / "train.csv", index=False)
    frame[80:].to_csv(tmp_path / "tiny" / "test.csv", index=False)
    manifest = pd.DataFrame([{"name": "tiny", "task": "regression", "target": "y"}])
    manifest.to_csv(tmp_path / "manifest.csv", index=False)
    return tmp_path


@pytest.fixture
def run_experiment(capsys):
    def run_main(name, arguments):
        import_module(name).main(arguments.split())
        return capsys.readouterr().out

    return run_main


def test_many_workers_reports_utilization(run_experiment):
    output = run_experiment("many_workers", "--workers 2 --windows 1 --searchers ga --sample 2 --no-ray")
    assert len(re.findall(r"workers \d+% busy", output)) == 2


@pytest.mark.parametrize(("scheduler_seconds", "expected"), [(0.0, 1.0), (0.02, 0.5)])
def test_the_simulation_matches_a_free_and_a_saturated_scheduler(scheduler_seconds, expected):
    module = import_module("many_workers")
    utilization = module.simulate_utilization([0.1], 10, scheduler_seconds, module.OverheadSeconds())
    assert utilization == pytest.approx(expected, abs=0.03)


def test_ray_throughput_compares_both_executors(run_experiment):
    output = run_experiment("ray_throughput", "--workers 1 --trials 2 --rounds 1 --sample 1 --seconds 0 60")
    assert "of the throughput of threads" in output


def test_compute_scaling_marks_simulated_workers(run_experiment, table_directory, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    chart_path = table_directory / "chart.png"
    output = run_experiment(
        "compute_scaling", f"{table_directory} --time-limit 0.1 --workers 2 --out {chart_path}"
    )
    assert output.count("True") == 2 and chart_path.read_bytes().startswith(b"\x89PNG")


def test_reduction_measures_a_surface_and_a_table(run_experiment, table_directory):
    output = run_experiment("reduction", f"{table_directory} --time-limit 0.3 --seeds 1 --rows 100")
    assert "faults_flagged" in output and "geometric mean" in output


def test_hopfield_tank_tunes_and_finds_optimal_tours_of_six_cities(run_experiment):
    output = run_experiment("hopfield_tank", "--cities 6 --instances 5 --runs 2 --trials 5 --searchers ga")
    assert int(re.search(r"ga: .* among the two best (\d+)%", output)[1]) >= 50


def test_the_brute_force_optimum_is_no_longer_than_any_tour_of_the_network():
    module = import_module("hopfield_tank")
    rng = np.random.default_rng(0)
    genes = {gene.name: gene.default for gene in module.GENES}
    ratios, _ = module.measure_tours(module.generate_instances(10, 7, rng), genes, 2, rng)
    assert np.nanmin(ratios) == pytest.approx(1)
