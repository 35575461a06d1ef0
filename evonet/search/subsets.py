"""Searchers that vary only the inputs: a genetic algorithm, and forward and backward selection."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random

from deap import tools

from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.genome.mutation import mutate_inputs
from evonet.search.deap_random import seed_global_random
from evonet.search.genetic import cross_genomes
from evonet.search.searcher import Searcher, SearcherConfig

_TOURNAMENT_SIZE = 3
_INITIAL_INPUT_COUNTS = (8, 5, 12, 3, 20, 6, 4, 10, 16, 30, 2, 50, 100)
_SHORTLIST_SIZE = 24  # the inputs that forward selection tries before the less relevant ones
_MAX_BACKWARD_INPUTS = 60  # in more dimensions, distances carry little information
_BACKWARD_TOLERANCE = 0.15  # in fitness; a smaller increase may be noise in the best subset's score


@dataclass(frozen=True, eq=False)
class _Individual:
    genome: Genome
    score: float  # the negated fitness, because DEAP's tournaments maximize


class _SubsetSearcher:
    def __init__(self, config: SearcherConfig, template: Genome) -> None:
        """Every proposed genome has the family and genes of `template`."""
        self._config = config
        self._space = config.space
        self._template = template

    def _make_genome(self, inputs: Iterable[int]) -> Genome:
        return replace(
            self._template, inputs=self._space.make_genome(self._template.family, inputs, {}).inputs
        )

    def _get_fitness(self, result: TrialResult) -> float:
        return self._config.penalty.get_fitness(result) if result.status == "complete" else math.inf


class GeneticSubsetSearcher(_SubsetSearcher):
    """A steady-state genetic algorithm that starts from the most relevant inputs."""

    def __init__(self, config: SearcherConfig, template: Genome) -> None:
        super().__init__(config, template)
        self._rng = Random(config.seed)
        self._population: list[_Individual] = []
        max_count = config.space.max_input_count
        self._initial_counts = deque(dict.fromkeys(min(count, max_count) for count in _INITIAL_INPUT_COUNTS))

    def ask(self) -> Genome | None:
        space = self._space
        rng = self._rng
        if self._initial_counts:
            return self._make_genome(space.ranking[: self._initial_counts.popleft()])
        if not self._population:
            return None
        with seed_global_random(rng):
            parents = tools.selTournament(self._population, 2, _TOURNAMENT_SIZE, "score")
            first, second = (parent.genome for parent in parents)
            child = (
                cross_genomes(space, first, second) if rng.random() < self._config.crossover_rate else first
            )
        if child.inputs == first.inputs or rng.random() < self._config.mutation_rate:
            return self._make_genome(mutate_inputs(space, child.inputs, rng))
        return self._make_genome(child.inputs)

    def tell(self, result: TrialResult) -> None:
        self._population.append(_Individual(result.genome, -self._get_fitness(result)))
        self._population = tools.selBest(self._population, self._config.population_size, "score")


class _StepwiseSearcher(_SubsetSearcher, ABC):
    def __init__(self, config: SearcherConfig, template: Genome) -> None:
        super().__init__(config, template)
        self._fitness: dict[Genome, float] = {}
        self._queue: deque[Genome] = deque()
        self._pending: set[Genome] = set()
        self._rounds = self._generate_rounds()

    @abstractmethod
    def _generate_rounds(self) -> Iterator[list[Genome]]:
        """Yield lists of genomes. The generator resumes when all of a list are in `_fitness`."""

    def ask(self) -> Genome | None:
        while not self._pending:
            if (genomes := next(self._rounds, None)) is None:
                return None
            self._queue = deque(genome for genome in dict.fromkeys(genomes) if genome not in self._fitness)
            self._pending = set(self._queue)
        return self._queue.popleft() if self._queue else None

    def tell(self, result: TrialResult) -> None:
        self._fitness[result.genome] = self._get_fitness(result)
        self._pending.discard(result.genome)


class ForwardSearcher(_StepwiseSearcher):
    """Adds the input that improves the fitness most, until none does."""

    def _generate_rounds(self) -> Iterator[list[Genome]]:
        space = self._space
        selected = space.forced_inputs
        fitness = math.inf
        if selected:
            yield [self._make_genome(selected)]
            fitness = self._fitness[self._make_genome(selected)]
        while len(selected) < space.max_input_count:
            remaining = [index for index in space.ranking if index not in selected]
            for candidates in (remaining[:_SHORTLIST_SIZE], remaining):
                genomes = [self._make_genome((*selected, index)) for index in candidates]
                yield genomes
                best = min(genomes, key=self._fitness.__getitem__)
                if self._fitness[best] < fitness:
                    break
            else:
                return
            selected = best.inputs
            fitness = self._fitness[best]


class BackwardSearcher(_StepwiseSearcher):
    """Drops the least useful inputs, until the fitness is clearly worse than the best so far."""

    def _generate_rounds(self) -> Iterator[list[Genome]]:
        space = self._space
        initial_count = max(_MAX_BACKWARD_INPUTS, len(space.forced_inputs))
        within_limit = self._make_genome(space.ranking[: min(space.max_input_count, initial_count)])
        self._space = replace(space, max_inputs=None)  # the path passes through subsets above the limit
        current = self._make_genome(space.ranking[:initial_count])
        yield [within_limit, current]
        while len(current.inputs) > max(1, len(space.forced_inputs)):
            inputs = set(current.inputs)
            removable = inputs - set(space.forced_inputs)
            without = {
                index: self._make_genome(inputs - {index})
                for index in reversed(space.ranking)
                if index in removable
            }
            yield list(without.values())
            fitness_without = {index: self._fitness[genome] for index, genome in without.items()}
            ranked = sorted(without, key=fitness_without.__getitem__)
            best_fitness = min(
                fitness
                for genome, fitness in self._fitness.items()
                if len(genome.inputs) <= space.max_input_count
            )
            is_clearly_worse = fitness_without[ranked[0]] > best_fitness + _BACKWARD_TOLERANCE
            if len(inputs) <= space.max_input_count and is_clearly_worse:
                return
            redundant = [index for index in ranked if fitness_without[index] <= self._fitness[current]]
            redundant = redundant or ranked[:1]
            # Dropping several inputs at once saves rounds, if it is no worse than dropping one.
            drop_counts = (max(1, len(redundant) // 2), max(1, len(redundant) // 4), 1)
            genomes = [self._make_genome(inputs - set(redundant[:count])) for count in drop_counts]
            yield genomes
            current = min(genomes, key=self._fitness.__getitem__)


SUBSET_SEARCHERS: dict[str, Callable[[SearcherConfig, Genome], Searcher]] = {
    "ga": GeneticSubsetSearcher,
    "forward": ForwardSearcher,
    "backward": BackwardSearcher,
}
