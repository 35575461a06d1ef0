"""How long `predict` takes on a one-row DataFrame, for evonet and for AutoGluon.

Target: evonet is at least 10 times faster.

    python experiments/one_row.py --peers PYTHON [--table FILE --target COLUMN] [--seconds 15]

PYTHON is an interpreter that has the packages of peers-requirements.txt. Without --table, the table is
scikit-learn's breast cancer data. Each tool is fitted for at most --seconds, saved and loaded again.
AutoGluon uses its default preset, and is told to keep its models in memory, which is its fastest setting.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

TIMED_CALLS = 200
WARM_UP_CALLS = 5


def measure_latency(predict, inputs: pd.DataFrame) -> float:
    """Return the median milliseconds of `predict` on one row of `inputs`, after warm-up calls."""
    times = []
    for i in range(TIMED_CALLS + WARM_UP_CALLS):
        row = inputs.iloc[[i % len(inputs)]]
        start_time = time.perf_counter()
        predict(row)
        times.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(times[WARM_UP_CALLS:])


def measure_evonet(table: Path, target: str, seconds: float, temporary_directory: Path) -> dict[str, float]:
    import evonet

    run = temporary_directory / "run"
    times = {}
    command = ["search", table, "--target", target, "--time-limit", str(seconds), "--out", run]
    subprocess.run([sys.executable, "-m", "evonet", *command], check=True, capture_output=True)
    for name in ("best", "ensemble"):
        model = evonet.load(run / f"{name}.evonet")
        label = f"evonet {name} ({model.model.describe()})"
        times[label] = measure_latency(model.predict, pd.read_csv(table).drop(columns=target))
    return times


def measure_autogluon(
    table: Path, target: str, seconds: float, temporary_directory: Path
) -> dict[str, float]:
    from autogluon.tabular import TabularPredictor

    frame = pd.read_csv(table)
    directory = str(temporary_directory / "autogluon")
    TabularPredictor(target, path=directory, verbosity=0).fit(frame, time_limit=seconds)
    predictor = TabularPredictor.load(directory)
    models = [name for name in predictor.persist() if not name.startswith("WeightedEnsemble")]
    return {
        f"AutoGluon ({', '.join(models)})": measure_latency(predictor.predict, frame.drop(columns=target))
    }


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--table", type=Path)
    parser.add_argument("--target", default="target")
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as directory:
        temporary_directory = Path(directory)
        table = arguments.table or temporary_directory / "table.csv"
        if not arguments.table:
            from sklearn.datasets import load_breast_cancer

            load_breast_cancer(as_frame=True).frame.to_csv(table, index=False)
        if arguments.as_peer:
            print(
                json.dumps(measure_autogluon(table, arguments.target, arguments.seconds, temporary_directory))
            )
            return
        times = measure_evonet(table, arguments.target, arguments.seconds, temporary_directory)
        if arguments.peers:
            peer_arguments = [
                "--as-peer",
                "--table",
                table,
                "--target",
                arguments.target,
                "--seconds",
                str(arguments.seconds),
            ]
            process = subprocess.run(
                [arguments.peers, __file__, *peer_arguments], check=True, stdout=subprocess.PIPE, text=True
            )
            times |= json.loads(process.stdout.splitlines()[-1])
    for name, milliseconds in times.items():
        print(f"{milliseconds:8.3f} ms  {name}")
    if arguments.peers:
        best, _, peer = times.values()
        print(f"The best network is {peer / best:.1f} times faster than AutoGluon; the target is 10.")


if __name__ == "__main__":
    main()
