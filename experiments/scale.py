"""Measure the time, peak memory and loss of a search on a very tall and a very wide generated table."""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
from common import generate_friedman, run_evonet
from pyarrow import csv

SHAPES = {"tall": (1_000_000, 50), "tenth": (100_000, 50), "wide": (500, 10_000)}


def write_table(row_count: int, column_count: int, path: Path) -> None:
    csv.write_csv(pa.Table.from_pandas(generate_friedman(row_count, column_count)), path)


def measure_search(row_count: int, column_count: int, time_limit: float, directory: Path) -> None:
    """Search and predict a generated table in `directory`, and print the measurements."""
    table_path = directory / "table.csv"
    run_directory = directory / "run"
    # A child's peak memory starts at its parent's, so another process generates the table.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_table, row_count, column_count, table_path).result()
    search_seconds, peak_megabytes = run_evonet(
        "search", table_path, "--target", "y", "--time-limit", time_limit, "--out", run_directory
    )
    predict_seconds, _ = run_evonet("predict", run_directory, table_path, "--out", directory / "output.csv")
    summary = json.loads((run_directory / "summary.json").read_text())
    best = summary["best"]
    print(
        f"{row_count:,} x {column_count:,}: {summary['seconds']:.1f} s ({search_seconds:.1f} s in all), "
        f"{peak_megabytes:,.0f} MB, {summary['trials']} trials, {best['description']}, "
        f"test RMSE {best['test_loss']:.3f} (noise 1, baseline {summary['baseline']['test_loss']:.2f}); "
        f"predict {predict_seconds:.1f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=120, help="The time limit of each search.")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--row-fraction", type=float, default=1, help="Scale every row count by this.")
    arguments = parser.parse_args()
    for name in arguments.only:
        row_count, column_count = SHAPES[name]
        row_count = round(row_count * arguments.row_fraction)
        with tempfile.TemporaryDirectory() as directory:
            measure_search(row_count, column_count, arguments.limit, Path(directory))


if __name__ == "__main__":
    main()
