"""A steady-state genetic algorithm on DEAP, which selects on loss and complexity."""

import math
from dataclasses import dataclass
from itertools import compress
from random import Random

from deap import base, tools

from evonet.fitness.trial import TrialResult
from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.genome.mutation import mutate_genome
from evonet.genome.space import SearchSpace
from evonet.search.deap_random import seed_global_random
from evonet.search.searcher import SearcherConfig

_IMMIGRATION_RATE = 0.03  # the probability of a random genome
_FITNESS_SELECTION_RATE = 0.4  # the probability that parents are selected by fitness, not by loss in a niche
_TOURNAMENT_SIZE = 4
_MAX_POPULATION_RATIO = 1.25  # survivors are selected when the population reaches this multiple of its size
# A niche that trails by this much log(loss) is selected e times less often. More rows resolve smaller gaps.
_MAX_NICHE_TEMPERATURE = 0.1
_NICHE_TEMPERATURE_AT_ONE_ROW = 3.0
_EMBEDDING_NICHE = "embedding"


class _Objectives(base.Fitness):  # type: ignore[misc]
    weights = (-1.0, -1.0)


@dataclass(frozen=True, eq=False)
class _Individual:
    genome: Genome
    niche: str
    fitness: _Objectives  # (adjusted log loss, complexity); NSGA-II requires this attribute name
    # Both scores are negated, because DEAP's tournaments maximize.
    loss_score: float
    fitness_score: float


class GeneticSearcher:
    """Breeds the fittest networks and, for the ensemble, each family's most accurate."""

    def __init__(self, config: SearcherConfig) -> None:
        self._config = config
        self._rng = Random(config.seed)
        self._population: list[_Individual] = []

    def ask(self) -> Genome:
        space = self._config.space
        rng = self._rng
        if not self._population or rng.random() < _IMMIGRATION_RATE:
            return space.sample_genome(rng)
        with seed_global_random(rng):
            if rng.random() < _FITNESS_SELECTION_RATE:
                parents = tools.selTournament(self._population, 2, _TOURNAMENT_SIZE, "fitness_score")
            else:
                parents = tools.selTournament(self._sample_niche(), 2, _TOURNAMENT_SIZE, "loss_score")
            first, second = (parent.genome for parent in parents)
            child = (
                cross_genomes(space, first, second) if rng.random() < self._config.crossover_rate else first
            )
        if child == first or rng.random() < self._config.mutation_rate:
            return mutate_genome(space, child, rng)
        return child

    def tell(self, result: TrialResult) -> None:
        if result.status != "complete":
            return
        penalty = self._config.penalty
        log_loss = penalty.get_adjusted_log_loss(result)
        fitness = penalty.get_fitness(result) if penalty.is_eligible(result) else math.inf
        objectives = _Objectives((log_loss, penalty.get_complexity(result)))
        # Networks with learned embeddings make different errors from the rest of their family.
        niche = _EMBEDDING_NICHE if result.genome.values.get("embedding") else result.genome.family
        self._population.append(_Individual(result.genome, niche, objectives, -log_loss, -fitness))
        if len(self._population) >= _MAX_POPULATION_RATIO * self._config.population_size:
            self._population = self._select_survivors()

    def _group_by_niche(self) -> dict[str, list[_Individual]]:
        groups: dict[str, list[_Individual]] = {}
        for individual in self._population:
            groups.setdefault(individual.niche, []).append(individual)
        return groups

    def _sample_niche(self) -> list[_Individual]:
        """Return the members of one niche, sampled by the softmax of its best loss."""
        row_count = self._config.penalty.effective_row_count
        temperature = _MAX_NICHE_TEMPERATURE
        if row_count < math.inf:
            temperature = min(temperature, _NICHE_TEMPERATURE_AT_ONE_ROW / math.sqrt(row_count))
        groups = self._group_by_niche()
        scores = {niche: max(member.loss_score for member in members) for niche, members in groups.items()}
        best_score = max(scores.values())
        weights = [
            self._config.space.family_weights.get(niche, 1) * math.exp((score - best_score) / temperature)
            for niche, score in scores.items()
        ]
        return self._rng.choices(list(groups.values()), weights)[0]

    def _select_survivors(self) -> list[_Individual]:
        size = self._config.population_size
        elite = tools.selBest(self._population, max(1, size // 3), "fitness_score")
        for members in self._group_by_niche().values():
            elite += tools.selBest(members, max(1, size // 8), "loss_score")
        elite = list(dict.fromkeys(elite))[:size]
        others = [individual for individual in self._population if individual not in elite]
        survivors: list[_Individual] = elite + tools.selNSGA2(others, size - len(elite))
        return survivors


def cross_genomes(space: SearchSpace, first: Genome, second: Genome) -> Genome:
    """Apply uniform crossover, to the genes only within a family. Call it in `seed_global_random`."""
    inputs = _cross_sets(set(first.inputs), set(second.inputs))
    crosses = _cross_sets(set(first.crosses), set(second.crosses))
    values = first.values
    if second.family == first.family:
        first_values = second.values | first.values
        second_values = first.values | second.values
        mixed, _ = tools.cxUniform(
            list(first_values.values()), [second_values[name] for name in first_values], 0.5
        )
        values = dict(zip(first_values, mixed, strict=True))
    return space.make_genome(first.family, inputs, values, crosses)


def _cross_sets[T: (int, Cross)](first: set[T], second: set[T]) -> set[T]:
    differing = sorted(first ^ second)
    mask, _ = tools.cxUniform(
        [item in first for item in differing], [item in second for item in differing], 0.5
    )
    return (first & second) | set(compress(differing, mask))
