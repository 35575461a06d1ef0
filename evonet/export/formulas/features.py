"""A network's input features as formulas: the encoding and the lookups."""

from collections.abc import Sequence

import numpy as np

from evonet.data.schema import Column
from evonet.export.formulas.builder import FormulaBuilder
from evonet.export.formulas.expressions import Expression, ReadInput, Take, Variable, call
from evonet.export.level_aliases import get_boolean_aliases
from evonet.export.level_tables import tabulate_codes, tabulate_features, tabulate_lookup
from evonet.nets.layers import SOFT_LIMIT, Z_LIMIT, Encode, FeatureKind
from evonet.nets.lookups import MISSING_CODE, KeyPart, Lookup
from evonet.nets.network import Network

_MAX_EXACT_KEY = 1e14  # a spreadsheet compares 15 digits


class FeatureLowering(FormulaBuilder):
    def __init__(self, columns: Sequence[Column], uses_lists: bool) -> None:
        super().__init__(uses_lists)
        self.columns = columns
        # For a category, the index of its level. For any other column, its value.
        self.inputs = [self._read_input(column) for column in columns]

    def _read_input(self, column: Column) -> Variable:
        value = self.define("input", ReadInput(column))
        if column.kind != "category":
            return value
        aliases = get_boolean_aliases(column.levels)
        index = self.find_string(value, (*column.levels, *aliases))
        if not aliases:
            return index
        level_count = len(column.levels)
        return self.define(
            "level", Take(np.array([*range(level_count), *aliases.values(), level_count], float), index)
        )

    def build_missing_test(self, source: int) -> Expression:
        column = self.columns[source]
        if column.kind == "category":
            return call("equal", self.inputs[source], float(len(column.levels)))
        return call("is_missing", self.inputs[source])

    def lower_features(self, network: Network) -> list[Expression]:
        """Return the input of the network's layers. A function of one category is a `Take` of its level."""
        features = self._lower_encode(network.encode)
        for lookup in network.lookups:
            assert isinstance(lookup, Lookup)  # formats without a tokenizer reject text before lowering
            features += self._lower_lookup(lookup)
        return features

    def _lower_encode(self, layer: Encode) -> list[Expression]:
        features: dict[int, Expression] = {}
        for source in np.unique(layer.source):
            indices = np.flatnonzero(layer.source == source)
            if self.columns[source].kind == "category":
                table = tabulate_features(layer, indices, self.columns[source])
                features |= {
                    i: Take(values, self.inputs[source])
                    for i, values in zip(indices.tolist(), table.T, strict=True)
                }
            else:
                features |= {i: self._encode_number(layer, i) for i in indices.tolist()}
        return [features[index] for index in range(len(layer.source))]

    def _encode_number(self, layer: Encode, index: int) -> Expression:
        value = self.inputs[layer.source[index]]
        is_missing = call("is_missing", value)
        kind = layer.kind[index]
        shift = float(layer.shift[index])
        scale = float(layer.scale[index])
        if kind == FeatureKind.MISSING:
            return call("if", is_missing, 1.0, 0.0)
        if kind == FeatureKind.ONE_HOT:
            return call("if", is_missing, 0.0, call("if", call("equal", value, shift), 1.0, 0.0))
        # Clipped before it is scaled, because PostgreSQL and Excel treat an overflow as an error.
        limit = Z_LIMIT / abs(scale) if scale else 0.0
        z: Expression = call("if", is_missing, 0.0, call("clip", value - shift, -limit, limit) * scale)
        if kind == FeatureKind.SOFT_CLIPPED:
            z = self.define("scaled", z)
            return z / call("sqrt", z * z * SOFT_LIMIT**-2 + 1.0)
        return call("sin", z) if kind == FeatureKind.PERIODIC else z

    def _lower_lookup(self, lookup: Lookup) -> list[Expression]:
        first = lookup.parts[0]
        if len(lookup.parts) == 1 and self.columns[first.source].kind == "category":
            table = tabulate_lookup(lookup, self.columns[first.source])
            return [Take(values, self.inputs[first.source]) for values in table.T]
        # The key grows by one part at a time, and is renumbered before it would lose digits.
        key = self.define("key", self._lower_key_part(first))
        entry_keys, *later_codes = lookup.get_entry_codes()
        key_count = first.code_count
        for part, codes in zip(lookup.parts[1:], later_codes, strict=True):
            if key_count * part.code_count > _MAX_EXACT_KEY:
                prefixes, entry_keys = np.unique(entry_keys, return_inverse=True)
                key = self.find_value(key, prefixes.astype(float))
                key_count = len(prefixes) + 1
            key = self.define("key", key * float(part.code_count) + self._lower_key_part(part))
            entry_keys = entry_keys * part.code_count + codes
            key_count *= part.code_count
        entry = self.find_value(key, entry_keys.astype(float))
        return [Take(values, entry) for values in np.vstack([lookup.values, lookup.default]).astype(float).T]

    def _lower_key_part(self, part: KeyPart) -> Expression:
        column = self.columns[part.source]
        value = self.inputs[part.source]
        if column.kind == "category":
            return Take(tabulate_codes(part, column).astype(float), value)
        is_missing = call("is_missing", value)
        number = self.define("number", call("if", is_missing, 0.0, value))
        index: Expression
        if part.kind == "cycle":
            bucket = self.define("bucket", call("floor", (number - float(part.shift)) * float(part.scale)))
            index = bucket - call("floor", bucket / float(part.period)) * float(part.period)
        elif part.kind == "exact":
            index = self.find_value(number, part.points.astype(float))
        else:
            index = self.search(number, part.points)
        return call("if", is_missing, float(MISSING_CODE), index + 1.0)
