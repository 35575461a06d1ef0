"""PMML's output fields: the decision, the exposure, the intervals and the reconstruction."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from evonet.export.naming import reserve_name
from evonet.export.outputs import get_output_specs
from evonet.export.pmml.elements import (
    Operand,
    apply,
    make_element,
    make_interval,
    make_numeric_field,
    make_string_field,
    reduce_operands,
    to_expression,
)
from evonet.export.pmml.layers import LayerLowering, make_curves
from evonet.export.pmml.neurons import Node
from evonet.model.decision import UNKNOWN_CLASS
from evonet.model.intervals import IntervalModel
from evonet.model.model import Model
from evonet.model.reduction import Reduction, get_reconstructed_features


class OutputLowering:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = model.schema.classes
        self.used_names = set(model.schema.input_names)
        # A NeuralNetwork needs a target, so that of a reduction is its reconstruction error.
        targets = ["error"] if model.reduction else [target.name for target in model.schema.targets]
        self.target_names = [reserve_name(name, self.used_names) for name in targets]
        self.output_names = {
            spec.name: [reserve_name(column, self.used_names) for column in spec.columns]
            for spec in get_output_specs(model)
        }
        self.graph = LayerLowering(model.schema, self.used_names)

    def lower_model(self) -> tuple[list[Node], list[Element]]:
        """Return the output neurons, and the output fields."""
        model = self.model
        graph = self.graph
        if model.reduction:
            return self._lower_reduction(model.reduction)
        members = [graph.lower_network(network) for network in model.networks]
        x = members[0]
        if model.weights != (1.0,):
            by_output = zip(*members, strict=True)
            x = graph.add_layer([(0, list(zip(nodes, model.weights, strict=True))) for nodes in by_output])
        nodes = graph.to_output_layer(graph.lower_layers(model.head, x))
        if self.classes:
            probabilities = self.build_probability_fields(self.output_names["probabilities"])
            return nodes, probabilities + self._build_decision_fields(self.output_names)
        intervals = self._build_interval_fields(model.intervals) if model.intervals else []
        return nodes, self._build_prediction_fields() + intervals

    def _build_prediction_fields(self) -> list[Element]:
        fields = []
        for name, target in zip(self.output_names["prediction"], self.target_names, strict=True):
            attributes = {"feature": "predictedValue", "targetField": target}
            if self.model.exposure_input is None:
                fields.append(make_numeric_field("OutputField", name=name, **attributes))
                continue
            value = self.model.schema.inputs[self.model.exposure_input].name
            exposure = self.graph.add_field(apply("if", apply("isMissing", value), 1, apply("max", value, 0)))
            rate = reserve_name("rate", self.used_names)
            fields.append(make_numeric_field("OutputField", name=rate, isFinalResult="false", **attributes))
            fields.append(_make_computed_output(name, apply("*", rate, exposure), targetField=target))
        return fields

    def _build_interval_fields(self, intervals: IntervalModel) -> list[Element]:
        predictions = self.output_names["prediction"]
        widths = make_curves(intervals.offsets, predictions)
        if intervals.spread:
            spreads = map(self.graph.to_field, self.graph.lower_network(intervals.spread))
            widths = [apply("*", width, spread) for width, spread in zip(widths, spreads, strict=True)]
        fields = []
        for side, (name, operator) in enumerate([("lower", "-"), ("upper", "+")]):
            for i, prediction in enumerate(predictions):
                bound = apply(operator, prediction, widths[2 * i + side])
                for function, limit in ("max", intervals.low[i]), ("min", intervals.high[i]):
                    bound = apply(function, bound, limit) if np.isfinite(limit) else bound
                fields.append(
                    _make_computed_output(self.output_names[name][i], bound, targetField=self.target_names[i])
                )
        return fields

    def _lower_reduction(self, reduction: Reduction) -> tuple[list[Node], list[Element]]:
        graph = self.graph
        (network,) = self.model.networks
        features = graph.lower_layers([network.encode], [])
        components = graph.lower_layers(network.layers[: reduction.encoder_layer_count], features)
        outputs = graph.lower_layers(network.layers[reduction.encoder_layer_count :], components)
        squares = []
        for index, output in zip(get_reconstructed_features(network.encode), outputs, strict=True):
            is_missing = apply("isMissing", self.model.schema.inputs[network.encode.source[index]].name)
            residual = apply("-", graph.to_field(features[index]), graph.to_field(output))
            squares.append(graph.add_field(apply("if", is_missing, 0, apply("pow", residual, 2))))
        terms = zip(squares, reduction.residual_scales, strict=True)
        score = reduce_operands(
            "sum", [apply("*", square, scale**2 / len(squares)) for square, scale in terms]
        )
        novel = graph.add_field(apply("if", apply("greaterThan", score, reduction.novelty_threshold), 1, 0))
        pairs = zip(self.output_names["components"], components, strict=True)
        fields = [_make_computed_output(name, graph.to_field(node)) for name, node in pairs]
        (error_name,) = self.output_names["reconstruction_error"]
        fields.append(make_numeric_field("OutputField", name=error_name, feature="predictedValue"))
        fields.append(_make_computed_output(self.output_names["novel"][0], novel))
        return graph.add_layer([(0, [(square, 1 / len(squares)) for square in squares])]), fields

    def build_probability_fields(self, names: Sequence[str]) -> list[Element]:
        return [
            make_numeric_field("OutputField", name=name, feature="probability", value=label)
            for name, label in zip(names, self.classes, strict=True)
        ]

    def _build_decision_fields(self, names: dict[str, list[str]]) -> list[Element]:
        """Compute the label explicitly, even without costs, because evaluators break ties differently."""
        decision = self.model.decision
        probabilities = names["probabilities"]
        fields = []

        def add_intermediate(name: str, formula: Operand) -> str:
            name = reserve_name(name, self.used_names)
            fields.append(_make_computed_output(name, formula, isFinalResult="false"))
            return name

        scores = list(probabilities)
        for i, costs in enumerate(zip(*decision.costs, strict=True)):
            terms = [apply("*", p, -cost) for p, cost in zip(probabilities, costs, strict=True)]
            scores[i] = add_intermediate(f"merit_{i}", reduce_operands("sum", terms))
        best = add_intermediate("best_class", _select_by_argmax(scores, range(len(scores))))
        if decision.can_abstain:
            confidence = names["confidence"][0]
            fields.append(_make_computed_output(confidence, _select_by_argmax(scores, probabilities)))
            others = [apply("if", apply("equal", best, i), 0, p) for i, p in enumerate(probabilities)]
            is_accepted = apply(
                "and",
                apply("greaterOrEqual", confidence, decision.accept),
                apply("lessOrEqual", reduce_operands("max", others), decision.reject),
            )
            best = add_intermediate("accepted_class", apply("if", is_accepted, best, UNKNOWN_CLASS))
        # Labels go in attributes: some evaluators trim or split the text of a Constant.
        bins = [
            make_element("DiscretizeBin", make_interval(i, i), binValue=label)
            for i, label in enumerate(self.classes)
        ]
        label = make_element("Discretize", *bins, field=best, dataType="string")
        name = reserve_name("prediction", self.used_names)
        return [*fields, make_string_field("OutputField", label, name=name, feature="transformedValue")]


def _select_by_argmax(scores: Sequence[str], values: Sequence[Operand]) -> Element:
    """Select the value with the first maximal score. Bisection keeps the XML shallow for many classes."""
    if len(scores) == 1:
        return to_expression(values[0])
    middle = len(scores) // 2
    return apply(
        "if",
        apply(
            "greaterOrEqual", reduce_operands("max", scores[:middle]), reduce_operands("max", scores[middle:])
        ),
        _select_by_argmax(scores[:middle], values[:middle]),
        _select_by_argmax(scores[middle:], values[middle:]),
    )


def _make_computed_output(name: str, formula: Operand, **attributes: str) -> Element:
    expression = to_expression(formula)
    return make_numeric_field("OutputField", expression, name=name, feature="transformedValue", **attributes)
