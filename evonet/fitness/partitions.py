"""The preprocessing of a table's folds and stages, computed once in each process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from evonet.arrays import Ints
from evonet.data.dataset import Dataset
from evonet.data.split_groups import build_split_groups
from evonet.fitness.cache import ProcessCache
from evonet.fitness.encoded_fold import EncodedFold
from evonet.fitness.features import FeatureSet
from evonet.fitness.lookup_config import LookupConfig
from evonet.fitness.lookup_fold import LookupFold
from evonet.fitness.row_budget import RowBudget
from evonet.fitness.scorer import Scorer
from evonet.genome.crosses import Key
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback, no_cancel
from evonet.nets.preprocessing.cross_fitting import CrossFitting, rescale_skewed_targets
from evonet.nets.preprocessing.encoding import Scaling, is_high_cardinality
from evonet.nets.preprocessing.keys import VALUE_VIEW
from evonet.nets.training.entity_embedding import EntityKey

type Stage = Literal["train_validation", "final"]  # the rows of a refit: without and with the test rows
type Partition = int | Stage  # a fold index or a stage

_MAX_CACHED_ELEMENTS = 100_000_000  # in encoded folds, unless that is fewer than two of them


class Partitions:
    """Everything here is fitted on a partition's training rows alone."""

    def __init__(self, dataset: Dataset, row_budget: RowBudget, scorer: Scorer) -> None:
        self._dataset = dataset
        self._columns = dataset.schema.inputs
        self._row_budget = row_budget
        self._scorer = scorer
        self._encoded_inputs: Ints | None = None
        self._cache = ProcessCache()
        self._encoded_folds = self._create_fold_cache(len(self._columns))

    def _create_fold_cache(self, input_count: int) -> ProcessCache:
        return ProcessCache(max(2, _MAX_CACHED_ELEMENTS // (len(self._row_budget.final) * input_count)))

    def restrict_inputs(self, inputs: Sequence[int]) -> None:
        self._encoded_inputs = np.sort(inputs)
        self._encoded_folds = self._create_fold_cache(len(inputs))

    def get_train_rows(self, partition: Partition) -> Ints:
        if isinstance(partition, int):
            return self._row_budget.folds[partition][0]
        return self._row_budget.final if partition == "final" else self._row_budget.train_validation

    def get_validation_rows(self, partition: Partition) -> Ints:
        return self._row_budget.folds[partition][1] if isinstance(partition, int) else np.empty(0, np.int64)

    def get_encoded_fold(self, partition: Partition, scaling: Scaling) -> EncodedFold:
        def encode_fold() -> EncodedFold:
            rows = self.get_train_rows(partition)
            validation_rows = self.get_validation_rows(partition)
            return EncodedFold(
                self._dataset.x, self._columns, scaling, rows, validation_rows, self._encoded_inputs
            )

        return self._encoded_folds.get_or_create((partition, scaling), encode_fold)

    def get_lookup_fold(self, partition: Partition) -> LookupFold:
        def create_fold() -> LookupFold:
            dataset = self._dataset
            rows = self.get_train_rows(partition)
            y = self._scorer.y[rows]
            if not self._scorer.is_classification and self._scorer.exposure_input is None:
                y = rescale_skewed_targets(dataset.y[rows])
            order = None if dataset.order is None else dataset.order[rows]
            groups = self._get_row_groups()[rows] if order is None else None
            cross_fitting = CrossFitting.from_rows(y, self._scorer.weights[rows], groups, order)
            validation_rows = self.get_validation_rows(partition)
            return LookupFold(
                dataset.x,
                dataset.documents,
                self._columns,
                rows,
                validation_rows,
                cross_fitting,
                order is not None,
            )

        return self._cache.get_or_create(("lookups", partition), create_fold)

    def _get_row_groups(self) -> Ints:
        """Return the groups that no inner fold divides: a row's copy would leak its target."""
        return self._cache.get_or_create("groups", lambda: build_split_groups(self._dataset)[0].row_groups)

    def get_features(
        self, genome: Genome, partition: Partition, raise_if_cancelled: CancelCallback = no_cancel
    ) -> FeatureSet:
        config = LookupConfig.from_genome(genome, self._columns)
        lookup_set = (
            self.get_lookup_fold(partition).get_lookup_set(config, raise_if_cancelled) if config else None
        )
        fold = self.get_encoded_fold(partition, genome.values.get("scaling", "standard"))
        return FeatureSet(fold, fold.get_feature_indices(genome.inputs), lookup_set)

    def get_entity_keys(self, inputs: Sequence[int], partition: Partition) -> tuple[EntityKey, ...]:
        """Return the keys of the `inputs` that can have learned embeddings."""
        return tuple(
            self._get_entity_key(column, partition)
            for column in inputs
            if is_high_cardinality(self._columns[column])
        )

    def _get_entity_key(self, column: int, partition: Partition) -> EntityKey:
        def fit_key() -> EntityKey:
            part = self.get_lookup_fold(partition).get_part(Key(column, VALUE_VIEW))
            values = self._dataset.x[self.get_train_rows(partition), column]
            key = EntityKey.fit(
                [replace(part, source=0)], np.where(np.isin(values, part.points), values, np.nan)[:, None]
            )
            return replace(key, parts=(part,))

        return self._cache.get_or_create(("entity", column, partition), fit_key)
