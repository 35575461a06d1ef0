"""The test of whether one model's loss is lower than another's, for tables and time series."""

import numpy as np

from evonet.arrays import Floats
from evonet.random_streams import FIXED_SEED, make_rng

SIGNIFICANCE_LEVEL = 0.025  # one-sided
_RESAMPLE_COUNT = 1999
_MAX_BLOCKS = 256


def compute_gain_p_value(gains: Floats) -> float:
    """Return the one-sided p-value of the hypothesis that `gains` are symmetric around zero.

    `gains` holds a reference's loss minus a model's loss for independent rows or blocks. This is Fisher's
    sign-flip test. Unlike a z-score it stays significant when a few very large gains inflate the variance.
    """
    gains = np.asarray(gains, float)
    if len(gains) > _MAX_BLOCKS:
        gains = np.bincount(np.arange(len(gains)) % _MAX_BLOCKS, gains)
    is_flipped = make_rng(FIXED_SEED).random((_RESAMPLE_COUNT, len(gains)), np.float32) < 0.5
    # A resample's sum reaches the observed sum exactly if its flipped gains do not add up to a gain.
    extreme_count = np.count_nonzero(is_flipped @ gains <= 0)
    return float((extreme_count + 1) / (_RESAMPLE_COUNT + 1))
