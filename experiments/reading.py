"""The speed and memory of reading and typing a table, and the speed of `evonet predict`.

    python experiments/reading.py [--megabytes 200] [--predict-rows 1000000] [--large-rows 10000000]

Targets: reading and typing a CSV takes at most 1.5 times as long as `pandas.read_csv`; `predict` on a small
table takes under 3 times as long as importing pandas; 10 million rows by 30 columns are read in under 4 GB.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from evonet.config.data import ReadOptions, TableOptions
from evonet.data.builder import build_dataset
from evonet.data.io.sources import read_table

NUMBER_COLUMN_COUNT = 45
CATEGORY_COLUMN_COUNT = 5
BYTES_PER_ROW = 363
PARTITION_ROWS = 500_000
LARGE_LEVEL_COUNT = 50_000
MEASURE_MEMORY = """
import resource, sys, time
from evonet.config.data import ReadOptions, TableOptions
from evonet.data.builder import build_dataset
from evonet.data.io.sources import read_table
start_time = time.perf_counter()
x = build_dataset(read_table(sys.argv[1], ReadOptions()), TableOptions(("y",))).x
peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(f"{x.shape} {x.dtype}: {time.perf_counter() - start_time:.1f} s, peak memory {peak_gigabytes:.2f} GB")
"""


def write_table(path: Path, row_count: int) -> None:
    """Write numbers with four decimals, categories and a class as CSV."""
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=row_count).round(4) for index in range(NUMBER_COLUMN_COUNT)}
    signal = sum(columns.values()) + rng.normal(size=row_count)
    labels = pa.array(["north", "south", "east", "west", "centre"])
    for index in range(CATEGORY_COLUMN_COUNT):
        columns[f"c{index}"] = labels.take(rng.integers(len(labels), size=row_count))
    columns["y"] = (signal > 0).astype(int)
    with path.open("wb") as file:  # Arrow would quote the header, which pandas and spreadsheets do not
        file.write((",".join(columns) + "\n").encode())
        write_options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, write_options)


def measure_seconds(label: str, function: Callable[[], object], repeats: int) -> float:
    """Print the median and the worst time of `function`, and return the median."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    print(f"{label}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")
    return statistics.median(times)


def run_python(*arguments: object) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def benchmark_reading(path: Path, megabytes: float, repeats: int) -> None:
    write_table(path, int(megabytes * 10**6 / BYTES_PER_ROW))
    print(f"{path.stat().st_size / 1e6:.0f} MB")
    options = TableOptions(target=("y",))
    pandas_seconds = measure_seconds("pandas.read_csv", lambda: pd.read_csv(path), repeats)
    evonet_seconds = measure_seconds(
        "read and type", lambda: build_dataset(read_table(str(path), ReadOptions()), options), repeats
    )
    print(f"ratio {evonet_seconds / pandas_seconds:.2f} (target: at most 1.5)")


def benchmark_prediction(directory: Path, row_count: int, repeats: int) -> None:
    small_path = directory / "small.csv"
    large_path = directory / "large.csv"
    run_directory = directory / "run"
    small_row_count = min(3000, row_count)
    write_table(small_path, small_row_count)
    write_table(large_path, row_count)
    search_options = ("--target", "y", "--trials", 4, "--nets", "mlp", "--out", run_directory)
    run_python("-m", "evonet", "search", small_path, *search_options)

    def measure_prediction(path: Path, count: int) -> float:
        return measure_seconds(
            f"predict {count:,} rows",
            lambda: run_python("-m", "evonet", "predict", run_directory, path),
            repeats,
        )

    import_seconds = measure_seconds("import pandas", lambda: run_python("-c", "import pandas"), repeats)
    print(f"ratio {measure_prediction(small_path, small_row_count) / import_seconds:.2f} (target: under 3)")
    measure_prediction(large_path, row_count)


def benchmark_memory(directory: Path, row_count: int) -> None:
    """Read a directory of Parquet files with 29 numbers and a large category, in a process of its own."""
    directory.mkdir()
    rng = np.random.default_rng(0)
    levels = pa.array([f"k{index}" for index in range(LARGE_LEVEL_COUNT)])
    for start in range(0, row_count, PARTITION_ROWS):
        size = min(PARTITION_ROWS, row_count - start)
        columns = {f"x{index}": rng.random(size) for index in range(29)}
        columns["shop"] = levels.take(rng.integers(LARGE_LEVEL_COUNT, size=size))
        columns["y"] = columns["x0"] + rng.random(size)
        path = directory / f"part-{start}.parquet"
        pyarrow.parquet.write_table(pa.table(columns), path, use_dictionary=["shop"], compression="none")
    subprocess.run([sys.executable, "-c", MEASURE_MEMORY, directory], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=200, help="0 skips reading")
    parser.add_argument("--predict-rows", type=int, default=1_000_000, help="0 skips predicting")
    parser.add_argument("--large-rows", type=int, default=10_000_000, help="0 skips the memory measurement")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.megabytes:
            benchmark_reading(Path(directory, "table.csv"), arguments.megabytes, arguments.repeats)
        if arguments.predict_rows:
            benchmark_prediction(Path(directory), arguments.predict_rows, arguments.repeats)
        if arguments.large_rows:
            benchmark_memory(Path(directory, "parts"), arguments.large_rows)


if __name__ == "__main__":
    main()
