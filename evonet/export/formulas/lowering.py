"""Lowers a tabular model to one formula for each column of `evonet predict`."""

import numpy as np

from evonet.export.formulas.expressions import Expression, TakeLabel, Variable, VectorFunction, call
from evonet.export.formulas.layers import LayerLowering, clip_to_bounds, flag_excess
from evonet.export.outputs import get_output_specs
from evonet.model.intervals import IntervalModel
from evonet.model.reduction import Reduction, get_reconstructed_features
from evonet.nets.layers import (
    Dense,
)
from evonet.nets.network import Network


class FormulaLowering(LayerLowering):
    def lower_model(self) -> dict[str, Expression]:
        """Return the formula of each output column, in order."""
        model = self.model
        columns: dict[str, Expression] = {}
        if model.reduction:
            self._lower_reduction(model.networks[0], model.reduction)
        else:
            predictions = self._lower_predictions()
            self.outputs["prediction"] = predictions
            if model.schema.classes:
                columns["prediction"] = self.lower_decision(predictions)
            if model.intervals:
                self._lower_intervals(model.intervals, predictions)
        for spec in get_output_specs(model):
            columns |= zip(spec.columns, self.outputs[spec.name], strict=True)
        return columns

    def _lower_predictions(self) -> list[Variable]:
        model = self.model
        members = [self.define_all("output", self.lower_network(network)) for network in model.networks]
        self.network_index += 1
        x: list[Expression] = list(members[0])
        if model.weights != (1.0,):
            weights = [float(weight) for weight in model.weights]
            by_output = zip(*members, strict=True)
            x = [
                self.reduce("add", [v * w for v, w in zip(terms, weights, strict=True)])
                for terms in by_output
            ]
        x = self.lower_layers(model.head, x)
        if model.exposure_input is not None:
            value = self.inputs[model.exposure_input]
            exposure = self.define(
                "exposure", call("if", call("is_missing", value), 1.0, call("max", value, 0.0))
            )
            x = [exposure * rate for rate in x]
        return self.define_all("output", x)

    def _lower_reduction(self, network: Network, reduction: Reduction) -> None:
        features = self.define_all("feature", self.lower_features(network))
        encoder_layers = network.layers[: reduction.encoder_layer_count]
        components = self.define_all("component", self.lower_layers(encoder_layers, list(features)))
        reconstructions = self.lower_layers(network.layers[len(encoder_layers) :], list(components))
        pairs = zip(get_reconstructed_features(network.encode), reconstructions, strict=True)
        residuals = self.define_all(
            "residual",
            [
                call("if", self.build_missing_test(network.encode.source[i]), 0.0, features[i] - value)
                for i, value in pairs
            ],
        )
        squares = self.define_vector("square", [residual * residual for residual in residuals])
        weights = np.full(len(residuals), 1 / len(residuals))
        score = VectorFunction("dot", squares, weights * np.square(reduction.residual_scales))
        self.outputs["components"] = components
        self.outputs["reconstruction_error"] = [VectorFunction("dot", squares, weights)]
        self.outputs["novel"] = [flag_excess(score, reduction.novelty_threshold)]

    def lower_network(self, network: Network) -> list[Expression]:
        self.network_index += 1
        return self.lower_layers(network.layers, self.lower_features(network))

    def lower_decision(self, probabilities: list[Variable]) -> TakeLabel:
        decision = self.model.decision
        classes = self.model.schema.classes
        scores = probabilities
        if decision.costs:
            negated_costs = Dense(-np.array(decision.costs, float), np.zeros(len(classes)))
            scores = self.define_all("score", self.lower_layers([negated_costs], list(probabilities)))
        best = self.find_argmax(scores)
        self.outputs["probabilities"] = probabilities
        if decision.can_abstain:
            by_class = [(call("equal", best, float(i)), p) for i, p in enumerate(probabilities)]
            confidence = self.reduce("max", [call("if", is_best, p, 0.0) for is_best, p in by_class])
            runner_up = self.reduce("max", [call("if", is_best, 0.0, p) for is_best, p in by_class])
            unknown = float(len(classes))
            unrivaled = call("if", call("at_most", runner_up, float(decision.reject)), best, unknown)
            best = self.define(
                "class", call("if", call("at_most", float(decision.accept), confidence), unrivaled, unknown)
            )
            self.outputs["confidence"] = [confidence]
        return TakeLabel(classes, best)

    def _lower_intervals(self, intervals: IntervalModel, predictions: list[Variable]) -> None:
        widths = self.lower_layers([intervals.offsets], list(predictions))
        if intervals.spread:
            spreads = self.lower_network(intervals.spread)
            widths = [call("multiply", width, spread) for width, spread in zip(widths, spreads, strict=True)]
        limits = list(zip(intervals.low.tolist(), intervals.high.tolist(), strict=True))
        self.outputs["lower"] = [
            clip_to_bounds(p - widths[2 * i], *limits[i]) for i, p in enumerate(predictions)
        ]
        self.outputs["upper"] = [
            clip_to_bounds(p + widths[2 * i + 1], *limits[i]) for i, p in enumerate(predictions)
        ]
