"""Measure `evonet reduce` on a generated surface, and against scikit-learn's PCA on real tables.

The targets: on a curved two-dimensional surface in 20 noisy columns, at most three components, and 90% of the
rows flagged in which one column is off by ten times the noise. On real tables, a held-out reconstruction
error of at most 0.8 times that of PCA with as many components.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, load_cases
from sklearn.decomposition import PCA

from evonet import EvoNetReducer

COLUMN_COUNT = 20
FAULT_SIZE = 10  # in standard deviations of the noise


def generate_surface(row_count, noise, rng):
    """Return rows in which each column is a random sinusoid of two uniform latent variables, plus noise."""
    latent = rng.uniform(-1, 1, (row_count, 2))
    values = np.sin(latent @ rng.normal(0, 1.5, (2, COLUMN_COUNT)) + rng.uniform(0, 2 * np.pi, COLUMN_COUNT))
    return pd.DataFrame(values + noise * rng.normal(size=values.shape)).add_prefix("x")


def measure_surface(row_count, noise, seed, options):
    rng = np.random.default_rng(seed)
    frame = generate_surface(2 * row_count, noise, rng)
    reducer = EvoNetReducer(random_state=seed, **options).fit(frame[:row_count])
    normal_rows = frame[row_count:]
    faults = np.zeros(normal_rows.shape)
    faulty_columns = rng.integers(COLUMN_COUNT, size=row_count)
    faults[np.arange(row_count), faulty_columns] = FAULT_SIZE * noise * rng.choice([-1, 1], row_count)
    predictions = reducer.predict_frame(normal_rows + faults, explain=True)
    return {
        "seed": seed,
        "components": reducer.n_components_,
        "faults_flagged": predictions["novel"].mean(),
        "column_named": np.mean(predictions["reason_1"] == frame.columns[faulty_columns]),
        "false_alarms": reducer.predict_frame(normal_rows)["novel"].mean(),
    }


def measure_table(case, options):
    """Compare on the complete rows of the numeric inputs, standardized by the training file."""
    train, test = (pd.read_csv(path).drop(columns=case.target) for path in (case.train, case.test))
    train = train.select_dtypes("number").dropna()
    reducer = EvoNetReducer(numeric=list(train.columns), **options).fit(train)
    names = reducer.model_.inputs
    test = test[train.columns].dropna()
    scaled_train, scaled_test = (
        (frame[names] - train[names].mean()) / train[names].std() for frame in (train, test)
    )
    pca = PCA(reducer.n_components_).fit(scaled_train)
    pca_error = np.mean(
        np.square(np.asarray(scaled_test - pca.inverse_transform(pca.transform(scaled_test))))
    )
    error = -reducer.score(test)
    return {
        "table": case.name,
        "network": reducer.summary_.best.description,
        "components": reducer.n_components_,
        "error": error,
        "pca_error": pca_error,
        "ratio": error / pca_error,
        "novel": reducer.predict_frame(test)["novel"].mean(),
    }


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "data", type=Path, nargs="?", help="a directory of tables; without it, only the surface"
    )
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--trials", type=int, help="in place of the time limit")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seeds", type=int, default=3, help="surfaces")
    parser.add_argument("--rows", type=int, default=2000, help="of each surface")
    parser.add_argument("--noise", type=float, default=0.05)
    arguments = parser.parse_args(argv)
    budget = {"trials": arguments.trials} if arguments.trials else {"time_limit": arguments.time_limit}
    options = {"workers": arguments.workers, **budget}
    if arguments.seeds:
        results = [
            measure_surface(arguments.rows, arguments.noise, seed, options) for seed in range(arguments.seeds)
        ]
        print(pd.DataFrame(results).round(3).to_string(index=False), flush=True)
    if arguments.data:
        table = pd.DataFrame(
            measure_table(case, options) for case in load_cases(arguments.data, arguments.tables)
        )
        print(table.round(3).to_string(index=False))
        ratios = table["ratio"]
        print(
            f"Ratio: geometric mean {geometric_mean(ratios):.2f}, "
            f"median {ratios.median():.2f}, worst {ratios.max():.2f}"
        )


if __name__ == "__main__":
    main()
