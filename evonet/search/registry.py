"""The searchers, by their `--searcher` name."""

from collections.abc import Callable

from evonet.search.genetic import GeneticSearcher
from evonet.search.random_search import RandomSearcher
from evonet.search.searcher import Searcher, SearcherConfig


def _create_tpe_searcher(config: SearcherConfig) -> Searcher:
    from evonet.search.tpe import TpeSearcher  # Optuna is slow to import

    return TpeSearcher(config)


SEARCHERS: dict[str, Callable[[SearcherConfig], Searcher]] = {
    "ga": GeneticSearcher,
    "tpe": _create_tpe_searcher,
    "random": RandomSearcher,
}


def create_searcher(name: str, config: SearcherConfig) -> Searcher:
    return SEARCHERS[name](config)
