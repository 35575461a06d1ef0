"""Every export, run in its real runtime, agrees with `predict` and `forecast`."""

from functools import partial

import numpy as np
import pytest

from evonet.export.formats import FORMATS
from tests.export.builders import make_rows
from tests.export.cases import assert_agreement, make_case
from tests.export.forecasters import FORECASTERS
from tests.export.models import MODELS
from tests.export.runtimes import compiled, databases, evaluators, scripts

# Between them, these use every routine, operator and output. A lowering's fastest runtime gets all models.
REPRESENTATIVE = [
    *("lookups", "text", "claims", "autoencoder", "ensemble_class", "ensemble_value", "costs_and_thresholds"),
    *("mlp_sine", "mlp_logistic", "gmdh_value", "labelled_map", "tie", "special_strings", *FORECASTERS),
]
ALL = [*MODELS, *FORECASTERS]
SMALL = [name for name in ALL if name not in ("large", "many_levels")]
# SQLite and DuckDB cannot have two columns whose names differ only in case.
CASE_INSENSITIVE = [name for name in ALL if name not in ("large", "special_strings")]
RUNTIMES = {
    "onnxruntime": ("onnx", evaluators.run_onnx, ALL),
    "pypmml": ("pmml", evaluators.run_pypmml, REPRESENTATIVE),
    "jpmml": ("pmml", evaluators.run_jpmml, SMALL),
    "gcc": ("c", compiled.run_c, REPRESENTATIVE),
    "g++": ("cpp", compiled.run_cpp, REPRESENTATIVE),
    "csharp": ("csharp", compiled.run_csharp, REPRESENTATIVE),
    "java": ("java", compiled.run_java, [*REPRESENTATIVE, "large", "many_levels"]),
    "vb": ("vb", compiled.run_vb, REPRESENTATIVE),
    "python": ("python", scripts.run_python, REPRESENTATIVE),
    "node": ("javascript", scripts.run_javascript, ALL),
    "sqlite": ("sql", partial(databases.run_sql, dialect="sqlite"), CASE_INSENSITIVE),
    "duckdb": ("sql", partial(databases.run_sql, dialect="duckdb"), CASE_INSENSITIVE),
    "postgresql": (
        "sql",
        partial(databases.run_sql, dialect="postgresql"),
        [*REPRESENTATIVE, "typical", "many_levels"],
    ),
    "libreoffice": ("xlsx", databases.run_xlsx, REPRESENTATIVE),
}


def is_supported(format, model):
    has_text = any(column.kind == "text" for column in model.schema.inputs)
    return not (
        (has_text and not FORMATS[format].supports_text)
        or (model.series and not FORMATS[format].supports_forecasters)
        or (model.grid and format == "pmml")
    )


def keep_first_line(prediction):
    label, numbers = prediction
    return label and label.splitlines()[0], numbers


def test_every_format_but_the_weights_table_has_a_runtime():
    assert {format for format, _, _ in RUNTIMES.values()} == FORMATS.keys() - {"weights"}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_kind_of_model_agrees_with_evonet(runtime, tmp_path, monkeypatch):
    format, run_cases, names = RUNTIMES[runtime]
    monkeypatch.setattr("evonet.export.formulas.workbook._MAX_PREPARED_ROWS", 1)  # the rest is filled down
    cases = {}
    for name in names:
        model = (MODELS | FORECASTERS)[name]
        if is_supported(format, model):
            x = make_rows(model.schema.inputs)
            if format == "xlsx" and model.schema.inputs:  # a row without any input gets no prediction
                x = x[~np.isnan(x).all(axis=1)]
            cases[name] = make_case(model, x)
    actual = run_cases(tmp_path, {name: case for name, (case, _) in cases.items()})
    for name, (case, expected) in cases.items():
        if format == "xlsx":  # LibreOffice rewrites the control characters of a multi-line cell
            actual[name] = list(map(keep_first_line, actual[name]))
            expected = list(map(keep_first_line, expected))
        assert_agreement(actual[name], expected, name, atol=1e-9 if case.model.series else 1e-12)


def compute_expected(name):
    labels, numbers = zip(*make_case(MODELS[name])[1], strict=True)
    return labels, np.array(numbers)


def test_the_rows_reach_each_branch_of_a_decision():
    default_labels = compute_expected("curved_class")[0]
    assert compute_expected("costs")[0] != default_labels
    for name in "thresholds", "costs_and_thresholds":
        assert 0 < compute_expected(name)[0].count(None) < len(default_labels)
    assert {85, 95} < set(compute_expected("ensemble_value")[1][:, 0])
    assert set(compute_expected("special_strings")[0]) == set(MODELS["special_strings"].schema.classes)
    for name in "map", "autoencoder":
        assert set(compute_expected(name)[1][:, -1]) == {0, 1}
    assert MODELS["large"].parameter_count > 100_000


def test_the_rows_reach_listed_and_unlisted_keys():
    model = MODELS["lookups"]
    for lookup in model.networks[0].lookups:
        is_listed = lookup.find_entries(make_rows(model.schema.inputs)) < len(lookup.keys)
        assert 0 < is_listed.sum() < len(is_listed)
