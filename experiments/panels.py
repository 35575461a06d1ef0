"""Accuracy, interval coverage and speed on panels of many series.

    python experiments/panels.py accuracy DATA [--time-limit 60] [--only NAME]... [--peers-python PATH]
    python experiments/panels.py scale [--series 100000] [--time-limit 60] [--peers-python PATH]

DATA holds `panels/manifest.csv` (name, season, horizon), `panels/NAME.csv.gz` (series_id, date, value, any
covariates) and `panel_peers.csv` (name, peer, mase). The last `horizon` values of each series are the test.
Each search has `--metric mase`, the peers' measure. A panel with covariates is also searched with them.

`--peers-python` is an interpreter with statsforecast and mlforecast. With it, a global LightGBM gets the same
covariates, and AutoETS is timed on a sample of the generated series. `--rerun` adds AutoETS and AutoTheta
to the stored peers.

Targets:
    MASE at most 0.95 times the best peer's as a geometric mean, and at most 1.02 on each panel
    known covariates lower it by a quarter, to no more than LightGBM's
    90% intervals cover 85% to 95% on each panel that is not mostly zeros
    100,000 series of 104 weeks: searched in 120 s under 4 GB, forecast in 15 s, 20 times faster than AutoETS
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import geometric_mean, run_evonet

KEYS = ["series_id", "date"]
SERIES_OPTIONS = ("--target", "value", "--time-column", "date", "--series-column", "series_id")
MODEL_NAMES = ("best", "ensemble")
WEEK_COUNT = 104
SCALE_HORIZON = 8
PEER_SAMPLE_SIZE = 1000


def score_forecast(path, train, test, season):
    """Return the MASE of the forecast at `path`, and the coverage of its intervals, if it has any."""
    joined = test.merge(pd.read_csv(path, parse_dates=["date"]), on=KEYS, validate="1:1")
    assert len(joined) == len(test)
    scales = train.groupby("series_id").value.diff(season).abs().groupby(train.series_id).mean()
    errors = (joined.prediction - joined.value).abs().groupby(joined.series_id).mean()
    coverage = joined.value.between(joined.lower, joined.upper).mean() if "lower" in joined else np.nan
    return (errors / scales)[scales > 0].mean(), coverage


def run_peer(python, peer, train, task, directory, future=None):
    """Write the forecast of `peer` to peer.csv in `directory`, and return its seconds."""
    train.to_csv(directory / "peer_train.csv", index=False)
    frequency = pd.infer_freq(train.date[train.series_id == train.series_id.iloc[0]])
    command = [python, Path(__file__).with_name("panel_peers.py"), peer, directory / "peer_train.csv"]
    command += [directory / "peer.csv", frequency, task.season, task.horizon]
    if future is not None:
        future.to_csv(directory / "peer_future.csv", index=False)
        command.append(directory / "peer_future.csv")
    return float(
        subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout.split()[-1]
    )


def run_search(train, test, task, covariates, time_limit, directory):
    """Return the MASE and the coverage of each model."""
    table_path = directory / "train.csv"
    run_path = directory / ("known" if covariates else "univariate")
    pd.concat([train, test.assign(value=np.nan)] if covariates else [train])[
        [*KEYS, "value", *covariates]
    ].to_csv(table_path, index=False)
    run_evonet(
        *("search", table_path, *SERIES_OPTIONS, "--horizon", task.horizon, "--metric", "mase"),
        *("--time-limit", time_limit, "--out", run_path, *(f"--known={name}" for name in covariates)),
    )
    scores = {}
    for name in MODEL_NAMES:
        run_evonet(
            "forecast", run_path / f"{name}.evonet", "--out", directory / "forecast.csv", "--overwrite"
        )
        scores[name] = score_forecast(directory / "forecast.csv", train, test, task.season)
    return scores


def measure_panel(task, arguments, peer_scores, directory):
    """Print the results on one panel, and return each model's ratio to the best peer."""
    panel = pd.read_csv(arguments.data / "panels" / f"{task.name}.csv.gz", parse_dates=["date"]).sort_values(
        KEYS
    )
    is_test = panel.groupby("series_id").cumcount(ascending=False) < task.horizon
    train = panel[~is_test]
    test = panel[is_test]
    for peer in ("ets", "theta") if arguments.peers_python and arguments.rerun else ():
        run_peer(arguments.peers_python, peer, train[[*KEYS, "value"]], task, directory)
        peer_scores[f"{peer} (this run)"] = score_forecast(directory / "peer.csv", train, test, task.season)[
            0
        ]
    best_peer = min(peer_scores, key=peer_scores.get)
    scores = run_search(train, test, task, [], arguments.time_limit, directory)
    for name, (mase, coverage) in scores.items():
        ratio = mase / peer_scores[best_peer]
        print(
            f"{task.name:20} {name:8} MASE {mase:.4f}  {ratio:.3f}x {best_peer}  covered {coverage:.1%}",
            flush=True,
        )
    if covariates := list(panel.columns.drop([*KEYS, "value"])):
        for name, (mase, coverage) in run_search(
            train, test, task, covariates, arguments.time_limit, directory
        ).items():
            reduction = 1 - mase / scores[name][0]
            print(
                f"{task.name:20} {name:8} MASE {mase:.4f}  with known columns, "
                f"{reduction:.0%} lower  covered {coverage:.1%}"
            )
        if arguments.peers_python:
            run_peer(arguments.peers_python, "lightgbm", train, task, directory, test.drop(columns="value"))
            mase = score_forecast(directory / "peer.csv", train, test, task.season)[0]
            print(f"{task.name:20} LightGBM MASE {mase:.4f}")
    return {name: mase / peer_scores[best_peer] for name, (mase, _) in scores.items()}


def measure_accuracy(arguments):
    peers = pd.read_csv(arguments.data / "panel_peers.csv")
    ratios = []
    for task in pd.read_csv(arguments.data / "panels" / "manifest.csv").itertuples():
        if not arguments.only or task.name in arguments.only:
            peer_scores = peers[peers.name == task.name].set_index("peer").mase.to_dict()
            with tempfile.TemporaryDirectory() as directory:
                ratios.append(measure_panel(task, arguments, peer_scores, Path(directory)))
    for name, values in pd.DataFrame(ratios).items():
        print(
            f"{name}: {geometric_mean(values):.3f}x the best peer, "
            f"median {values.median():.3f}, worst {values.max():.3f}"
        )


def generate_panel(series_count):
    """Return weekly counts with a random level, drift and yearly season in each series."""
    rng = np.random.default_rng(0)
    weeks = np.arange(WEEK_COUNT)
    shape = (series_count, 1)
    season = rng.uniform(0, 0.4, shape) * np.sin(2 * np.pi * weeks / 52 + rng.uniform(0, 2 * np.pi, shape))
    log_rates = (
        rng.uniform(2, 8, shape) + season + rng.normal(0, 0.02, (series_count, WEEK_COUNT)).cumsum(axis=1)
    )
    dates = np.datetime64("2023-01-02") + weeks * np.timedelta64(7, "D")
    columns = {
        "series_id": np.repeat(np.arange(series_count), WEEK_COUNT),
        "date": np.tile(dates, series_count),
        "value": rng.poisson(np.exp(log_rates)).ravel(),
    }
    return pa.table(columns)


def measure_scale(arguments, directory):
    panel = generate_panel(arguments.series)
    pyarrow.csv.write_csv(panel, directory / "panel.csv")
    sample_size = min(PEER_SAMPLE_SIZE, arguments.series)
    sample = panel.slice(0, sample_size * WEEK_COUNT).to_pandas(date_as_object=False)
    del panel  # a child's peak memory starts at its parent's
    seconds, megabytes = run_evonet(
        *("search", directory / "panel.csv", *SERIES_OPTIONS, "--horizon", SCALE_HORIZON),
        *("--time-limit", arguments.time_limit, "--out", directory / "run"),
    )
    print(f"search of {arguments.series:,} series: {seconds:.1f} s, {megabytes:,.0f} MB", flush=True)
    seconds, megabytes = run_evonet("forecast", directory / "run", "--out", directory / "forecast.csv")
    print(f"forecast: {seconds:.1f} s, {megabytes:,.0f} MB", flush=True)
    if arguments.peers_python:
        task = argparse.Namespace(season=52, horizon=SCALE_HORIZON)
        peer_seconds = (
            run_peer(arguments.peers_python, "ets", sample, task, directory) * arguments.series / sample_size
        )
        print(
            f"AutoETS, from {sample_size:,} series: {peer_seconds:.0f} s, "
            f"{peer_seconds / seconds:.0f} times as long"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("accuracy", "scale"))
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--only", action="append", metavar="NAME")
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--peers-python", type=Path)
    parser.add_argument("--rerun", action="store_true")
    arguments = parser.parse_args()
    if arguments.measure == "scale":
        with tempfile.TemporaryDirectory() as directory:
            measure_scale(arguments, Path(directory))
    elif arguments.data:
        measure_accuracy(arguments)
    else:
        parser.error("accuracy needs DATA")


if __name__ == "__main__":
    main()
