"""A graph of PMML neurons and derived fields."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from evonet.data.schema import Schema
from evonet.export.naming import reserve_name
from evonet.export.pmml.elements import Operand, apply, make_numeric_field, reduce_operands, to_expression

_MAX_EXPONENT = 700  # exp overflows a double at 709.8
_ACTIVATION_FORMULAS: dict[str, Callable[[Operand], Operand]] = {
    "identity": lambda z: z,
    "logistic": lambda z: apply(
        "/", 1, apply("+", 1, apply("exp", apply("min", apply("*", -1, z), _MAX_EXPONENT)))
    ),
    "tanh": lambda z: apply("tanh", z),
    "sine": lambda z: apply("sin", z),
    "rectifier": lambda z: apply("max", z, 0),
    "square": lambda z: apply("pow", z, 2),
    "exponential": lambda z: apply("exp", z),
}

type Node = str | tuple[int, int]  # a field's name, or a neuron as (layer index, index in that layer)
type Neuron = tuple[float, Sequence[tuple[Node, float]]]  # a bias, and weighted nodes


@dataclass(frozen=True)
class NeuralLayer:
    """Neurons with one activation. They may read any earlier layer."""

    neurons: list[Neuron]
    activation: str = "identity"
    has_softmax: bool = False


def make_identity_neurons(x: list[Node]) -> list[Neuron]:
    return [(0, [(node, 1)]) for node in x]


class NeuronGraph:
    def __init__(self, schema: Schema, used_names: set[str]) -> None:
        self.schema = schema
        self.used_names = used_names
        self.layers: list[NeuralLayer] = []
        self.derived_fields: dict[str, Element] = {}  # in dependency order
        # The networks that run first in a model chain: their output neurons, and the fields that they fill.
        self.chained_networks: list[tuple[list[Node], list[str]]] = []
        self._fields_by_layer: dict[int, list[str]] = {}

    def add_layer(
        self, neurons: list[Neuron], activation: str = "identity", has_softmax: bool = False
    ) -> list[Node]:
        self.layers.append(NeuralLayer(neurons, activation, has_softmax))
        return [(len(self.layers) - 1, i) for i in range(len(neurons))]

    def add_scaling(self, x: list[Node], scales: Iterable[float], shifts: Iterable[float]) -> list[Node]:
        terms = zip(x, scales, shifts, strict=True)
        return self.add_layer([(shift, [(node, scale)]) for node, scale, shift in terms])

    def add_activation(self, x: list[Node], activation: str) -> list[Node]:
        """Apply `activation` to `x`. If `x` is a whole linear layer, reuse that layer's weights."""
        if x and not isinstance(x[0], str):
            index = x[0][0]
            layer = self.layers[index]
            if layer == NeuralLayer(layer.neurons) and x == [(index, i) for i in range(len(layer.neurons))]:
                return self.add_layer(layer.neurons, activation)
        return self.add_layer(make_identity_neurons(x), activation)

    def add_bound(self, x: list[Node], bounds: Sequence[float], side: int) -> list[Node]:
        """Compute bound + side * relu(side * (x - bound)): a lower bound for `side` 1, an upper for -1."""
        bounded = [i for i, bound in enumerate(bounds) if np.isfinite(bound)]
        if not bounded:
            return x
        excess = self.add_layer([(-side * bounds[i], [(x[i], side)]) for i in bounded], "rectifier")
        neurons = make_identity_neurons(x)
        for i, node in zip(bounded, excess, strict=True):
            neurons[i] = (bounds[i], [(node, side)])
        return self.add_layer(neurons)

    def add_field(self, formula: Operand) -> str:
        name = reserve_name(f"unit_{len(self.derived_fields)}", self.used_names)
        self.derived_fields[name] = make_numeric_field("DerivedField", to_expression(formula), name=name)
        return name

    def to_field(self, node: Node) -> str:
        """Return a field equal to `node`. Fields cannot read neurons, so a neuron becomes formulas."""
        if isinstance(node, str):
            return node
        layer_index, neuron_index = node
        if layer_index not in self._fields_by_layer:
            self._fields_by_layer[layer_index] = self._convert_to_fields(self.layers[layer_index])
        return self._fields_by_layer[layer_index][neuron_index]

    def _convert_to_fields(self, layer: NeuralLayer) -> list[str]:
        names = []
        for bias, terms in layer.neurons:
            products = [apply("*", weight, self.to_field(node)) for node, weight in terms]
            total = reduce_operands("sum", [bias, *products])
            names.append(self.add_field(_ACTIVATION_FORMULAS[layer.activation](total)))
        if not layer.has_softmax:
            return names
        exponentials = [self.add_field(apply("exp", name)) for name in names]
        denominator = self.add_field(reduce_operands("sum", exponentials))
        return [self.add_field(apply("/", name, denominator)) for name in exponentials]

    def to_chained_fields(self, x: list[Node]) -> list[str]:
        """Return fields equal to `x`. With one node for each class, `x` ends a network of a model chain."""
        if len(x) != len(self.schema.classes):
            return [self.to_field(node) for node in x]
        prefix = f"network_{len(self.chained_networks)}_class"
        names = [reserve_name(f"{prefix}_{i}", self.used_names) for i in range(len(x))]
        self.chained_networks.append((self.to_output_layer(x), names))
        return names

    def to_output_layer(self, x: list[Node]) -> list[Node]:
        """Return `x` as the neurons of the last layer, which a network's outputs must be."""
        last_index = len(self.layers) - 1
        if x == [(last_index, i) for i in range(len(x))]:
            return x
        return self.add_layer(make_identity_neurons(x))
