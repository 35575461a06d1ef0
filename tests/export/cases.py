"""Test rows as a user has them, and the outputs that evonet gives for them."""

from itertools import pairwise

import numpy as np

from evonet.data.documents import Documents
from evonet.data.tokenizer import tokenize
from evonet.export.inputs import get_input_specs
from evonet.model.predict import predict_columns
from evonet.model.rollout import compute_forecasts
from tests.export.builders import TEXTS, make_rows
from tests.export.forecasters import make_history
from tests.export.runtimes.harness import Case, flatten_class_forecast


def make_case(model, x=None):
    """Return a `Case`, and its expected (label, numbers) for each row."""
    if model.series:
        return _make_forecast_case(model)
    x = make_rows(model.schema.inputs) if x is None else x.copy()
    case = Case(model, _decode_rows(model.schema.inputs, x))
    documents = _encode_texts(model.schema.inputs, case.rows, x)
    columns = predict_columns(model, x, intervals=model.intervals is not None, documents=documents)
    numbers = np.column_stack([columns.pop(name) for name in case.columns])
    labels = columns.pop("prediction", [None] * len(numbers))
    assert not columns, "an export gives every column that predict does"
    return case, [(label or None, row) for label, row in zip(labels, numbers, strict=True)]


def assert_agreement(actual, expected, name, rtol=1e-6, atol=1e-12):
    actual_labels, actual_numbers = zip(*actual, strict=True)
    expected_labels, expected_numbers = zip(*expected, strict=True)
    np.testing.assert_allclose(np.array(actual_numbers, float), expected_numbers, rtol, atol, err_msg=name)
    assert actual_labels == expected_labels, name


def _decode_rows(columns, x):
    """Return `x` as dicts, with every representation of a missing value."""
    rows = []
    for number, values in enumerate(x.tolist()):
        row = {}
        for index, (column, value) in enumerate(zip(columns, values, strict=True)):
            strings = {"category": column.levels, "text": TEXTS}.get(column.kind)
            if np.isnan(value):
                missing_values = {"category": (None, "", "RED"), "text": (None, "", " ?! ")}
                value = missing_values.get(column.kind, (np.nan, np.inf, -np.inf))[(number + index) % 3]
            elif strings:
                value = strings[int(value)]
            row[column.name] = value
        rows.append(row)
    return rows


def _encode_texts(columns, rows, x):
    """Return the documents of `rows`, and write their indices into `x`."""
    terms = []
    token_counts = []
    for index, column in enumerate(columns):
        for number, row in enumerate(rows if column.kind == "text" else []):
            tokens = tokenize(row[column.name] or "")
            candidates = {*tokens, *map(" ".join, pairwise(tokens))}
            x[number, index] = len(terms) if tokens else np.nan
            terms.append([i for i, term in enumerate(column.levels) if term in candidates])
            token_counts.append(len(tokens))
    term_indices = np.array([index for indices in terms for index in indices], int)
    return Documents(np.cumsum([0, *map(len, terms)]), term_indices, np.array(token_counts, int))


def _make_forecast_case(model):
    lookback = model.series.lookback
    rows = []
    expected = []
    for seed, variant in enumerate(("clean", "missing", "negative", "constant")):
        history = make_history(model, seed)
        if variant == "missing" and lookback > 1:
            history[lookback - 1] = np.nan
        if variant == "negative" and not model.schema.classes:
            history[lookback - 1, 0] = -3.0
        if variant == "constant":
            history[:, 0] = history[0, 0]
        row = {}
        for spec, column in zip(get_input_specs(model), history.T, strict=True):
            values = column[spec.start :][: spec.length].tolist()
            if levels := spec.column.levels:
                values = [None if np.isnan(value) else levels[int(value)] for value in values]
            row[spec.column.name] = values
        rows.append(row)
        forecasts = compute_forecasts(model, history, np.array([lookback - 1]))
        if classes := model.schema.classes:
            labels = [(*classes, "")[index] for index in model.decision.select_class(forecasts.outputs[0])]
            expected.append(flatten_class_forecast(classes, labels, forecasts.outputs[0]))
        else:
            expected.append((None, [*forecasts.outputs[0, :, 0], *forecasts.lower[0], *forecasts.upper[0]]))
    return Case(model, rows), expected
