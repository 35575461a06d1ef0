"""What `evonet show` prints about a model."""

from dataclasses import replace

import numpy as np
import pytest

from evonet.cli.summaries.model import get_model_properties, print_model_summary
from evonet.model.formula import format_formula
from evonet.model.intervals import IntervalModel
from evonet.nets.layers import Activation, Decode
from tests.api.models import FEATURES, make_linear_classifier, make_linear_regressor


def test_a_linear_model_is_a_table_of_coefficients(capsys):
    print_model_summary(replace(make_linear_classifier(), monotonic=(("debt", 1),)))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"(intercept) -2", "age -0.5", '[home = "rent"] 1.5'} <= set(lines)
    assert "The probability of “bad” never falls with an increase in “debt”." in lines
    assert any(line.startswith("The log odds of “bad”") for line in lines)


def test_the_formula_includes_a_log_link():
    link = (Activation("exp"), Decode(np.array([30.0]), np.zeros(1), np.zeros(1), np.array([np.inf])))
    model = replace(make_linear_regressor(), head=link)
    expression = format_formula(model)[0].removeprefix("loss = ").replace('[home = "rent"]', "home")
    variables = dict(zip(model.schema.input_names, FEATURES.T, strict=True))
    assert eval(expression, {"exp": np.exp, **variables}) == pytest.approx(
        model.predict(FEATURES)[:, 0], rel=1e-4
    )


def test_constant_intervals_keep_their_half_widths_in_json():
    model = replace(make_linear_regressor(), intervals=IntervalModel.from_half_widths(0.8, [2.5]))
    decision = get_model_properties(model)["decision"]
    assert (decision["coverage"], decision["half_widths"]) == (0.8, [2.5])
