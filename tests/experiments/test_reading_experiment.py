"""Runs the reading experiment on tiny generated tables."""

import subprocess
import sys
from pathlib import Path

SCRIPT_PATH = Path(__file__).parents[2] / "experiments" / "reading.py"


def test_reading_reports_speed_and_memory():
    options = ("--megabytes", "0.1", "--predict-rows", "60", "--large-rows", "2000", "--repeats", "1")
    output = subprocess.run(
        [sys.executable, SCRIPT_PATH, *options], capture_output=True, text=True, check=True
    ).stdout
    assert all(text in output for text in ("at most 1.5", "predict 60 rows", "peak memory"))
