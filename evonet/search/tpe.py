"""Optuna's tree-structured Parzen estimator, over the same space as the other searchers.

One boolean for each input would not scale, so the estimator chooses only the input count.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from evonet.fitness.trial import TrialResult
from evonet.genome.crosses import Cross, mutate_crosses
from evonet.genome.genome import Genome
from evonet.genome.mutation import mutate_genome, mutate_inputs
from evonet.nets.families.base import Gene
from evonet.search.searcher import SearcherConfig

_MAX_HISTORY = 48  # trials of one family; the sampler's time grows with them
_STARTUP_TRIALS = 4  # of a family, before the estimator is used
_BATCH_SIZE = 4  # suggestions from one Optuna study
_RESAMPLED_PARAMETERS = 3  # in each child
_PARENT_RANK_RATE = 0.7  # of the exponential distribution of the parent's rank
_INPUT_MUTATION_RATE = 0.2
_CROSS_MUTATION_RATE = 0.3


class _Observation(NamedTuple):
    fitness: float
    genome: Genome
    trial: optuna.trial.FrozenTrial


class TpeSearcher:
    """Keeps one history for each family, because families share no genes."""

    def __init__(self, config: SearcherConfig) -> None:
        self._space = config.space
        self._penalty = config.penalty
        self._rng = Random(config.seed)
        self._histories: dict[str, list[_Observation]] = {}  # the fittest first
        self._queues: dict[str, list[Genome]] = {}

    def ask(self) -> Genome:
        space = self._space
        if not self._histories:
            return space.sample_genome(self._rng)
        family = self._sample_family()
        history = self._histories.get(family, [])
        if len(history) < _STARTUP_TRIALS:
            parent = history[0].genome if history else space.make_genome(family, space.ranking, {})
            return mutate_genome(space, parent, self._rng)
        if not self._queues.get(family):
            self._queues[family] = self._suggest_batch(family)
        return self._queues[family].pop()

    def tell(self, result: TrialResult) -> None:
        if result.status == "failed":
            return
        genome = result.genome
        genes = self._space.get_active_genes(genome)
        params = {gene.name: gene.options.index(genome.values[gene.name]) for gene in genes}
        params["inputs"] = len(genome.inputs)
        distributions = self._get_distributions(genome.family)
        fitness = self._penalty.get_fitness(result)
        trial = optuna.trial.create_trial(
            params=params, distributions={name: distributions[name] for name in params}, value=fitness
        )
        history = self._histories.setdefault(genome.family, [])
        history.append(_Observation(fitness, genome, trial))
        history.sort(key=lambda observation: observation.fitness)
        if len(history) > _MAX_HISTORY:  # the best quarter is always retained
            del history[self._rng.randrange(_MAX_HISTORY // 4, len(history))]

    def _sample_family(self) -> str:
        """Sample a family. One that trails by 0.1 in fitness is a third as likely."""
        best_by_family = {family: history[0].fitness for family, history in self._histories.items()}
        best = min(best_by_family.values())
        weights = [
            weight * 3 ** ((best - best_by_family.get(family, best)) / 0.1) + 0.01
            for family, weight in self._space.family_weights.items()
        ]
        return self._rng.choices(list(self._space.family_weights), weights)[0]

    def _get_distributions(self, family: str) -> dict[str, BaseDistribution]:
        distributions = {gene.name: _get_index_distribution(gene) for gene in self._space.genes[family]}
        return distributions | {"inputs": IntDistribution(1, self._space.max_input_count, log=True)}

    def _suggest_batch(self, family: str) -> list[Genome]:
        """Return children of the best trials, each with a few parameters resampled by the estimator."""
        rng = self._rng
        history = self._histories[family]
        sampler = optuna.samplers.TPESampler(seed=rng.getrandbits(31), n_startup_trials=0, multivariate=False)
        distributions = self._get_distributions(family)
        children = []
        with silence_optuna():
            study = optuna.create_study(sampler=sampler)
            study.add_trials([observation.trial for observation in history])
            for _ in range(_BATCH_SIZE):
                parent = history[min(int(rng.expovariate(_PARENT_RANK_RATE)), len(history) - 1)].genome
                genes = {
                    gene.name: gene for gene in self._space.get_active_genes(parent) if len(gene.options) > 1
                }
                names = rng.sample([*genes, "inputs"], min(_RESAMPLED_PARAMETERS, len(genes) + 1))
                params = study.ask({name: distributions[name] for name in names}).params
                values = {name: genes[name].options[index] for name, index in params.items() if name in genes}
                inputs = self._select_inputs(parent, params.get("inputs"))
                children.append(
                    self._space.make_genome(
                        family, inputs, parent.values | values, self._select_crosses(parent)
                    )
                )
        return children

    def _select_crosses(self, parent: Genome) -> Sequence[Cross]:
        if self._space.crosses and self._rng.random() < _CROSS_MUTATION_RATE:
            return mutate_crosses(self._space.crosses, parent.crosses, self._rng)
        return parent.crosses

    def _select_inputs(self, parent: Genome, count: int | None) -> list[int]:
        """Return `count` inputs: the parent's, sometimes mutated, and then the most relevant others."""
        selected = set(parent.inputs)
        if self._rng.random() < _INPUT_MUTATION_RATE:
            selected = mutate_inputs(self._space, parent.inputs, self._rng)
        return sorted(self._space.ranking, key=lambda index: index not in selected)[: count or len(selected)]


def _get_index_distribution(gene: Gene) -> BaseDistribution:
    count = len(gene.options)
    return IntDistribution(0, count - 1) if gene.ordered else CategoricalDistribution(tuple(range(count)))


@contextmanager
def silence_optuna() -> Iterator[None]:
    previous_verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(previous_verbosity)
