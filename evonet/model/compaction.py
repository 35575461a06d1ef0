"""Removing from a model's schema the inputs, levels and terms that none of its networks reads."""

from collections.abc import Iterator, Mapping
from copy import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.documents import Documents, concatenate_documents
from evonet.data.schema import Column, Schema
from evonet.model.model import Model
from evonet.nets.layers import FeatureKind
from evonet.nets.lookups import MISSING_CODE, AnyLookup, KeyPart, Lookup, TextLookup
from evonet.nets.network import Network

# A small category keeps all its levels, so that prediction can warn about misspelled ones.
_MAX_UNCOMPACTED_LEVELS = 100


def compact_model(model: Model) -> Model:
    """Return a model that predicts the same from the same table, with the smallest schema."""
    model = model.drop_unused_inputs()
    if model.series:
        return model
    used_levels = {}
    for index, column in enumerate(model.schema.inputs):
        is_compactable = (
            column.kind == "text" or column.is_identifier or len(column.levels) > _MAX_UNCOMPACTED_LEVELS
        )
        if is_compactable and (levels := _find_used_levels(model, index)) is not None:
            used_levels[index] = levels
    if not used_levels:
        return model
    inputs = tuple(
        column.select_levels(used_levels[index].tolist()) if index in used_levels else column
        for index, column in enumerate(model.schema.inputs)
    )
    model = model.map_networks(lambda network: _renumber_levels(network, used_levels))
    return replace(model, schema=replace(model.schema, inputs=inputs))


def _find_used_levels(model: Model, source: int) -> Ints | None:
    """Return the levels of the input `source` that a network reads.

    A removed level is read as a missing value, so return None if a network distinguishes the two.
    """
    used_levels: list[Ints | Floats] = [np.empty(0)]
    for network in model.all_networks:
        is_read = network.encode.source == source
        if (network.encode.kind[is_read] != FeatureKind.ONE_HOT).any():
            return None
        used_levels.append(network.encode.shift[is_read])
        for lookup in network.lookups:
            if isinstance(lookup, TextLookup):
                used_levels += [lookup.terms] if lookup.source == source else []
                continue
            for part, codes in _iterate_parts(lookup, source):
                if part.kind != "exact" or np.isin(codes, (MISSING_CODE, part.code_count - 1)).any():
                    return None
                used_levels.append(part.points)
    return np.unique(np.concatenate(used_levels)).astype(np.int64)


def _iterate_parts(lookup: Lookup, source: int) -> Iterator[tuple[KeyPart, Ints]]:
    """Yield each part of `lookup` that reads `source`, with its code in each entry."""
    if source in lookup.input_indices:
        for part, codes in zip(lookup.parts, lookup.get_entry_codes(), strict=True):
            if part.source == source:
                yield part, codes


def _renumber_levels(network: Network, used_levels: Mapping[int, Ints]) -> Network:
    shift = network.encode.shift.copy()
    for source, levels in used_levels.items():
        is_read = network.encode.source == source
        shift[is_read] = levels.searchsorted(shift[is_read])
    lookups = tuple(_renumber_lookup(lookup, used_levels) for lookup in network.lookups)
    return replace(network, encode=replace(network.encode, shift=shift), lookups=lookups)


def _renumber_lookup(lookup: AnyLookup, used_levels: Mapping[int, Ints]) -> AnyLookup:
    """Renumbering preserves the order of the levels, so the keys stay the same."""
    if isinstance(lookup, TextLookup):
        return replace(lookup, terms=used_levels[lookup.source].searchsorted(lookup.terms))
    parts = tuple(
        replace(part, points=used_levels[part.source].searchsorted(part.points).astype(float))
        if part.source in used_levels
        else part
        for part in lookup.parts
    )
    return replace(lookup, parts=parts)


def recode_inputs(
    schema: Schema, source_schema: Schema, x: Floats, documents: Documents | None = None
) -> tuple[Floats, Documents | None]:
    """Convert `x` [rows, inputs of `source_schema`] and its `documents` for a model with `schema`.

    Inputs are matched by name. A level that `schema` lacks becomes missing, and such a term is dropped.
    """
    source_indices = {column.name: index for index, column in enumerate(source_schema.inputs)}
    recoded = x[:, [source_indices[column.name] for column in schema.inputs]].astype(float, copy=False)
    document_parts: list[Documents] = []
    for index, column in enumerate(schema.inputs):
        source_column = source_schema.inputs[source_indices[column.name]]
        is_present = ~np.isnan(recoded[:, index])
        if column.kind == "category" and column.levels != source_column.levels:
            codes = _map_levels(source_column, column)[recoded[is_present, index].astype(np.int64)]
            recoded[is_present, index] = np.where(codes < 0, np.nan, codes)
        elif column.kind == "text" and documents is not None:
            distinct, inverse = np.unique(recoded[is_present, index], return_inverse=True)
            recoded[is_present, index] = inverse + sum(map(len, document_parts))
            document_parts.append(_select_terms(documents, distinct, _map_levels(source_column, column)))
    return recoded, concatenate_documents(document_parts) if document_parts else None


def _map_levels(source: Column, destination: Column) -> Ints:
    """Return the index in `destination` of each level of `source`, or -1."""
    indices = {level: index for index, level in enumerate(destination.levels)}
    return np.array([indices.get(level, -1) for level in source.levels], np.int64)


def _select_terms(documents: Documents, document_indices: Floats, term_map: Ints) -> Documents:
    rows, terms, _ = documents.gather(document_indices)
    terms = term_map[terms]
    is_listed = terms >= 0
    offsets = rows[is_listed].searchsorted(np.arange(len(document_indices) + 1))
    return Documents(offsets, terms[is_listed], documents.token_counts[document_indices.astype(np.int64)])
