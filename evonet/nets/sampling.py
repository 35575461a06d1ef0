"""Random subsets of rows."""

import numpy as np

from evonet.arrays import Ints


def sample_indices(row_count: int, sample_size: int, rng: np.random.Generator) -> Ints:
    """Draw `sample_size` row indices without replacement, or return all, in order, if there are no more."""
    if sample_size >= row_count:
        return np.arange(row_count)
    return rng.choice(row_count, sample_size, replace=False)
