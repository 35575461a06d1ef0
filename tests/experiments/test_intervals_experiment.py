"""Runs the intervals experiment on a tiny generated table."""

import subprocess
import sys
from pathlib import Path

from tests.tables import make_mixed_frame

SCRIPT = Path(__file__).parents[2] / "experiments" / "intervals.py"


def test_the_script_reports_the_coverage_of_each_table(tmp_path):
    (tmp_path / "mixed").mkdir()
    (tmp_path / "manifest.csv").write_text("name,task,target\nmixed,regression,y\n")
    for seed, name in enumerate(("train.csv", "test.csv")):
        make_mixed_frame(150, seed=seed).to_csv(tmp_path / "mixed" / name, index=False)
    command = [sys.executable, SCRIPT, tmp_path, "--trials", "2", "--min-test-rows", "100", "--no-peers"]
    table_name, coverage, *_ = subprocess.check_output(command, text=True).splitlines()[1].split()
    assert table_name == "mixed"
    assert 0.75 < float(coverage) <= 1
