from functools import cache
from random import Random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evonet.config.settings import SearchOptions
from evonet.genome.genome import Genome
from evonet.genome.mutation import mutate_genome, mutate_inputs
from evonet.search.deap_random import seed_global_random
from evonet.search.genetic import cross_genomes
from evonet.search.table_space import build_table_space
from tests.tables import make_evaluator, make_mixed_frame

INPUT_COUNT = 30
FORCED_INPUT = 11


@cache
def make_space(max_inputs=None):
    evaluator = make_evaluator(make_mixed_frame(noise_column_count=INPUT_COUNT - 3))
    relevance = np.linspace(1, 0, INPUT_COUNT)
    return build_table_space(evaluator, SearchOptions(max_inputs=max_inputs), relevance, (FORCED_INPUT,))


def assert_valid(genome, max_inputs):
    assert list(genome.inputs) == sorted(set(genome.inputs))
    assert {FORCED_INPUT} <= set(genome.inputs) <= set(range(INPUT_COUNT))
    assert len(genome.inputs) <= (max_inputs or INPUT_COUNT)
    values = genome.values
    for gene in make_space(max_inputs).genes[genome.family]:
        if all(values.get(name) in allowed for name, allowed in gene.when.items()):
            assert values[gene.name] in gene.options
        else:
            assert gene.name not in values
    assert Genome.from_json(genome.to_json()) == genome


@given(st.integers(0, 10**9), st.sampled_from([None, 1, 4]))
def test_sampling_crossover_and_mutation_give_valid_genomes(seed, max_inputs):
    rng = Random(seed)
    space = make_space(max_inputs)
    first = space.sample_genome(rng)
    second = space.sample_genome(rng)
    for _ in range(8):
        with seed_global_random(rng):
            child = cross_genomes(space, first, second)
        second = first
        first = mutate_genome(space, child, rng)
        assert_valid(child, max_inputs)
        assert_valid(first, max_inputs)


@given(st.integers(0, 10**9))
def test_a_genome_shrinks_to_the_parameter_limit(seed):
    space = make_space()
    genome = space.shrink_to_limits(space.sample_genome(Random(seed)), max_parameters=300)
    assert_valid(genome, None)
    assert space.estimate(genome).parameter_count <= 300


def test_mutation_prefers_to_add_relevant_inputs_and_drop_irrelevant_ones():
    rng = Random(0)
    children = [mutate_inputs(make_space(), tuple(range(1, INPUT_COUNT, 2)), rng) for _ in range(600)]
    assert sum(0 in child for child in children) > 2 * sum(28 in child for child in children)
    assert sum(29 not in child for child in children) > 2 * sum(1 not in child for child in children)


def test_random_numbers_depend_only_on_the_genome_and_the_seed():
    genome = Genome("mlp", (0,), (("depth", 1),))
    other_genome = Genome("mlp", (0,), (("depth", 2),))
    expected = genome.make_rng(0).random()
    assert Genome.from_json(genome.to_json()).make_rng(0).random() == expected
    assert len({expected, genome.make_rng(1).random(), other_genome.make_rng(0).random()}) == 3
