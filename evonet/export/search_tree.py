"""Binary search without branches, for formats that have table lookups but no loops."""

import numpy as np

from evonet.arrays import Floats


def build_search_levels(edges: Floats) -> list[Floats]:
    """Return the levels of the search tree over `edges`, which ascend along the last axis.

    Starting from count = 0, `count = 2 * count + (level[count] <= value)` for each level gives the number of
    edges that are at most `value`. The tree is padded with the last edge, so the count can be too large.
    """
    edge_count = edges.shape[-1]
    size = 2 ** edge_count.bit_length()
    padded = edges[..., np.minimum(np.arange(size), edge_count - 1)]
    strides = [size >> depth for depth in range(1, size.bit_length())]
    return [padded[..., stride - 1 :: 2 * stride] for stride in strides]
