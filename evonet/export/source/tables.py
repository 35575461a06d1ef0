"""The constant tables that the lookup and text routines read, in the order of their parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evonet.arrays import Ints
from evonet.data.tokenizer import CHARACTER_TOKEN_RANGES, LOWERCASE_RANGES, SEPARATOR_RANGES
from evonet.export.source.routines.lookups import CYCLE_KEY, EXACT_KEY, RANGE_KEY
from evonet.export.source.routines.text import CHARACTER_TOKEN, LETTER, SEPARATOR
from evonet.nets.lookups import KeyPart, Lookup

type Tables = dict[str, NDArray[Any]]

_KEY_KINDS = {"exact": EXACT_KEY, "range": RANGE_KEY, "cycle": CYCLE_KEY}


def build_key_part_tables(parts: Sequence[KeyPart], input_indices: Ints) -> Tables:
    points = [
        np.array([part.shift, part.scale, part.period], float) if part.kind == "cycle" else part.points
        for part in parts
    ]
    return {
        "key_sources": input_indices[[part.source for part in parts]],
        "key_kinds": np.array([_KEY_KINDS[part.kind] for part in parts]),
        "key_starts": np.cumsum([0, *map(len, points)]),
        "key_points": np.concatenate(points).astype(float),
    }


def build_lookup_tables(lookups: Sequence[Lookup], output_starts: Sequence[int]) -> Tables:
    return {
        "lookup_starts": np.array(output_starts),
        "lookup_widths": np.array([lookup.width for lookup in lookups]),
        "lookup_part_counts": np.array([len(lookup.parts) for lookup in lookups]),
        "lookup_entry_counts": np.array([len(lookup.keys) for lookup in lookups]),
        "lookup_keys": np.concatenate(
            [np.column_stack(lookup.get_entry_codes()).ravel() for lookup in lookups]
        ),
        "lookup_values": np.concatenate(
            [np.vstack([lookup.values, lookup.default]).ravel() for lookup in lookups]
        ),
    }


def build_text_tables(terms: Sequence[str]) -> Tables:
    """Return the tables of the vocabulary `terms`, and of the tokenizer's code point ranges."""
    # Each range's start, kind, and the stride and offset that convert its capitals to lower case.
    ranges = {0: (LETTER, 1, 0)}
    listed = [(first, last, (SEPARATOR, 1, 0)) for first, last in SEPARATOR_RANGES]
    listed += [(first, last, (CHARACTER_TOKEN, 1, 0)) for first, last in CHARACTER_TOKEN_RANGES]
    listed += [(first, last, (LETTER, stride, offset)) for first, last, stride, offset in LOWERCASE_RANGES]
    for first, last, properties in sorted(listed):
        ranges[first] = properties
        ranges[last + 1] = (LETTER, 1, 0)
    kinds, strides, offsets = np.array(list(ranges.values())).T
    return {
        "term_starts": np.cumsum([0, *map(len, terms)]),
        "term_characters": np.array([ord(character) for term in terms for character in term], int),
        "range_starts": np.array(list(ranges)),
        "range_kinds": kinds,
        "case_strides": strides,
        "case_offsets": offsets,
    }
