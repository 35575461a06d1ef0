"""Small generated tables, and a shortcut from a source to a dataset."""

from dataclasses import replace

import numpy as np
import pandas as pd

from evonet.config.data import ReadOptions, TableOptions
from evonet.data.builder import build_dataset
from evonet.data.io.sources import read_table
from evonet.data.parsing.columns import parse_column
from evonet.data.row_encoder import encode_rows
from evonet.data.table import Table


def make_sales_frame(row_count=60, cities=("Bern", "Graz", "New York")):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=row_count), "D")
    return pd.DataFrame(
        {
            "day": days,
            "city": rng.choice(cities, row_count),
            "price": rng.uniform(5, 9000, row_count).round(2),
            "y": rng.choice(["no", "yes"], row_count),
        }
    )


def load_dataset_from(source, read_options=None, **options):
    is_frame = isinstance(source, pd.DataFrame)
    table = (
        Table.from_frame(source) if is_frame else read_table(str(source), ReadOptions(**(read_options or {})))
    )
    return build_dataset(table, TableOptions(**{"target": ("y",)} | options))


def encode_values(column, values, **read_options):
    """Encode `values` as a new table's copy of the training `column`."""
    table = replace(Table.from_frame({column.name: values}), options=ReadOptions(**read_options))
    return encode_rows(table, [column])[0][:, 0].tolist()


def parse_values(values, kind=None, name="a", **read_options):
    table = replace(Table.from_frame({name: values}), options=ReadOptions(**read_options))
    return parse_column(table, name, kind)


def get_input(dataset, name):
    return dataset.schema.inputs[dataset.schema.input_names.index(name)]


def join_diagnostics(result):
    return " ".join(diagnostic.text for diagnostic in result.diagnostics)
