"""The PMML document: one NeuralNetwork, or a chain of them where a logarithm separates two layers."""

import sys
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from evonet.data.schema import Column
from evonet.export.descriptions import describe_column, describe_identifiers, format_title
from evonet.export.options import ExportOptions, SerializedModel
from evonet.export.pmml.elements import (
    find_referenced_fields,
    make_element,
    make_interval,
    make_numeric_field,
    make_string_field,
    to_expression,
)
from evonet.export.pmml.neurons import Neuron, Node
from evonet.export.pmml.outputs import OutputLowering
from evonet.model.model import Model


def serialize_pmml(model: Model, options: ExportOptions) -> SerializedModel:
    root = _DocumentBuilder(model).build_root(options.name)
    ElementTree.indent(root, " ")
    return SerializedModel(ElementTree.tostring(root, "UTF-8", xml_declaration=True) + b"\n")


class _DocumentBuilder(OutputLowering):
    @property
    def function_name(self) -> str:
        return "classification" if self.classes else "regression"

    def build_root(self, name: str) -> Element:
        model = self.model
        top_model = self._build_network(*self.lower_model())
        if self.graph.chained_networks:
            top_model = self._build_model_chain(top_model)
        top_model.attrib |= {"modelName": name, "functionName": self.function_name}
        targets = zip(model.schema.targets or [Column("")], self.target_names, strict=True)
        fields = [_make_data_field(column, column.name, is_input=True) for column in model.schema.inputs]
        fields += [_make_data_field(column, field_name, is_input=False) for column, field_name in targets]
        return make_element(
            "PMML",
            make_element(
                "Header",
                make_element("Application", name="evonet"),
                description=" ".join([format_title(model), *describe_identifiers(model.schema)]),
            ),
            make_element("DataDictionary", *fields, numberOfFields=len(fields)),
            top_model,
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )

    def _build_model_chain(self, last_network: Element) -> Element:
        networks = [
            self._build_network(nodes, self.build_probability_fields(names))
            for nodes, names in self.graph.chained_networks
        ]
        output = last_network.find("Output")
        assert output is not None
        last_network.remove(output)
        segments = [
            make_element("Segment", make_element("True"), network, id=number)
            for number, network in enumerate([*networks, last_network], 1)
        ]
        chain = make_element("Segmentation", *segments, multipleModelMethod="modelChain")
        return make_element(
            "MiningModel", self._build_mining_schema(self.model.schema.input_names), output, chain
        )

    def _build_mining_schema(self, input_names: Sequence[str]) -> Element:
        return make_element(
            "MiningSchema",
            *(
                make_element("MiningField", name=name, invalidValueTreatment="asMissing")
                for name in input_names
            ),
            *(make_element("MiningField", name=name, usageType="target") for name in self.target_names),
        )

    def _build_network(self, output_nodes: list[Node], output_fields: list[Element]) -> Element:
        """Build the NeuralNetwork of every neuron and field that `output_nodes` depend on."""
        graph = self.graph
        required = set(output_nodes)
        layers = []
        zero_field = graph.add_field(0)  # PMML does not allow a neuron with no inputs
        for index, layer in reversed(list(enumerate(graph.layers))):
            if any((index, i) in required for i in range(len(layer.neurons))):
                neurons: list[Neuron] = [(bias, terms or [(zero_field, 0)]) for bias, terms in layer.neurons]
                required |= {node for _, terms in neurons for node, _ in terms}
                elements = [_make_neuron((index, i), neuron) for i, neuron in enumerate(neurons)]
                attributes = {"activationFunction": layer.activation}
                if layer.has_softmax:
                    attributes["normalizationMethod"] = "softmax"
                layers.append(make_element("NeuralLayer", *elements, **attributes))
        neural_inputs = [
            make_element("NeuralInput", make_numeric_field("DerivedField", to_expression(name)), id=name)
            for name in graph.derived_fields
            if name in required
        ]
        required.update(name for field in output_fields for name in find_referenced_fields(field))
        for name, field in reversed(graph.derived_fields.items()):
            if name in required:
                required.update(find_referenced_fields(field))
        chained_names = [name for _, names in graph.chained_networks for name in names]
        input_names = [name for name in (*self.model.schema.input_names, *chained_names) if name in required]
        transformations = [field for name, field in graph.derived_fields.items() if name in required]
        return make_element(
            "NeuralNetwork",
            self._build_mining_schema(input_names),
            make_element("Output", *output_fields),
            make_element("LocalTransformations", *transformations),
            make_element("NeuralInputs", *neural_inputs),
            *reversed(layers),
            make_element("NeuralOutputs", *self._build_neural_outputs(output_nodes)),
            functionName=self.function_name,
            activationFunction="identity",
        )

    def _build_neural_outputs(self, nodes: list[Node]) -> list[Element]:
        if self.classes:
            target = self.target_names[0]
            flags = [make_element("NormDiscrete", field=target, value=label) for label in self.classes]
            fields = [make_string_field("DerivedField", flag) for flag in flags]
        else:
            fields = [make_numeric_field("DerivedField", to_expression(name)) for name in self.target_names]
        pairs = zip(fields, nodes, strict=True)
        return [make_element("NeuralOutput", field, outputNeuron=_format_id(node)) for field, node in pairs]


def _make_data_field(column: Column, name: str, is_input: bool) -> Element:
    if column.kind == "category":
        values = [make_element("Value", value=level) for level in column.levels]
        return make_string_field("DataField", *values, name=name)
    if not is_input:
        return make_numeric_field("DataField", name=name)
    finite = make_interval(-sys.float_info.max, sys.float_info.max)  # infinity is invalid, and so missing
    attributes = {"displayName": f"{name}: {describe_column(column)}"} if column.kind != "number" else {}
    return make_numeric_field("DataField", finite, name=name, **attributes)


def _format_id(node: Node) -> str:
    return node if isinstance(node, str) else f"{node[0]}.{node[1]}"


def _make_neuron(node: Node, neuron: Neuron) -> Element:
    bias, terms = neuron
    connections = [make_element("Con", from_=_format_id(source), weight=float(w)) for source, w in terms]
    return make_element("Neuron", *connections, id=_format_id(node), bias=float(bias))
