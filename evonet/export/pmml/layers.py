"""Each kind of layer as PMML neurons, or as derived fields where no neuron computes it."""

from collections.abc import Sequence
from functools import singledispatchmethod
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from evonet.errors import InputError
from evonet.export.pmml.elements import Operand, apply, make_element, reduce_operands
from evonet.export.pmml.lookups import lower_lookup
from evonet.export.pmml.neurons import NeuronGraph, Node, make_identity_neurons
from evonet.nets.layers import (
    EXP_LIMIT,
    LOG_FLOOR,
    SOFT_LIMIT,
    Z_LIMIT,
    Activation,
    Decode,
    Dense,
    Encode,
    FeatureKind,
    Layer,
    PiecewiseLinearEmbedding,
    Radial,
    Softmax,
    WinnerTakeAll,
)
from evonet.nets.lookups import Lookup
from evonet.nets.network import Network

_PMML_ACTIVATIONS = {
    "logistic": "logistic",
    "tanh": "tanh",
    "sine": "sine",
    "relu": "rectifier",
    "square": "square",
}


class LayerLowering(NeuronGraph):
    def lower_network(self, network: Network) -> list[Node]:
        features = self.lower_layers([network.encode], [])
        for lookup in network.lookups:
            assert isinstance(lookup, Lookup)  # formats without a tokenizer reject text before lowering
            features += lower_lookup(self, lookup)
        return self.lower_layers(network.layers, features)

    def lower_layers(self, layers: Sequence[Layer], x: list[Node]) -> list[Node]:
        for layer in layers:
            x = self.lower_layer(layer, x)
        return x

    @singledispatchmethod
    def lower_layer(self, layer: Layer, x: list[Node]) -> list[Node]:
        raise NotImplementedError(f"{type(layer).__name__} has no PMML lowering")

    @lower_layer.register
    def _lower_winner_take_all(self, layer: WinnerTakeAll, x: list[Node]) -> list[Node]:
        raise InputError("A Kohonen map cannot be exported to PMML. Choose another --format, such as onnx.")

    @lower_layer.register
    def _lower_encode(self, layer: Encode, x: list[Node]) -> list[Node]:
        features = zip(layer.source, layer.kind, layer.shift, layer.scale, strict=True)
        return [self.add_field(self._encode_feature(*feature)) for feature in features]

    def _encode_feature(self, source: int, kind: int, shift: float, scale: float) -> Operand:
        column = self.schema.inputs[source]
        value: Operand = column.name
        is_missing = apply("isMissing", value)
        if kind == FeatureKind.MISSING:
            return apply("if", is_missing, 1, 0)
        if column.kind == "category":
            if kind == FeatureKind.ONE_HOT and 0 <= shift < len(column.levels):
                level = column.levels[int(shift)]
                return make_element("NormDiscrete", field=column.name, value=level, mapMissingTo=0)
            flags = [make_element("NormDiscrete", field=column.name, value=level) for level in column.levels]
            value = reduce_operands("sum", [apply("*", i, flag) for i, flag in enumerate(flags)])
        if kind == FeatureKind.ONE_HOT:
            return apply("if", is_missing, 0, apply("if", apply("equal", value, shift), 1, 0))
        z = apply("*", apply("-", value, shift), scale)
        z = apply("if", is_missing, 0, apply("min", apply("max", z, -Z_LIMIT), Z_LIMIT))
        if kind == FeatureKind.SOFT_CLIPPED:
            field = self.add_field(z)
            square = apply("pow", apply("/", field, SOFT_LIMIT), 2)
            return apply("/", field, apply("sqrt", apply("+", 1, square)))
        return apply("sin", z) if kind == FeatureKind.PERIODIC else z

    @lower_layer.register
    def _lower_embedding(self, layer: PiecewiseLinearEmbedding, x: list[Node]) -> list[Node]:
        curves = make_curves(layer, [self.to_field(x[feature]) for feature in layer.source])
        return [*(node for i, node in enumerate(x) if i not in layer.source), *map(self.add_field, curves)]

    @lower_layer.register
    def _lower_dense(self, layer: Dense, x: list[Node]) -> list[Node]:
        neurons = zip(layer.bias.tolist(), layer.weights.T.tolist(), strict=True)
        return self.add_layer([(bias, list(zip(x, weights, strict=True))) for bias, weights in neurons])

    @lower_layer.register
    def _lower_radial(self, layer: Radial, x: list[Node]) -> list[Node]:
        scale = layer.scale.astype(float)
        centers = layer.centers.astype(float)
        sharpness = np.broadcast_to(layer.sharpness, len(centers)).astype(float)
        scaled_nodes = list(zip(x, scale, strict=True))
        if layer.power == 1:  # no neuron takes a square root
            point = [self.add_field(apply("*", self.to_field(node), factor)) for node, factor in scaled_nodes]
            distances: list[Node] = []
            for center in centers:
                squares = [apply("pow", apply("-", p, c), 2) for p, c in zip(point, center, strict=True)]
                distances.append(self.add_field(apply("sqrt", reduce_operands("sum", squares))))
            return self.add_scaling(distances, -sharpness, np.broadcast_to(layer.bias, len(centers)))
        # |p - c|² = |p|² - 2 p·c + |c|². PMML's radialBasis cannot be normalized far from the centers.
        if x:
            squared = self.add_layer([(0, [term]) for term in scaled_nodes], "square")
            x = [*x, *self.add_layer([(0, [(node, 1) for node in squared])])]
        weights = np.vstack([-2 * (centers * scale).T, np.ones(len(centers))])[: len(x)]
        bias = layer.bias - sharpness * np.square(centers).sum(axis=1)
        return self.lower_layers([Dense(-sharpness * weights, bias)], x)

    @lower_layer.register
    def _lower_activation(self, layer: Activation, x: list[Node]) -> list[Node]:
        match layer.name:
            case "identity":
                return x
            case "exp":
                return self.add_activation(self.add_bound(x, [EXP_LIMIT] * len(x), -1), "exponential")
            case "log":
                fields = self.to_chained_fields(x)
                return [self.add_field(apply("ln", apply("max", field, LOG_FLOOR))) for field in fields]
            case "silu":  # x * gate = ((x + gate)² - (x - gate)²) / 4
                gated = zip(x, self.add_layer(make_identity_neurons(x), "logistic"), strict=True)
                squares = self.add_layer(
                    [(0, [(z, 1), (gate, sign)]) for z, gate in gated for sign in (1, -1)], "square"
                )
                pairs = zip(squares[::2], squares[1::2], strict=True)
                return self.add_layer([(0, [(plus, 0.25), (minus, -0.25)]) for plus, minus in pairs])
        return self.add_activation(x, _PMML_ACTIVATIONS[layer.name])

    @lower_layer.register
    def _lower_softmax(self, layer: Softmax, x: list[Node]) -> list[Node]:
        # Some evaluators exponentiate the logits as they are, and overflow, so the maximum is subtracted.
        maxima = x
        while len(maxima) > 1:  # a pairwise reduction by max(a, b) = a + relu(b - a)
            pairs = list(zip(maxima[::2], maxima[1::2], strict=False))
            margins = self.add_layer([(0, [(b, 1), (a, -1)]) for a, b in pairs], "rectifier")
            terms = zip(pairs, margins, strict=True)
            reduced = self.add_layer([(0, [(a, 1), (margin, 1)]) for (a, _), margin in terms])
            maxima = reduced + maxima[2 * len(pairs) :]
        return self.add_layer([(0, [(node, 1), (maxima[0], -1)]) for node in x], has_softmax=True)

    @lower_layer.register
    def _lower_decode(self, layer: Decode, x: list[Node]) -> list[Node]:
        x = self.add_scaling(x, layer.scale.tolist(), layer.shift.tolist())
        return self.add_bound(self.add_bound(x, layer.low.tolist(), 1), layer.high.tolist(), -1)


def make_curves(layer: PiecewiseLinearEmbedding, fields: Sequence[str]) -> list[Element]:
    """Return the embedding's outputs as expressions of `fields`, which hold its source features."""
    curves = []
    for field, (start, stop) in zip(fields, pairwise(layer.starts), strict=True):
        for values in layer.values[start:stop].T.tolist():
            pairs = zip(layer.knots[start:stop].tolist(), values, strict=True)
            points = [make_element("LinearNorm", orig=knot, norm=value) for knot, value in pairs]
            curves.append(make_element("NormContinuous", *points, field=field, outliers="asExtremeValues"))
    return curves
