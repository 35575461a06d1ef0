"""The features that one genome trains on: encoded inputs, and then its lookups' values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.fitness.encoded_fold import EncodedFold
from evonet.fitness.lookup_fold import LookupSet
from evonet.nets.layers import Encode
from evonet.nets.lookups import AnyLookup
from evonet.nets.preprocessing.encoding import encode_features
from evonet.nets.preprocessing.knots import Knots
from evonet.nets.preprocessing.target_encoding import stack_features


@dataclass(frozen=True, eq=False)
class SyntheticRows:
    """Rows derived from training rows. Their lookups have the cross-fitted values of those source rows."""

    x: Floats  # [rows, inputs]
    source_indices: Ints  # [rows], into the partition's training rows


@dataclass(frozen=True, eq=False)
class FeatureSet:
    fold: EncodedFold
    feature_indices: Ints  # into the features of `fold`
    lookup_set: LookupSet | None

    @property
    def encode(self) -> Encode:
        return self.fold.encode.select_features(self.feature_indices)

    @property
    def lookups(self) -> tuple[AnyLookup, ...]:
        return self.lookup_set.lookups if self.lookup_set else ()

    @property
    def is_continuous(self) -> Bools:
        """[features]: whether a feature can have knots. Lookups are learned transforms already."""
        lookup_width = sum(lookup.width for lookup in self.lookups)
        return np.append(self.fold.is_continuous[self.feature_indices], np.zeros(lookup_width, bool))

    @property
    def sources(self) -> Ints:
        """[features]: the input that each feature reads, or the first of a cross."""
        lookup_sources = [np.full(lookup.width, lookup.input_indices[0]) for lookup in self.lookups]
        return np.concatenate([self.fold.encode.source[self.feature_indices], *lookup_sources])

    def get_knot_cache(self) -> Callable[[int], Knots] | None:
        return self.fold.get_knot_cache(self.feature_indices)

    def build_train_matrix(self, stride: int = 1) -> Floats:
        """Return [training rows, features] with cross-fitted lookups, for every `stride`-th row."""
        blocks = [self._select_columns(self.fold.features[::stride])]
        if not self.lookup_set:
            return np.ascontiguousarray(blocks[0])
        return stack_features([*blocks, self.lookup_set.train_features[::stride]])

    def build_validation_matrix(self, row_count: int | None = None) -> Floats:
        """Return [validation rows, features], for the first `row_count` rows or for all."""
        encoded = self._select_columns(self.fold.validation_features[:row_count])
        if not self.lookup_set:
            return encoded
        return stack_features([encoded, self.lookup_set.validation_features[:row_count]])

    def build_synthetic_matrix(self, rows: SyntheticRows, encode: Encode | None = None) -> Floats:
        """Return [synthetic rows, features]. A network's `encode` may have fewer features than this set's."""
        encoded = encode_features(encode or self.encode, rows.x, np.arange(len(rows.x)))
        if not self.lookup_set:
            return encoded
        return stack_features([encoded, self.lookup_set.train_features[rows.source_indices]])

    def _select_columns(self, features: Floats) -> Floats:
        if len(self.feature_indices) == features.shape[1]:
            return features
        return features.take(self.feature_indices, axis=1)
