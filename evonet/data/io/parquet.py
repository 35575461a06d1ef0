"""Reading Parquet files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from evonet.config.data import ReadOptions
from evonet.data.conversion import from_array, from_arrow
from evonet.data.raw_column import RawColumn
from evonet.data.table import Table, normalize_column_names
from evonet.errors import InputError

_CHUNK_ELEMENTS = 2**21


def read_parquet(path: Path, source: str, options: ReadOptions) -> Iterator[Table]:
    """Yield the rows of the file at `path` in at least one chunk of bounded size."""
    try:
        # In nanoseconds, an INT96 timestamp after the year 2262 overflows silently.
        with pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us", pre_buffer=False) as file:
            schema = file.schema_arrow
            names, diagnostics = normalize_column_names(schema.names, source)
            batches = file.iter_batches(max(1, _CHUNK_ELEMENTS // max(len(names), 1)))
            for batch in batches if file.metadata.num_rows else [file.read()]:
                columns = dict(
                    zip(names, map(_convert_column, schema, batch.columns, strict=True), strict=True)
                )
                yield Table(columns, batch.num_rows, source, tuple(diagnostics), options)
                diagnostics = []
    except pa.ArrowException:
        raise InputError(f"{source} is a damaged or incomplete Parquet file. Copy it again.") from None


def _convert_column(field: Any, array: Any) -> RawColumn:
    metadata = field.metadata or {}
    # Until pandas registers its extension types, Arrow returns the ordinals of periods as plain integers.
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
        ordinals = np.asarray(array.fill_null(np.iinfo(np.int64).min))  # the ordinal of NaT
        return from_array(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency))
    return from_arrow(array)
