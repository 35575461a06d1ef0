"""Crosses: the keys, beyond its inputs' own, for which a network has a lookup."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from evonet.nets.preprocessing.keys import VALUE_VIEW

MAX_CROSS_SIZE = 3
_CROSS_MOVES = ("drop", "drop", "add", "add", "alter")
_CHANGED_FRACTIONS = (0, 0, 0.25, 0.5)  # of a genome's crosses; at least one changes


class Key(NamedTuple):
    column: int  # an input index
    view: str  # how its values are grouped: see `nets.preprocessing.keys`


type Cross = tuple[Key, ...]  # one to MAX_CROSS_SIZE keys of distinct columns, ascending


def parse_crosses(stored: Iterable[Iterable[tuple[int, str]]]) -> tuple[Cross, ...]:
    return tuple(tuple(Key(*key) for key in cross) for cross in stored)


def format_cross(cross: Cross, input_names: Sequence[str]) -> str:
    """Format `cross` such as `origin x departure (4 hours)`."""
    return " x ".join(
        input_names[key.column] + ("" if key.view == VALUE_VIEW else f" ({key.view})") for key in cross
    )


def join_keys(*keys: Key) -> Cross | None:
    """Return the cross of `keys`, or None if there are too many or two share a column."""
    is_valid = len({key.column for key in keys}) == len(keys) <= MAX_CROSS_SIZE
    return tuple(sorted(keys)) if is_valid else None


def mutate_crosses(candidates: Sequence[Cross], crosses: Sequence[Cross], rng: Random) -> list[Cross]:
    """Drop some of `crosses`, add some of the screened `candidates`, or add a variant of one cross."""
    unused = [cross for cross in candidates if cross not in crosses]
    move = rng.choice(_CROSS_MOVES) if crosses else "add"
    count = max(1, round(len(crosses) * rng.choice(_CHANGED_FRACTIONS)))
    if move == "drop":  # later crosses ranked lower in the screen
        dropped = rng.choices(crosses, range(1, len(crosses) + 1), k=count)
        return [cross for cross in crosses if cross not in dropped]
    if move == "add" and unused:
        return [*crosses, *rng.choices(unused, range(len(unused), 0, -1), k=count)]
    parent = rng.choice(crosses)
    kept_keys = rng.sample(parent, min(rng.randint(1, len(parent)), MAX_CROSS_SIZE - 1))
    variant = join_keys(*kept_keys, rng.choice(rng.choice(candidates)))
    return [*crosses, variant] if variant else list(crosses)
