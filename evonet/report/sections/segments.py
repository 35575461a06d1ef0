"""The loss in segments of the rows, by the leading inputs and by known or new identifiers."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.data.schema import Column
from evonet.model.model import Model
from evonet.report.blocks import Block, Section, Table, Text
from evonet.report.formatting import (
    capitalize_first,
    format_number,
    format_percent,
    format_value,
    quote_names,
)
from evonet.report.identifiers import build_identifier_table
from evonet.report.model_description import get_positive_class
from evonet.report.partial_dependence import build_grid, select_plottable_inputs
from evonet.report.scored_rows import ScoredRows, compute_loss, get_model_metric
from evonet.report.subsets import Subset, Subsets, get_breakdown_name
from evonet.storage.summary import RunSummary

_MAX_INPUTS = 4
_MIN_SEGMENT_ROWS = 10  # smaller segments give noise, and their means would come close to single rows
_NON_MEAN_METRICS = ("mae", "mape", "rmsle", "quantile")
_BIN_QUANTILES = (0.2, 0.4, 0.6, 0.8)


def build_segment_section(
    summary: RunSummary, model: Model, subsets: Subsets, ranking: Sequence[int]
) -> Section:
    """Build the section. `ranking` lists the model's inputs, the most important first."""
    subset_name = get_breakdown_name(subsets)
    subset = subsets[subset_name]
    inputs = select_plottable_inputs(model, subset.x, ranking)[:_MAX_INPUTS]
    tables = [
        table for index in inputs if len((table := _build_segment_table(model, subset, index)).rows) > 1
    ]
    blocks: list[Block] = []
    if tables:
        text = (
            f"The {subset_name.lower()} rows, split by each leading input. Segments of under "
            f"{_MIN_SEGMENT_ROWS} rows are left out."
        )
        if model.metric in _NON_MEAN_METRICS:
            text += " Under this metric the model does not aim at the mean, so the two means may differ."
        else:
            text += " Where the predicted and the observed mean differ, the model may be biased."
        blocks += [Text(text), *tables]
    if summary.identifiers:
        blocks.append(build_identifier_table(summary))
    return Section("Segments", blocks)


def _build_segment_table(model: Model, subset: Subset, input_index: int) -> Table:
    column = model.schema.inputs[input_index]
    metric = get_model_metric(model)
    table_rows = []
    for label, mask in _iterate_segments(column, subset.x[:, input_index]):
        row_count = len(np.unique(subset.indices[mask]))
        if row_count >= _MIN_SEGMENT_ROWS:
            rows = subset.rows.select(mask)
            loss = format_number(compute_loss(model, metric, rows))
            table_rows.append([label, f"{row_count:,}", loss, *_format_means(model, rows)])
    headings = ["Segment", "Rows", capitalize_first(metric.label), *_get_mean_headings(model)]
    caption = ""
    if len(model.schema.classes) == 2:
        caption = f"The shares are those of {quote_names([model.schema.classes[get_positive_class(model)]])}."
    return Table(f"Loss by {column.name}", headings, table_rows, caption, width="half")


def _iterate_segments(column: Column, values: Floats) -> Iterator[tuple[str, Bools]]:
    grid = build_grid(column, values)
    is_missing = np.isnan(values)
    if grid.is_discrete:
        for value in grid.values:
            yield format_value(column, value), values == value
        yield "(other)", ~is_missing & ~np.isin(values, grid.values)
    else:
        edges = np.unique(np.quantile(values[~is_missing], _BIN_QUANTILES, method="lower"))
        for low, high in pairwise([-np.inf, *edges, np.inf]):
            if (mask := (low < values) & (values <= high)).any():
                limits = (format_value(column, limit) for limit in np.quantile(values[mask], (0, 1)))
                yield " to ".join(dict.fromkeys(limits)), mask
    yield "(missing or unlisted)" if column.kind == "category" else "(missing)", is_missing


def _get_mean_headings(model: Model) -> list[str]:
    if len(model.schema.classes) == 2:
        return ["Observed", "Predicted"]
    if model.schema.classes:
        return ["Accuracy", "Expected"]
    return ["Observed", "Predicted"] if len(model.schema.targets) == 1 else []


def _format_means(model: Model, rows: ScoredRows) -> list[str]:
    """Format the observed and the predicted mean: of the target, the positive class, or being right."""
    if not model.schema.classes:
        if len(model.schema.targets) > 1:
            return []
        return [
            format_number(float(np.average(v[:, 0], weights=rows.weights))) for v in (rows.y, rows.outputs)
        ]
    if len(model.schema.classes) == 2:
        classes = np.full(len(rows), get_positive_class(model))
    else:
        classes = model.decision.select_best_class(rows.outputs)
    columns = (rows.y[:, 0] == classes, rows.outputs[np.arange(len(rows)), classes])
    return [format_percent(float(np.average(values, weights=rows.weights))) for values in columns]
