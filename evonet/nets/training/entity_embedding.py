"""Learned embeddings of high-cardinality categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.workspace import EntityTable
from evonet.nets.lookups import MISSING_CODE, KeyPart, Lookup, compute_keys
from evonet.nets.preprocessing.keys import MIN_ENTRY_ROWS

MAX_ENTRIES = 50_000  # for each key: the most frequent
_INITIAL_DEVIATION = 0.05


@dataclass(frozen=True, eq=False)
class EntityKey:
    """A category or a cross whose entries get learned embeddings, and the training rows' entries."""

    parts: tuple[KeyPart, ...]
    keys: Ints  # [entries], ascending
    entry_indices: Ints  # [rows]: an index into `keys`, or len(keys) for a rare or missing value

    @classmethod
    def fit(cls, parts: Sequence[KeyPart], x: Floats) -> EntityKey:
        """List the keys that recur in the training rows `x` [rows, inputs]."""
        keys, inverse, counts = np.unique(compute_keys(parts, x), return_inverse=True, return_counts=True)
        is_listed = counts >= MIN_ENTRY_ROWS
        # A missing and an unlisted value both get the default, so that a saved model can drop unused levels.
        for part, codes in zip(
            parts, np.unravel_index(keys, [part.code_count for part in parts]), strict=True
        ):
            is_listed &= (codes != MISSING_CODE) & ((part.kind != "exact") | (codes <= len(part.points)))
        is_listed[np.argsort(np.where(is_listed, -counts, 0), kind="stable")[MAX_ENTRIES:]] = False
        entries = np.where(is_listed, np.cumsum(is_listed) - 1, is_listed.sum())
        return cls(tuple(parts), keys[is_listed], entries[inverse].astype(np.int32))


def build_entity_table(
    entity_keys: Sequence[EntityKey], size: int, row_count: int, block_size: int, rng: np.random.Generator
) -> EntityTable:
    """Stack the entries of all `entity_keys` into one table of random `size`-vectors."""
    indices = np.zeros((row_count, len(entity_keys)), np.int32)
    start = 1
    for column, key in enumerate(entity_keys):
        indices[:, column] = np.where(key.entry_indices < len(key.keys), key.entry_indices + start, 0)
        start += len(key.keys)
    values = np.zeros((start, size), np.float32)
    values[1:] = _INITIAL_DEVIATION * rng.standard_normal((start - 1, size), np.float32)
    return EntityTable(indices, values, np.zeros((block_size, len(entity_keys)), np.int32), dropout=0.0)


def build_entity_lookups(entity_keys: Sequence[EntityKey], table: EntityTable) -> tuple[Lookup, ...]:
    """Return a copy of the embeddings in `table` as lookups."""
    lookups = []
    start = 1
    for key in entity_keys:
        lookup = Lookup(
            key.parts, key.keys, table.values[start : start + len(key.keys)], table.values[0].copy()
        )
        lookups.append(lookup.select_entries(np.ones(len(key.keys), bool)))
        start += len(key.keys)
    return tuple(lookups)
