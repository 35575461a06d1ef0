"""Whether `evonet select` finds the true inputs among noise.

Targets: on Friedman's first function with 1,500 rows and 195 noise columns, exactly the five true inputs
in 20 s, for nine seeds in ten. On Madelon, in 30 s, no noise column and at most 10% test error.

    python experiments/selection.py friedman [--seeds 10] [--method ga]
    python experiments/selection.py madelon DIRECTORY [--seeds 1]  # with train.csv and test.csv

Madelon's real columns are identified, for scoring only, by their strong correlation with another.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from evonet.config.options import build_options
from evonet.config.select import SelectSettings
from evonet.engine.callbacks import RunCallback
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.workflows.runner import start_run


def run_selection(path, target, seconds, seed, arguments):
    budget = (
        {"trials": arguments.trials} if arguments.trials else {"time_limit": arguments.seconds or seconds}
    )
    settings = build_options(
        SelectSettings, {"target": target, "seed": seed, "method": arguments.method} | budget
    )
    return start_run("select", str(path), settings, None, RunCallback())


def run_friedman(arguments):
    exact_count = 0
    for seed in range(arguments.seeds or 10):
        x, y = make_friedman1(arguments.rows, 200, noise=1.0, random_state=seed)
        order = np.random.default_rng(seed).permutation(
            200
        )  # so that a column's index carries no information
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "friedman.csv"
            pd.DataFrame(x[:, order], columns=[f"x{i + 1}" for i in order]).assign(y=y).to_csv(
                path, index=False
            )
            summary = run_selection(path, "y", 20, seed, arguments).summary
        exact_count += set(summary.best.inputs) == {"x1", "x2", "x3", "x4", "x5"}
        print(f"seed {seed}: {' '.join(sorted(summary.best.inputs))}; {summary.seconds} s")
    print(f"Exactly the five true inputs for {exact_count} of {seed + 1} seeds.")


def run_madelon(arguments):
    train, test = (pd.read_csv(arguments.directory / name) for name in ("train.csv", "test.csv"))
    inputs = train.drop(columns="class")
    correlations = np.abs(np.corrcoef(inputs.T)) - np.eye(inputs.shape[1])
    real = set(inputs.columns[correlations.max(axis=0) > 0.5])
    for seed in range(arguments.seeds or 1):
        result = run_selection(arguments.directory / "train.csv", "class", 30, seed, arguments)
        model = result.models[BEST_MODEL_FILE]
        summary = result.summary
        predicted = model.predict(test[model.schema.input_names].to_numpy(float)).argmax(axis=1)
        error = np.mean(np.array(model.schema.classes)[predicted] != test["class"].astype(str))
        print(
            f"seed {seed}: {len(summary.best.inputs)} kept, {len(set(summary.best.inputs) - real)} noise "
            f"({len(real)} are real); test error {error:.1%}; {summary.trials} trials, {summary.seconds} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problem", choices=("friedman", "madelon"))
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--method", default="ga")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--rows", type=int, default=1500, help="of the Friedman table")
    parser.add_argument("--seconds", type=float, help="instead of the target's time limit")
    parser.add_argument("--trials", type=int, help="instead of any time limit")
    arguments = parser.parse_args()
    if arguments.problem == "madelon" and not arguments.directory:
        parser.error("madelon needs its directory")
    {"friedman": run_friedman, "madelon": run_madelon}[arguments.problem](arguments)


if __name__ == "__main__":
    main()
