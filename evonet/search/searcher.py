"""The interface of a searcher."""

from dataclasses import dataclass
from typing import Protocol

from evonet.config.settings import EvolvingSettings
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace


@dataclass(frozen=True)
class SearcherConfig:
    space: SearchSpace
    penalty: Penalty
    seed: int
    population_size: int = 24
    crossover_rate: float = 0.3  # probabilities for each child
    mutation_rate: float = 0.9


class Searcher(Protocol):
    """Proposes genomes and evaluates nothing. The same sequence of calls gives the same genomes."""

    def ask(self) -> Genome | None:
        """Return a genome, or None if there is none to propose until more results are told."""

    def tell(self, result: TrialResult) -> None:
        """Record `result`, whoever proposed its genome. A pruned trial's last loss is an extrapolation."""


def build_searcher_config(settings: EvolvingSettings, space: SearchSpace, penalty: Penalty) -> SearcherConfig:
    evolution = settings.evolution
    return SearcherConfig(
        space, penalty, settings.budget.seed, evolution.population, evolution.crossover, evolution.mutation
    )
