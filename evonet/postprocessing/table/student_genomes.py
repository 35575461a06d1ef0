"""The genomes of students: their training genes, their initial architectures and their mutations."""

from collections.abc import Iterable, Sequence
from random import Random

import numpy as np

from evonet.arrays import Floats
from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.genome.mutation import mutate_genes
from evonet.genome.space import SearchSpace
from evonet.nets.families.base import Genes
from evonet.postprocessing.table.ensemble import EnsembleMember

# On noise-free soft targets, Muon reaches a lower divergence than AdamW at equal cost.
_TRAINING_GENES: Genes = {
    "optimiser": "muon",
    "batch": 256,
    "dropout": 0.0,
    "pliancy": 1.0,
    "scaling": "robust",
    # Placeholders: the budget sets these two.
    "steps": 50,
    "decay": 0.0,
}
_MUON_RATE = 0.25
_MUON_SINE_RATE = 0.1
_EMBEDDING_RATE = 0.04  # a higher rate suppresses the interactions of learned embeddings
_ADAMW_GENES: Genes = {"batch": 128, "rate": 0.07}  # monotonic constraints rule out Muon
_SINE_ACTIVATIONS = {"activation1": "sine", "activation2": "sine"}
_DEFAULT_ARCHITECTURE: Genes = {"units1": 24, "units2": 24, "curves": 2, "knots": 16}
_WIDE_EMBEDDING_WIDTH = 64  # summed over the inputs
_WIDE_KNOT_COUNT = 640  # likewise
_MIN_PRUNING_THRESHOLD = 0.003
_PRUNING_FACTORS = (3, 30)  # of the teacher's threshold
_MAX_PRUNED_SIZE_RATIO = 0.65
_MIN_INPUT_WEIGHT = 0.3  # of the members that must read an input or a cross for a new student to read it
_MIN_EMBEDDING_WEIGHT = 0.1
_EMBEDDING_PRIOR = 3.0  # weak, because soft targets have no noise
_MUTATED_GENE_PREFIXES = ("depth", "units", "activation", "curves", "knots")
_DROPPED_IMPORTANCE_FRACTIONS = (0.003, 0.01, 0.03, 0.1, 0.2)


class StudentSpace:
    """Builds MLPs that start from the inputs, crosses and lookups that the teacher's `members` favor."""

    def __init__(self, space: SearchSpace, members: Sequence[EnsembleMember]) -> None:
        self._space = space
        self._lookup_gene_names = space.lookup_gene_names | {"embedding", "embedding_prior"}
        self._inputs = _select_common((member.result.genome.inputs, member.weight) for member in members)
        self._crosses = _select_common((member.result.genome.crosses, member.weight) for member in members)
        self._lookup_genes = {
            name: value
            for member in sorted(members, key=lambda member: member.weight)  # the heaviest member decides
            for name, value in member.result.genome.genes
            if name in self._lookup_gene_names
        }
        # Only learned embeddings can imitate the interactions of identifiers that such members have found.
        embedding_members = [member for member in members if member.result.genome.values.get("embedding")]
        self._embedding_size = 0
        if sum(member.weight for member in embedding_members) >= _MIN_EMBEDDING_WEIGHT:
            self._embedding_size = max(
                member.result.genome.values["embedding"] for member in embedding_members
            )
        self._lookup_genes["embedding_prior"] = _EMBEDDING_PRIOR

    def make_wide_genome(self) -> Genome:
        """Return an MLP that can follow the sharp decision surface of a kernel network."""
        input_count = len(self._inputs)
        architecture = {
            "units1": 128,
            "units2": 32,
            "curves": max(1, _WIDE_EMBEDDING_WIDTH // input_count),
            "knots": min(64, max(4, _WIDE_KNOT_COUNT // input_count)),
            **_SINE_ACTIVATIONS,
        }
        return self._make_initial_genome(architecture)

    def make_initial_genomes(self) -> list[Genome]:
        """Return the students to try first, the likeliest first."""
        default = self._make_initial_genome(_DEFAULT_ARCHITECTURE)
        # Where lookups hold most of the parameters, their pruning matters more than the architecture.
        max_pruned_size = _MAX_PRUNED_SIZE_RATIO * self._space.estimate(default).parameter_count
        threshold = max(default.values.get("pruning", 0), _MIN_PRUNING_THRESHOLD)
        pruned = [
            self._make_initial_genome({**_DEFAULT_ARCHITECTURE, "pruning": factor * threshold})
            for factor in _PRUNING_FACTORS
        ]
        genomes = [
            default,
            self._make_initial_genome({**_DEFAULT_ARCHITECTURE, "embedding": self._embedding_size}),
            *(genome for genome in pruned if self._space.estimate(genome).parameter_count < max_pruned_size),
            self._make_initial_genome(
                {"units1": 32, "units2": 32, "curves": 4, "knots": 32, **_SINE_ACTIVATIONS}
            ),
            self.make_wide_genome(),
            self._make_initial_genome({"units1": 12, "units2": 12, "curves": 1, "knots": 8}),
            self._make_initial_genome({"units1": 48, "units2": 32, "curves": 0}),
            self._make_initial_genome({"depth": 1, "units1": 3, "curves": 1, "knots": 6}),
            self._make_initial_genome(
                {"units1": 16, "units2": 16, "curves": 3, "knots": 16, **_SINE_ACTIVATIONS}
            ),
            self._make_initial_genome(
                {"depth": 3, "units1": 96, "units2": 64, "units3": 48, "curves": 3, "knots": 64}
            ),
        ]
        return list(dict.fromkeys(map(self._limit_size, genomes)))

    def grow_genome(self, genome: Genome) -> Genome:
        """Return `genome` with the next larger size of each hidden layer."""
        values = genome.values
        for gene in self._space.get_active_genes(genome):
            if gene.name.startswith("units"):
                index = gene.options.index(values[gene.name])
                values[gene.name] = gene.options[min(index + 1, len(gene.options) - 1)]
        return self._limit_size(self._make_genome(genome.inputs, values, genome.crosses))

    def drop_inputs(self, genome: Genome, importance: Floats, rng: Random) -> Genome:
        """Return `genome` without its least important inputs, by `importance` [inputs of the table]."""
        inputs = sorted(genome.inputs, key=lambda column: -importance[column])
        retained_fraction = 1 - rng.choice(_DROPPED_IMPORTANCE_FRACTIONS)
        is_retained = np.cumsum(importance[inputs]) < retained_fraction * importance.sum()
        input_count = min(int(is_retained.sum()) + 1, len(inputs) - 1)
        return self._limit_size(self._make_genome(inputs[:input_count], genome.values, genome.crosses))

    def mutate_genome(self, genome: Genome, rng: Random) -> Genome:
        """Return `genome` with a mutated architecture or lookup gene."""
        prefixes = (*_MUTATED_GENE_PREFIXES, *self._lookup_gene_names)
        genes = [gene for gene in self._space.get_active_genes(genome) if gene.name.startswith(prefixes)]
        values = mutate_genes(genes, genome.values, rng)
        return self._limit_size(self._make_genome(genome.inputs, values, genome.crosses))

    def _make_initial_genome(self, architecture: Genes) -> Genome:
        return self._make_genome(self._inputs, {**self._lookup_genes, **architecture}, self._crosses)

    def _make_genome(self, inputs: Iterable[int], values: Genes, crosses: Iterable[Cross]) -> Genome:
        rate = _MUON_SINE_RATE if "sine" in values.values() else _MUON_RATE
        if values.get("embedding"):
            rate = _EMBEDDING_RATE
        genome = self._space.make_genome("mlp", inputs, {**values, **_TRAINING_GENES, "rate": rate}, crosses)
        if genome.values["optimiser"] == "muon":
            return genome
        return self._space.make_genome(
            "mlp", genome.inputs, {**genome.values, **_ADAMW_GENES}, genome.crosses
        )

    def _limit_size(self, genome: Genome) -> Genome:
        return self._space.shrink_to_limits(genome, max_parameters=self._space.max_parameters)


def _select_common[T](weighted_items: Iterable[tuple[Sequence[T], float]]) -> list[T]:
    """Return the items whose members have enough of the total weight, or else those with the most."""
    weights: dict[T, float] = {}
    total_weight = 0.0
    for items, weight in weighted_items:
        total_weight += weight
        for item in items:
            weights[item] = weights.get(item, 0.0) + weight
    threshold = min(_MIN_INPUT_WEIGHT * total_weight, max(weights.values(), default=0.0))
    return [item for item, weight in weights.items() if weight >= threshold]
