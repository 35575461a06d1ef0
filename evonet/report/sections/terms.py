"""The words and word pairs of a text input that move the prediction most."""

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.documents import Documents
from evonet.model.model import Model
from evonet.nets.lookups import TextLookup
from evonet.report.blocks import Table
from evonet.report.formatting import quote_names
from evonet.report.partial_dependence import compute_partial_dependence, sample_averaged_rows

_MAX_CANDIDATES = 300
_LISTED_TERM_COUNT = 20
_PROBE_SECONDS = 0.05


def build_term_tables(
    model: Model, x: Floats, documents: Documents | None, output_indices: list[int]
) -> list[Table]:
    """Return a table for each text input that has values in `x` [rows, inputs]."""
    lookups = {
        lookup.source: lookup
        for lookup in model.networks[0].lookups
        if isinstance(lookup, TextLookup) and len(lookup.terms) and not np.isnan(x[:, lookup.source]).all()
    }
    if documents is None:
        return []
    return [_build_term_table(model, x, documents, lookup, output_indices) for lookup in lookups.values()]


def _build_term_table(
    model: Model, x: Floats, documents: Documents, lookup: TextLookup, output_indices: list[int]
) -> Table:
    schema = model.schema
    column = schema.inputs[lookup.source]
    # A term's share of the variance grows with its squared weight and with its frequency.
    frequency_weights = np.sqrt(np.array(column.level_counts or [1] * len(column.levels))[lookup.terms])
    candidates = np.argsort(-np.abs(lookup.values).max(axis=1) * frequency_weights)[:_MAX_CANDIDATES]
    terms = lookup.terms[candidates]
    scores = (
        _measure_term_effects(model, x, documents, lookup.source, terms) * frequency_weights[candidates, None]
    )

    def list_terms(term_scores: Floats) -> str:
        order = np.argsort(-term_scores, kind="stable")[:_LISTED_TERM_COUNT]
        return ", ".join(column.levels[terms[index]] for index in order if term_scores[index] > 0)

    if len(output_indices) > 1:
        rows = [[f"For {quote_names([schema.classes[k]])}", list_terms(scores[:, k])] for k in output_indices]
    else:
        (k,) = output_indices
        name = quote_names([schema.classes[k] if schema.classes else schema.targets[k].name])
        labels = (f"For {name}", f"Against {name}") if schema.classes else (f"Raise {name}", f"Lower {name}")
        rows = [[labels[0], list_terms(scores[:, k])], [labels[1], list_terms(-scores[:, k])]]
    caption = "The words and word pairs that move the predictions most, by their effect and their frequency."
    return Table(f"Telling terms in {column.name}", [], rows, caption, text_column_count=2)


def _measure_term_effects(model: Model, x: Floats, documents: Documents, source: int, terms: Ints) -> Floats:
    """Return the change [terms, outputs] from an empty text to one of typical length with only that term."""
    values = x[:, source]
    token_count = int(np.median(documents.token_counts[values[~np.isnan(values)].astype(int)]))
    probes = Documents(np.arange(len(terms) + 1), terms, np.full(len(terms), token_count))
    rows = sample_averaged_rows(model, x, len(terms), _PROBE_SECONDS).copy()
    rows[:, [column.kind == "text" for column in model.schema.inputs]] = np.nan
    points = np.append(np.arange(len(terms)), np.nan)[:, None]
    responses = compute_partial_dependence(model, rows, probes, [source], points)
    return responses[:-1] - responses[-1:]
