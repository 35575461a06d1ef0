from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evonet.data.row_encoder import encode_rows
from evonet.data.table import Table
from evonet.errors import EvonetError, InputError
from evonet.model.file import serialize_model
from evonet.nets.families.registry import FAMILIES
from tests.tables import compute_outputs, make_mixed_frame, run_search

BEST = "best.evonet"
ENSEMBLE = "ensemble.evonet"


@pytest.fixture(scope="module")
def regression():
    return run_search(make_mixed_frame(700), trials=16, repeats=1)


def test_the_best_network_is_accurate_and_its_losses_hold_on_new_rows(regression):
    new_frame = make_mixed_frame(3000, seed=1)
    summary = regression.summary
    for name, entry in ((BEST, summary.best), (ENSEMBLE, summary.ensemble)):
        model = regression.models[name]
        errors = compute_outputs(model, new_frame)[:, 0] - new_frame.y
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(entry.cv_loss, rel=0.3)
        assert entry.test_loss < 0.3 * summary.baseline.test_loss
        assert (entry.parameters, list(entry.inputs)) == (model.parameter_count, model.schema.input_names)
        x = encode_rows(Table.from_frame(new_frame), model.schema.inputs)[0]
        lower, upper = model.intervals.compute_bounds(x, model.predict(x))
        assert 0.85 < new_frame.y.between(lower[:, 0], upper[:, 0]).mean() < 0.96
    assert {"a", "b", "colour"} <= set(summary.best.inputs)
    assert summary.beats_baseline and summary.best.stored_rows == 0


def test_the_pareto_front_is_saved_as_models(regression):
    front = regression.summary.front
    assert regression.summary.best in front and 3 <= len(front) <= 10
    assert [regression.models[entry.file].parameter_count for entry in front] == [
        entry.parameters for entry in front
    ]


@pytest.mark.parametrize("searcher", ["ga", "tpe", "random"])
def test_the_model_does_not_depend_on_the_workers(searcher):
    frame = make_mixed_frame(120, class_count=2)
    options = {
        "trials": 16,
        "window": 3,
        "repeats": 1,
        "folds": 3,
        "nets": "pnn,linear,rbf",
        "searcher": searcher,
    }
    serial = run_search(frame, workers=1, **options)
    parallel = run_search(frame, workers=3, **options)
    assert serial.trial_results == parallel.trial_results
    assert {name: serialize_model(model) for name, model in serial.models.items()} == {
        name: serialize_model(model) for name, model in parallel.models.items()
    }


def test_no_choice_depends_on_the_test_rows():
    frame = make_mixed_frame(240).assign(part=np.where(np.arange(240) % 4, "train", "test"))
    test = frame.part == "test"
    changed = frame.assign(y=frame.y.mask(test, -frame.y), a=frame.a.mask(test, frame.a / 2))
    original_result, changed_result = (
        run_search(table, trials=8, split_column="part", repeats=1) for table in (frame, changed)
    )
    assert np.array_equal(
        compute_outputs(original_result.models[BEST], frame),
        compute_outputs(changed_result.models[BEST], frame),
    )
    assert np.array_equal(
        compute_outputs(original_result.models[ENSEMBLE], frame),
        compute_outputs(changed_result.models[ENSEMBLE], frame),
    )
    assert changed_result.summary.best.test_loss > 3 * original_result.summary.best.test_loss


@pytest.mark.parametrize("nets", [None, "mlp", "rbf", "grnn"])
def test_the_size_limits_apply_to_the_saved_network(nets):
    result = run_search(make_mixed_frame(), trials=10, repeats=1, max_parameters=90, max_inputs=2, nets=nets)
    model = result.models[BEST]
    assert model.parameter_count <= 90 and len(model.schema.inputs) <= 2
    assert nets in (None, model.networks[0].family)


@pytest.mark.parametrize(("row_count", "column_count"), [(400, 5), (150, 600)])
def test_pure_noise_stays_at_chance_with_a_warning(row_count, column_count):
    rng = np.random.default_rng(3)
    frame, new_frame = (
        pd.DataFrame(rng.normal(size=(n, column_count))).add_prefix("x") for n in (row_count, 1000)
    )
    result = run_search(frame.assign(y=rng.choice(["p", "q"], row_count)), trials=16, repeats=1, folds=3)
    assert result.summary.beats_baseline is False
    assert any("Nothing beat the baseline" in note.text for note in result.summary.notes)
    for name in (BEST, ENSEMBLE):
        assert -np.log(compute_outputs(result.models[name], new_frame)).mean() < 1.1 * np.log(2)


def test_a_few_inputs_are_found_among_thousands():
    x = np.random.default_rng(0).normal(size=(300, 3000))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 7] + x[:, 2900] ** 2)
    result = run_search(frame, trials=10, max_inputs=30, repeats=1)
    assert {"x7", "x2900"} <= set(result.summary.best.inputs)
    assert max(len(trial.genome.inputs) for trial in result.trial_results) <= 30
    assert result.summary.best.test_loss < 0.3 * result.summary.baseline.test_loss


def test_a_class_with_one_row_keeps_its_probability():
    frame = make_mixed_frame(80, class_count=2)
    frame.loc[0, "y"] = "unique"
    probabilities = compute_outputs(run_search(frame, trials=8, repeats=1).models[BEST], frame)
    assert probabilities.shape == (80, 3) and probabilities.min() > 0


def test_a_target_with_a_large_offset_is_learned_as_well():
    frame = make_mixed_frame()
    reference, shifted = (
        run_search(frame.assign(y=frame.y + offset), trials=4, repeats=1) for offset in (0, 1e12)
    )
    assert shifted.summary.best.test_loss == pytest.approx(reference.summary.best.test_loss, rel=0.15)


@pytest.mark.parametrize("is_classification", [False, True])
def test_hundreds_of_levels_are_all_learned(is_classification):
    rng = np.random.default_rng(0)
    effects = rng.normal(size=600)
    levels = rng.integers(600, size=6000)
    y = effects[levels] + 0.3 * rng.normal(size=6000)
    frame = pd.DataFrame({"shop": [f"s{level}" for level in levels], "noise": rng.normal(size=6000)})
    result = run_search(
        frame.assign(y=np.where(y > 0, "up", "down") if is_classification else y), trials=4, nets="mlp,linear"
    )
    new_frame = pd.DataFrame({"shop": [f"s{level}" for level in range(600)], "noise": 0.0})
    for name in (BEST, ENSEMBLE):
        assert np.corrcoef(compute_outputs(result.models[name], new_frame)[:, -1], effects)[0, 1] > (
            0.85 if is_classification else 0.98
        )
    assert result.summary.best.test_loss < 0.45 * result.summary.baseline.test_loss


def test_several_targets_are_predicted_in_their_own_units():
    frame, new_frame = (
        table.assign(z=1000 * table.a) for table in (make_mixed_frame(), make_mixed_frame(seed=1))
    )
    predicted = compute_outputs(
        run_search(frame, target=("y", "z"), trials=8, repeats=1).models[BEST], new_frame
    )
    assert (np.abs(predicted - new_frame[["y", "z"]]).mean() < [0.3, 100]).all()


def test_costs_and_priors_are_stored_in_the_model():
    frame = make_mixed_frame(class_count=2)
    options = {"nets": "linear", "trials": 2}
    reference = run_search(frame, **options).models[BEST]
    model = run_search(frame, cost="High:low=5", prior="high=0.1", accept=0.6, **options).models[BEST]
    assert (model.decision.costs, model.decision.accept) == (((0, 5), (1, 0)), 0.6)
    reference_outputs, shifted_outputs = (
        compute_outputs(each_model, frame) for each_model in (reference, model)
    )
    frequency = np.mean(frame.y == "high")
    odds = shifted_outputs[:, 0] / shifted_outputs[:, 1] / (reference_outputs[:, 0] / reference_outputs[:, 1])
    np.testing.assert_allclose(odds, (0.1 / 0.9) / (frequency / (1 - frequency)), rtol=0.03)


def patch_family_to_raise(monkeypatch, name):
    def raise_error(*_):
        raise ZeroDivisionError("a fault in the trainer")

    monkeypatch.setitem(FAMILIES, name, replace(FAMILIES[name], fit=raise_error))


def test_the_search_continues_after_candidates_that_raise(monkeypatch):
    patch_family_to_raise(monkeypatch, "mlp")
    summary = run_search(make_mixed_frame(120), trials=8, repeats=1).summary
    assert summary.failed_trials >= 1 and summary.best.family != "mlp"


def test_when_every_candidate_fails_the_cause_is_named(monkeypatch):
    patch_family_to_raise(monkeypatch, "linear")
    with pytest.raises(EvonetError, match="a fault in the trainer"):
        run_search(make_mixed_frame(120), trials=3, nets="linear")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nets": "mpl"}, "mlp"),
        ({"nets": "grnn"}, "Use pnn"),
        ({"metric": "rmse"}, "log_loss, error"),
        ({"max_parameters": 2}, "smallest network needs"),
        ({"cost": "high=5"}, "two classes"),
        ({"prior": ("high=0.5", "low=0.9")}, "add up to 1.4"),
        ({"searcher": "grid"}, "ga, random, tpe"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"time_limit": 0}, "--time-limit must be a number of at least"),
    ],
)
def test_an_invalid_option_is_rejected_with_a_hint(options, message):
    with pytest.raises(InputError, match=message):
        run_search(make_mixed_frame(60, class_count=2), **options)
