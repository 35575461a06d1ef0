"""Peak memory and test loss of a search on a generated Parquet directory with a category of many levels.

Target: 10 million rows by 30 columns, one of them a category of 50,000 levels, searched in 180 s under 4 GB
of peak resident memory, to within 10% of the noise floor.

    python experiments/tall_table.py [--rows 10000000] [--levels 50000] [--limit 180]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from common import generate_friedman, run_evonet

NUMERIC_COLUMN_COUNT = 29
ROWS_PER_FILE = 250_000  # small, because a child process starts with its parent's peak memory


def write_table(directory, row_count, level_count):
    """Write Friedman's first function plus a random effect of each level. The noise has a deviation of 1."""
    rng = np.random.default_rng(0)
    effects = 2 * rng.normal(size=level_count)
    names = np.array([f"s{level}" for level in range(level_count)])
    for index, start in enumerate(range(0, row_count, ROWS_PER_FILE), 1):
        frame = generate_friedman(min(ROWS_PER_FILE, row_count - start), NUMERIC_COLUMN_COUNT, seed=index)
        levels = rng.integers(level_count, size=len(frame))
        frame = frame.assign(store=names[levels], y=frame.y + effects[levels])
        frame.to_parquet(directory / f"part-{index:04}.parquet", use_dictionary=["store"], compression=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--levels", type=int, default=50_000)
    parser.add_argument("--limit", type=float, default=180)
    parser.add_argument("--trials", type=int, help="instead of the time limit")
    arguments = parser.parse_args()
    budget = ("--trials", arguments.trials) if arguments.trials else ("--time-limit", arguments.limit)
    with tempfile.TemporaryDirectory() as directory:
        table_directory = Path(directory, "table")
        table_directory.mkdir()
        write_table(table_directory, arguments.rows, arguments.levels)
        run_directory = Path(directory, "run")
        seconds, megabytes = run_evonet(
            "search", table_directory, "--target", "y", *budget, "--out", run_directory
        )
        summary = json.loads((run_directory / "summary.json").read_text())
    print(
        f"{arguments.rows:,} rows: {summary['seconds']:.0f} s ({seconds:.0f} s in all), {megabytes:,.0f} MB, "
        f"{summary['trials']} trials, final fit on {summary['rows']['final']:,} rows, test RMSE: "
        f"best {summary['best']['test_loss']:.3f}, ensemble {summary['ensemble']['test_loss']:.3f}"
    )


if __name__ == "__main__":
    main()
