"""Forecast accuracy and interval coverage on real series, against statsforecast's models.

    python experiments/forecasting.py DATA [--time-limit 30] [--seed 0] [--only NAME]...

DATA holds `forecast_peers.csv` (name, target, horizon, origins, peer, mae) and `series/NAME.csv`, whose
time column is `date`. The last horizon × origins rows are held out, and one search runs on the target
column of the rest. Its models then forecast from each origin in turn, with the true history up to there.

Targets, for best.evonet:
    the MAE is at most the best peer's, and at most 0.90 times AutoARIMA's, as geometric means of ratios
    90% intervals cover 85% to 95% of all values
    declaring temperature and working day known lowers the MAE on Victoria's demand by a quarter
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import geometric_mean, run_evonet

import evonet

MODEL_NAMES = ("best", "ensemble")
FUTURE_COVARIATES = {"victoria_electricity_hourly": ["temperature_c", "work_day"]}


class Backtest(NamedTuple):
    description: str
    mae: float
    is_covered: np.ndarray


def run_backtests(series, task, covariates, arguments):
    """Search once, and return a Backtest for each model name."""
    series = series[["date", task.target, *covariates]]
    starts = range(len(series) - task.horizon * task.origins, len(series), task.horizon)
    actual = series[task.target].to_numpy()[starts[0] :]
    backtests = {}
    with tempfile.TemporaryDirectory() as directory:
        table_path = Path(directory, "series.csv")
        run_path = Path(directory, "run")
        series[: starts[0]].to_csv(table_path, index=False)
        run_evonet(
            *("search", table_path, "--target", task.target, "--time-column", "date"),
            *("--horizon", task.horizon, "--time-limit", arguments.time_limit),
            *("--seed", arguments.seed, "--out", run_path),
            *(f"--known={name}" for name in covariates),
        )
        for name in MODEL_NAMES:
            model = evonet.load(run_path / f"{name}.evonet")
            forecasts = pd.concat(
                model.forecast(series[:start], series[start : start + task.horizon][["date", *covariates]])
                for start in starts
            )
            backtests[name] = Backtest(
                f"{model.model.describe()}, {model.parameters:,} parameters",
                np.abs(forecasts["prediction"].to_numpy() - actual).mean(),
                (forecasts["lower"].to_numpy() <= actual) & (actual <= forecasts["upper"].to_numpy()),
            )
    return backtests


def print_summary(results):
    for model_name, rows in results.groupby("model"):
        print(
            f"{model_name}: {geometric_mean(rows.to_best):.3f}x the best peer (target 1.00; median "
            f"{rows.to_best.median():.3f}, worst {rows.to_best.max():.3f}), "
            f"{geometric_mean(rows.to_arima):.3f}x AutoARIMA (target 0.90); intervals cover "
            f"{rows.covered.sum() / rows.points.sum():.1%} of all values (target 85% to 95%), "
            f"and {(rows.covered / rows.points).min():.1%} on the worst series"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time-limit", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", metavar="NAME")
    arguments = parser.parse_args()
    rows = []
    for name, peers in pd.read_csv(arguments.data / "forecast_peers.csv").groupby("name", sort=False):
        if arguments.only and name not in arguments.only:
            continue
        series = pd.read_csv(arguments.data / "series" / f"{name}.csv")
        task = peers.iloc[0]
        peer_errors = peers.set_index("peer")["mae"]
        univariate = run_backtests(series, task, [], arguments)
        for model_name, (description, mae, is_covered) in univariate.items():
            to_best = mae / peer_errors.min()
            to_arima = mae / peer_errors["auto_arima"]
            rows.append((model_name, to_best, to_arima, is_covered.sum(), len(is_covered)))
            print(
                f"{name:28} {model_name:8} MAE {mae:<9.4g} {to_best:.3f}x the best peer  "
                f"{to_arima:.3f}x AutoARIMA  covered {is_covered.mean():4.0%}  {description}",
                flush=True,
            )
        if name in FUTURE_COVARIATES:
            for model_name, backtest in run_backtests(
                series, task, FUTURE_COVARIATES[name], arguments
            ).items():
                reduction = 1 - backtest.mae / univariate[model_name].mae
                print(
                    f"{name:28} {model_name:8} MAE {backtest.mae:<9.4g} with known columns, "
                    f"{reduction:.0%} lower  {backtest.description}"
                )
    print_summary(pd.DataFrame(rows, columns=["model", "to_best", "to_arima", "covered", "points"]))


if __name__ == "__main__":
    main()
