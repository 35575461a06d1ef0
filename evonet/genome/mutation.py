"""Mutation operators. Each returns a valid genome, or a valid part of one."""

from collections.abc import Sequence
from random import Random
from typing import Any

from evonet.genome.crosses import mutate_crosses
from evonet.genome.genome import Genome
from evonet.genome.space import MANY_INPUTS, SearchSpace
from evonet.nets.families.base import Gene, Genes

_FAMILY_MUTATION_RATE = 0.05
_INPUT_MUTATION_RATE = 0.25  # doubled above MANY_INPUTS, where the choice of inputs matters more
_CROSS_MUTATION_RATE = 0.25
_MUTATED_GENE_COUNTS = (1, 1, 2, 2, 3)
_MUTATED_INPUT_FRACTIONS = (0, 0, 0.1, 0.25)  # at least one input changes


def mutate_genome(space: SearchSpace, genome: Genome, rng: Random) -> Genome:
    """Change the family, the crosses, the inputs or a few genes of `genome`."""
    weights = space.family_weights
    if len(weights) > 1 and rng.random() < _FAMILY_MUTATION_RATE:
        other_families = [family for family in weights if family != genome.family]
        family = rng.choices(other_families, [weights[family] for family in other_families])[0]
        lookup_values = {name: value for name, value in genome.genes if name in space.lookup_gene_names}
        return space.make_genome(family, genome.inputs, lookup_values, genome.crosses)
    if space.crosses and rng.random() < _CROSS_MUTATION_RATE:
        crosses = mutate_crosses(space.crosses, genome.crosses, rng)
        return space.make_genome(genome.family, genome.inputs, genome.values, crosses)
    if rng.random() < _INPUT_MUTATION_RATE * (2 if len(space.relevance) > MANY_INPUTS else 1):
        inputs = mutate_inputs(space, genome.inputs, rng)
        return space.make_genome(genome.family, inputs, genome.values, genome.crosses)
    values = mutate_genes(space.get_active_genes(genome), genome.values, rng)
    return space.make_genome(genome.family, genome.inputs, values, genome.crosses)


def mutate_genes(genes: Sequence[Gene], values: Genes, rng: Random) -> Genes:
    """Return `values` with one to three of `genes` changed."""
    mutable_genes = [gene for gene in genes if len(gene.options) > 1]
    mutated = dict(values)
    if mutable_genes:
        weights = [gene.mutation_weight for gene in mutable_genes]
        for gene in rng.choices(mutable_genes, weights, k=rng.choice(_MUTATED_GENE_COUNTS)):
            mutated[gene.name] = _sample_other_option(gene, values[gene.name], rng)
    return mutated


def mutate_inputs(space: SearchSpace, inputs: tuple[int, ...], rng: Random) -> set[int]:
    """Drop, add or swap inputs, preferring to drop irrelevant ones and to add relevant ones."""
    selected = set(inputs)
    removable = [
        index for index in reversed(space.ranking) if index in selected and index not in space.forced_inputs
    ]
    addable = [index for index in space.ranking if index not in selected]
    moves = ["drop"] if len(selected) > 1 else []
    if addable and len(selected) < space.max_input_count:
        moves.append("add")
    move = rng.choice([*moves, *moves, "swap"] if addable else ["drop"])
    change_count = max(1, round(len(selected) * rng.choice(_MUTATED_INPUT_FRACTIONS)))
    for _ in range(change_count):
        if removable and move != "add":
            selected.remove(_pop_by_rank(removable, rng))
        if addable and move != "drop":
            selected.add(_pop_by_rank(addable, rng))
    return selected


def _pop_by_rank(ranked: list[int], rng: Random) -> int:
    """Remove and return `ranked[k]`, with a probability roughly proportional to 1 / (k + 3)."""
    index = int(3 * (1 + len(ranked) / 3) ** rng.random()) - 3
    return ranked.pop(min(index, len(ranked) - 1))


def _sample_other_option(gene: Gene, value: Any, rng: Random) -> Any:
    """Return an option other than `value`. For an ordered gene, each further step is half as likely."""
    current_index = gene.options.index(value)
    other_indices = [index for index in range(len(gene.options)) if index != current_index]
    weights = [0.5 ** abs(index - current_index) if gene.ordered else 1 for index in other_indices]
    return gene.options[rng.choices(other_indices, weights)[0]]
