"""Time every feature, through the command and through Python, on four shapes of generated table.

A command's time includes its start-up and its report. Searches run a fixed number of trials.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from common import generate_friedman, run_command, run_evonet

import evonet
from evonet.config.data import ReadOptions, TableOptions
from evonet.data.builder import build_dataset
from evonet.data.io.sources import read_table

EXPORT_FORMATS = ("onnx", "pmml", "c", "cpp", "csharp", "java", "vb", "python")
FAMILIES = ("linear", "gmdh", "mlp", "rbf", "grnn")
SEARCHERS = ("ga", "tpe", "random")
START_UP_REPEATS = 5
type Timings = Iterator[tuple[str, float]]


def generate_categorical_table() -> pd.DataFrame:
    table = generate_friedman(20_000, 6)
    rng = np.random.default_rng(1)
    for level_count in (5, 30, 300, 900):
        codes = rng.integers(level_count, size=len(table))
        table[f"category_{level_count}"] = np.char.add("level ", codes.astype(str))
        table["y"] += rng.normal(size=level_count)[codes]
    return table


TABLES = {
    "small": lambda: generate_friedman(500, 10),
    "tall": lambda: generate_friedman(200_000, 20),
    "wide": lambda: generate_friedman(400, 2000),
    "categories": generate_categorical_table,
}


def time_call(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def time_commands(table_path: Path, directory: Path, trial_count: int) -> Timings:
    """Yield the seconds of each command on the table at `table_path`."""
    data = (table_path, "--target", "y")
    run = directory / "run"
    commands = {
        "search": ("search", *data, "--trials", trial_count, "--out", run),
        "predict": ("predict", run, table_path),
        "evaluate": ("evaluate", run, table_path),
        "report": ("report", run),
        **{
            f"export {name}": ("export", run, "--format", name, "--out", directory / f"Model.{name}")
            for name in EXPORT_FORMATS
        },
        "resume, two more trials": ("resume", run, "--trials", trial_count + 2),
        "select": ("select", *data, "--trials", 4 * trial_count, "--out", directory / "select"),
        "train": ("train", *data, "--net", "mlp", "--layers", 32, "--out", directory / "train"),
        "map": ("map", table_path, "--out", directory / "map"),
    }
    for name, arguments in commands.items():
        yield f"evonet {name}", run_evonet(*arguments)[0]


def time_python_calls(table: pd.DataFrame, table_path: Path, directory: Path, trial_count: int) -> Timings:
    """Yield the seconds of each Python call on `table`. `directory` holds the run of `time_commands`."""
    x = table.drop(columns="y")
    yield "pandas.read_csv", time_call(pd.read_csv, table_path)
    yield "read and type", time_call(load_dataset, table_path)
    for family in FAMILIES:
        yield f"fit, {family} alone", time_call(evonet.EvoNetRegressor(trials=3, nets=family).fit, x, table.y)
    for searcher in SEARCHERS:
        estimator = evonet.EvoNetRegressor(trials=4 * trial_count, searcher=searcher)
        yield f"fit, {searcher}", time_call(estimator.fit, x, table.y)
    yield "predict", time_call(estimator.predict, x)
    yield "load and predict a row", time_call(lambda: evonet.load(directory / "run").predict(x[:1]))


def load_dataset(table_path: Path) -> None:
    build_dataset(read_table(str(table_path), ReadOptions()), TableOptions(("y",)))


def time_start_up_and_forecast(directory: Path, trial_count: int) -> Timings:
    """Yield the seconds of the steps that do not depend on the generated table."""
    repeats = range(START_UP_REPEATS)
    yield "import pandas", min(run_command(sys.executable, "-c", "import pandas")[0] for _ in repeats)
    yield "--help", min(run_evonet("--help")[0] for _ in repeats)
    series_path = directory / "sales.csv"
    run_evonet("example", "sales", "--out", series_path)
    options = ("--target", "sales", "--horizon", 12, "--trials", trial_count, "--out", directory / "series")
    yield "search a series", run_evonet("search", series_path, *options)[0]
    yield "forecast", run_evonet("forecast", directory / "series")[0]


def time_table(name: str, trial_count: int) -> dict[str, float]:
    """Return the seconds of every step on the generated table `name`."""
    table = TABLES[name]()
    timings = {}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        table_path = directory / "table.csv"
        table.to_csv(table_path, index=False)
        for step, seconds in chain(
            time_commands(table_path, directory, trial_count),
            time_python_calls(table, table_path, directory, trial_count),
        ):
            timings[step] = seconds
            print(f"{name}: {step} {seconds:.2f}", file=sys.stderr)
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--trials", type=int, default=12)
    arguments = parser.parse_args()
    evonet.EvoNetRegressor(trials=1).fit(np.eye(30), np.arange(30.0))  # imports and compilation are not timed
    print(
        pd.DataFrame({name: time_table(name, arguments.trials) for name in arguments.only})
        .round(2)
        .to_string()
    )
    with tempfile.TemporaryDirectory() as directory:
        timings = dict(time_start_up_and_forecast(Path(directory), arguments.trials))
    print(pd.Series(timings).round(2).to_string())


if __name__ == "__main__":
    main()
