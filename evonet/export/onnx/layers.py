"""Each kind of layer as ONNX operators."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatchmethod

import numpy as np
from onnx import helper

from evonet.arrays import Floats
from evonet.export.onnx.features import FeatureLowering
from evonet.export.onnx.graph import Block, count_features, wrap_tensor
from evonet.export.options import MAX_SQUARE
from evonet.export.segments import tabulate_segments
from evonet.nets.layers import (
    EXP_LIMIT,
    LOG_FLOOR,
    Activation,
    Decode,
    Dense,
    Layer,
    PiecewiseLinearEmbedding,
    Radial,
    Softmax,
    WinnerTakeAll,
)
from evonet.nets.network import Network

_ACTIVATION_OPERATORS = {"tanh": "Tanh", "sine": "Sin", "relu": "Relu", "identity": "Identity"}


class LayerLowering(FeatureLowering):
    def lower_network(self, network: Network) -> str:
        """Return the outputs of `network`, [rows, outputs]."""
        return self.gather_features(self.lower_layers(network.layers, self.lower_features(network)))

    def lower_layers(self, layers: Sequence[Layer], x: list[Block]) -> list[Block]:
        for layer in layers:
            x = self.lower_layer(layer, x)
        return x

    @singledispatchmethod
    def lower_layer(self, layer: Layer, x: list[Block]) -> list[Block]:
        raise NotImplementedError(f"{type(layer).__name__} has no ONNX lowering")

    @lower_layer.register
    def _lower_embedding(self, layer: PiecewiseLinearEmbedding, x: list[Block]) -> list[Block]:
        source_count = len(layer.source)
        embedding_size = layer.values.shape[1]
        if not source_count:
            return x
        passed_through = np.delete(np.arange(count_features(x)), layer.source)
        blocks = []
        for block in x:
            if len(features := np.setdiff1d(block.features, layer.source)):
                tensor = self.gather_features([block], features, block.is_transposed)
                blocks.append(Block(tensor, np.searchsorted(passed_through, features), block.is_transposed))
        z = self.gather_features(x, layer.source, is_transposed=True)
        segments = tabulate_segments(layer)
        size = max(len(feature.knots) for feature in segments) + 1
        knots = np.array(
            [np.pad(f.knots, (0, size - len(f.knots)), constant_values=np.nan) for f in segments]
        )
        intercepts = np.array([np.resize(f.intercepts, (size, embedding_size)) for f in segments])
        slopes = np.array([np.resize(f.slopes, (size, embedding_size)) for f in segments])
        index = self.emit_search(knots, z)
        for dimension in range(embedding_size):
            slope = self.emit("GatherElements", slopes[..., dimension], index, axis=1)
            intercept = self.emit("GatherElements", intercepts[..., dimension], index, axis=1)
            features = len(passed_through) + np.arange(source_count) * embedding_size + dimension
            blocks.append(
                Block(self.emit("Add", intercept, self.emit("Mul", slope, z)), features, is_transposed=True)
            )
        return blocks

    @lower_layer.register
    def _lower_dense(self, layer: Dense, x: list[Block]) -> list[Block]:
        if not x:
            weights = np.zeros((1, len(layer.bias)))
            return wrap_tensor(
                self.emit("Gemm", self.emit_zero_column(), weights, layer.bias), len(layer.bias)
            )
        total = self.to_tensor(layer.bias)
        for is_transposed in True, False:
            if blocks := [block for block in x if block.is_transposed == is_transposed]:
                weights = np.concatenate([block.gain * layer.weights[block.features] for block in blocks])
                tensor = self.concat_blocks([replace(block, gain=1.0) for block in blocks], is_transposed)
                total = self.emit("Gemm", tensor, weights, total, transA=int(is_transposed))
        return wrap_tensor(total, len(layer.bias))

    @lower_layer.register
    def _lower_radial(self, layer: Radial, x: list[Block]) -> list[Block]:
        emit = self.emit
        centers = layer.centers.astype(float)
        if not x:
            return self.lower_layers([Dense(centers.T, np.zeros(len(centers)) + layer.bias)], x)
        points = emit("Mul", self.gather_features(x), layer.scale)
        if layer.power == 1:
            distances = emit("Sqrt", self._scan_squared_distances(points, centers))
        else:
            squared_norms = emit("ReduceSum", emit("Mul", points, points), [1])
            cross_terms = emit("Gemm", points, -2 * centers.T, np.square(centers).sum(axis=1))
            distances = emit("Add", cross_terms, squared_norms)
        z = emit("Mul", distances, -layer.sharpness)
        return wrap_tensor(emit("Add", z, layer.bias) if layer.bias.any() else z, len(centers))

    def _scan_squared_distances(self, points: str, centers: Floats) -> str:
        """Sum squared differences feature by feature: a square root would magnify a Gemm's rounding error."""
        total, value, center, difference, square, new_total = (
            self.reserve_tensor_name(f"scan_{name}")
            for name in ("total", "value", "center", "difference", "square", "new_total")
        )
        nodes = [
            helper.make_node("Sub", [value, center], [difference]),
            helper.make_node("Mul", [difference, difference], [square]),
            helper.make_node("Add", [total, square], [new_total]),
        ]
        shapes: dict[str, list[int | None]] = {
            total: [None, len(centers)],
            value: [None, 1],
            center: [len(centers)],
            new_total: [None, len(centers)],
        }
        *inputs, output = (
            helper.make_tensor_value_info(name, self.float_type, shape) for name, shape in shapes.items()
        )
        body = helper.make_graph(nodes, "distance", inputs, [output])
        zeros = self.emit("MatMul", self.emit_zero_column(), np.zeros((1, len(centers))))
        columns = self.emit("Unsqueeze", self.emit("Transpose", points), [2])
        return self.emit("Scan", zeros, columns, centers.T, body=body, num_scan_inputs=2)

    @lower_layer.register
    def _lower_activation(self, layer: Activation, x: list[Block]) -> list[Block]:
        emit = self.emit
        z = self.gather_features(x)
        match layer.name:
            case "exp":
                z = emit("Exp", emit("Min", z, EXP_LIMIT))
            case "log":
                z = emit("Log", emit("Max", z, LOG_FLOOR))
            case "square":
                z = emit("Mul", z, z)
                if self.is_single_precision:
                    z = emit("Min", z, MAX_SQUARE)
            case "logistic" | "silu" if self.is_single_precision:
                z = emit("Mul", z, emit("Sigmoid", z)) if layer.name == "silu" else emit("Sigmoid", z)
            case "logistic" | "silu":  # onnxruntime's Sigmoid is slow in double precision
                denominator = emit("Add", emit("Exp", emit("Neg", z)), 1.0)
                z = emit("Div", z if layer.name == "silu" else 1.0, denominator)
            case name:
                z = emit(_ACTIVATION_OPERATORS[name], z)
        return wrap_tensor(z, count_features(x))

    @lower_layer.register
    def _lower_softmax(self, layer: Softmax, x: list[Block]) -> list[Block]:
        return wrap_tensor(self.emit("Softmax", self.gather_features(x), axis=1), count_features(x))

    @lower_layer.register
    def _lower_winner_take_all(self, layer: WinnerTakeAll, x: list[Block]) -> list[Block]:
        emit = self.emit
        z = self.gather_features(x)
        best = emit("ArgMax", z, axis=1)
        if self.model.grid:
            distance = emit("Abs", emit("GatherElements", z, best, axis=1))
            is_novel = emit("Greater", distance, float(self.model.grid.novelty_threshold))
            self.output_tensors["unit"] = self.emit_float_cast(best)
            self.output_tensors["distance"] = distance
            self.output_tensors["novel"] = self.emit_float_cast(is_novel)
        one_hot = self.emit_float_cast(emit("Equal", best, np.arange(count_features(x))))
        return wrap_tensor(one_hot, count_features(x))

    @lower_layer.register
    def _lower_decode(self, layer: Decode, x: list[Block]) -> list[Block]:
        z = self.emit("Add", self.emit("Mul", self.gather_features(x), layer.scale), layer.shift)
        for operator, bound in ("Max", layer.low), ("Min", layer.high):
            if np.isfinite(bound).any():
                z = self.emit(operator, z, bound)
        return wrap_tensor(z, count_features(x))
