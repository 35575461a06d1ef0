"""Each kind of layer as formulas."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import singledispatchmethod

import numpy as np

from evonet.data.schema import Column
from evonet.export.formulas.expressions import Expression, Take, Variable, VectorFunction, call
from evonet.export.formulas.features import FeatureLowering
from evonet.export.segments import tabulate_segments
from evonet.model.model import Model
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

# PostgreSQL treats an underflow as an error. exp(-200) is negligible, and its square is still positive.
_MAX_EXPONENT = 200.0
_MIN_MERGED_FEATURES = 8  # from this many, one category's features merge into a table for each unit


def _compute_logistic_denominator(z: Variable) -> Expression:
    return call("exp", call("clip", z * -1.0, -_MAX_EXPONENT, _MAX_EXPONENT)) + 1.0


_ACTIVATIONS: dict[str, Callable[[Variable], Expression]] = {
    "identity": lambda z: z,
    "logistic": lambda z: call("divide", 1.0, _compute_logistic_denominator(z)),
    "tanh": lambda z: call("tanh", z),
    "exp": lambda z: call("exp", call("clip", z, -_MAX_EXPONENT, EXP_LIMIT)),
    "sine": lambda z: call("sin", z),
    "relu": lambda z: call("if", call("at_most", z, 0.0), 0.0, z),
    "silu": lambda z: z / _compute_logistic_denominator(z),
    "square": lambda z: z * z,
    "log": lambda z: call("log", call("max", z, LOG_FLOOR)),
}


class LayerLowering(FeatureLowering):
    def __init__(
        self, model: Model, uses_lists: bool = False, columns: Sequence[Column] | None = None
    ) -> None:
        """`columns` are those that the formulas read, by default the model's inputs."""
        super().__init__(model.schema.inputs if columns is None else columns, uses_lists)
        self.model = model
        self.outputs: dict[str, Sequence[Expression]] = {}  # by OutputSpec.name

    def lower_layers(self, layers: Sequence[Layer], x: list[Expression]) -> list[Expression]:
        for layer in layers:
            x = self._lower_layer(layer, x)
        return x

    @singledispatchmethod
    def _lower_layer(self, layer: Layer, x: list[Expression]) -> list[Expression]:
        raise NotImplementedError(f"{type(layer).__name__} has no formula lowering")

    @_lower_layer.register
    def _lower_embedding(self, layer: PiecewiseLinearEmbedding, x: list[Expression]) -> list[Expression]:
        outputs = [feature for i, feature in enumerate(x) if i not in layer.source]
        sources = self.define_all("feature", [x[i] for i in layer.source])
        for z, segments in zip(sources, tabulate_segments(layer), strict=True):
            index = self.search(z, segments.knots)
            lines = zip(segments.intercepts.T, segments.slopes.T, strict=True)
            outputs += [Take(intercepts, index) + Take(slopes, index) * z for intercepts, slopes in lines]
        return outputs

    @_lower_layer.register
    def _lower_dense(self, layer: Dense, x: list[Expression]) -> list[Expression]:
        weights = layer.weights.astype(float)
        terms: list[list[Expression]] = [[bias] for bias in layer.bias.astype(float).tolist()]
        takes: dict[Variable, dict[int, Take]] = defaultdict(dict)
        for i, feature in enumerate(x):
            if isinstance(feature, Take):
                takes[feature.index][i] = feature
        merged: set[int] = set()
        for index, group in takes.items():
            if len(group) >= max(_MIN_MERGED_FEATURES, len(terms)):
                tables = weights[list(group)].T @ np.array([take.table for take in group.values()])
                for unit_terms, table in zip(terms, tables, strict=True):
                    unit_terms.append(Take(table, index))
                merged |= group.keys()
        if others := [i for i in range(len(x)) if i not in merged]:
            variables = self.define_vector("feature", [x[i] for i in others])
            for unit_terms, unit_weights in zip(terms, weights[others].T, strict=True):
                unit_terms.append(VectorFunction("dot", variables, unit_weights))
        return [self.reduce("add", unit_terms) for unit_terms in terms]

    @_lower_layer.register
    def _lower_radial(self, layer: Radial, x: list[Expression]) -> list[Expression]:
        scaled = [
            call("multiply", value, scale) for value, scale in zip(x, layer.scale.tolist(), strict=True)
        ]
        point = self.define_vector("feature", scaled)
        center_count = len(layer.centers)
        sharpness = np.broadcast_to(layer.sharpness, center_count).tolist()
        biases = np.broadcast_to(layer.bias, center_count).tolist()
        outputs: list[Expression] = []
        for i, center in enumerate(layer.centers.astype(float)):
            distance: Expression = VectorFunction("squared_distance", point, center) if point else 0.0
            if layer.power == 1:
                distance = call("sqrt", distance)
            outputs.append(call("multiply", distance, -sharpness[i]) + biases[i])
        return outputs

    @_lower_layer.register
    def _lower_activation(self, layer: Activation, x: list[Expression]) -> list[Expression]:
        return [_ACTIVATIONS[layer.name](z) for z in self.define_all("sum", x)]

    @_lower_layer.register
    def _lower_softmax(self, layer: Softmax, x: list[Expression]) -> list[Expression]:
        logits = self.define_all("logit", x)
        maximum = self.reduce("max", logits)
        shifted = [call("exp", call("clip", z - maximum, -_MAX_EXPONENT, 0.0)) for z in logits]
        exponentials = self.define_all("exponential", shifted)
        total = self.reduce("add", exponentials)
        return [exponential / total for exponential in exponentials]

    @_lower_layer.register
    def _lower_winner_take_all(self, layer: WinnerTakeAll, x: list[Expression]) -> list[Expression]:
        scores = self.define_all("score", x)
        best = self.find_argmax(scores)
        if self.model.grid:
            distance = self.define("distance", call("subtract", 0.0, self.reduce("max", scores)))
            self.outputs["unit"] = [best]
            self.outputs["distance"] = [distance]
            self.outputs["novel"] = [flag_excess(distance, self.model.grid.novelty_threshold)]
        return [Take(indicator, best) for indicator in np.eye(len(scores))]

    @_lower_layer.register
    def _lower_decode(self, layer: Decode, x: list[Expression]) -> list[Expression]:
        arrays = (layer.scale, layer.shift, layer.low, layer.high)
        return [
            clip_to_bounds(call("multiply", value, scale) + shift, low, high)
            for value, scale, shift, low, high in zip(
                x, *(a.astype(float).tolist() for a in arrays), strict=True
            )
        ]


def clip_to_bounds(value: Expression, low: float, high: float) -> Expression:
    """Clip `value` to the bounds `low` and `high`, either of which may be infinite."""
    if np.isfinite(low):
        value = call("max", value, low)
    return call("min", value, high) if np.isfinite(high) else value


def flag_excess(value: Expression, threshold: float) -> Expression:
    return call("if", call("at_most", value, float(threshold)), 0.0, 1.0) if np.isfinite(threshold) else 0.0
