"""Test loss, time and size of `evonet search` on a directory of tables, against the peers.

python experiments/accuracy.py DATA/tables --limits 3 10 60 --peers PYTHON

Without --peers, the peers' figures come from DATA/peers.csv.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd
from common import geometric_mean, load_cases, run_command, run_evonet

PEERS = ("autogluon_medium", "autogluon_best", "lightgbm", "optuna_sklearn_mlp")


def measure_search(case, limit, seed, temporary_directory):
    run_directory = temporary_directory / f"{case.name}-{limit}-{seed}"
    options = ("--target", case.target, "--task", case.task, "--time-limit", limit, "--seed", seed)
    wall_seconds, _ = run_evonet("search", case.train, *options, "--out", run_directory)
    summary = json.loads((run_directory / "summary.json").read_text())
    for kind in ("best", "ensemble"):
        model = run_directory / f"{kind}.evonet"
        output_path = run_directory / f"{kind}.csv"
        intervals = ["--intervals"] if case.task == "regression" else []
        predict_seconds, _ = run_evonet(
            "predict", model, case.test, "--keep", case.target, *intervals, "--out", output_path
        )
        predictions = pd.read_csv(output_path)
        loss, error = case.score(predictions)
        covered = (
            predictions[case.target].between(predictions.lower, predictions.upper).mean()
            if intervals
            else None
        )
        yield {
            **{"name": case.name, "model": f"{kind} {limit:g} s", "seed": seed, "loss": loss, "error": error},
            **{
                "fit_s": summary["seconds"],
                "wall_s": wall_seconds,
                "predict_s": predict_seconds,
                "covered": covered,
            },
            **{"inputs": len(summary[kind]["inputs"]), "parameters": summary[kind]["parameters"]},
            "bytes": model.stat().st_size,
        }


def measure_peer(case, name, python, temporary_directory):
    output_path = temporary_directory / f"{case.name}-{name}.csv"
    script = Path(__file__).with_name("peers.py")
    run_command(python, script, name, case.train, case.test, case.target, case.task, output_path)
    loss, error = case.score(pd.read_csv(output_path))
    metrics = json.loads(output_path.with_suffix(".json").read_text())
    return {"name": case.name, "model": name, "loss": loss, "error": error, **metrics}


def print_comparison(rows, recorded_rows):
    table = pd.concat(
        [rows, recorded_rows[recorded_rows.name.isin(rows.name) & ~recorded_rows.model.isin(rows.model)]]
    )
    losses = table.pivot_table("loss", "name", "model", geometric_mean)
    sizes = table.pivot_table("bytes", "name", "model")
    result = table.groupby("model")[
        ["fit_s", "wall_s", "predict_s", "inputs", "parameters", "bytes"]
    ].median()
    result["covered"] = table.groupby("model").covered.mean()
    for name in [name for name in PEERS if name in losses]:
        result[f"loss / {name}"] = losses.div(losses[name], axis=0).apply(geometric_mean)
    if PEERS[0] in losses:
        ratios = losses.div(losses[PEERS[0]], axis=0)
        result["worst table"] = ratios.max()
        result["times smaller"] = sizes.rdiv(sizes[PEERS[0]], axis=0).apply(geometric_mean)
        print(ratios.round(3).to_string(), end="\n\n")
    print(result.astype(float).round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--limits", type=float, nargs="*", default=[10])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--peers", metavar="PYTHON", help="the interpreter of the peers' environment")
    parser.add_argument("--peer", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--out", type=Path, help="a CSV file for every measurement")
    arguments = parser.parse_args()
    rows = []
    for case in load_cases(arguments.directory, arguments.only):
        with tempfile.TemporaryDirectory() as temporary_directory:
            case_rows = [
                row
                for limit in arguments.limits
                for seed in arguments.seeds
                for row in measure_search(case, limit, seed, Path(temporary_directory))
            ]
            case_rows += [
                measure_peer(case, name, arguments.peers, Path(temporary_directory))
                for name in arguments.peer
                if arguments.peers
            ]
        rows += case_rows
        print(
            pd.DataFrame(case_rows).round(4).to_string(header=len(rows) == len(case_rows), index=False),
            flush=True,
        )
        if arguments.out:
            pd.DataFrame(rows).to_csv(arguments.out, index=False)
    peers_path = arguments.directory.parent / "peers.csv"
    recorded_rows = pd.read_csv(peers_path) if peers_path.exists() else pd.DataFrame(columns=["name", "peer"])
    print_comparison(pd.DataFrame(rows), recorded_rows.rename(columns={"peer": "model"}))


if __name__ == "__main__":
    main()
