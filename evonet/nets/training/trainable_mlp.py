"""An MLP during training: its flat parameter vector, its gradient, and its conversion to layers."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.kernels.backprop import backpropagate, compute_effective_weights
from evonet.nets.kernels.vector import CACHE_LINE_BYTES, ROW_MULTIPLE, round_up
from evonet.nets.kernels.workspace import TrainingArrays, Workspace
from evonet.nets.layers import Activation, Dense, Layer, PiecewiseLinearEmbedding, Softmax
from evonet.nets.lookups import Lookup
from evonet.nets.preprocessing.knots import Knots
from evonet.nets.training.architecture import HIDDEN_ACTIVATIONS, Architecture
from evonet.nets.training.data import TrainingData
from evonet.nets.training.entity_embedding import build_entity_lookups, build_entity_table
from evonet.nets.training.loss import LossKind
from evonet.nets.training.monotonic import (
    MONOTONIC_SUBSTITUTES,
    assign_unit_directions,
    compute_weight_bounds,
)

FULL_BATCH_BLOCK_SIZE = 256  # rows in each pass of a full-batch gradient
_WEIGHT_GAIN = 1.3  # of the initial weights' deviation, over 1 / sqrt(fan-in)
_EXP_WEIGHT_GAIN = 0.3  # a further factor before an `exp` activation
_BIAS_DEVIATION = 0.7
_BIAS_LR_SCALE = 0.3
_INPUT_SCALE_LR_SCALE = 2
_BIAS_SAMPLE_SIZE = 20_000  # rows that the initial output bias is fitted on
_CONSTRAINED_WEIGHT_GAIN = 0.5  # initial weights of one sign add up instead of canceling


class TrainableMlp:
    """An optimizer updates `parameters`, using `lr_scales` (0 for padding) and `decay_mask`.

    With monotonic constraints it keeps them within `bounds` [2, parameters]. These vectors have the
    layout that `kernels/workspace.py` describes. The entity embeddings are in the workspace.
    """

    def __init__(
        self,
        data: TrainingData,
        architecture: Architecture,
        rng: np.random.Generator,
        batch_size: int = FULL_BATCH_BLOCK_SIZE,
    ) -> None:
        self.data = data
        self.loss = architecture.loss or data.loss
        if self.loss.has_log_link:
            architecture = replace(architecture, output_activation="exp")
        if data.feature_directions is not None:
            activations = tuple(MONOTONIC_SUBSTITUTES.get(name, name) for name in architecture.activations)
            architecture = replace(architecture, activations=activations)
        self.architecture = architecture
        self._entity_keys = data.entity_keys if architecture.entity_embedding_size else ()
        self.block_size = round_up(batch_size, ROW_MULTIPLE)
        self._embedded = (
            np.flatnonzero(data.is_continuous) if architecture.embedding_size else np.empty(0, int)
        )
        self._knots = (
            data.get_knots(architecture.knot_count) if len(self._embedded) else Knots((), data.x[:, :0])
        )
        self._embedding_width = len(self._embedded) * architecture.embedding_size
        self._entity_width = len(self._entity_keys) * architecture.entity_embedding_size
        input_size = data.x.shape[1] - len(self._embedded) + self._entity_width + self._embedding_width
        self.layer_sizes = [input_size, *architecture.hidden_sizes, data.y.shape[1]]
        self.workspace = self._allocate_workspace(rng)
        self.arrays = self._build_arrays()
        self.parameters = _allocate_aligned(len(self.workspace.effective))
        self.lr_scales = _allocate_aligned(len(self.parameters))
        self.decay_mask = _allocate_aligned(len(self.parameters))
        self._initialize_dense_layers(rng)
        if len(self._embedded):
            self._initialize_embedding(rng)
        self.bounds = (
            None if data.feature_directions is None else self._apply_constraints(data.feature_directions)
        )

    def get_weights(self, vector: Floats, layer: int) -> Floats:
        """Return a view [inputs, outputs] of `layer` in `vector`, which has the parameters' layout."""
        return self._get_layer_block(vector, layer)[: self.layer_sizes[layer]]

    def get_bias(self, vector: Floats, layer: int) -> Floats:
        bias: Floats = self._get_layer_block(vector, layer)[-1]
        return bias

    def get_input_scales(self, vector: Floats) -> Floats:
        return vector[self.workspace.offsets[-2] :][: self.layer_sizes[0]]

    def compute_loss(self) -> float:
        """Return the mean loss over all rows."""
        rows = np.arange(len(self.arrays.x))
        no_gradient = np.empty(0, np.float32)
        return sum(
            backpropagate(self.workspace, self.parameters, self.arrays, block, 1 / len(rows), 0, no_gradient)
            for block in self._start_pass(rows)
        )

    def compute_gradient(self, rows: Ints | None = None) -> tuple[float, Floats]:
        """Return the mean loss over `rows` (by default all), and its gradient by `parameters`."""
        if rows is None:
            rows = np.arange(len(self.arrays.x))
        loss = 0.0
        gradient = np.zeros(len(self.parameters))
        block_gradient = np.empty_like(self.parameters)
        for block in self._start_pass(rows):
            loss += backpropagate(
                self.workspace, self.parameters, self.arrays, block, 1 / len(rows), 0, block_gradient
            )
            gradient += block_gradient
        return loss, gradient

    def build_layers(self) -> tuple[Layer, ...]:
        """Return a copy of the current parameters as layers."""
        compute_effective_weights(self.workspace, self.parameters)
        effective = self.workspace.effective
        architecture = self.architecture
        layers: list[Layer] = [self._build_embedding_layer(effective)] if len(self._embedded) else []
        for layer, activation in enumerate((*architecture.activations, architecture.output_activation)):
            weights = self.get_weights(effective, layer)
            weights = weights[self._get_input_order()] if layer == 0 else weights.copy()
            layers.append(Dense(weights, self.get_bias(effective, layer).copy()))
            if layer < len(architecture.hidden_sizes) or activation != "identity":
                layers.append(Activation(activation))
        if self.loss.kind == LossKind.CROSS_ENTROPY:
            layers.append(Softmax())
        return tuple(layers)

    def build_lookups(self) -> tuple[Lookup, ...]:
        """Return a copy of the entity embeddings. The layers read their outputs after the data's features."""
        return build_entity_lookups(self._entity_keys, self.workspace.entities)

    def _start_pass(self, rows: Ints) -> list[Ints]:
        """Update the effective weights, and split `rows` into blocks that fit the workspace."""
        self.data.raise_if_cancelled()
        compute_effective_weights(self.workspace, self.parameters)
        return [rows[start : start + self.block_size] for start in range(0, len(rows), self.block_size)]

    def _get_input_order(self) -> Ints:
        """Map the layer's order of embedding outputs (by feature) to the kernel's (by component)."""
        order = np.arange(self.layer_sizes[0])
        if len(self._embedded):
            tail = order[-self._embedding_width :]
            tail[:] = tail.reshape(self.architecture.embedding_size, -1).T.ravel()
        return order

    def _get_embedding_table(self, vector: Floats) -> Floats:
        shape = (self.architecture.knot_count, self.architecture.embedding_size, len(self._embedded))
        return vector[self.workspace.offsets[-1] :].reshape(shape)

    def _get_layer_block(self, vector: Floats, layer: int) -> Floats:
        offsets = self.workspace.offsets
        block = vector[offsets[layer] : offsets[layer + 1]].reshape(-1, self.workspace.widths[layer + 1])
        return block[:, : self.layer_sizes[layer + 1]]

    def _build_embedding_layer(self, effective: Floats) -> PiecewiseLinearEmbedding:
        points = self._knots.points
        table = self._get_embedding_table(effective)
        values = np.concatenate([table[: len(knots), :, feature] for feature, knots in enumerate(points)])
        return PiecewiseLinearEmbedding(self._embedded, self._knots.starts, np.concatenate(points), values)

    def _build_arrays(self) -> TrainingArrays:
        x = self.data.x
        if len(self._embedded):
            others = np.delete(x, self._embedded, axis=1)
            x = np.hstack([others, self._knots.positions]) if others.size else self._knots.positions
        arrays = (x, self.data.y, self.data.sample_weights)
        return TrainingArrays(*(np.require(array, np.float32, ["C", "W"]) for array in arrays))

    def _allocate_workspace(self, rng: np.random.Generator) -> Workspace:
        architecture = self.architecture
        widths = np.array([round_up(max(size, 1)) for size in self.layer_sizes])
        offsets = np.cumsum([0, *((widths[:-1] + 1) * widths[1:]), widths[0]])
        max_width = int(widths.max())
        buffer_size = self.block_size * max_width
        activations = (*architecture.activations, architecture.output_activation)
        loss_parameters = self.loss.power if self.loss.kind == LossKind.TWEEDIE else self.loss.quantiles
        return Workspace(
            widths=widths,
            activations=np.array([HIDDEN_ACTIVATIONS.index(name) for name in activations]),
            offsets=offsets,
            embedded_count=len(self._embedded),
            embedding_size=architecture.embedding_size,
            entities=build_entity_table(
                self._entity_keys, architecture.entity_embedding_size, len(self.data.x), self.block_size, rng
            ),
            loss=int(self.loss.kind),
            loss_parameters=np.full(self.layer_sizes[-1], loss_parameters, np.float32),
            effective=_allocate_aligned(offsets[-1] + architecture.knot_count * self._embedding_width),
            values=_allocate_aligned(len(widths) * buffer_size).reshape(len(widths), -1),
            deltas=_allocate_aligned(len(widths) * buffer_size).reshape(len(widths), -1),
            scratch=_allocate_aligned(int((widths[:-1] * widths[1:]).max()) + buffer_size),
            zeros=np.zeros(max_width, np.float32),
            ones=np.ones(1, np.float32),
            dropout_masks=np.empty(0, np.float32),
        )

    def _initialize_dense_layers(self, rng: np.random.Generator) -> None:
        """Draw the hidden layers. The output layer's weights are zero, so training starts at the baseline."""
        output_layer = len(self.architecture.hidden_sizes)
        for layer in range(output_layer + 1):
            weights = self.get_weights(self.parameters, layer)
            fan_in_scale = max(self.layer_sizes[layer], 1) ** -0.5
            if layer < output_layer:
                deviation = _WEIGHT_GAIN * fan_in_scale
                if self.architecture.activations[layer] == "exp":
                    deviation *= _EXP_WEIGHT_GAIN
                weights[:] = deviation * rng.standard_normal(weights.shape, np.float32)
                self.get_bias(self.parameters, layer)[:] = _BIAS_DEVIATION * rng.standard_normal(
                    weights.shape[1]
                )
            self.get_weights(self.lr_scales, layer)[:] = fan_in_scale
            self.get_weights(self.decay_mask, layer)[:] = 1
            self.get_bias(self.lr_scales, layer)[:] = _BIAS_LR_SCALE
        output_bias = self.get_bias(self.parameters, output_layer)
        if self.loss.kind == LossKind.CROSS_ENTROPY:
            output_bias[:] = np.log(self.data.target_mean + 1e-4)
        elif self.loss.kind != LossKind.SQUARED:
            rows = slice(None, None, 1 + len(self.data.y) // _BIAS_SAMPLE_SIZE)
            constant = self.loss.fit_constant(self.data.y[rows], self.data.sample_weights[rows] + 1e-9)
            output_bias[:] = np.log(constant + 1e-4) if self.loss.has_log_link else constant
        self.get_input_scales(self.parameters)[:] = 1
        self.get_input_scales(self.lr_scales)[:] = _INPUT_SCALE_LR_SCALE
        self.get_input_scales(self.decay_mask)[:] = 1

    def _initialize_embedding(self, rng: np.random.Generator) -> None:
        """Start component 0 as a mix of the feature and its rank, and the others as random walks."""
        segment_lengths = np.zeros((self.architecture.knot_count, len(self._embedded)), np.float32)
        for feature, knots in enumerate(self._knots.points):
            segment_lengths[1 : len(knots), feature] = knots[1:] - knots[:-1]
        is_used = segment_lengths > 0
        rank_increments = is_used / is_used.sum(axis=0)
        step_deviations = np.sqrt(rank_increments)[:, None]
        increments = self._get_embedding_table(self.parameters)
        increments[:] = step_deviations * rng.standard_normal(increments.shape)
        increments[:, 0] = 0.3 * segment_lengths + 2 * rank_increments
        self._get_embedding_table(self.lr_scales)[:] = self.architecture.embedding_lr_scale * step_deviations
        self._get_embedding_table(self.decay_mask)[:] = 1

    def _apply_constraints(self, feature_directions: Ints) -> Floats:
        """Return the bounds that make the outputs monotonic, and move the parameters inside them."""
        bounds = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), len(self.parameters), axis=1)
        lower, upper = bounds
        embedded_directions = feature_directions[self._embedded]
        input_directions = np.concatenate(
            [
                np.delete(feature_directions, self._embedded),
                np.zeros(self._entity_width, int),
                np.tile(embedded_directions, self.architecture.embedding_size),
            ]
        )
        directions = assign_unit_directions(input_directions, self.layer_sizes, self.data.is_classification)
        for layer, (sources, targets) in enumerate(pairwise(directions)):
            self.get_weights(lower, layer)[:], self.get_weights(upper, layer)[:] = compute_weight_bounds(
                sources, targets
            )
            self.get_weights(self.parameters, layer)[sources != 0] *= _CONSTRAINED_WEIGHT_GAIN
        self.get_input_scales(lower)[input_directions != 0] = 0
        self._get_embedding_table(lower)[:, :, embedded_directions != 0] = 0
        is_outside = (self.parameters < lower) | (self.parameters > upper)
        self.parameters[:] = np.clip(np.where(is_outside, -self.parameters, self.parameters), lower, upper)
        return bounds


def _allocate_aligned(size: int) -> Floats:
    """Return float32 zeros that start on a cache line: a vector that straddles two loads at half speed."""
    buffer = np.zeros(size + CACHE_LINE_BYTES // 4, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // 4
    return buffer[start : start + size]
