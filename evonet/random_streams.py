"""Named random streams. Each value is part of the seed, so changing one changes the models of a `--seed`."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The purpose of a random number generator. Unrelated purposes may share a value."""

    SPLIT = 1
    FIT_ROWS = 1
    SOM_ERROR_ROWS = 1
    RELEVANCE = 2
    ENSEMBLE = 3
    SELECTION_ROWS = 3
    SELECTION_SCALES = 4
    SYNTHETIC_DATA = 4
    STUDENT = 5
    SOM_ROWS = 5
    TRAIN_EPOCHS = 6
    TARGET_ENCODING_FOLDS = 7
    REFIT = 10**6  # plus the value of `STAGE_STREAMS`; values below it are fold indices


# Distinguishes the refit without the test rows from the refit with them.
STAGE_STREAMS = {"train_validation": 11, "final": 5}
# For subsamples that must not vary with `--seed`.
FIXED_SEED = 0


def make_rng(seed: int, *streams: int) -> np.random.Generator:
    """Return the generator that `seed` and `streams` identify."""
    return np.random.default_rng([seed, *streams])
