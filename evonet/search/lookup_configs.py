"""The lookups that the initial genomes have."""

from collections.abc import Sequence
from itertools import cycle
from typing import Literal, NamedTuple

from evonet.nets.families.base import Genes

type CrossSet = Literal["none", "main", "all"]


class InitialLookups(NamedTuple):
    """The set of screened crosses, and then the values of the lookup genes."""

    crosses: CrossSet
    encoding: str
    counts: bool
    pruning: float


_RICH = InitialLookups("all", "both", True, 0.0)
_MAIN = InitialLookups("main", "both", False, 0.003)
_JOINT = InitialLookups("main", "joint", False, 0.03)
_COMPACT = InitialLookups("main", "joint", False, 0.3)
_UNCROSSED = InitialLookups("none", "both", True, 0.0)
_MINIMAL = InitialLookups("none", "joint", False, 0.3)
# A network that can identify a level by its embedding learns to decode the inner folds from the level's
# target encoding, so the genome with embeddings starts with empty lookups.
_BESIDE_EMBEDDINGS = InitialLookups("none", "joint", False, 1e6)
# Each is paired with a family's configurations in order. Many features need a regularized network, such as
# the second MLP of a large table. On a small table, half of the genomes do without crosses.
_LARGE_TABLE_LOOKUPS = (
    _MAIN,
    _RICH,
    _MAIN._replace(counts=True),
    _UNCROSSED,
    _MINIMAL,
    _JOINT,
    _COMPACT,
    _UNCROSSED,
)
_SMALL_TABLE_LOOKUPS = (_UNCROSSED, _MAIN, _UNCROSSED, _RICH, _UNCROSSED, _JOINT)


def assign_lookups(configs: Sequence[Genes], is_large_table: bool) -> list[tuple[Genes, CrossSet]]:
    """Return each of `configs` with lookup genes added, and the crosses that it starts with."""
    choices = cycle(_LARGE_TABLE_LOOKUPS if is_large_table else _SMALL_TABLE_LOOKUPS)
    assigned = [
        (values, _BESIDE_EMBEDDINGS if values.get("embedding") else next(choices)) for values in configs
    ]
    return [({**values, **lookups._asdict()}, lookups.crosses) for values, lookups in assigned]
