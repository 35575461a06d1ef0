"""A tabular model in ONNX: the weighted sum of its networks, the head, the decision and the outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from evonet.export.naming import reserve_name
from evonet.export.onnx.graph import wrap_tensor
from evonet.export.onnx.layers import LayerLowering
from evonet.export.outputs import get_output_specs
from evonet.model.decision import UNKNOWN_CLASS
from evonet.model.intervals import IntervalModel
from evonet.model.reduction import Reduction, get_reconstructed_features
from evonet.nets.network import Network


class GraphOutput(NamedTuple):
    name: str
    element_type: int
    row_shape: list[int]
    description: str


class TableLowering(LayerLowering):
    def lower_model(self) -> list[ValueInfoProto]:
        """Emit the whole model, and return the graph's outputs."""
        model = self.model
        if model.reduction:
            self._lower_reduction(model.networks[0], model.reduction)
        else:
            self._lower_predictions()
        outputs = [
            GraphOutput(spec.name, self.float_type, [len(spec.columns)], "; ".join(spec.descriptions))
            for spec in get_output_specs(model)
        ]
        if model.schema.classes:
            outputs.insert(0, GraphOutput("prediction", TensorProto.STRING, [1], "the predicted class"))
        return self.declare_outputs(outputs)

    def _lower_predictions(self) -> None:
        model = self.model
        emit = self.emit
        output_count = max(model.schema.output_count, 1)
        terms = []
        for network, weight in zip(model.networks, model.weights, strict=True):
            term = self.lower_network(network)
            # A vector, because onnxruntime folds a scalar into a matrix product in single precision.
            terms.append(term if weight == 1 else emit("Mul", term, np.full(output_count, float(weight))))
        total = terms[0] if len(terms) == 1 else emit("Sum", *terms)
        x = self.gather_features(self.lower_layers(model.head, wrap_tensor(total, output_count)))
        if model.exposure_input is not None:
            exposure = model.schema.inputs[model.exposure_input].name
            x = emit("Mul", x, emit("Where", self.emit_is_missing(exposure), 1.0, emit("Max", exposure, 0.0)))
        if model.schema.classes:
            self.lower_decision(x)
        else:
            self.output_tensors["prediction"] = x
        if model.intervals:
            self._lower_row_intervals(model.intervals, x)

    def _lower_row_intervals(self, intervals: IntervalModel, predictions: str) -> None:
        emit = self.emit
        target_count = self.model.schema.output_count
        widths = self.gather_features(
            self.lower_layers([intervals.offsets], wrap_tensor(predictions, target_count))
        )
        if intervals.spread:
            widths = emit("Mul", widths, self.lower_network(intervals.spread))
        for side, (name, operator) in enumerate([("lower", "Sub"), ("upper", "Add")]):
            bound = emit(
                operator, predictions, emit("Gather", widths, 2 * np.arange(target_count) + side, axis=1)
            )
            self.output_tensors[name] = emit("Min", emit("Max", bound, intervals.low), intervals.high)

    def _lower_reduction(self, network: Network, reduction: Reduction) -> None:
        emit = self.emit
        features = self.lower_features(network)
        components = self.lower_layers(network.layers[: reduction.encoder_layer_count], features)
        outputs = self.lower_layers(network.layers[reduction.encoder_layer_count :], components)
        indices = get_reconstructed_features(network.encode)
        residuals = emit("Sub", self.gather_features(features, indices), self.gather_features(outputs))
        residuals = emit("Where", self.emit_missing_mask(network.encode.source[indices]), 0.0, residuals)
        squares = emit("Mul", residuals, residuals)
        scores = emit("ReduceMean", emit("Mul", squares, np.square(reduction.residual_scales)), axes=[1])
        self.output_tensors["components"] = self.gather_features(components)
        self.output_tensors["reconstruction_error"] = emit("ReduceMean", squares, axes=[1])
        self.output_tensors["novel"] = self.emit_float_cast(
            emit("Greater", scores, float(reduction.novelty_threshold))
        )

    def declare_outputs(self, outputs: Sequence[GraphOutput]) -> list[ValueInfoProto]:
        row_dimension = "rows" if self.model.schema.inputs else 1
        infos = []
        for output in outputs:
            name = reserve_name(output.name, self.used_names)
            self.nodes.append(helper.make_node("Identity", [self.output_tensors[output.name]], [name]))
            shape = [row_dimension, *output.row_shape]
            infos.append(helper.make_tensor_value_info(name, output.element_type, shape, output.description))
        return infos

    def lower_decision(self, x: str) -> None:
        """Fill `output_tensors` from the class probabilities `x`."""
        emit = self.emit
        decision = self.model.decision
        classes = self.model.schema.classes
        scores = emit("MatMul", x, -np.array(decision.costs, float)) if decision.costs else x
        best = emit("ArgMax", scores, axis=1)
        if decision.can_abstain:
            confidence = emit("GatherElements", x, best, axis=1)
            is_best = emit("Equal", best, np.arange(len(classes)))
            runner_up = emit("ReduceMax", emit("Where", is_best, 0.0, x), axes=[1])
            is_accepted = emit(
                "And",
                emit("GreaterOrEqual", confidence, float(decision.accept)),
                emit("LessOrEqual", runner_up, float(decision.reject)),
            )
            best = emit("Where", is_accepted, best, UNKNOWN_CLASS)
            self.output_tensors["confidence"] = confidence
        self.output_tensors["probabilities"] = x
        # UNKNOWN_CLASS indexes from the end. Unlike LabelEncoder, Gather is in every build of the runtime.
        self.output_tensors["prediction"] = emit("Gather", np.array([*classes, ""], object), best)
