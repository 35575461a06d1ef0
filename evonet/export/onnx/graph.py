"""A builder of ONNX graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from evonet.arrays import Ints
from evonet.export.naming import reserve_name
from evonet.export.offsets import get_input_offsets, subtract_offsets
from evonet.model.model import Model

ML_DOMAIN = "ai.onnx.ml"


@dataclass(frozen=True)
class Block:
    """A tensor [rows, len(features)] that holds the given features of a layer's output.

    A layer's output is a list of blocks, so that a dense layer can reorder its weights instead of the data.
    """

    tensor: str
    features: Ints
    is_transposed: bool = False  # then the shape is [len(features), rows]
    gain: float = 1.0  # a factor that is still to be applied, which a dense layer takes into its weights


def wrap_tensor(tensor: str, feature_count: int) -> list[Block]:
    """Return `tensor` [rows, feature_count] as the only block of a layer's output."""
    return [Block(tensor, np.arange(feature_count))] if feature_count else []


def count_features(blocks: list[Block]) -> int:
    return sum(len(block.features) for block in blocks)


class GraphBuilder:
    def __init__(self, model: Model, is_single_precision: bool) -> None:
        self.offsets = get_input_offsets(model, has_typed_inputs=True) if is_single_precision else {}
        self.double_inputs = {index for index, offset in self.offsets.items() if offset.needs_double}
        self.model = subtract_offsets(model, self.offsets)
        self.is_single_precision = is_single_precision
        self.float_type = TensorProto.FLOAT if is_single_precision else TensorProto.DOUBLE
        self.dtype = helper.tensor_dtype_to_np_dtype(self.float_type)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.used_names = set(model.schema.input_names)
        self.output_tensors: dict[str, str] = {}  # by OutputSpec.name
        self._level_indices: dict[str, str] = {}  # by input, so that a long list of levels is stored once

    def to_tensor(self, value: Any) -> str:
        """Return `value` if it names a tensor. Otherwise add it as a constant, and return that name."""
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype.kind in "fi":
            array = array.astype(self.dtype if array.dtype.kind == "f" else np.int64)
        return self.add_constant(array)

    def add_constant(self, array: NDArray[Any]) -> str:
        name = reserve_name(f"constant_{len(self.constants)}", self.used_names)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def reserve_tensor_name(self, prefix: str) -> str:
        return reserve_name(f"{prefix}_{len(self.nodes)}", self.used_names)

    def emit(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and return the name of its output. `inputs` are tensor names or constants."""
        output = self.reserve_tensor_name(operator)
        tensors = [self.to_tensor(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, tensors, [output], **attributes))
        return output

    def emit_concat(self, tensors: Sequence[str], axis: int = 1) -> str:
        return tensors[0] if len(tensors) == 1 else self.emit("Concat", *tensors, axis=axis)

    def emit_float_cast(self, tensor: str) -> str:
        return self.emit("Cast", tensor, to=self.float_type)

    def emit_is_missing(self, tensor: str) -> str:
        return self.emit("IsNaN", self.emit("Sub", tensor, tensor))  # infinity minus itself is NaN too

    def emit_zero_if_missing(self, tensor: str, values: str) -> str:
        """Return `tensor`, with 0 wherever `values` is missing."""
        return self.emit("Where", self.emit_is_missing(values), 0.0, tensor)

    def emit_level_index(self, tensor: str, levels: Sequence[str]) -> str:
        """Map strings to their indices in `levels`, and any other string to `len(levels)`."""
        if tensor not in self._level_indices:
            self._level_indices[tensor] = self.emit(
                "LabelEncoder",
                tensor,
                domain=ML_DOMAIN,
                keys_strings=levels or [""],  # an attribute cannot be empty
                values_int64s=range(max(len(levels), 1)),
                default_int64=len(levels),
            )
        return self._level_indices[tensor]

    def concat_blocks(self, blocks: list[Block], is_transposed: bool) -> str:
        """Return one tensor of `blocks` in their order, with the layout `is_transposed`."""
        tensors = []
        for block in blocks:
            tensor = block.tensor if block.gain == 1 else self.emit("Mul", block.tensor, block.gain)
            needs_transpose = block.is_transposed != is_transposed
            tensors.append(self.emit("Transpose", tensor, perm=[1, 0]) if needs_transpose else tensor)
        return self.emit_concat(tensors, axis=0 if is_transposed else 1)

    def gather_features(
        self, blocks: list[Block], features: Ints | None = None, is_transposed: bool = False
    ) -> str:
        """Return one tensor of `features`, by default all of them in ascending order."""
        if features is not None:
            blocks = [block for block in blocks if np.isin(block.features, features).any()]
        if not blocks:
            return self.emit("MatMul", self.emit_zero_column(), np.zeros((1, 1)))
        available = np.concatenate([block.features for block in blocks])
        order = np.argsort(available)
        indices = order if features is None else order[np.searchsorted(available[order], features)]
        tensor = self.concat_blocks(blocks, is_transposed)
        if np.array_equal(indices, np.arange(len(available))):
            return tensor
        return self.emit("Gather", tensor, indices, axis=0 if is_transposed else 1)

    def emit_zero_column(self) -> str:
        """Return zeros [rows, 1], the input of a layer that reads no features. No inputs means one row."""
        names = self.model.schema.input_names
        shape = self.emit("Shape", names[0]) if names else [1, 1]
        return self.emit("ConstantOfShape", shape, value=numpy_helper.from_array(np.zeros(1, self.dtype)))
