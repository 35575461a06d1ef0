"""Lookups as PMML's MapValues."""

import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element

from evonet.data.schema import Column
from evonet.export.level_tables import tabulate_codes
from evonet.export.pmml.elements import Operand, apply, make_element, reduce_operands
from evonet.export.pmml.neurons import NeuronGraph, Node
from evonet.nets.lookups import MISSING_CODE, KeyPart, Lookup


def lower_lookup(graph: NeuronGraph, lookup: Lookup) -> list[Node]:
    key: Operand = 0
    for part in lookup.parts:
        key = apply("+", apply("*", key, part.code_count), graph.add_field(_lower_key_part(graph, part)))
    key_field = graph.add_field(key)
    keys = lookup.keys.astype(float).tolist()
    return [
        graph.add_field(_map_values(key_field, zip(keys, values, strict=True), default, default))
        for values, default in zip(lookup.values.T.tolist(), lookup.default.tolist(), strict=True)
    ]


def _lower_key_part(graph: NeuronGraph, part: KeyPart) -> Operand:
    column = graph.schema.inputs[part.source]
    points = part.points.tolist()
    if column.kind == "category":
        return _map_levels(column, tabulate_codes(part, column).tolist())
    if part.kind == "exact":
        codes = zip(points, range(1, len(points) + 1), strict=True)
        return _map_values(column.name, codes, len(points) + 1, MISSING_CODE)
    if part.kind == "range":
        edges = [-sys.float_info.max, *points, sys.float_info.max]
        margins = [{"leftMargin": low, "rightMargin": high} for low, high in pairwise(edges)]
        bins = [
            make_element(
                "DiscretizeBin", make_element("Interval", closure="closedOpen", **margin), binValue=code
            )
            for code, margin in enumerate(margins, 1)
        ]
        defaults = {"defaultValue": len(points) + 1, "mapMissingTo": MISSING_CODE}
        return make_element("Discretize", *bins, field=column.name, dataType="double", **defaults)
    position = apply("*", apply("-", column.name, part.shift), part.scale)
    # `floor` returns a 32-bit integer in some evaluators, so the whole cycles are removed first.
    remainder = apply("modulo", apply("+", apply("modulo", position, part.period), part.period), part.period)
    return apply(
        "if", apply("isMissing", column.name), MISSING_CODE, apply("+", apply("floor", remainder), 1)
    )


def _map_levels(column: Column, codes: Sequence[int]) -> Operand:
    """Return the code of the column's level. `codes` ends with that of a missing value."""
    *level_codes, missing_code = codes
    rows = []
    flags = []
    for level, code in zip(column.levels, level_codes, strict=True):
        if level.isprintable() and level == level.strip():
            rows.append((level, code))
        else:  # evaluators trim an element's text, but not an attribute
            flag = make_element("NormDiscrete", field=column.name, value=level, mapMissingTo=0)
            flags.append(apply("*", flag, code - missing_code))
    return reduce_operands("sum", [_map_values(column.name, rows, missing_code, missing_code), *flags])


def _map_values(
    field: str, rows: Iterable[tuple[str | float, float]], default: float, if_missing: float
) -> Element:
    table = make_element("InlineTable")
    for key, value in rows:
        cells = {"key": make_element("key"), "value": make_element("value")}
        cells["key"].text = str(key)
        cells["value"].text = repr(float(value))
        table.append(make_element("row", *cells.values()))
    return make_element(
        "MapValues",
        make_element("FieldColumnPair", field=field, column="key"),
        table,
        outputColumn="value",
        dataType="double",
        defaultValue=float(default),
        mapMissingTo=float(if_missing),
    )
