"""The genomes that a search starts from: each family's known good configurations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import batched, zip_longest

import numpy as np

from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.genome.space import MANY_INPUTS, SearchSpace
from evonet.nets.families.registry import FAMILIES
from evonet.nets.training.data import DataShape
from evonet.search.lookup_configs import CrossSet, assign_lookups
from evonet.search.table_space import is_large_table

_EARLY_MLP_COUNT = 4
_MIN_RELEVANCE = 0.15  # of an input in the reduced variant of a genome
_WIDE_INPUT_COUNTS = (10, 20, 5, 80, 1000)


def interleave_batches(batches: Iterable[tuple[Sequence[Genome], int]]) -> list[Genome]:
    """Merge (genomes, batch size) pairs round-robin, so that a short search tries every family."""
    queues = [batched(genomes, batch_size, strict=False) for genomes, batch_size in batches]
    return [genome for round_ in zip_longest(*queues, fillvalue=()) for batch in round_ for genome in batch]


def build_table_population(
    space: SearchSpace, get_shape: Callable[[tuple[int, ...]], DataShape], main_crosses: Sequence[Cross] = ()
) -> list[Genome]:
    """Return the initial genomes for a table, the most useful first.

    `main_crosses` are those of `space.crosses` that improve an additive model.
    """
    cross_sets: dict[CrossSet, Sequence[Cross]] = {"none": (), "main": main_crosses, "all": space.crosses}
    genomes = {family: _build_family_genomes(space, family, get_shape, cross_sets) for family in space.genes}
    if is_large_table(get_shape(tuple(space.ranking))) and "mlp" in genomes:
        # The other families scale worse, so each gets one trial that costs no more than the first MLP's.
        mlps = genomes.pop("mlp")
        linear = genomes.pop("linear", [])[:1]
        max_cost = space.estimate(mlps[0]).cost
        others = [space.shrink_to_limits(family_genomes[0], max_cost) for family_genomes in genomes.values()]
        return [*mlps[:_EARLY_MLP_COUNT], *linear, *mlps[_EARLY_MLP_COUNT:], *others]
    return interleave_batches(
        (genomes[family], max(1, round(space.family_weights[family]))) for family in genomes
    )


def _build_family_genomes(
    space: SearchSpace,
    family: str,
    get_shape: Callable[[tuple[int, ...]], DataShape],
    cross_sets: Mapping[CrossSet, Sequence[Cross]],
) -> list[Genome]:
    def build_genomes(inputs: tuple[int, ...]) -> list[Genome]:
        shape = get_shape(inputs)
        configs = assign_lookups(FAMILIES[family].get_initial_configs(shape), is_large_table(shape))
        return [space.make_genome(family, inputs, values, cross_sets[name]) for values, name in configs]

    main_inputs, *other_inputs = (tuple(space.ranking[:count]) for count in _get_input_counts(space))
    genomes = build_genomes(main_inputs)
    for index, inputs in enumerate(other_inputs):
        genomes.insert(
            index + 1 if len(space.relevance) > MANY_INPUTS else len(genomes), build_genomes(inputs)[0]
        )
    if not space.max_parameters:
        return genomes
    # The size of a lookup is only an estimate, so one genome does without them and is sure to fit.
    if space.lookup_gene_names and (plain_inputs := set(main_inputs) - space.lookup_inputs):
        plain_genome = space.make_genome(family, plain_inputs, genomes[0].values)
        genomes.insert(0 if family == "linear" else 1, plain_genome)
    # An oversized genome is still useful as a teacher.
    return [
        variant
        for genome in genomes
        for variant in (space.shrink_to_limits(genome, max_parameters=space.max_parameters), genome)
    ]


def _get_input_counts(space: SearchSpace) -> list[int]:
    """Return how many of the most relevant inputs to try, the main count first."""
    max_count = space.max_input_count
    if len(space.relevance) <= MANY_INPUTS:
        relevant_count = (space.relevance > _MIN_RELEVANCE).sum()
        return [max_count, int(np.clip(relevant_count, 1, np.ceil(0.6 * max_count)))]
    top_scores = np.sort(space.relevance)[::-1][:40] + 0.1
    count_before_largest_drop = 2 + int(np.argmax(top_scores[1:-1] / top_scores[2:]))
    return [min(count, max_count) for count in (count_before_largest_drop, *_WIDE_INPUT_COUNTS)]
