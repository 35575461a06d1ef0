"""Sorting a table's rows by series and time, and diagnosing repeated timestamps."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from evonet.arrays import Bools, Floats, Ints
from evonet.data.diagnostics import format_count, quote
from evonet.data.raw_column import describe_first_value, factorize
from evonet.data.schema import Column
from evonet.data.series.frequency import to_datetimes
from evonet.data.series.panel import SeriesKeys
from evonet.data.series.time_column import format_time
from evonet.data.table import Table
from evonet.errors import InputError

_MAX_KEY_CANDIDATES = 6
_MAX_KEY_COLUMNS = 3
_MIN_ROWS_PER_SERIES = 4
_CLOCK_CHANGE_MONTHS = (3, 4, 9, 10, 11)  # when clocks go back, in either hemisphere
_CLOCK_CHANGE_HOURS = (1, 2, 3)


@dataclass(frozen=True, eq=False)
class TimedRows:
    """The time and the series of each row of `table`."""

    table: Table
    column: Column
    times: Floats  # the wall clock; NaN if missing
    utc_offsets: Floats | None
    keys: SeriesKeys


def number_rows(keys: SeriesKeys) -> Floats:
    """Return times for a table without any: consecutive steps, with every series ending at the same one."""
    series = pd.Series(keys.series_indices)
    steps_to_end = series.groupby(series).cumcount(ascending=False).to_numpy()
    return np.asarray(steps_to_end.max(initial=0) + 1.0 - steps_to_end)


def sort_rows(rows: TimedRows, values: Floats, value_names: tuple[str, ...] = ()) -> Ints:
    """Return row indices sorted by series and time, without the rows whose time and `values` are missing.

    Of two rows with one wall-clock time and different UTC offsets, the later is kept. Other repeated times
    raise InputError, which suggests series columns among those not in `value_names`.
    """
    order = np.flatnonzero(~np.isnan(rows.times))
    if len(order) < len(rows.times):
        _validate_missing_times(rows, values)
    time_ranks, distinct_times = pd.factorize(rows.times[order], sort=True)
    sort_keys = rows.keys.series_indices[order] * len(distinct_times) + time_ranks
    if (np.diff(sort_keys) > 0).all():
        return order
    utc_offsets = None if rows.utc_offsets is None else np.nan_to_num(rows.utc_offsets[order])
    if utc_offsets is None:
        permutation = np.argsort(sort_keys, kind="stable")
    else:
        permutation = np.lexsort((-utc_offsets, sort_keys))
    order = order[permutation]
    is_repeated = np.diff(sort_keys[permutation]) == 0
    is_duplicate = is_repeated
    if utc_offsets is not None:
        is_duplicate = is_repeated & (np.diff(utc_offsets[permutation]) == 0)
    if is_duplicate.any():
        raise InputError(_describe_duplicates(rows, order[:-1][is_duplicate], value_names))
    return np.asarray(order[np.append(~is_repeated, True)])


def _validate_missing_times(rows: TimedRows, values: Floats) -> None:
    is_invalid: Bools = np.isnan(rows.times) & ~np.isnan(values).all(axis=1)
    if not is_invalid.any():
        return
    table = rows.table
    example = describe_first_value(table.columns[table.resolve_column(rows.column.name)], is_invalid)
    raise InputError(
        f"Column {quote(rows.column.name)} has no {rows.column.kind} in "
        f"{format_count(is_invalid.sum(), 'row')} of {table.name}, such as data row "
        f"{is_invalid.argmax() + 1}, with {example}. Fill them in, or remove those rows."
    )


def _describe_duplicates(rows: TimedRows, duplicates: Ints, value_names: tuple[str, ...]) -> str:
    series = f" for {rows.keys.describe_series(duplicates[0])}" if rows.keys.columns else ""
    text = (
        f"Column {quote(rows.column.name)} has repeated timestamps in {rows.table.name}: "
        f"{format_time(rows.times[duplicates[0]], rows.column)} occurs more than once{series}, and "
        f"{format_count(len(duplicates), 'row repeats', 'rows repeat')} an earlier time."
    )
    if rows.column.kind == "date" and _is_clock_change(rows.times[duplicates]):
        return (
            f"{text} This is the hour that repeats at the autumn clock change from daylight saving time. "
            "Write the times with their UTC offset, such as +01:00, or keep one of the two rows."
        )
    if names := _find_series_columns(rows, value_names):
        options = " ".join(
            f"--series-column {name if name.isidentifier() else quote(name)}" for name in names
        )
        return f"{text} The table seems to hold several series: search with {options}."
    return (
        f"{text} A series has one row for each time: add up or remove the duplicates, or name the columns "
        "that tell the series apart with --series-column."
    )


def _is_clock_change(times: Floats) -> bool:
    moments = pd.DatetimeIndex(to_datetimes(times))
    is_sunday = moments.day_of_week == 6
    is_in_season = moments.month.isin(_CLOCK_CHANGE_MONTHS)
    return bool((is_sunday & is_in_season & moments.hour.isin(_CLOCK_CHANGE_HOURS)).all())


def _find_series_columns(rows: TimedRows, value_names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the fewest columns, with the fewest distinct values, within which no time repeats."""
    table = rows.table
    excluded = {rows.column.name, *value_names, *(key.column.name for key in rows.keys.columns)}
    time_codes = pd.factorize(rows.times, use_na_sentinel=False)[0]
    max_series_count = table.row_count // _MIN_ROWS_PER_SERIES
    codes = {name: factorize(table.columns[name])[0] for name in table.column_names if name not in excluded}
    level_counts = {name: int(column_codes.max()) + 1 for name, column_codes in codes.items()}
    # Columns that vary among the rows of one time, the most informative for their size first.
    pair_counts = {
        name: len(pd.unique(time_codes * count + codes[name]))
        for name, count in level_counts.items()
        if 1 < count <= max_series_count
    }
    candidates = sorted(pair_counts, key=lambda name: level_counts[name] / pair_counts[name])
    for size in range(1, _MAX_KEY_COLUMNS + 1):
        for names in combinations(candidates[:_MAX_KEY_CANDIDATES], size):
            series = rows.keys.series_indices
            for name in names:
                series = pd.factorize(series * level_counts[name] + codes[name])[0]
            distinct_count = len(pd.unique(series * (time_codes.max() + 1) + time_codes))
            if distinct_count == table.row_count and series.max() < max_series_count:
                return tuple(name for name in table.column_names if name in names)
    return ()
