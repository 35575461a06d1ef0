import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evonet.fitness.penalty import Penalty
from evonet.fitness.trial import Trial, TrialResult
from evonet.genome.genome import Genome
from evonet.nets.cancellation import no_cancel
from evonet.postprocessing.ensemble_selection import compute_ensemble_weights
from tests.tables import make_evaluator, make_mixed_frame

LINEAR = Genome("linear", (0, 3), (("ridge", 30.0),))


def test_the_loss_is_cross_validated_with_scaling_fitted_inside_each_fold():
    frame = make_mixed_frame()
    evaluator = make_evaluator(frame)
    x = frame[["a", "noise0"]].to_numpy()
    y = frame.y.to_numpy()
    errors = [
        make_pipeline(StandardScaler(), Ridge(30.0)).fit(x[train], y[train]).predict(x[validation])
        - y[validation]
        for train, validation in evaluator.folds
    ]
    expected = np.sqrt(np.mean(np.concatenate(errors) ** 2))
    assert evaluator.evaluate(Trial(0, LINEAR), no_cancel).loss == pytest.approx(expected, rel=1e-5)


def test_a_trial_above_its_threshold_is_pruned_and_ineligible():
    result = make_evaluator(make_mixed_frame()).evaluate(
        Trial(0, LINEAR, pruning_thresholds=(0.0,)), no_cancel
    )
    assert (result.status, len(result.losses), result.predictions) == ("stopped", 1, None)
    assert not Penalty(0.01, 1e-9, 100).is_eligible(result)


def test_an_exception_gives_a_failed_result_with_its_traceback():
    def raise_error():
        raise ArithmeticError("overflow")

    evaluator = make_evaluator(make_mixed_frame())
    evaluator.get_features = lambda *_: raise_error()
    result = evaluator.evaluate(Trial(0, LINEAR), no_cancel)
    assert (result.status, result.error) == ("failed", "ArithmeticError: overflow")
    assert "in raise_error" in result.traceback


def test_ensemble_weights_go_to_errors_that_cancel():
    evaluator = make_evaluator(make_mixed_frame())
    y = evaluator.scorer.y[evaluator.scorer.validation_rows]
    error, independent_error = np.random.default_rng(0).normal(size=(2, *y.shape)).astype(np.float32)
    results = [
        TrialResult(number, LINEAR, "complete", predictions=y + offset)
        for number, offset in enumerate((error, -error, 3 * independent_error))
    ]
    assert compute_ensemble_weights(evaluator.scorer, results, 0) == pytest.approx([0.5, 0.5, 0])
