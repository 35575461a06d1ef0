"""Case study: the textbook neural forecaster, built with `evonet train`, beside a searched one.

    python experiments/textbook_forecaster.py DATA [--time-limit 10] [--only NAME]...

DATA holds `series/manifest.csv` (name, target, time_column) and `series/NAME.csv`. Each series is split
2:1 in time order, and both forecasters predict each value of the last third from those before it.

The textbook one differences the series, scales the differences to [-1, 1], and feeds the last 30 to 80
logistic units and one output, trained by back-propagation. It stops early on the last fifth of its rows.
The other is `evonet search --horizon 1` on the same two thirds.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from common import run_evonet

import evonet

TEXTBOOK_OPTIONS = (
    *("--net", "mlp", "--lags", 30, "--difference", 1, "--layers", 80, "--activation", "logistic"),
    *("--scaling", "minmax", "--algorithm", "backprop"),
)
DEFAULT = ("sunspots_yearly", "melbourne_min_temp", "fx_daily")


def run_forecaster(arguments, series, task, split, directory):
    """Run `evonet ARGUMENTS` on the first `split` rows. Return the model and its errors on the later ones."""
    command, *options = arguments
    table_path = directory / "series.csv"
    series[:split].to_csv(table_path, index=False)
    run_evonet(
        *(command, table_path, "--target", task.target, "--time-column", task.time_column, "--horizon", 1),
        *(*options, "--out", directory / command),
    )
    model = evonet.load(directory / command)
    return model, model.evaluate(series, "mae")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--only", action="append", metavar="NAME", help=f"Default: {', '.join(DEFAULT)}.")
    arguments = parser.parse_args()
    manifest = pd.read_csv(arguments.data / "series" / "manifest.csv").set_index("name")
    print(f"{'series':28} {'forecaster':10} {'MAE':>10} {'RMSE':>10} {'parameters':>10}  network")
    for name in arguments.only or DEFAULT:
        task = manifest.loc[name]
        series = pd.read_csv(arguments.data / "series" / f"{name}.csv", parse_dates=[task.time_column])
        series = series[[task.time_column, task.target]]
        split = 2 * len(series) // 3
        commands = {"textbook": ("train", *TEXTBOOK_OPTIONS), "searched": ("search",)}
        for label, command in commands.items():
            with tempfile.TemporaryDirectory() as directory:
                command = (*command, "--time-limit", arguments.time_limit)
                model, errors = run_forecaster(command, series, task, split, Path(directory))
            print(
                f"{name:28} {label:10} {errors['mae']:10.4g} {errors['rmse']:10.4g} "
                f"{model.parameters:10,}  {model.model.describe()}",
                flush=True,
            )
        print(f"{name:28} {'naive':10} {errors['naive']:10.4g}")


if __name__ == "__main__":
    main()
