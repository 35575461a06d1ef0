"""The time that the SQL export takes to score a large table in DuckDB, beside `evonet predict`.

Target: at most twice the time of `evonet predict`, for a million rows.

    uv run --all-groups experiments/sql_speed.py [--rows 1000000] [--model RUN --data TABLE.csv]

By default the networks are those of export_speed.py. With --model, the rows of --data are repeated.
`predict` reads a CSV file and writes one, and is timed as a whole command. DuckDB is timed twice: on the same
work, and from its own table into another, as a view is used.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from export_speed import SHAPES, make_typical_model

from evonet.export.exporter import export_model
from evonet.model.file import load_model, save_model

INPUT_COUNT = 20


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def measure_model(model, connection, directory):
    """Return the seconds that each way takes to score the table `input`, which is also in input.csv."""
    save_model(model, directory / "model.evonet")
    export_model(model, "sql", directory / "model.sql", include_rows=True, overwrite=True, dialect="duckdb")
    query = (directory / "model.sql").read_text()
    command = [
        sys.executable,
        "-m",
        "evonet",
        "predict",
        "model.evonet",
        "input.csv",
        "--out=out.csv",
        "--overwrite",
    ]
    times = {"predict": time_call(subprocess.run, command, cwd=directory, check=True, capture_output=True)}
    times["table"] = time_call(connection.execute, f"CREATE OR REPLACE TABLE scored AS {query}")
    with duckdb.connect() as file_connection:
        file_connection.read_csv(str(directory / "input.csv")).create_view("input")
        times["csv"] = time_call(lambda: file_connection.sql(query).write_csv(str(directory / "out.csv")))
    return times


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args(argv)
    rng = np.random.default_rng(0)
    if arguments.model:
        models = {arguments.model.name: load_model(arguments.model)}
        frame = pd.read_csv(arguments.data).sample(arguments.rows, replace=True, random_state=0)
    else:
        models = {shape: make_typical_model(INPUT_COUNT, *SHAPES[shape], rng) for shape in arguments.shapes}
        frame = pd.DataFrame(rng.normal(size=(arguments.rows, INPUT_COUNT)).round(4)).add_prefix("x")
    ratios = []
    with tempfile.TemporaryDirectory() as name, duckdb.connect() as connection:
        connection.from_df(frame).create("input")
        connection.table("input").write_csv(f"{name}/input.csv")
        for label, model in models.items():
            times = measure_model(model, connection, Path(name))
            ratios.append(times["csv"] / times["predict"])
            print(
                f"{label}: {model.describe()}, {model.parameter_count:,} parameters. "
                f"predict {times['predict']:.2f} s; DuckDB from CSV {times['csv']:.2f} s, "
                f"from a table {times['table']:.2f} s"
            )
    print(f"DuckDB from CSV / predict: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
