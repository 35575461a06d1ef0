"""A network's input features as ONNX operators: the encoding and the lookups.

Numeric inputs are stacked as [features, rows], because onnxruntime concatenates and broadcasts long rows
many times faster than short ones.
"""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from evonet.arrays import Floats, Ints
from evonet.export.level_tables import tabulate_codes, tabulate_features, tabulate_lookup
from evonet.export.onnx.graph import ML_DOMAIN, Block, GraphBuilder
from evonet.export.search_tree import build_search_levels
from evonet.nets.layers import SOFT_LIMIT, Z_LIMIT, Encode, FeatureKind
from evonet.nets.lookups import MISSING_CODE, KeyPart, Lookup
from evonet.nets.network import Network

_MAX_SCALE = 1e10  # beyond it or its reciprocal, the square of an unscaled input may leave float32's range
_MAX_BUCKET = 1e18  # within int64


class FeatureLowering(GraphBuilder):
    def is_category(self, source: int) -> bool:
        return self.model.schema.inputs[source].kind == "category"

    def read_inputs(self, sources: Sequence[int]) -> str:
        """Return a tensor [len(sources), rows] of the network's numeric inputs."""
        stacked = self.emit_concat([self._read_input(source) for source in sources], axis=0)
        return self.emit("Reshape", stacked, [len(sources), -1])

    def _read_input(self, source: int) -> str:
        name = self.model.schema.inputs[source].name
        if source not in self.offsets:
            return name
        if source not in self.double_inputs:
            return self.emit("Sub", name, self.offsets[source].value)
        offset = self.add_constant(np.array(self.offsets[source].value, np.float64))
        return self.emit_float_cast(self.emit("Sub", name, offset))

    def read_level_index(self, source: int) -> str:
        column = self.model.schema.inputs[source]
        return self.emit_level_index(column.name, column.levels)

    def emit_missing_mask(self, sources: Ints) -> str:
        """Return booleans [rows, len(sources)]."""
        masks = [
            self.emit("Equal", self.read_level_index(source), len(self.model.schema.inputs[source].levels))
            if self.is_category(source)
            else self.emit_is_missing(self._read_input(source))
            for source in sources
        ]
        return self.emit_concat(masks, axis=1)

    def lower_features(self, network: Network) -> list[Block]:
        blocks = self._lower_encode(network.encode)
        start = len(network.encode.source)
        for lookup in network.lookups:
            assert isinstance(lookup, Lookup)  # formats without a tokenizer reject text before lowering
            blocks.append(Block(self._lower_lookup(lookup), start + np.arange(lookup.width)))
            start += lookup.width
        return blocks

    def _lower_encode(self, layer: Encode) -> list[Block]:
        is_category = np.array([self.is_category(source) for source in layer.source], bool)
        blocks = []
        for kind in FeatureKind:
            if len(features := np.flatnonzero(~is_category & (layer.kind == kind))):
                group = layer.select_features(features)
                has_moderate_scale = ((group.scale > 1 / _MAX_SCALE) & (group.scale < _MAX_SCALE)).all()
                if kind == FeatureKind.SOFT_CLIPPED and self.is_single_precision and has_moderate_scale:
                    blocks.append(Block(self._soft_clip_in_few_nodes(group), features, True, SOFT_LIMIT))
                else:
                    blocks.append(Block(self._encode_numbers(group, kind), features, is_transposed=True))
        for source in np.unique(layer.source[is_category]):
            features = np.flatnonzero(layer.source == source)
            table = tabulate_features(layer, features, self.model.schema.inputs[source])
            blocks.append(Block(self.emit("GatherND", table, self.read_level_index(source)), features))
        return blocks

    def _soft_clip_in_few_nodes(self, layer: Encode) -> str:
        """Return the soft-clipped features over SOFT_LIMIT. The time for one row is mostly node overhead.

        A difference beyond 1e19, whose square overflows, gives 0 as a missing value does.
        """
        emit = self.emit
        centered = emit("Sub", self.read_inputs(layer.source.tolist()), layer.shift[:, None])
        squares = emit("Add", emit("Mul", centered, centered), np.square(SOFT_LIMIT / layer.scale)[:, None])
        # Infinity has become NaN, which becomes 0. Any other quotient is above the threshold.
        return emit("ThresholdedRelu", emit("Div", centered, emit("Sqrt", squares)), alpha=-2.0)

    def _encode_numbers(self, layer: Encode, kind: FeatureKind) -> str:
        emit = self.emit
        values = self.read_inputs(layer.source.tolist())
        if kind == FeatureKind.MISSING:
            return self.emit_float_cast(self.emit_is_missing(values))
        z = emit("Mul", emit("Sub", values, layer.shift[:, None]), layer.scale[:, None])
        if kind == FeatureKind.ONE_HOT:
            return self.emit_float_cast(emit("Equal", z, 0.0))
        z = emit("Clip", self.emit_zero_if_missing(z, values), -Z_LIMIT, Z_LIMIT)
        if kind == FeatureKind.SOFT_CLIPPED:
            return emit(
                "Div", z, emit("Sqrt", emit("Add", emit("Mul", emit("Mul", z, z), SOFT_LIMIT**-2), 1.0))
            )
        return emit("Sin", z) if kind == FeatureKind.PERIODIC else z

    def _lower_lookup(self, lookup: Lookup) -> str:
        """Return [rows, width]."""
        first = lookup.parts[0]
        if len(lookup.parts) == 1 and self.is_category(first.source):
            table = tabulate_lookup(lookup, self.model.schema.inputs[first.source])
            return self.emit("GatherND", table, self.read_level_index(first.source))
        key = self._lower_key_part(first)
        for part in lookup.parts[1:]:
            key = self.emit("Add", self.emit("Mul", key, part.code_count), self._lower_key_part(part))
        entry_count = len(lookup.keys)
        entry = self.emit(
            "LabelEncoder",
            key,
            domain=ML_DOMAIN,
            keys_int64s=[*lookup.keys.tolist(), -1],  # an attribute cannot be empty
            values_int64s=range(entry_count + 1),
            default_int64=entry_count,
        )
        return self.emit("GatherND", np.vstack([lookup.values, lookup.default]), entry)

    def _lower_key_part(self, part: KeyPart) -> str:
        """Return int64 codes [rows, 1]."""
        emit = self.emit
        if self.is_category(part.source):
            codes = tabulate_codes(part, self.model.schema.inputs[part.source])
            return emit("Gather", codes, self.read_level_index(part.source))
        values = self.read_inputs([part.source])
        if part.kind == "cycle":
            z = self.emit_zero_if_missing(
                emit("Mul", emit("Sub", values, float(part.shift)), float(part.scale)), values
            )
            bucket = emit(
                "Cast", emit("Floor", emit("Clip", z, -_MAX_BUCKET, _MAX_BUCKET)), to=TensorProto.INT64
            )
            code = emit("Add", emit("Mod", bucket, int(part.period)), 1)
        else:
            # NaN pads the search, since it is not at or below any value.
            point_count = len(part.points)
            edges = np.append(part.points, np.nan)
            rank = self.emit_search(edges[None], values)
            code = emit("Cast", rank, to=TensorProto.INT64)
            if part.kind == "exact":
                is_listed = emit("Equal", emit("Gather", np.append(np.nan, edges), rank), values)
                code = emit("Where", is_listed, code, point_count + 1)
            else:
                code = emit("Add", code, 1)
        return emit("Reshape", emit("Where", self.emit_is_missing(values), MISSING_CODE, code), [-1, 1])

    def emit_search(self, edges: Floats, z: str) -> str:
        """Count the `edges` [features, edges] at or below `z` [features, rows]. Each row ends with NaN."""
        emit = self.emit
        first, *later = build_search_levels(edges)
        count = emit("Cast", emit("GreaterOrEqual", z, first), to=TensorProto.INT32)
        for level in later:
            is_above = emit("GreaterOrEqual", z, emit("GatherElements", level, count, axis=1))
            count = emit("Add", emit("Add", count, count), emit("Cast", is_above, to=TensorProto.INT32))
        return count
