"""Missing values in a series. No later value may be used to fill one."""

import numpy as np

from evonet.arrays import Floats, Ints


def forward_fill(values: Floats, initial_values: Floats | float, offsets: Ints | None = None) -> Floats:
    """Replace each NaN in `values` [periods, columns] by the previous value, or else by `initial_values`.

    `offsets` delimits stacked series, and no value carries over from one series to the next.
    """
    filled = np.array(values, float)
    defaults = np.broadcast_to(initial_values, values.shape[1:])
    for index in np.flatnonzero(np.isnan(values).any(axis=0)):
        column = filled[:, index]
        is_source = ~np.isnan(column)
        if offsets is not None:
            is_source[offsets[:-1]] = True
        column[:] = column[np.maximum.accumulate(np.where(is_source, np.arange(len(column)), 0))]
        column[np.isnan(column)] = defaults[index]
    return filled


def get_observed_length(target: Floats) -> int:
    """Return the number of periods up to the last value of `target` that is not NaN."""
    return int(np.flatnonzero(~np.isnan(target)).max(initial=-1)) + 1
