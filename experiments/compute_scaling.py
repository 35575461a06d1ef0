"""Chart test loss against worker-seconds, at one time limit and a growing worker count.

A count above this machine's cores is simulated: the search runs on the cores that exist, with the window of
that many workers, for as long as gives the same worker-seconds. That assumes busy workers (many_workers.py
measures how busy), and it lets a single fit last longer than it could on a real cluster.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from common import load_cases, run_evonet
from matplotlib.figure import Figure

from evonet.cluster.factory import compute_max_in_flight, count_usable_cores

MODEL_FILES = {"best network": "best.evonet", "ensemble": "ensemble.evonet"}


def measure_search(case, worker_count, time_limit, seed):
    """Return one record for each saved model of a search by `worker_count` real or simulated workers."""
    real_worker_count = min(worker_count, count_usable_cores())
    records = []
    with tempfile.TemporaryDirectory() as directory:
        run_path = Path(directory, "run")
        run_evonet(
            *("search", case.train, "--target", case.target, "--task", case.task, "--out", run_path),
            *(
                "--seed",
                seed,
                "--workers",
                real_worker_count,
                "--window",
                compute_max_in_flight(worker_count),
            ),
            *("--time-limit", time_limit * worker_count / real_worker_count),
        )
        for model_name, file_name in MODEL_FILES.items():
            predictions_path = Path(directory, f"{file_name}.csv")
            run_evonet("predict", run_path / file_name, case.test, "--out", predictions_path)
            records.append(
                {
                    "table": case.name,
                    "model": model_name,
                    "worker_seconds": worker_count * time_limit,
                    "is_simulated": worker_count > real_worker_count,
                    "loss": case.score(pd.read_csv(predictions_path))[0],
                }
            )
    return records


def draw_chart(results, time_limit, output_path):
    """Draw the median losses of `results`, with a panel for each table."""
    tables = results.groupby("table", sort=False)
    figure = Figure((3.8 * len(tables), 3.4), layout="constrained")
    for axes, (name, table) in zip(figure.subplots(1, len(tables), squeeze=False)[0], tables, strict=True):
        for color, (model_name, points) in zip(("C0", "C1"), table.groupby("model"), strict=True):
            measured = points[~points["is_simulated"]]
            axes.plot(points["worker_seconds"], points["median"], "o--", color=color, markerfacecolor="white")
            axes.plot(measured["worker_seconds"], measured["median"], "o-", color=color, label=model_name)
        axes.set(title=name, xlabel="Worker-seconds", ylabel="Test loss", xscale="log")
        ticks = sorted(set(table["worker_seconds"]))
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.legend()
    figure.suptitle(f"Searches of {time_limit:g} s. Filled points are measured, and hollow ones simulated.")
    figure.savefig(output_path, dpi=90)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a directory of tables")
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--time-limit", type=float, default=15)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 8, 32])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("compute_scaling.png"))
    arguments = parser.parse_args(argv)
    records = [
        record
        for case in load_cases(arguments.data, arguments.tables)
        for worker_count in arguments.workers
        for seed in range(arguments.seeds)
        for record in measure_search(case, worker_count, arguments.time_limit, seed)
    ]
    losses = pd.DataFrame(records).groupby(["table", "model", "worker_seconds", "is_simulated"])["loss"]
    results = losses.agg(median="median", worst="max").reset_index()
    print(results.to_string(index=False))
    draw_chart(results, arguments.time_limit, arguments.out)


if __name__ == "__main__":
    main()
