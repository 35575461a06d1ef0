"""The figures and warnings of a run's summary."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evonet.data.row_encoder import RowEncoder
from evonet.data.table import Table
from evonet.errors import EvonetError, InputError
from evonet.postprocessing.artifacts import EvaluatedModel, RowCounts, build_run_result
from evonet.postprocessing.table.refit import RefitTask
from tests.tables import make_mixed_frame, run_search

LINEAR_SEARCH = {"nets": "linear", "trials": 2, "repeats": 1, "folds": 3, "keep_networks": 1}


def get_warnings(result):
    return " ".join(note.text for note in result.summary.notes if note.warning)


def predict_with_bounds(model, frame):
    x, documents = RowEncoder(model.schema.inputs).encode_with_documents(Table.from_frame(frame))
    outputs = model.predict(x, documents)
    return outputs[:, 0], *(bounds[:, 0] for bounds in model.intervals.compute_bounds(x, outputs))


def test_a_long_tailed_target_beats_the_baseline():
    rng = np.random.default_rng(0)
    prices = np.exp(rng.normal(6, 2, 600))
    frame = pd.DataFrame({"price": prices, "y": prices * rng.uniform(0.85, 1, 600)})
    assert run_search(frame, **LINEAR_SEARCH).summary.beats_baseline


def test_a_linear_model_that_is_far_better_on_the_test_rows_is_reported():
    x = np.linspace(0, 1, 300)
    y = x + 0.03 * np.sin(20 * x)
    frame = pd.DataFrame({"x": [*x, 3, 4, 5], "y": [*y, 3, 4, 5], "part": ["train"] * 300 + ["test"] * 3})
    result = run_search(frame, split_column="part", nets="linear,grnn", trials=4, repeats=1, penalty=0)
    assert result.summary.best.test_loss > 2 * result.summary.linear.test_loss
    assert "a linear model's only" in get_warnings(result)


def test_the_positive_class_is_stored_in_the_model_and_the_summary():
    frame = make_mixed_frame(class_count=2)
    result = run_search(frame, positive_class="LOW", prior="high=0.1", **LINEAR_SEARCH)
    model = result.models["best.evonet"]
    assert result.summary.positive_class == model.schema.classes[model.decision.positive_class] == "low"
    assert model.decision.class_frequencies == pytest.approx((0.1, 0.9))


def test_a_nonnegative_target_has_no_negative_prediction_or_bound():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    model = run_search(
        pd.DataFrame({"x": x, "y": np.exp(x + rng.normal(0, 0.3, 400))}), **LINEAR_SEARCH
    ).models["best.evonet"]
    predictions, lower, upper = predict_with_bounds(model, pd.DataFrame({"x": np.linspace(-50, 50, 101)}))
    assert lower.min() == predictions.min() == 0
    assert (lower <= predictions).all() and (predictions <= upper).all()


def test_intervals_of_amounts_follow_the_exposure():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=4000), "years": rng.uniform(0.05, 1, 4000)})
    frame["y"] = rng.poisson(200 * frame.years * np.exp(0.3 * frame.x))
    result = run_search(frame[:1500], metric="poisson", exposure_column="years", **LINEAR_SEARCH)
    new_frame = frame[1500:]
    _, lower, upper = predict_with_bounds(result.models["best.evonet"], new_frame)
    coverage = new_frame.y.between(lower, upper).groupby(pd.qcut(new_frame.years, 4), observed=True).mean()
    assert coverage.between(0.84, 0.96).all()
    assert result.summary.best.test_coverage == pytest.approx(0.9, abs=0.06)


def test_identifiers_and_terms_are_summarized_and_unread_ones_are_not_saved():
    rng = np.random.default_rng(0)
    row_count = 3000
    shops = np.minimum(rng.zipf(1.15, row_count), 10**6)
    moods = rng.integers(2, size=row_count)
    fillers = rng.integers(300, size=(row_count, 6))
    reviews = [
        f"the food was {('awful', 'superb')[mood]} " + " ".join(f"word{number}" for number in numbers)
        for mood, numbers in zip(moods, fillers, strict=True)
    ]
    y = 2 * np.sin(shops) + 3 * moods + rng.normal(0, 0.3, row_count)
    frame = pd.DataFrame({"shop_id": [f"shop {shop}" for shop in shops], "review": reviews, "y": y})
    result = run_search(frame, text="review", **LINEAR_SEARCH)
    (identifier,) = result.summary.identifiers
    assert identifier.column == "shop_id" and not identifier.simulated
    assert identifier.known_rows + identifier.new_rows == result.summary.rows["test"]
    assert identifier.known_loss < 0.7 * identifier.new_loss
    assert {"awful", "superb"} & set(result.summary.best.terms[:6])
    shop_column = next(
        column for column in result.models["best.evonet"].schema.inputs if column.is_identifier
    )
    assert frame.shop_id.value_counts()[list(shop_column.levels)].min() >= 2


def test_a_model_that_missed_its_final_fit_is_named():
    result = run_search(make_mixed_frame(100), **LINEAR_SEARCH)
    model = result.models["best.evonet"]
    best = EvaluatedModel(model, result.summary.best)
    unrefitted = EvaluatedModel(model, replace(result.summary.best, training_rows=85))
    summary = build_run_result(
        task="regression",
        metric="rmse",
        targets=["y"],
        best=best,
        holdout_model=model,
        baseline=result.summary.baseline,
        row_counts=RowCounts(85, 15, 100),
        front=[unrefitted, best],
    ).summary
    (note,) = summary.notes
    assert "front-01" in note.text and "best.evonet" not in note.text


def test_a_failed_refit_is_not_reported_as_a_breach_of_the_size_limit(monkeypatch):
    def raise_error(*_):
        raise MemoryError("no room for the refit")

    monkeypatch.setattr(RefitTask, "__call__", raise_error)
    with pytest.raises(EvonetError, match="could be fitted") as raised:
        run_search(make_mixed_frame(100), max_parameters=1000, **LINEAR_SEARCH)
    assert not isinstance(raised.value, InputError)


def test_the_notes_of_the_split_reach_the_summary():
    result = run_search(make_mixed_frame(120), split="3:1:0", nets="linear", trials=2)
    assert any("No rows are set aside for testing" in note.text for note in result.summary.notes)
    assert result.summary.best.test_loss is None and result.models["best.evonet"].intervals
