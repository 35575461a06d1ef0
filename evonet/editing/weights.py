"""Reading an edited weights table back into its model."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evonet.config.data import ReadOptions
from evonet.data.diagnostics import Diagnostic, format_count
from evonet.data.io.sources import read_table
from evonet.data.raw_column import factorize
from evonet.data.row_encoder import RowEncoder
from evonet.data.schema import Column
from evonet.errors import InputError
from evonet.export.weights import format_weights_table
from evonet.model.model import Model

# The attribute behind each editable (kind, array) of the table. The others define the structure.
_EDITABLE_ARRAYS = {
    ("dense", "weights"): "weights",
    ("dense", "bias"): "bias",
    ("curves", "values"): "values",
    ("radial", "scale"): "scale",
    ("radial", "centres"): "centers",
    ("radial", "sharpness"): "sharpness",
    ("radial", "bias"): "bias",
    ("encode", "scale"): "scale",
    ("decode", "scale"): "scale",
    ("decode", "shift"): "shift",
    ("decode", "low"): "low",
    ("decode", "high"): "high",
    ("lookup", "values"): "values",
    ("lookup", "default"): "default",
    ("text", "values"): "values",
    ("text", "bias"): "bias",
}
_SPREADSHEET_TOLERANCE = 1e-7  # a spreadsheet saves fewer digits than it read
_MAX_MAGNITUDE = 1e30  # weights are stored as float32
_LOOKUP_PREFIX = "lookup "


class _Address(NamedTuple):
    network: str
    layer: str
    kind: str
    array: str
    row: str
    column: str

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in zip(self._fields, self, strict=True) if value)


type _Changes = list[tuple[_Address, float]]


def apply_weights_table(model: Model, path: str) -> tuple[Model, list[Diagnostic]]:
    """Set the values of the table at `path` in `model`. Values that the table omits stay as they are."""
    changes = list(_find_changes(model, path))
    if not changes:
        return model, [Diagnostic(f"{path} has the model's own values, so no weight changed.", warning=True)]
    by_owner: dict[tuple[str, str], _Changes] = defaultdict(list)
    for address, value in changes:
        by_owner[address.network, address.layer].append((address, value))
    for (network, layer), owner_changes in by_owner.items():
        model = _apply_changes(model, network, layer, owner_changes)
    return model, [Diagnostic(f"Changed {format_count(len(changes), 'weight')}.")]


def _find_changes(model: Model, path: str) -> Iterator[tuple[_Address, float]]:
    current_texts: dict[_Address, list[str]] = defaultdict(list)  # the lags of a forecaster share addresses
    for record in csv.DictReader(io.StringIO(format_weights_table(model))):
        current_texts[_Address(*(record[name] for name in _Address._fields))].append(record["value"])
    for address, text, value in _read_rows(path):
        if address not in current_texts:
            raise InputError(
                f"{path} has a row that this model lacks: {address}. Edit a table exported from this model."
            )
        if any(_is_unchanged(current, text, value) for current in current_texts[address]):
            continue
        if (address.kind, address.array) not in _EDITABLE_ARRAYS:
            raise InputError(f"{path} changes {address}, which is part of the model's structure. Restore it.")
        if not abs(value) < _MAX_MAGNITUDE:
            raise InputError(f"{path} has {text!r} at {address}. Give a number between -1e30 and 1e30.")
        yield address, value


def _read_rows(path: str) -> Iterator[tuple[_Address, str, float]]:
    table = read_table(path, ReadOptions())
    columns = []
    for name in (*_Address._fields, "value"):
        codes, strings = factorize(table.columns[table.resolve_column(name, "--weights")])
        columns.append([strings[code].removesuffix(".0") for code in codes.tolist()])
    values = RowEncoder([Column("value", value_format="point")]).encode(table)[:, 0].tolist()
    for *fields, text, value in zip(*columns, values, strict=True):
        yield _Address(*fields), text, value


def _is_unchanged(current_text: str, text: str, value: float) -> bool:
    if not current_text or math.isinf(float(current_text)):
        return math.isnan(value)  # a spreadsheet shows -inf as an error, or drops it
    return text == current_text or math.isclose(float(current_text), value, rel_tol=_SPREADSHEET_TOLERANCE)


def _apply_changes(model: Model, network_name: str, layer_name: str, changes: _Changes) -> Model:
    if network_name == "head":
        return replace(model, head=_edit_item(model.head, int(layer_name), changes))
    index = int(network_name) - 1
    network = model.networks[index]
    if layer_name.startswith(_LOOKUP_PREFIX):
        lookup_index = int(layer_name.removeprefix(_LOOKUP_PREFIX)) - 1
        network = replace(network, lookups=_edit_item(network.lookups, lookup_index, changes))
    else:
        encode, *layers = _edit_item((network.encode, *network.layers), int(layer_name), changes)
        network = replace(network, encode=encode, layers=tuple(layers))
    return replace(model, networks=(*model.networks[:index], network, *model.networks[index + 1 :]))


def _edit_item(items: Sequence[Any], index: int, changes: _Changes) -> tuple[Any, ...]:
    """Return `items`, which are layers or lookups, with `changes` applied to a copy of item `index`."""
    arrays: dict[str, Any] = {}
    for address, value in changes:
        attribute = _EDITABLE_ARRAYS[address.kind, address.array]
        if attribute not in arrays:
            arrays[attribute] = getattr(items[index], attribute).copy()
        arrays[attribute][tuple(int(text) for text in (address.row, address.column) if text)] = value
    return (*items[:index], replace(items[index], **arrays), *items[index + 1 :])
