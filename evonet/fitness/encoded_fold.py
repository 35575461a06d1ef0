"""The rows of a fold, passed through the `Encode` layer once for all the genomes that train on them."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.schema import Column
from evonet.nets.preprocessing.encoding import Scaling, encode_features, fit_encoding
from evonet.nets.preprocessing.knots import Knots

_KNOT_CACHE_ELEMENTS = 2**23
_MIN_CACHED_KNOT_FRACTION = 1 / 8  # computing knots for every feature pays only if this fraction is used


class EncodedFold:
    """An encoding fitted on the training `rows` alone, and the features that it gives."""

    def __init__(
        self,
        x: Floats,
        columns: Sequence[Column],
        scaling: Scaling,
        rows: Ints,
        validation_rows: Ints,
        column_indices: Ints | None = None,
    ) -> None:
        self.rows = rows
        self.encode, self.is_continuous = fit_encoding(x, rows, columns, scaling, True, column_indices)
        self.features = encode_features(self.encode, x, rows)
        self.validation_features = encode_features(self.encode, x, validation_rows)
        self._column_count = len(columns)
        self._knot_cache_size = _KNOT_CACHE_ELEMENTS // max(self.features.size, 1)
        features = self.features
        is_continuous = self.is_continuous
        self._get_all_knots = lru_cache(self._knot_cache_size)(
            lambda count: Knots.from_quantiles(features[:, is_continuous], count)
        )

    def get_feature_indices(self, inputs: Sequence[int]) -> Ints:
        """Return the indices of the features that derive from the columns `inputs`."""
        is_selected = np.zeros(self._column_count, bool)
        is_selected[list(inputs)] = True
        return np.flatnonzero(is_selected[self.encode.source])

    def get_knot_cache(self, feature_indices: Ints) -> Callable[[int], Knots] | None:
        """Return a function from a knot count to the selected features' cached knots, if caching pays."""
        selected = feature_indices[self.is_continuous[feature_indices]]
        knot_indices = (np.cumsum(self.is_continuous) - 1)[selected]
        min_feature_count = _MIN_CACHED_KNOT_FRACTION * self.is_continuous.sum()
        if not self._knot_cache_size or len(knot_indices) <= min_feature_count:
            return None
        return lambda count: self._get_all_knots(count).select_features(knot_indices)
