"""Synthetic rows near the real ones, on which the teacher provides soft targets for its students."""

from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.fitness.features import SyntheticRows
from evonet.fitness.table import Stage, TableEvaluator
from evonet.genome.genome import Genome
from evonet.nets.cancellation import no_cancel
from evonet.nets.neighbors import ReferenceSet
from evonet.nets.sampling import sample_indices
from evonet.random_streams import STAGE_STREAMS, Stream, make_rng

_BLOCK_SIZE = 512
_MAX_DISTANCE_FEATURES = 64
# Each block searches for neighbors in a random fraction of the rows, log-uniform in this range.
_NEIGHBOR_POOL_FRACTIONS = (0.004, 0.08)
_NEIGHBOR_POOL_SIZES = (3, 1000)
_MAX_INTERPOLATION_STEP = 0.5
_INTERPOLATION_PROBABILITY = 0.5
_MAX_SWAP_PROBABILITY = 0.7
_MAX_HOLDOUT_ROWS = 4000


@dataclass(frozen=True, eq=False)
class SyntheticDataSpec:
    """Each worker generates the same rows from this specification, so they are never transferred."""

    stage: Stage
    row_count: int
    # The columns that are perturbed. A lookup's keys are not among them: mixing two would give unseen keys.
    perturbed_inputs: tuple[int, ...]
    relevance: Floats  # [inputs], weights of the distance between neighbors

    @property
    def holdout_row_count(self) -> int:
        """The count of leading rows that no student trains on. They measure its divergence."""
        return min(self.row_count // 8, _MAX_HOLDOUT_ROWS)

    def get_rows(self, evaluator: TableEvaluator) -> tuple[SyntheticRows, SyntheticRows]:
        """Return the held-out rows and the training rows."""
        cache_key = ("synthetic", self.stage, self.row_count, self.perturbed_inputs)
        return evaluator.cache.get_or_create(cache_key, lambda: self._generate_rows(evaluator))

    def _generate_rows(self, evaluator: TableEvaluator) -> tuple[SyntheticRows, SyntheticRows]:
        """Take each real row once as it is, and then again and again with perturbations."""
        rng = make_rng(evaluator.seed, Stream.SYNTHETIC_DATA, STAGE_STREAMS[self.stage])
        real_rows = evaluator.get_train_rows(self.stage)
        order = rng.permutation(self.row_count)
        sources = np.resize(rng.permutation(len(real_rows)), self.row_count)[order]
        x = evaluator.x[real_rows[sources]]
        perturbed_indices = np.flatnonzero(order >= len(real_rows))
        if self.perturbed_inputs and len(perturbed_indices):
            self._perturb_rows(evaluator, x, sources, perturbed_indices, rng)
        count = self.holdout_row_count
        return SyntheticRows(x[:count], sources[:count]), SyntheticRows(x[count:], sources[count:])

    def _perturb_rows(
        self, evaluator: TableEvaluator, x: Floats, sources: Ints, indices: Ints, rng: np.random.Generator
    ) -> None:
        """In the rows `indices` of `x`, swap some values with a neighbor's, and move others toward it."""
        genome = Genome("", self.perturbed_inputs, (("scaling", "robust"),))
        feature_set = evaluator.get_features(genome, self.stage)
        fold = feature_set.fold
        inputs = np.array(self.perturbed_inputs)
        relevance = self.relevance[feature_set.encode.source]
        most_relevant = np.argsort(-relevance, kind="stable")[:_MAX_DISTANCE_FEATURES]
        distance_scales = np.sqrt(relevance[most_relevant], dtype=np.float32)
        points = fold.features[:, feature_set.feature_indices[most_relevant]] * distance_scales
        is_numeric = np.isin(inputs, fold.encode.source[fold.is_continuous])
        is_numeric &= [evaluator.schema.inputs[column].kind == "number" for column in inputs]
        for block in np.array_split(rng.permutation(indices), 1 + len(indices) // _BLOCK_SIZE):
            # The nearest row in a random fraction f of the rows is about the (1 / f)-th nearest of all.
            pool_fraction = np.exp(rng.uniform(*np.log(_NEIGHBOR_POOL_FRACTIONS)))
            pool_size = int(np.clip(len(points) * pool_fraction, *_NEIGHBOR_POOL_SIZES))
            pool = sample_indices(len(points), pool_size, rng)
            neighbors = pool[ReferenceSet(points[pool]).find_nearest(points[sources[block]], no_cancel)]
            neighbor_values = evaluator.x[np.ix_(fold.rows[neighbors], inputs)]
            elements = np.ix_(block, inputs)
            x[elements] = _mix_rows(x[elements], neighbor_values, is_numeric, rng)


def _mix_rows(values: Floats, neighbor_values: Floats, is_numeric: Bools, rng: np.random.Generator) -> Floats:
    per_row = (len(values), 1)
    step_sizes = _MAX_INTERPOLATION_STEP * rng.random(per_row)
    step_sizes[rng.random(per_row) >= _INTERPOLATION_PROBABILITY] = 0
    differences = neighbor_values - values
    steps = np.where(is_numeric & np.isfinite(differences), differences, 0.0) * step_sizes
    is_swapped = rng.random(values.shape, np.float32) < _MAX_SWAP_PROBABILITY * rng.random(per_row)
    return np.where(is_swapped, neighbor_values, values + steps)
