"""What a user receives, and what is refused."""

import csv
import re
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evonet.data.schema import Column, Schema
from evonet.errors import InputError
from evonet.export.exporter import export_model
from evonet.export.formats import FORMATS
from evonet.model.file import load_model, save_model
from tests.export.builders import SPECIAL_STRINGS, NetworkBuilder, make_classifier
from tests.export.models import MODELS
from tests.export.runtimes import evaluators, scripts
from tests.export.runtimes.harness import Case, require_tool, run_command


def extract_example(path):
    header = path.read_text("utf-8").split("\n\n")[0]
    return re.sub(r"^\S+ +", "", header.split(" Example\n")[1], flags=re.MULTILINE).replace("//\n", "")


@pytest.mark.parametrize("format", FORMATS)
def test_training_rows_are_exported_only_on_request(format, tmp_path):
    model = MODELS["grnn"]
    model = replace(model, networks=(replace(model.networks[0], memorized_row_count=10),))
    with pytest.raises(InputError, match=r"10 training rows.*--include-rows"):
        export_model(model, format, tmp_path / "out")
    assert not list(tmp_path.iterdir())
    export_model(model, format, tmp_path / "out", include_rows=True)
    assert (tmp_path / "out").stat().st_size


@pytest.mark.parametrize("format", FORMATS)
def test_predicting_does_not_change_an_export(format, tmp_path):
    save_model(MODELS["curved_class"], tmp_path / "model.evonet")
    model = load_model(tmp_path / "model.evonet")
    export_model(model, format, tmp_path / "out")
    before = (tmp_path / "out").read_bytes()
    model.predict(np.zeros((1, len(model.schema.inputs))))
    export_model(model, format, tmp_path / "out", overwrite=True)
    assert (tmp_path / "out").read_bytes() == before


def test_the_command_takes_the_format_from_the_suffix_and_overwrites_only_on_request(run_cli, tmp_path):
    save_model(MODELS["deep_class"], tmp_path / "best.evonet")
    out = tmp_path / "churn-2.c"
    out.write_text("mine")
    assert "--overwrite" in run_cli("export", tmp_path, "--out", out, expected_status=2).stderr
    assert out.read_text() == "mine"
    run_cli("export", tmp_path, "--out", out, "--overwrite")
    assert "churn_2_predict(" in out.read_text()
    run_cli(
        "export",
        tmp_path,
        "--format",
        "c",
        "--out",
        tmp_path / "best.evonet",
        "--overwrite",
        expected_status=2,
    )


@pytest.mark.parametrize(
    ("model", "format", "file", "name", "message"),
    [
        ("map", "pmml", "m.pmml", None, "Kohonen map"),
        ("pnn", "onxx", "m", None, "Did you mean 'onnx'"),
        ("pnn", None, "m.txt", None, "Add --format"),
        ("pnn", "c", "m.c", "a; b", "--name"),
        ("pnn", "cpp", "m.hpp", "class", "--name"),
        ("pnn", "vb", "m.vb", "SELECT", "--name"),
        ("pnn", "java", "A.java", "B", "B.java"),
        ("pnn", "java", "my-model.java", None, "Java class"),
        ("large", "sql", "m.sql", None, "--dialect duckdb"),
        ("text", "onnx", "m.onnx", None, "cannot tokenize the text column 'title'.*javascript.*--ignore"),
        ("pnn", "c", "nowhere/m.c", None, "does not exist"),
    ],
)
def test_an_invalid_argument_is_reported_and_leaves_no_file(model, format, file, name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_model(MODELS[model], format, tmp_path / file, name, include_rows=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["c", "pmml", "sql"])
def test_text_that_a_format_cannot_hold_is_refused(format, tmp_path):
    model = make_classifier(NetworkBuilder(0), "linear", (Column("y", "category", ("a\0b", "a")),))
    with pytest.raises(InputError, match=r"a\\u0000b"):
        export_model(model, format, tmp_path / "out")


def test_the_c_example_runs_and_the_code_calls_only_mathematics_and_strings(tmp_path):
    gcc = require_tool("gcc")
    export_model(MODELS["ensemble_class"], "c", tmp_path / "m.c", "risk")
    lines = extract_example(tmp_path / "m.c")
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\nint main(void) {{\n{lines}\nputs(label); }}")
    run_command(tmp_path, gcc, "-O2", "-fno-stack-protector", "-Wall", "-Wextra", "-Werror", "-c", "m.c")
    run_command(tmp_path, gcc, "main.c", "m.o", "-lm")
    assert run_command(tmp_path, "./a.out").strip() in MODELS["ensemble_class"].schema.classes
    symbols = [line.split()[-2:] for line in run_command(tmp_path, require_tool("nm"), "m.o").splitlines()]
    allowed = {"exp", "log", "sin", "sqrt", "tanh", "strcmp", "memcpy", "memset", "_GLOBAL_OFFSET_TABLE_"}
    assert {name for kind, name in symbols if kind == "U"} <= allowed
    assert [name for kind, name in symbols if kind in "TDBb"] == ["risk_predict"]


def test_the_python_example_runs(tmp_path):
    export_model(MODELS["three_targets"], None, tmp_path / "prices.py")
    stdout = run_command(
        tmp_path, sys.executable, "-c", extract_example(tmp_path / "prices.py") + "\nprint(*result)"
    )
    assert stdout.split()[:4] == ["prediction_a", "prediction_b", "prediction_c", "lower_a"]
    assert '"day": a date, as days since 1970-01-01' in (tmp_path / "prices.py").read_text()


@pytest.mark.parametrize("run_cases", [scripts.run_python, scripts.run_javascript])
def test_booleans_and_numbers_match_the_levels_that_spell_them(run_cases, tmp_path):
    inputs = (Column("member", "category", ("yes", "no")), Column("code", "category", ("7", "8")))
    model = make_classifier(NetworkBuilder(0, inputs), "linear")
    rows = [{"member": True, "code": 7.0}, {"member": False, "code": 8}]
    _, numbers = zip(*run_cases(tmp_path, {"m": Case(model, rows)})["m"], strict=True)
    np.testing.assert_allclose(numbers, model.predict(np.array([[0.0, 0.0], [1.0, 1.0]])))


def test_onnx_has_an_input_for_each_used_column(tmp_path):
    model = MODELS["only_categories"]
    model = replace(model, schema=Schema((*model.schema.inputs, Column("unused")), model.schema.targets))
    export_model(model, "onnx", tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert [value.name for value in graph.input] == ["colour"]
    assert [value.name for value in graph.output] == ["prediction", "probabilities"]


@pytest.mark.parametrize(
    ("name", "model_tag"),
    [(name, "NeuralNetwork") for name in ("typical", "gauss_class", "grnn", "gmdh_value", "ensemble_value")]
    + [("pnn", "MiningModel")],
)
def test_pmml_holds_the_weights_as_a_neural_network(name, model_tag, tmp_path):
    export_model(MODELS[name], "pmml", tmp_path / "m.pmml")
    root = ElementTree.parse(tmp_path / "m.pmml").getroot()
    assert root[-1].tag == "{http://www.dmg.org/PMML-4_4}" + model_tag
    weights = {float(con.get("weight")) for con in root.iterfind(".//{*}Con")}
    for layer in MODELS[name].networks[0].layers:
        assert set(np.ravel(getattr(layer, "weights", []))) <= weights


def test_the_weights_table_holds_every_number_and_names_the_inputs(tmp_path):
    model = MODELS["ensemble_value"]
    export_model(model, "weights", tmp_path / "w.csv")
    with (tmp_path / "w.csv").open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file))
    assert [float(row["value"]) for row in table if row["array"] == "weight"] == list(model.weights)
    first = [row for row in table if (row["network"], row["layer"], row["array"]) == ("1", "2", "weights")]
    weights = np.zeros_like(model.networks[0].layers[1].weights)
    for row in first:
        weights[int(row["row"]), int(row["column"])] = float(row["value"])
    assert np.array_equal(weights, model.networks[0].layers[1].weights)
    assert {"age is missing", "colour = green", "day wave", "offset curve 1"} < {
        row["label"] for row in first
    }


def test_the_weights_table_names_each_key_and_term(tmp_path):
    labels = set()
    for name in "lookups", "text":
        export_model(MODELS[name], "weights", tmp_path / f"{name}.csv")
        with (tmp_path / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            table = list(csv.DictReader(file))
        assert len(
            {(row["network"], row["layer"], row["array"], row["row"], row["column"]) for row in table}
        ) == len(table)
        labels |= {row["label"] for row in table}
    assert {"store = s28", "rooms = 1000.125", "review contains great fit", "title (text) lookup 0"} <= labels


def test_the_weights_table_holds_no_formula(tmp_path):
    export_model(MODELS["special_strings"], "weights", tmp_path / "w.csv")
    with (tmp_path / "w.csv").open(encoding="utf-8", newline="") as file:
        labels = {row["label"] for row in csv.DictReader(file)}
    assert {"'=1+1", SPECIAL_STRINGS[6]} < labels
    assert not any(label.startswith("=") for label in labels)


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text(st.characters(codec="utf-8"), min_size=1), min_size=4, max_size=4, unique=True))
def test_any_text_stays_text(tmp_path_factory, texts):
    builder = NetworkBuilder(0, (Column(texts[0], "category", tuple(texts)), Column(texts[1], low=0, high=1)))
    model = make_classifier(builder, "linear", (Column(texts[2], "category", tuple(texts)),))
    case = Case(model, [{texts[0]: text, texts[1]: 0.5} for text in texts])
    probabilities = model.predict(np.array([[i, 0.5] for i in range(4)]))
    for runtime in scripts.run_python, evaluators.run_onnx:
        labels, numbers = zip(*runtime(tmp_path_factory.mktemp("text"), {"m": case})["m"], strict=True)
        assert list(labels) == [texts[i] for i in probabilities.argmax(axis=1)]
        np.testing.assert_allclose(numbers, probabilities, 1e-6)
