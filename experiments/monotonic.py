"""Compares evonet with LightGBM under the same monotonic constraints, and counts violations of them.

Each TABLE is NAME:CONSTRAINTS, such as houses:+area,-age. With two classes, the constraints refer to the
probability of the rarer one.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from boosting import fit_lightgbm, read_frames
from common import geometric_mean, load_cases, run_evonet
from sklearn.metrics import log_loss, root_mean_squared_error

PROBE_ROWS = 2000


def build_probes(test_x, directions):
    """Return pairs of test rows, the second with one constrained column moved in its direction."""
    rng = np.random.default_rng(0)
    rows = test_x[:PROBE_ROWS]
    moved = [
        rows.assign(
            **{column: rows[column] + direction * rows[column].std() * 10 ** rng.uniform(-2, 1, len(rows))}
        )
        for column, direction in directions.items()
    ]
    return pd.concat([rows] * len(directions)), pd.concat(moved)


def compare_on_table(case, directions, arguments):
    """Return evonet's test loss over LightGBM's, or NaN without LightGBM."""
    train_x, train_y, test_x, test_y = read_frames(case)
    budget = ("--trials", arguments.trials) if arguments.trials else ("--time-limit", arguments.time_limit)
    options = [*budget, "--seed", arguments.seed, "--workers", arguments.workers]
    for column, direction in directions.items():
        options += ["--increasing" if direction > 0 else "--decreasing", column]
    compute_loss = root_mean_squared_error
    output_column = "prediction"
    if case.task == "classification":
        positive_class = train_y.value_counts().idxmin()
        train_y = (train_y == positive_class).astype(int)
        test_y = (test_y == positive_class).astype(int)
        compute_loss = log_loss
        output_column = f"probability_{positive_class}"
        options += ["--positive-class", positive_class]
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        pd.concat([test_x, *build_probes(test_x, directions)]).to_csv(directory / "rows.csv", index=False)
        run_evonet("search", case.train, "--target", case.target, "--out", directory / "run", *options)
        run_evonet("predict", directory / "run", directory / "rows.csv", "--out", directory / "outputs.csv")
        outputs = pd.read_csv(directory / "outputs.csv")[output_column].to_numpy()
    loss = compute_loss(test_y, outputs[: len(test_x)])
    before, after = np.split(outputs[len(test_x) :], 2)
    violation_count = np.sum(after < before - 1e-9 * np.abs(before))
    peer_loss = np.nan
    if not arguments.no_lightgbm:
        parameters = {
            "objective": "binary" if case.task == "classification" else "regression",
            "monotone_constraints": [directions.get(column, 0) for column in train_x],
            "monotone_constraints_method": "advanced",
        }
        peer_loss = compute_loss(test_y, fit_lightgbm(train_x, train_y, parameters).predict(test_x))
    print(
        f"{case.name}: evonet {loss:.5g}, LightGBM {peer_loss:.5g}; "
        f"{violation_count} violations in {len(before)} pairs",
        flush=True,
    )
    return loss / peer_loss


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="+", metavar="TABLE")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--trials", type=int, help="a trial count to use in place of the time limit")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-lightgbm", action="store_true")
    arguments = parser.parse_args(argv)
    ratios = []
    for table in arguments.tables:
        name, _, constraints = table.partition(":")
        directions = {item[1:]: {"+": 1, "-": -1}[item[0]] for item in constraints.split(",")}
        (case,) = load_cases(arguments.directory, [name])
        ratios.append(compare_on_table(case, directions, arguments))
    if not arguments.no_lightgbm:
        print(
            f"evonet over LightGBM: geometric mean {geometric_mean(ratios):.4f}, "
            f"median {np.median(ratios):.4f}, worst {max(ratios):.4f}"
        )


if __name__ == "__main__":
    main()
