"""The comparison of the fittest trial with the ensemble's students."""

import numpy as np
import pandas as pd
import pytest

from evonet.config.settings import SearchOptions
from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import TrialResult
from evonet.postprocessing.table.distillation import DistillationSearch
from evonet.postprocessing.table.teacher import Teacher
from evonet.search.table_space import build_table_space
from tests.tables import make_evaluator, make_mixed_frame, run_search


def test_the_selection_bias_of_a_trial_is_its_gain_up_to_the_sampling_noise():
    evaluator = make_evaluator(make_mixed_frame(700))
    scorer = evaluator.scorer
    rows = scorer.validation_rows
    teacher_errors = np.random.default_rng(0).normal(0, 0.1, (len(rows), 1))
    teacher = Teacher((), scorer.y[rows] + teacher_errors, {})
    distillation = DistillationSearch(
        evaluator,
        build_table_space(evaluator, SearchOptions(), np.ones(5)),
        Penalty(0.01, 1e-9, len(rows)),
        teacher,
    )

    def estimate_bias(errors):
        predictions = scorer.y[rows] + errors
        losses = (scorer.compute_loss(predictions, rows),)
        return distillation.estimate_selection_bias(
            TrialResult(0, None, "complete", losses, predictions=predictions)
        )

    assert estimate_bias(teacher_errors) == pytest.approx(0, abs=1e-6)
    assert estimate_bias(0.98 * teacher_errors) == pytest.approx(0.02, abs=0.003)
    assert estimate_bias(0.5 * teacher_errors) == pytest.approx(scorer.validation_row_count**-0.5)


def test_an_exact_linear_model_is_not_replaced_by_a_student():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(size=(200, 3)), columns=list("abc"))
    best = run_search(frame.assign(y=frame.a - 2 * frame.b), trials=12, repeats=1, folds=3).summary.best
    assert best.family == "linear" and best.test_loss < 1e-3
