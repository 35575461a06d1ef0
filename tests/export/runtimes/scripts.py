"""Runs Python and JavaScript exports."""

import json
import sys

from tests.export.runtimes.harness import (
    export_cases,
    flatten_named_outputs,
    require_tool,
    run_command,
)

PYTHON_DRIVER = """
import importlib, json, sys
sys.path.insert(0, ".")
cases = json.load(sys.stdin)
models = {name: importlib.import_module("M_" + name) for name in cases}
print(json.dumps({name: list(map(models[name].predict, rows)) for name, rows in cases.items()}))
"""


def run_python(directory, cases):
    export_cases(directory, cases, "python", ".py")
    payload = json.dumps({name: case.rows for name, case in cases.items()})
    # -S: no installed package can be imported.
    actual = json.loads(
        run_command(directory, sys.executable, "-ISB", "-Werror", "-c", PYTHON_DRIVER, stdin=payload)
    )
    return {
        name: [flatten_named_outputs(case, outputs) for outputs in actual[name]]
        for name, case in cases.items()
    }


JAVASCRIPT_DRIVER = """
import { readFileSync } from "node:fs";
const results = {};
// JSON has no NaN or infinity, so the rows are evaluated as JavaScript.
for (const [name, rows] of Object.entries(eval(`(${readFileSync(0, "utf8")})`))) {
    const { predict } = await import(`./M_${name}.mjs`);
    results[name] = rows.map((row) => predict(row));
}
console.log(JSON.stringify(results));
"""


def run_javascript(directory, cases):
    node = require_tool("node")
    export_cases(directory, cases, "javascript", ".mjs")
    (directory / "main.mjs").write_text(JAVASCRIPT_DRIVER)
    payload = json.dumps({name: case.rows for name, case in cases.items()})
    actual = json.loads(run_command(directory, node, "main.mjs", stdin=payload))
    return {
        name: [flatten_named_outputs(case, outputs) for outputs in actual[name]]
        for name, case in cases.items()
    }
