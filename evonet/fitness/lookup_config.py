"""The genes of a network's lookups, and which lookups a genome has."""

from collections.abc import Sequence
from dataclasses import dataclass

from evonet.data.schema import Column
from evonet.genome.crosses import Cross, Key
from evonet.genome.genome import Genome
from evonet.nets.families.base import Gene
from evonet.nets.preprocessing.encoding import is_high_cardinality
from evonet.nets.preprocessing.keys import VALUE_VIEW

# An entry is pruned if its sum of squares is below this multiple of the error variance.
_PRUNING_THRESHOLDS = (0.0, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e3, 1e4, 1e6)
LOOKUP_GENES = (
    Gene("encoding", ("joint", "marginal", "both"), "joint", size_direction=-1, mutation_weight=0.7),
    Gene("counts", (False, True), False, size_direction=-1, mutation_weight=0.7),
    Gene("pruning", _PRUNING_THRESHOLDS, 0.0, size_direction=1, mutation_weight=1.5),
)


def has_own_lookup(column: Column) -> bool:
    return column.kind == "text" or is_high_cardinality(column)


@dataclass(frozen=True)
class LookupConfig:
    text_inputs: tuple[int, ...]
    keys: tuple[Cross, ...]  # each high-cardinality input, and then the genome's crosses
    control_inputs: tuple[int, ...]  # the inputs that have no lookup of their own
    encoding: str = "joint"
    with_counts: bool = False
    pruning: float = 0.0

    @classmethod
    def from_genome(cls, genome: Genome, columns: Sequence[Column]) -> LookupConfig | None:
        """Return the lookups of `genome`, or None if it has none."""
        text_inputs = tuple(index for index in genome.inputs if columns[index].kind == "text")
        keyed_inputs = [index for index in genome.inputs if is_high_cardinality(columns[index])]
        keys = tuple(dict.fromkeys([*((Key(index, VALUE_VIEW),) for index in keyed_inputs), *genome.crosses]))
        if not text_inputs and not keys:
            return None
        control_inputs = tuple(sorted({*genome.inputs} - {*text_inputs, *keyed_inputs}))
        values = {gene.name: gene.default for gene in LOOKUP_GENES} | genome.values
        return cls(text_inputs, keys, control_inputs, values["encoding"], values["counts"], values["pruning"])
