"""Other spellings of a category's levels, which arise where a runtime stores booleans or numbers."""

import re
from collections.abc import Sequence

_BOOLEAN_LEVELS = (("true", "t", "yes", "y"), ("false", "f", "no", "n"))
_BOOLEAN_SPELLINGS = (("true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0"))


def get_boolean_aliases(levels: Sequence[str]) -> dict[str, int]:
    """Map other spellings of true and false to indices of `levels`, if those are a pair such as yes, no."""
    lowercase = [level.lower() for level in levels]
    matches = [[i for i, level in enumerate(lowercase) if level in names] for names in _BOOLEAN_LEVELS]
    if sum(map(len, matches)) < len(levels) or max(map(len, matches)) > 1:
        return {}
    pairs = zip(matches, _BOOLEAN_SPELLINGS, strict=True)
    return {s: indices[0] for indices, spellings in pairs for s in spellings if indices and s not in levels}


def has_integer_levels(levels: Sequence[str]) -> bool:
    """Return whether all `levels` are integer codes, which a floating-point column spells as 7.0."""
    return all(re.fullmatch(r"-?\d+", level) for level in levels)
