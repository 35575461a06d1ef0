"""Random search: the baseline for the other searchers."""

from random import Random

from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.search.searcher import SearcherConfig


class RandomSearcher:
    def __init__(self, config: SearcherConfig) -> None:
        self._space = config.space
        self._rng = Random(config.seed)

    def ask(self) -> Genome:
        return self._space.sample_genome(self._rng)

    def tell(self, result: TrialResult) -> None:
        pass
