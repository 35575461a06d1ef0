"""The ONNX file."""

from onnx import TensorProto, helper

from evonet.export.descriptions import describe_identifiers, format_title, quote_text
from evonet.export.inputs import get_input_specs
from evonet.export.onnx.graph import ML_DOMAIN
from evonet.export.onnx.series import SeriesLowering
from evonet.export.onnx.table import TableLowering
from evonet.export.options import ExportOptions, SerializedModel
from evonet.model.model import Model

_OPSET = 17
_ML_OPSET = 3
_IR_VERSION = 8


def serialize_onnx(model: Model, options: ExportOptions) -> SerializedModel:
    graph = (SeriesLowering if model.series else TableLowering)(model, options.is_single_precision)
    inputs = []
    for index, spec in enumerate(get_input_specs(model)):
        number_type = TensorProto.DOUBLE if index in graph.double_inputs else graph.float_type
        element_type = TensorProto.STRING if spec.is_string else number_type
        inputs.append(
            helper.make_tensor_value_info(
                spec.column.name, element_type, ["rows", spec.length], spec.describe()
            )
        )
    outputs = graph.lower_model()
    proto = helper.make_model(
        helper.make_graph(graph.nodes, options.name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(ML_DOMAIN, _ML_OPSET)],
        ir_version=_IR_VERSION,
        producer_name="evonet",
        doc_string=" ".join([format_title(model), *describe_identifiers(model.schema)]),
    )
    names = [quote_text(model.schema.inputs[index].name) for index in sorted(graph.double_inputs)]
    messages = tuple(
        f"A float cannot resolve the values of {name}, so that input is a double." for name in names
    )
    return SerializedModel(proto.SerializeToString(), messages)
