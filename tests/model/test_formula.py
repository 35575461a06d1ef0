import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from evonet.model.formula import format_formula
from evonet.storage.file_names import BEST_MODEL_FILE
from tests.workflows.frames import predict_frame, run_workflow


def make_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["h1", "b", "c"])
    frame["color"] = rng.choice(["blue", "green", "red"], 300)
    y = frame.h1 * frame.b + frame.c + (frame.color == "red") + 0.1 * rng.normal(size=300)
    return frame.assign(b=1e9 + frame.b, c=1e-6 * frame.c, y=y)


def evaluate_formula(lines, frame):
    """Execute `lines` as Python, and return the variables."""
    variables = {name: frame[name].to_numpy() for name in frame if name != "y"}
    variables |= {"min": np.minimum, "max": np.maximum, "soft": lambda z: z / np.sqrt(1 + z**2 / 9)}
    for name, _, text in (line.partition(" = ") for line in lines if " = " in line):
        variables[name] = eval(
            re.sub(r"\[(\w+) = (.*?)\]", r"(1.0*(\1 == \2))", text).replace("^", "**"), variables
        )
    return variables


@pytest.mark.parametrize(
    "design",
    [
        {"net": "linear"},
        {"net": "linear", "components": 3},
        {"net": "gmdh"},
        {"net": "gmdh", "scaling": "standard"},
    ],
)
def test_the_formula_gives_the_models_predictions(design):
    result = run_workflow("train", make_frame(), target="y", **design)
    values = evaluate_formula(format_formula(result.models[BEST_MODEL_FILE]), make_frame())["y"]
    assert values == pytest.approx(predict_frame(result, make_frame())["prediction"], abs=2e-3)


@pytest.mark.parametrize("net", ["linear", "gmdh"])
def test_scores_give_the_probabilities(net):
    frame = make_frame().assign(y=np.where(make_frame().y > 0.3, "yes", "no"))
    result = run_workflow("train", frame, target="y", net=net)
    variables = evaluate_formula(format_formula(result.models[BEST_MODEL_FILE]), frame)
    probabilities = softmax([variables['score("no")'], variables['score("yes")']], axis=0)[1]
    assert probabilities == pytest.approx(predict_frame(result, frame)["probability_yes"], abs=2e-3)


def test_non_identifiers_are_quoted_and_missing_values_are_explained():
    frame = pd.DataFrame({"a + b": [*np.linspace(0, 1, 39), np.nan], "y": np.linspace(0, 3, 40) ** 2})
    lines = format_formula(run_workflow("train", frame, target="y", net="linear").models[BEST_MODEL_FILE])
    assert '*"a + b"' in lines[0]
    assert lines[-1] == 'A missing value in "a + b" counts as 0.5.'


def test_other_families_have_no_formula():
    assert (
        format_formula(
            run_workflow("train", make_frame(), target="y", net="mlp", epochs=1).models[BEST_MODEL_FILE]
        )
        == []
    )
