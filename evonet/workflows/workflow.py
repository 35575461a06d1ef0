"""The interface that each kind of run implements."""

from collections.abc import Callable
from dataclasses import dataclass

from evonet.config.settings import Settings
from evonet.data.dataset import Dataset, Split
from evonet.data.splitting import split_dataset
from evonet.data.table import Table
from evonet.engine.context import RunContext
from evonet.storage.result import RunResult


def build_default_split(dataset: Dataset, settings: Settings) -> Split:
    """Split `dataset` by the split options and the seed of `settings`."""
    return split_dataset(dataset, settings.split, settings.budget.seed)


@dataclass(frozen=True)
class Workflow[S: Settings]:
    settings_type: type[S]
    # Also validates the options, before anything is compiled or written.
    prepare_dataset: Callable[[Table, S], Dataset]
    execute: Callable[[RunContext[S]], RunResult]
    split_dataset: Callable[[Dataset, S], Split] = build_default_split
