"""Estimates of the size and cost of a fit on a table. The first fold stands for every partition."""

from dataclasses import dataclass, replace

import numpy as np

from evonet.data.schema import Schema
from evonet.fitness.lookup_config import LookupConfig, has_own_lookup
from evonet.fitness.lookup_fold import MAX_CONTROL_KEYS, LookupUtility
from evonet.fitness.partitions import Partition, Partitions
from evonet.fitness.scorer import Scorer
from evonet.genome.crosses import Cross
from evonet.genome.genome import Genome
from evonet.nets.families.base import CostEstimate
from evonet.nets.families.registry import estimate_cost
from evonet.nets.preprocessing.cross_fitting import MAX_DIRECTIONS
from evonet.nets.preprocessing.target_encoding import MAX_KEY_DIRECTIONS
from evonet.nets.training.data import DataShape

# Entries grow with this power of the row count. It is 0 for a few frequent levels and above 1 for rare ones.
_ENTRY_GROWTH = 0.8
# Costs in seconds on one core.
_BACKFITTING_COST = 1e-8  # for each row, key and direction
_ENTRY_COST = 2e-7  # for each unpruned entry and feature
_GATHER_COST = 3e-9  # for each row and feature
_KEY_SEARCH_COST = 4e-8  # for each row and key
_TEXT_FIT_COST = 1.2e-6  # for each row, text and direction
_TEXT_SCORE_COST = 4e-7


@dataclass(frozen=True)
class _LookupEstimate:
    feature_count: int
    parameter_count: int
    cost: float
    row_cost: float


class TableCostModel:
    def __init__(self, schema: Schema, partitions: Partitions, scorer: Scorer) -> None:
        self.utilities: dict[Cross, LookupUtility] = {}  # the screen fills this in for its crosses
        self._text_utilities: dict[int, LookupUtility] = {}
        self._columns = schema.inputs
        self._partitions = partitions
        self._scorer = scorer
        fold = partitions.get_encoded_fold(0, "robust")
        input_count = len(schema.inputs)
        self._feature_counts = np.bincount(fold.encode.source, minlength=input_count)
        self._continuous_counts = np.bincount(fold.encode.source, fold.is_continuous, input_count).astype(int)
        self._has_lookups = any(map(has_own_lookup, self._columns))

    @property
    def entry_growth(self) -> float:
        """The expected ratio of a lookup's entries in the final fit to those in a fold."""
        row_ratio = len(self._partitions.get_train_rows("final")) / len(self._partitions.get_train_rows(0))
        return float(row_ratio**_ENTRY_GROWTH)

    def get_shape(self, genome: Genome, partition: Partition) -> DataShape:
        return self._estimate_features(genome, partition)[0]

    def estimate_fit(self, genome: Genome, partition: Partition) -> CostEstimate:
        """Return the estimate of one fit, its lookups included. Their entries are those of the final fit."""
        shape, lookups = self._estimate_features(genome, partition)
        network = estimate_cost(genome.family, genome.values, shape)
        if lookups is None:
            return network
        return CostEstimate(
            network.cost + lookups.cost,
            network.parameter_count + lookups.parameter_count,
            network.row_cost + lookups.row_cost,
        )

    def _estimate_features(
        self, genome: Genome, partition: Partition
    ) -> tuple[DataShape, _LookupEstimate | None]:
        inputs = slice(None) if len(genome.inputs) == len(self._columns) else list(genome.inputs)
        shape = DataShape(
            row_count=len(self._partitions.get_train_rows(partition)),
            feature_count=int(self._feature_counts[inputs].sum()),
            continuous_count=int(self._continuous_counts[inputs].sum()),
            output_count=self._scorer.y.shape[1],
            is_classification=self._scorer.is_classification,
            is_monotonic=self._scorer.input_directions is not None,
        )
        config = (
            LookupConfig.from_genome(genome, self._columns) if self._has_lookups or genome.crosses else None
        )
        if config is None:
            return shape, None
        lookups = self._estimate_lookups(config, shape, is_refit=not isinstance(partition, int))
        entities = [key for key in config.keys if key not in genome.crosses]
        shape = replace(
            shape,
            feature_count=shape.feature_count + lookups.feature_count,
            entity_count=len(entities),
            entity_entry_count=round(
                self.entry_growth * sum(self._get_utility(key).count_entries(0) for key in entities)
            ),
        )
        return shape, lookups

    def _estimate_lookups(self, config: LookupConfig, shape: DataShape, is_refit: bool) -> _LookupEstimate:
        directions = min(shape.output_count - (1 if shape.is_classification else 0), MAX_DIRECTIONS)
        width = min(directions, MAX_KEY_DIRECTIONS) * (2 if config.encoding == "both" else 1)
        width += 1 if config.with_counts else 0
        keys = [self._get_utility(key) for key in config.keys]
        texts = [self._get_text_utility(column) for column in config.text_inputs]
        parameter_count = sum((width + 1) * key.count_entries(config.pruning) for key in keys)
        parameter_count += sum((directions + 1) * text.count_entries(config.pruning) for text in texts)
        feature_count = width * len(keys) + directions * len(texts)
        term_count = len(keys) + min(len(config.control_inputs), MAX_CONTROL_KEYS) if keys else 0
        row_cost = _KEY_SEARCH_COST * len(keys) + _TEXT_SCORE_COST * directions * len(texts)
        train_row_cost = _BACKFITTING_COST * term_count * directions + _GATHER_COST * feature_count
        if is_refit:  # a fold has its keys indexed and its texts fitted by the time of its trials
            train_row_cost += _KEY_SEARCH_COST * term_count / 2 + _TEXT_FIT_COST * directions * len(texts)
        entry_cost = _ENTRY_COST * width * sum(key.count_entries(0) for key in keys)
        return _LookupEstimate(
            feature_count,
            round(self.entry_growth * parameter_count) + feature_count,
            shape.row_count * train_row_cost + entry_cost,
            row_cost,
        )

    def _get_utility(self, cross: Cross) -> LookupUtility:
        """Without the screen's joint contributions, use the marginal ones, which are mostly larger."""
        if cross not in self.utilities:
            term = self._partitions.get_lookup_fold(0).get_marginal_effects(cross)
            self.utilities[cross] = LookupUtility.from_term(term, term.gain, variance=1.0)
        return self.utilities[cross]

    def _get_text_utility(self, column: int) -> LookupUtility:
        if column not in self._text_utilities:
            self._text_utilities[column] = self._partitions.get_lookup_fold(0).measure_text(column)
        return self._text_utilities[column]
