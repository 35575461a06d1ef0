"""Lookup tables from categories, their crosses and text to short vectors.

Lookups read the raw column values, like `Encode`. A network's layers take `encode(x)` followed by the
output of each lookup. The methods here are the reference definitions; exports must agree with them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from evonet.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from evonet.data.documents import Documents

type KeyKind = Literal["exact", "range", "cycle"]
MISSING_CODE = 0
MAX_KEY_COUNT = 2**53  # keys are exact in float64, which is all that some export formats have
_MAX_DIRECT_TABLE_SIZE = 2**20  # below this, direct indexing replaces binary search
# Dates are days as floats, whose last bits differ between runtimes. Moving a cycle's origin back by half a
# second puts a time that is exactly on a bucket's boundary safely inside the bucket.
_HALF_SECOND = 0.5 / 86_400


@dataclass(frozen=True, eq=False)
class KeyPart:
    """Maps the column `source` to an integer code. A missing value has the code 0, and otherwise:

    - exact: 1 + the index of x in `points`, or len(points) + 1 if x is not listed;
    - range: 1 + the number of `points` that are <= x;
    - cycle: 1 + floor((x - shift) * scale) mod `period`, with a nonnegative remainder.
    """

    source: int
    kind: KeyKind
    points: Floats = field(default_factory=lambda: np.empty(0))  # float64, strictly ascending
    shift: float = 0.0
    scale: float = 1.0
    period: int = 0
    label: str = ""  # names the buckets in summaries, such as "4 hours"

    @classmethod
    def from_cycle(
        cls, source: int, bucket_days: float, period: int, label: str, origin: float = 0
    ) -> KeyPart:
        """Return `period` recurring buckets of `bucket_days` each, the first starting at the day `origin`."""
        return cls(
            source, "cycle", shift=origin - _HALF_SECOND, scale=1 / bucket_days, period=period, label=label
        )

    @property
    def code_count(self) -> int:
        return self.period + 1 if self.kind == "cycle" else len(self.points) + 2

    def compute_codes(self, values: Floats) -> Ints:
        """Return the int64 code of each of `values` [rows]."""
        values = np.asarray(values, float)
        if self.kind == "cycle":
            with np.errstate(over="ignore", invalid="ignore"):
                buckets = np.floor((values - self.shift) * self.scale) % self.period
            return np.where(np.isnan(buckets), MISSING_CODE, buckets + 1).astype(np.int64)
        indices = (
            self._find_points(values) if self.kind == "exact" else self.points.searchsorted(values, "right")
        )
        return np.where(np.isnan(values), MISSING_CODE, indices + 1).astype(np.int64, copy=False)

    def describe(self, input_names: Sequence[str]) -> str:
        name = input_names[self.source]
        return f"{name} ({self.label})" if self.label else name

    def _find_points(self, values: Floats) -> Ints:
        table = self._direct_table
        if table is None:
            return _find_sorted(self.points, values)
        slots = np.fmin(np.fmax(values, 0), len(table) - 1).astype(np.int64)
        return np.where(slots == values, table[slots], len(self.points))

    @cached_property
    def _direct_table(self) -> Ints | None:
        """The index of each whole number in `points`, if these are small whole numbers such as levels."""
        points = self.points
        if not len(points) or points[0] < 0 or points[-1] >= _MAX_DIRECT_TABLE_SIZE or (points % 1).any():
            return None
        return _invert_indices(points.astype(np.int64), int(points[-1]) + 1)


def compute_keys(parts: Sequence[KeyPart], x: Floats) -> Ints:
    """Return the key of each row of `x` [rows, inputs]: its codes in mixed radix, the first the highest."""
    return combine_codes(parts, [part.compute_codes(x[:, part.source]) for part in parts])


def combine_codes(parts: Sequence[KeyPart], codes: Sequence[Ints]) -> Ints:
    keys = codes[0]
    for part, part_codes in zip(parts[1:], codes[1:], strict=True):
        keys = keys * part.code_count + part_codes
    return keys


def count_keys(parts: Sequence[KeyPart]) -> int:
    """Return the number of possible keys, which must not exceed MAX_KEY_COUNT."""
    return math.prod(part.code_count for part in parts)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Gives values[i] where a row's key is keys[i], and `default` where it is not listed."""

    parts: tuple[KeyPart, ...]
    keys: Ints  # [entries], int64, strictly ascending
    values: Floats  # [entries, width]
    default: Floats  # [width]

    def __post_init__(self) -> None:
        if count_keys(self.parts) > MAX_KEY_COUNT:
            raise ValueError(
                f"a lookup has {count_keys(self.parts)} possible keys, more than {MAX_KEY_COUNT}"
            )

    def apply(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return [rows, width], in the dtype of `values`."""
        return self._values_with_default.take(self.find_entries(x), axis=0)

    def find_entries(self, x: Floats) -> Ints:
        """Return each row's index into `keys`, or len(keys) if its key is not listed."""
        keys = compute_keys(self.parts, x)
        table = self._direct_table
        return _find_sorted(self.keys, keys) if table is None else table[keys]

    @property
    def width(self) -> int:
        return len(self.default)

    @property
    def input_indices(self) -> list[int]:
        return [part.source for part in self.parts]

    @property
    def parameter_count(self) -> int:
        edge_count = sum(len(part.points) for part in self.parts if part.kind == "range")
        return self.keys.size + self.values.size + self.default.size + edge_count

    def describe(self, input_names: Sequence[str]) -> str:
        """Format the key, such as `origin x departure (4 hours)`."""
        return " x ".join(part.describe(input_names) for part in self.parts)

    def get_entry_codes(self) -> list[Ints]:
        """Return for each part the code [entries] of each key."""
        return list(np.unravel_index(self.keys, [part.code_count for part in self.parts]))

    def select_entries(self, is_selected: Bools) -> Lookup:
        """Keep the entries where `is_selected` [entries], and only the exact points that those use."""
        parts = []
        codes = []
        for part, all_codes in zip(self.parts, self.get_entry_codes(), strict=True):
            part_codes = all_codes[is_selected]
            # An entry for unlisted values would start to match the dropped points.
            if part.kind == "exact" and not (part_codes > len(part.points)).any():
                used_codes = np.unique(part_codes[part_codes != MISSING_CODE])
                part = replace(part, points=part.points[used_codes - 1])
                part_codes = used_codes.searchsorted(part_codes, "right")
            parts.append(part)
            codes.append(part_codes)
        return Lookup(tuple(parts), combine_codes(parts, codes), self.values[is_selected], self.default)

    def select_outputs(self, indices: Ints) -> Lookup:
        return replace(self, values=self.values[:, indices], default=self.default[indices])

    def reindex_inputs(self, input_indices: Sequence[int]) -> Lookup:
        """Return the same lookup for a matrix that holds only the columns `input_indices` (ascending)."""
        parts = tuple(
            replace(part, source=int(np.searchsorted(input_indices, part.source))) for part in self.parts
        )
        return replace(self, parts=parts)

    @cached_property
    def _values_with_default(self) -> Floats:
        return np.vstack([self.values, self.default])

    @cached_property
    def _direct_table(self) -> Ints | None:
        key_count = count_keys(self.parts)
        return _invert_indices(self.keys, key_count) if key_count <= _MAX_DIRECT_TABLE_SIZE else None


@dataclass(frozen=True, eq=False)
class TextLookup:
    """Gives bias + the sum of `values` over a text's distinct listed terms / sqrt(max(1, token count))."""

    source: int
    terms: Ints  # [entries], strictly ascending indices into the column's levels
    values: Floats  # [entries, width]
    bias: Floats  # [width]; also the output for a missing text

    def apply(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return float64 [rows, width]. Column `source` of `x` holds indices into `documents`."""
        out = np.tile(self.bias.astype(float), (len(x), 1))
        if np.isnan(x[:, self.source]).all():
            return out
        if documents is None:
            raise ValueError("this network reads text, so `documents` is required")
        rows, terms, scales = documents.gather(x[:, self.source])
        entries = self._entries_by_term.take(terms, mode="clip")
        for output, values in enumerate(self._padded_columns):
            out[:, output] += np.bincount(rows, values[entries] * scales, len(x))
        return out

    @property
    def width(self) -> int:
        return len(self.bias)

    @property
    def input_indices(self) -> list[int]:
        return [self.source]

    @property
    def parameter_count(self) -> int:
        return self.terms.size + self.values.size + self.bias.size

    def describe(self, input_names: Sequence[str]) -> str:
        return f"{input_names[self.source]} (text)"

    def select_entries(self, is_selected: Bools) -> TextLookup:
        return replace(self, terms=self.terms[is_selected], values=self.values[is_selected])

    def select_outputs(self, indices: Ints) -> TextLookup:
        return replace(self, values=self.values[:, indices], bias=self.bias[indices])

    def reindex_inputs(self, input_indices: Sequence[int]) -> TextLookup:
        return replace(self, source=int(np.searchsorted(input_indices, self.source)))

    @cached_property
    def _entries_by_term(self) -> Ints:
        """Its last slot is unlisted, and stands for all larger term indices."""
        return _invert_indices(self.terms, int(self.terms.max(initial=0)) + 2)

    @cached_property
    def _padded_columns(self) -> Floats:
        """[width, entries + 1], with zeros for unlisted terms."""
        return np.pad(self.values.T.astype(float), ((0, 0), (0, 1)))


type AnyLookup = Lookup | TextLookup


def _find_sorted(haystack: Floats | Ints, needles: Floats | Ints) -> Ints:
    """Return the index of each of `needles` in the ascending `haystack`, or len(haystack) if absent."""
    if not len(haystack):
        return np.zeros(len(needles), np.int64)
    indices = np.searchsorted(haystack, needles)
    return np.where(haystack.take(indices, mode="clip") == needles, indices, len(haystack))


def _invert_indices(indices: Ints, size: int) -> Ints:
    """Return [size]: the position of each number in `indices`, or len(indices) if absent."""
    table = np.full(size, len(indices), np.int32)
    table[indices] = np.arange(len(indices))
    return table
