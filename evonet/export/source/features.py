"""Reads the caller's arrays, and computes a network's input features: the encoding and the lookups."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evonet.data.schema import Column
from evonet.export.inputs import get_input_specs
from evonet.export.offsets import InputOffset
from evonet.export.outputs import get_output_specs
from evonet.export.source.program import ProgramBuilder
from evonet.export.source.routines import layers as routines
from evonet.export.source.routines import single_precision, utf8, utf16
from evonet.export.source.routines.inputs import read_categories, subtract_offsets
from evonet.export.source.routines.lookups import apply_lookups, compute_key_codes
from evonet.export.source.routines.text import apply_text_lookup, read_text
from evonet.export.source.tables import build_key_part_tables, build_lookup_tables, build_text_tables
from evonet.model.model import Model
from evonet.nets.layers import Encode, FeatureKind
from evonet.nets.lookups import Lookup, TextLookup
from evonet.nets.network import Network

_DECODER_MODULES = {"utf-8": [utf8], "utf-16-be": [utf16], "utf-32-be": []}


@dataclass(frozen=True)
class Target:
    """The properties of the language and the precision that the lowering depends on."""

    string_encoding: str
    is_single_precision: bool
    offsets: dict[int, InputOffset]


class FeatureLowering(ProgramBuilder):
    """The current features are the first `width` elements of `buffer`.

    A layer either works in place, or alternates between the buffers "a" and "b".
    """

    def __init__(self, model: Model, target: Target) -> None:
        precision_modules = [single_precision] if target.is_single_precision else []
        super().__init__([*_DECODER_MODULES[target.string_encoding], *precision_modules])
        self.target = target
        self.model = model
        self.buffer = "inputs"
        self.width = 0
        # For each input of a network, its index in the buffer "inputs": numbers first, then categories.
        is_string = [spec.is_string for spec in get_input_specs(model)]
        self.input_indices = np.argsort(np.argsort(is_string, stable=True))
        output_specs = get_output_specs(model)
        starts = itertools.accumulate((len(spec.columns) for spec in output_specs), initial=0)
        self.output_starts = dict(zip((spec.name for spec in output_specs), starts, strict=False))
        self._term_starts: dict[int, int] = {}  # for each text input, the index of its first term's flag

    def select_buffer(self, buffer: str, width: int) -> None:
        self.buffer = buffer
        self.width = width

    def swap_buffers(self, output_width: int) -> tuple[str, str]:
        """Return the buffers that a layer reads and writes, and make the second the current one."""
        source = self.buffer
        self.select_buffer("b" if source == "a" else "a", output_width)
        self.reserve_buffer(self.buffer, output_width)
        return source, self.buffer

    def read_inputs(self) -> None:
        specs = get_input_specs(self.model)
        string_columns = [spec.column for spec in specs if spec.is_string]
        number_count = len(specs) - len(string_columns)
        self.reserve_buffer("inputs", len(specs))
        if number_count:
            self.emit_call(routines.copy_values, "numbers", "inputs", 0, 0, number_count)
        if self.target.offsets:
            self._subtract_offsets(self.target.offsets)
        if any(column.kind == "category" for column in string_columns):
            levels, codes = zip(*map(self.sort_levels, string_columns), strict=True)
            self.emit_call(
                read_categories,
                "categories",
                "inputs",
                number_count,
                len(string_columns),
                level_starts=np.cumsum([0, *map(len, levels)]),
                levels=np.concatenate(levels),
                level_codes=np.concatenate(codes),
            )
        self._read_texts(number_count)

    def _read_texts(self, number_count: int) -> None:
        """Set the flags of each text's terms, and its element of "inputs" to its number of tokens."""
        columns = {
            index: column for index, column in enumerate(self.model.schema.inputs) if column.kind == "text"
        }
        if not columns:
            return
        tables = build_text_tables([term for column in columns.values() for term in column.levels])
        names = [self.add_table(name, values) for name, values in tables.items()]
        start = 0
        for index, column in columns.items():
            self._term_starts[index] = start
            stop = start + len(column.levels)
            buffer_index = self.input_indices[index]
            content = f"categories[{buffer_index - number_count}]"
            call = self.format_call(
                read_text, content, "flags", start, stop, len(tables["range_starts"]), *names
            )
            self.statements.append(f"inputs[{buffer_index}] = {call}")
            start = stop
        self.flag_count = max(start, 1)

    def sort_levels(self, column: Column) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the levels of a category in the language's string order, and their codes."""
        levels = column.levels if column.kind == "category" else ()
        codes = sorted(range(len(levels)), key=lambda code: levels[code].encode(self.target.string_encoding))
        return np.array([levels[code] for code in codes], object), np.array(codes, int)

    def _subtract_offsets(self, offsets: dict[int, InputOffset]) -> None:
        values = np.array([offset.value for offset in offsets.values()])
        high_parts = values.astype(np.float32).astype(float)
        needs_double = [offset.needs_double for offset in offsets.values()]
        self.emit_call(
            subtract_offsets,
            "inputs",
            len(offsets),
            offset_sources=self.input_indices[list(offsets)],
            offset_high=high_parts,
            offset_low=values - high_parts,
            offset_relative_limit=np.where(needs_double, np.abs(values) / 2, 0.0),
        )

    def lower_features(self, network: Network) -> None:
        self.select_buffer("a", network.feature_count)
        self.reserve_buffer("a", network.feature_count)
        self._lower_encode(network.encode)
        starts = itertools.accumulate(
            (lookup.width for lookup in network.lookups), initial=len(network.encode.source)
        )
        keyed_lookups = []
        for start, lookup in zip(starts, network.lookups, strict=False):
            if isinstance(lookup, Lookup):
                keyed_lookups.append((start, lookup))
            else:
                self._lower_text_lookup(lookup, start)
        if keyed_lookups:
            output_starts, lookups = zip(*keyed_lookups, strict=True)
            parts = [part for lookup in lookups for part in lookup.parts]
            self.reserve_buffer("codes", len(parts))
            self.emit_call(
                compute_key_codes,
                "inputs",
                "codes",
                len(parts),
                **build_key_part_tables(parts, self.input_indices),
            )
            self.emit_call(
                apply_lookups,
                "codes",
                self.buffer,
                len(lookups),
                **build_lookup_tables(lookups, output_starts),
            )

    def _lower_text_lookup(self, lookup: TextLookup, start: int) -> None:
        token_count = f"inputs[{self.input_indices[lookup.source]}]"
        tables = {
            f"terms_{start}": lookup.terms + self._term_starts[lookup.source],
            f"term_values_{start}": np.vstack([lookup.values, lookup.bias]),
        }
        self.emit_call(
            apply_text_lookup, "flags", token_count, self.buffer, start, *lookup.values.shape, **tables
        )

    def _lower_encode(self, layer: Encode) -> None:
        width = len(layer.source)
        self.emit_call(
            routines.encode_inputs,
            "inputs",
            self.buffer,
            width,
            source=self.input_indices[layer.source],
            kind=layer.kind.astype(int),
            shift=layer.shift,
            scale=layer.scale,
        )
        # Separate routines, so that a microcontroller links sqrt and sin only if it needs them.
        kind_table = self.add_table("kind", layer.kind.astype(int))
        if FeatureKind.SOFT_CLIPPED in layer.kind:
            self.emit_call(routines.encode_soft_clipped, self.buffer, width, kind_table)
        if FeatureKind.PERIODIC in layer.kind:
            self.emit_call(routines.encode_periodic, self.buffer, width, kind_table)
