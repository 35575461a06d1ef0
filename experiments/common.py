"""Shared by the benchmarks: running the real command, loading a directory of tables, and ratios."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Case:
    name: str
    task: str
    target: str
    train: Path
    test: Path

    def score(self, predictions: pd.DataFrame) -> tuple[float, float]:
        """Return the test loss and the error rate of `predictions`, which has `evonet predict`'s columns."""
        y = pd.read_csv(self.test, usecols=[self.target], dtype=str)[self.target]
        if self.task == "regression":
            return float(np.sqrt(np.mean((predictions.prediction - y.astype(float)) ** 2))), np.nan
        probabilities = predictions.filter(regex="^probability_")
        true_classes = probabilities.columns.get_indexer("probability_" + y)
        true_probabilities = probabilities.to_numpy()[np.arange(len(y)), true_classes]
        error_rate = np.mean(probabilities.to_numpy().argmax(axis=1) != true_classes)
        return float(-np.log(np.maximum(true_probabilities, 1e-7)).mean()), float(error_rate)


def load_cases(directory: Path, names: list[str] | None = None) -> list[Case]:
    """`directory` holds manifest.csv (name, task, target), NAME/train.csv[.gz] and NAME/test.csv[.gz]."""
    return [
        Case(
            row.name,
            row.task,
            row.target,
            min((directory / row.name).glob("train.csv*")),
            min((directory / row.name).glob("test.csv*")),
        )
        for row in pd.read_csv(directory / "manifest.csv").itertuples()
        if not names or row.name in names
    ]


def run_command(*command: object) -> tuple[float, float]:
    """Run `command`, and return its seconds and its peak memory in MB."""
    start_time = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{messages.decode()}")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def run_evonet(*arguments: object) -> tuple[float, float]:
    return run_command(sys.executable, "-m", "evonet", *arguments)


def geometric_mean(values) -> float:
    return float(np.exp(np.log(np.asarray(values, float)).mean()))


def generate_friedman(row_count: int, column_count: int, seed: int = 0) -> pd.DataFrame:
    """Return Friedman's first function of five columns, with unit noise. Other columns are irrelevant."""
    rng = np.random.default_rng(seed)
    x = rng.random((row_count, column_count)).round(5)
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return pd.DataFrame(
        np.column_stack([x, (y + rng.normal(size=row_count)).round(4)]),
        columns=[*(f"x{index}" for index in range(column_count)), "y"],
    )
