"""Runs exports in the real runtimes.

Each runner takes a directory and cases by name, and returns each case's predictions: a list with one
(label or None, numbers) for each row. Compilers see all the cases at once, as a program with many models.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from evonet.export.exporter import export_model
from evonet.export.outputs import get_output_columns
from evonet.model.model import Model


@dataclass
class Case:
    model: Model
    rows: list[dict]  # raw values by column name

    @property
    def columns(self):
        return get_output_columns(self.model)

    def get_input_names(self, is_string):
        return [c.name for c in self.model.schema.inputs if (c.kind in ("category", "text")) == is_string]

    def get_values(self, row, is_string):
        """Return the strings or the numbers of `row`. A forecaster's row holds a list for each column."""
        values = [row[name] for name in self.get_input_names(is_string)]
        return [value for window in values for value in window] if self.model.series else values


def require_tool(name):
    if path := shutil.which(name):
        return path
    reason = f"{name} is not installed; .ci/toolchains installs it"
    return pytest.fail(reason) if os.environ.get("EVONET_REQUIRE_TOOLS") == "1" else pytest.skip(reason)


def run_command(directory, *command, stdin=None):
    dotnet_options = {
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_EnableDiagnostics": "0",
        "DOTNET_TieredPGO": "0",
    }
    # Without a locale, compilers must still read the source, and .NET needs no ICU.
    env = os.environ | dotnet_options | {"LC_ALL": "C", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    process = subprocess.run(
        command, cwd=directory, env=env, input=stdin, capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, (process.stdout + process.stderr)[:3000]
    return process.stdout


def export_cases(directory, cases, format, suffix, **options):
    for name, case in cases.items():
        export_model(case.model, format, directory / f"M_{name}{suffix}", include_rows=True, **options)
    return [f"M_{name}{suffix}" for name in cases]


def flatten_class_forecast(classes, labels, probabilities):
    """Return a forecast of classes in the layout of the compiled languages."""
    return labels[0] or None, [*probabilities.ravel(), *(classes.index(x) if x else -1 for x in labels)]


def flatten_named_outputs(case, outputs):
    if case.model.series and (classes := case.model.schema.classes):
        return flatten_class_forecast(
            classes, outputs["prediction"], np.array([outputs[f"probability_{c}"] for c in classes]).T
        )
    if case.model.series:
        return None, outputs["prediction"] + outputs["lower"] + outputs["upper"]
    label = outputs["prediction"] if case.model.schema.classes else None
    return label, [outputs[column] for column in case.columns]
