"""`evonet compare`"""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss

from evonet import InputError, Predictor, compare
from evonet.data.table import Table
from evonet.report.comparison import compare_models
from evonet.report.comparison_page import render_comparison_page
from tests.api.models import (
    COEFFICIENTS,
    ROWS,
    make_linear_classifier,
    make_linear_regressor,
    make_mlp_regressor,
)

GOOD = Predictor(make_linear_classifier())
POOR = Predictor(make_linear_classifier(COEFFICIENTS * [1, 0.4, 1, 1]))


def test_the_command_gives_paired_intervals_and_a_page(run_cli, tmp_path):
    GOOD.save(tmp_path / "good.evonet")
    POOR.save(tmp_path / "<poor>.evonet")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    arguments = (
        "compare",
        "good.evonet",
        "<poor>.evonet",
        "--data",
        "rows.csv",
        "--json",
        "--out",
        "page.html",
    )
    first, second = json.loads(run_cli(*arguments, cwd=tmp_path).stdout)["models"]
    assert first["loss"] == pytest.approx(log_loss(ROWS.risk, GOOD.predict_proba(ROWS)))
    assert first["bytes"] == (tmp_path / "good.evonet").stat().st_size
    true_classes = (ROWS.risk == "good").to_numpy(int)
    row_losses = [-np.log(model.predict_proba(ROWS)[ROWS.index, true_classes]) for model in (POOR, GOOD)]
    expected = stats.ttest_rel(*row_losses).confidence_interval()
    assert second["difference_interval"] == pytest.approx(expected, abs=0.06 * (expected.high - expected.low))
    assert second["verdict"] == "worse"
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "ROC curve" in page and "&lt;poor&gt;" in page and "<poor>" not in page


def test_models_that_differ_in_their_decision_are_priced_at_the_first_ones_costs():
    first, second = compare([GOOD.edit(cost="bad:good=5"), GOOD], ROWS)["models"]
    assert (second["difference"], second["verdict"]) == (0, "unclear")
    is_bad = ROWS.risk == "bad"
    assert second["mean_cost"] == pytest.approx(((GOOD.predict(ROWS) != ROWS.risk) * (1 + 4 * is_bad)).mean())
    assert first["mean_cost"] < second["mean_cost"]


def test_regressors_get_overlaid_response_curves():
    models = {"linear": make_linear_regressor(), "network": make_mlp_regressor()}
    page = render_comparison_page(compare_models(models, [Table.from_frame(ROWS)]), "").decode()
    assert "<h3>debt</h3>" in page
    assert page.count("</i>network</span>") == 4


def test_models_of_different_targets_are_rejected():
    with pytest.raises(InputError, match="same target"):
        compare([GOOD, Predictor(make_linear_regressor())], ROWS)
    with pytest.raises(InputError, match="2 to 10"):
        compare([GOOD], ROWS)
