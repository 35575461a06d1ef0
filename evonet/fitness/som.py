"""The evaluator for self-organizing maps. It scores grid shapes, and fits the map that is saved."""

import time
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.dataset import Dataset, Split
from evonet.fitness.row_budget import MAX_FIT_ELEMENTS
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import CancelCallback
from evonet.nets.clustering import count_memorized_rows
from evonet.nets.families import kohonen
from evonet.nets.families.base import CostEstimate
from evonet.nets.families.kohonen import GridShape, KohonenMap, Schedule
from evonet.nets.families.kohonen_privacy import MIN_ROWS_PER_NODE, move_nodes_off_rows
from evonet.nets.layers import Dense, Encode, Radial, WinnerTakeAll
from evonet.nets.network import Network
from evonet.nets.preprocessing.encoding import MAX_LEVELS, Scaling, encode_features, fit_encoding
from evonet.nets.sampling import sample_indices
from evonet.random_streams import Stream, make_rng

SOM_FAMILY = "som"
# loss = quantization error * (1 + TOPOGRAPHIC_ERROR_WEIGHT * topographic error)
TOPOGRAPHIC_ERROR_WEIGHT = 0.25
_MAX_VALIDATION_ROWS = 5000
_MAX_ERROR_ROWS = 20_000  # on which the saved map's errors are measured
_LABEL_PSEUDO_COUNT = 2.0  # the weight, in rows, of the neighboring nodes' labels


def make_som_genome(grid_shape: GridShape, input_count: int) -> Genome:
    return Genome(
        SOM_FAMILY, tuple(range(input_count)), (("columns", grid_shape[1]), ("rows", grid_shape[0]))
    )


def get_grid_shape(genome: Genome) -> GridShape:
    return genome.values["rows"], genome.values["columns"]


@dataclass(frozen=True, eq=False)
class FittedSom:
    network: Network
    som: KohonenMap
    outputs: Floats  # [nodes, outputs]
    rows: Ints  # the training rows
    best_matching_units: Ints  # [rows]
    distances: Floats  # [rows]
    errors: tuple[float, float]  # quantization and topographic, on the training rows


@dataclass(frozen=True, eq=False)
class SomEvaluator:
    dataset: Dataset
    split: Split
    schedule: Schedule
    scaling: Scaling
    lvq: bool
    seed: int
    include_rows: bool = False  # whether a node may lie on a training row

    @property
    def feature_count(self) -> int:
        """The approximate number of encoded features."""
        return sum(min(len(column.levels), MAX_LEVELS) or 1 for column in self.dataset.schema.inputs)

    @property
    def pass_count(self) -> int:
        """The number of passes over the rows in one fit."""
        return self.schedule.tuning_epochs + 3 + (kohonen.LVQ_EPOCHS if self.lvq else 0)

    def get_weights(self, rows: Ints) -> Floats:
        weights = np.ones(len(rows)) if self.dataset.weights is None else self.dataset.weights[rows]
        return np.asarray(weights / weights.mean(), np.float32)

    def get_labels(self, rows: Ints) -> Floats:
        """Return one-hot classes or the numeric label, as [rows, outputs]."""
        y = self.dataset.y[rows]
        classes = self.dataset.schema.classes
        return np.eye(len(classes))[y[:, 0].astype(int)] if classes else y

    def subsample_rows(self, rows: Ints, max_count: int) -> Ints:
        return rows[np.sort(sample_indices(len(rows), max_count, make_rng(self.seed, Stream.SOM_ROWS)))]

    def encode_features(self, rows: Ints, encode: Encode | None = None) -> tuple[Floats, Encode]:
        """Return the features of `rows` and the encoding, which by default is fitted on them."""
        encode = encode or fit_encoding(self.dataset.x, rows, self.dataset.schema.inputs, self.scaling)[0]
        return encode_features(encode, self.dataset.x, rows), encode

    def estimate(self, genome: Genome) -> CostEstimate:
        node_count = int(np.prod(get_grid_shape(genome)))
        row_count = min(len(self.split.final), kohonen.TUNING_ROWS_PER_NODE * node_count)
        row_cost = node_count * (3e-10 + 2e-11 * self.feature_count) + 5e-9 * self.feature_count
        cost = self.pass_count * row_count * row_cost + 3e-3
        return CostEstimate(cost, node_count * self.feature_count, row_cost)

    def evaluate(self, trial: Trial, raise_if_cancelled: CancelCallback) -> TrialResult:
        """The losses are the validation quantization error, without and with the topographic term."""
        start_time = time.perf_counter()
        train_rows, validation_rows = self.split.folds[-1]
        shape = get_grid_shape(trial.genome)
        max_rows = min(
            kohonen.TUNING_ROWS_PER_NODE * shape[0] * shape[1], MAX_FIT_ELEMENTS // self.feature_count
        )
        rows = self.subsample_rows(train_rows, max_rows)
        x, encode = self.encode_features(rows)
        rng = trial.genome.make_rng(self.seed)
        som = kohonen.fit_map(x, self.get_weights(rows), shape, self.schedule, rng, raise_if_cancelled)
        if not self.include_rows:
            som = move_nodes_off_rows(som, x, raise_if_cancelled)
        validation_rows = self.subsample_rows(validation_rows, _MAX_VALIDATION_ROWS)
        quantization_error, topographic_error = som.compute_errors(
            self.encode_features(validation_rows, encode)[0],
            self.get_weights(validation_rows),
            raise_if_cancelled,
        )
        estimate = self.estimate(trial.genome)
        return TrialResult(
            trial.number,
            trial.genome,
            "complete",
            (quantization_error, quantization_error * (1 + TOPOGRAPHIC_ERROR_WEIGHT * topographic_error)),
            description=f"Map of {shape[0]} by {shape[1]} units",
            parameters=estimate.parameter_count,
            cost=estimate.cost,
            seconds=time.perf_counter() - start_time,
        )

    def fit(self, genome: Genome, rows: Ints, raise_if_cancelled: CancelCallback) -> FittedSom:
        rows = self.subsample_rows(rows, MAX_FIT_ELEMENTS // self.feature_count)
        shape = get_grid_shape(genome)
        x, encode = self.encode_features(rows)
        weights = self.get_weights(rows)
        y = self.get_labels(rows)
        som = kohonen.fit_map(
            x, weights, shape, self.schedule, genome.make_rng(self.seed), raise_if_cancelled
        )
        if self.lvq:
            som = kohonen.refine_with_lvq(som, x, y, weights, raise_if_cancelled)
        if not self.include_rows:
            som = move_nodes_off_rows(som, x, raise_if_cancelled)
        nodes = som.find_best_matching_units(x, raise_if_cancelled)
        is_sparse = np.bincount(nodes, minlength=len(som.centers)) < MIN_ROWS_PER_NODE
        outputs: Floats = np.arange(len(som.centers), dtype=float)[:, None]
        if y.shape[1]:  # counter-propagation
            outputs = kohonen.compute_node_means(shape, nodes, y, weights, pseudo_count=_LABEL_PSEUDO_COUNT)
            if not self.dataset.schema.classes:
                means = kohonen.compute_node_means(shape, nodes, y, weights, pseudo_count=1e-9)
                outputs = means if self.include_rows else np.where(is_sparse[:, None], outputs, means)
        layers = (
            Radial(np.ones(x.shape[1], np.float32), som.centers, np.ones(1), 1),
            WinnerTakeAll(),
            Dense(outputs, np.zeros(outputs.shape[1])),
        )
        # A node that equals several identical rows is their mean, and singles out none of them.
        is_in_sparse_node = is_sparse[nodes]
        memorized_row_count = count_memorized_rows(
            som.centers, x[is_in_sparse_node], nodes[is_in_sparse_node]
        )
        network = Network(SOM_FAMILY, encode, layers, memorized_row_count)
        sample = sample_indices(len(x), _MAX_ERROR_ROWS, genome.make_rng(self.seed, Stream.SOM_ERROR_ROWS))
        errors = som.compute_errors(x[sample], weights[sample], raise_if_cancelled)
        return FittedSom(network, som, outputs, rows, nodes, som.compute_distances(x, nodes), errors)


@dataclass(frozen=True, eq=False)
class FitSomTask:
    genome: Genome
    rows: Ints

    def __call__(self, evaluator: SomEvaluator, raise_if_cancelled: CancelCallback) -> FittedSom:
        return evaluator.fit(self.genome, self.rows, raise_if_cancelled)
