"""Runs ONNX in onnxruntime, and PMML in two independent evaluators."""

import itertools
import json
import math
import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tests.export.runtimes.harness import (
    export_cases,
    flatten_class_forecast,
    flatten_named_outputs,
    require_tool,
    run_command,
)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def run_onnx(directory, cases, precision="float64"):
    import onnxruntime
    from onnx.checker import check_model

    actual = {}
    for (name, case), file in zip(
        cases.items(), export_cases(directory, cases, "onnx", ".onnx", precision=precision), strict=True
    ):
        check_model(directory / file, full_check=True)
        feed = {n: np.array([np.ravel(row[n]) for row in case.rows]) for n in case.get_input_names(False)}
        for n in case.get_input_names(True):
            feed[n] = np.array(
                [[c or "" for c in np.array(row[n], object).ravel()] for row in case.rows], object
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(directory / file, options)
        with np.errstate(over="ignore"):
            feed |= {
                i.name: feed[i.name].astype(np.float32)
                for i in session.get_inputs()
                if i.type == "tensor(float)"
            }
        outputs = session.run(None, feed)
        if case.model.series and case.model.schema.classes:
            actual[name] = [
                flatten_class_forecast(case.model.schema.classes, *row) for row in zip(*outputs, strict=True)
            ]
            continue
        if not feed:
            outputs = [np.repeat(output, len(case.rows), axis=0) for output in outputs]
        labels = outputs.pop(0)[:, 0] if case.model.schema.classes else [None] * len(case.rows)
        actual[name] = [(label or None, row) for label, row in zip(labels, np.hstack(outputs), strict=True)]
    return actual


def run_pypmml(directory, cases):
    require_tool("java")
    import pypmml

    actual = {}
    try:
        for (name, case), file in zip(
            cases.items(), export_cases(directory, cases, "pmml", ".pmml"), strict=True
        ):
            evaluator = pypmml.Model.fromFile(str(directory / file))
            actual[name] = []
            for row in case.rows:
                values = [row[column] for column in evaluator.inputNames]
                values = [
                    None if isinstance(value, float) and math.isnan(value) else value for value in values
                ]
                outputs = dict(zip(evaluator.outputNames, evaluator.call("predict", values), strict=True))
                outputs["prediction"] = outputs.get("prediction_", outputs.get("prediction"))
                actual[name].append(flatten_named_outputs(case, outputs))
            del evaluator
    finally:
        pypmml.Model.close()
    return actual


JPMML_DRIVER = """
import java.io.*;
import java.nio.file.*;
import java.util.*;
import javax.xml.XMLConstants;
import javax.xml.transform.stream.StreamSource;
import javax.xml.validation.SchemaFactory;
import org.jpmml.evaluator.*;
public class Main {
    static String decode(String token) {
        byte[] bytes = HexFormat.of().parseHex(token.substring(1));
        return new String(bytes, java.nio.charset.StandardCharsets.UTF_8);
    }
    public static void main(String[] arguments) throws Exception {
        var factory = SchemaFactory.newInstance(XMLConstants.W3C_XML_SCHEMA_NS_URI);
        factory.setProperty(XMLConstants.ACCESS_EXTERNAL_SCHEMA, "");
        var validator = factory.newSchema(org.dmg.pmml.PMML.class.getResource("/pmml.xsd")).newValidator();
        for (Scanner in = new Scanner(System.in); in.hasNext();) {
            File file = new File(in.next());
            validator.validate(new StreamSource(file));
            var evaluator = new LoadingModelEvaluatorBuilder().load(file).build();
            for (int row = in.nextInt(); row > 0; row--) {
                var values = new HashMap<String, Object>();
                for (int i = in.nextInt(); i > 0; i--) {
                    String name = decode(in.next()), token = in.next();
                    if (token.startsWith("x")) values.put(name, decode(token));
                    else values.put(name, token.equals("-") ? null : Double.valueOf(token));
                }
                String line = "";
                for (var entry : EvaluatorUtil.decodeAll(evaluator.evaluate(values)).entrySet()) {
                    line += " " + encode(entry.getKey()) + " " + encode(entry.getValue());
                }
                System.out.println(line);
            }
        }
    }
    static String encode(Object value) throws Exception {
        if (value instanceof String text) return "x" + HexFormat.of().formatHex(text.getBytes("UTF-8"));
        return value == null ? "-" : value.toString();
    }
}
"""


def _encode_token(value):
    if isinstance(value, str):
        return "x" + value.encode().hex()
    return "-" if value is None or math.isnan(value) else json.dumps(value)


def _decode_token(token):
    if token == "-":
        return None
    return bytes.fromhex(token[1:]).decode() if token.startswith("x") else float(token)


def run_jpmml(directory, cases):
    """Validate each document against the PMML 4.4 schema that JPMML ships, and evaluate it."""
    java = require_tool("java")
    jars = Path(find_spec("jpmml_evaluator").origin).parent / "dependencies" / "*"
    tokens = []
    for case, file in zip(cases.values(), export_cases(directory, cases, "pmml", ".pmml"), strict=True):
        tokens += [file, str(len(case.rows))]
        for row in case.rows:
            tokens += [str(len(row)), *(_encode_token(item) for pair in row.items() for item in pair)]
    (directory / "Main.java").write_text(JPMML_DRIVER)
    command = (java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", jars, "Main.java")
    lines = iter(run_command(directory, *command, stdin=" ".join(tokens)).splitlines())

    def parse_outputs(case):
        outputs = dict(itertools.batched(map(_decode_token, next(lines).split()), 2, strict=True))
        outputs["prediction"] = outputs.get("prediction_", outputs.get("prediction"))
        return flatten_named_outputs(case, outputs)

    return {name: [parse_outputs(case) for _ in case.rows] for name, case in cases.items()}
