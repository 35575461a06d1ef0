"""The saved ensemble: no training rows by default, and never worse than the best network."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from evonet.config.settings import SearchOptions
from evonet.data.examples import load_wine
from evonet.fitness.penalty import build_penalty
from evonet.fitness.trial import Trial, TrialResult
from evonet.nets.cancellation import no_cancel
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.table.ensemble import EnsembleMember, TableEnsemble, blend_with_best
from evonet.postprocessing.table.refit import RefitResult, RefitTask, refit_best_network
from evonet.search.table_space import build_table_space
from tests.tables import compute_outputs, make_evaluator, make_mixed_frame, run_search
from tests.workflows.frames import run_workflow


def make_smooth_frame(row_count):
    """Return a noisy radial function of three inputs."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 3))
    y = np.exp(-np.square(x).sum(axis=1) / 2) + rng.normal(0, 0.05, row_count)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def test_by_default_a_surrogate_replaces_the_members_that_hold_rows():
    frame = load_wine().rename(columns={"cultivar": "y"})
    options = {"trials": 8, "repeats": 1, "folds": 4, "keep_networks": 2}
    default = run_search(frame, **options)
    with_rows = run_search(frame, include_rows=True, **options)
    assert with_rows.models["ensemble.evonet"].memorized_row_count > 0
    assert not any(model.memorized_row_count for model in default.models.values())
    outputs, outputs_with_rows = (
        compute_outputs(result.models["ensemble.evonet"], frame) for result in (default, with_rows)
    )
    assert np.abs(outputs - outputs_with_rows).mean() < 0.02
    assert default.summary.ensemble.estimated
    assert default.summary.ensemble.cv_loss <= default.summary.best.cv_loss


def test_select_saves_no_training_rows():
    result = run_workflow("select", make_smooth_frame(100), target="y", trials=3, repeats=1, folds=3)
    assert not any(model.memorized_row_count for model in result.models.values())
    assert result.summary.best.test_loss < 0.7 * result.summary.baseline.test_loss


@pytest.mark.parametrize(("member_error", "expected_weight"), [(0.05, 0), (0.11, 0.15), (0.2, 0.7), (9.0, 1)])
def test_the_best_network_gets_the_least_weight_that_makes_the_ensemble_as_good(
    member_error, expected_weight
):
    scorer = make_evaluator(make_mixed_frame()).scorer
    rows = scorer.validation_rows
    rng = np.random.default_rng(0)

    def make_candidate(number, error):
        predictions = scorer.y[rows] + rng.normal(0, error, (len(rows), 1)).astype(np.float32)
        losses = (scorer.compute_loss(predictions, rows),)
        fit = RefitResult(None)
        return FittedCandidate(
            TrialResult(number, None, "complete", losses, predictions=predictions), fit, fit
        )

    best = make_candidate(0, 0.1)
    member = EnsembleMember.from_candidate(make_candidate(1, member_error), 1.0)
    blend = blend_with_best(scorer, TableEnsemble.from_members(scorer, [member]), best)
    best_weight = sum(member.weight for member in blend.members if member.result is best.result)
    assert scorer.compute_loss(blend.oof_predictions, rows) <= best.result.loss
    assert best_weight == pytest.approx(expected_weight)


def test_a_much_fitter_trial_is_refitted_although_it_exceeds_the_cost_limit():
    evaluator = make_evaluator(make_mixed_frame(200))
    space = build_table_space(evaluator, SearchOptions(), np.ones(5))
    genomes = [space.make_genome(family, range(5), {"steps": 400}) for family in ("linear", "mlp")]
    results = [evaluator.evaluate(Trial(number, genome), no_cancel) for number, genome in enumerate(genomes)]
    context = SimpleNamespace(run_tasks=lambda tasks, **_: [task(evaluator, no_cancel) for task in tasks])
    linear_cost, mlp_cost = (RefitTask(result, "final", 0).estimate_cost(evaluator) for result in results)
    assert mlp_cost > 2 * linear_cost
    penalty = build_penalty(evaluator.scorer, SearchOptions())
    best = refit_best_network(context, evaluator, penalty, results, cost_limit=linear_cost)
    assert best.result.genome.family == "mlp"
