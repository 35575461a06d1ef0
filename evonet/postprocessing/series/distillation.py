"""Distilling a panel's ensemble into one network.

The series of a panel share their shocks, so a few backtests cannot tell which single network has the right
drift. The ensemble averages that choice out, and a student inherits its average.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.engine.context import RunContext
from evonet.fitness.series.evaluator import FINAL_CUTOFF, SeriesEvaluator
from evonet.genome.genome import Genome
from evonet.genome.space import SearchSpace
from evonet.model.lag_transform import NAIVE_FAMILY
from evonet.nets.cancellation import CancelCallback
from evonet.postprocessing.candidates import FittedCandidate
from evonet.postprocessing.ensemble_selection import average_predictions
from evonet.postprocessing.series.ensemble import ForecastEnsemble, SeriesCandidate
from evonet.timeseries.examples import Teacher
from evonet.timeseries.forecaster import FittedForecaster, fit_forecaster

_STUDENT_GENES = {
    "depth": 2,
    "units1": 64,
    "units2": 64,
    "activation1": "silu",
    "activation2": "silu",
    "optimiser": "adamw",
    "scaling": "standard",
    "components": 0,
    "curves": 0,
    "batch": 128,
    "rate": 0.04,
    "decay": 0.02,
    "dropout": 0.0,
    "skip": True,
    "recency": 4.0,
}
_STEPS_PER_MINUTE = 3200  # of the planned duration, growing with its square root
_TEACHER_TIME_FRACTION = 0.04  # of the planned duration, for labelling the examples of one fit
_MIN_EXAMPLES = 3000
_MIN_WINDOW_WEIGHT = 0.05  # of a member whose window the student must cover
_TERM_COST = 1.5e-8  # seconds for one period of a window, in one pass
_PARAMETER_COST = 6e-11


@dataclass(frozen=True, eq=False)
class StudentTask:
    """Fits `genome` to the forecasts of `teachers` before `cutoff`.

    Returns the student and, for a holdout fit, its encoded deviation from them at the validation points.
    """

    genome: Genome
    teachers: tuple[FittedForecaster, ...]
    weights: tuple[float, ...]
    cutoff: float
    max_rows: int
    measures_deviation: bool

    def __call__(
        self, evaluator: SeriesEvaluator, raise_if_cancelled: CancelCallback
    ) -> tuple[FittedForecaster, Floats | None]:
        def forecast(origins: Ints) -> Floats:
            forecasts = (evaluator.forecast(fit, origins, raise_if_cancelled) for fit in self.teachers)
            return np.asarray(sum(weight * one for weight, one in zip(self.weights, forecasts, strict=True)))

        examples = evaluator.build_examples(self.genome, self.cutoff, Teacher(forecast, self.max_rows))
        student = fit_forecaster(
            self.genome,
            evaluator.get_layout(self.genome),
            examples,
            evaluator.spec.horizon,
            evaluator.scorer.metric.training_loss.for_soft_targets(),
            self.genome.make_rng(evaluator.seed),
            raise_if_cancelled,
        )
        if not self.measures_deviation:
            return student, None
        deviations = [
            evaluator.backtest(student, window, raise_if_cancelled)
            - evaluator.scorer.encode_forecasts(forecast(window.origins)[window.observed_mask], window.rows)
            for window in evaluator.validation_windows
        ]
        return student, np.concatenate(deviations)


def distill_ensemble(
    context: RunContext[Any],
    evaluator: SeriesEvaluator,
    space: SearchSpace,
    ensemble: ForecastEnsemble,
    deadline: float,
) -> SeriesCandidate | None:
    """Return a student of `ensemble`, or None if none can be trained by `deadline`.

    Its loss is an estimate: that of the ensemble's backtests, moved by the student's deviations.
    """
    genome = _design_student(evaluator, space, ensemble)
    if genome is None:
        return None
    origin_cost = sum(_estimate_origin_cost(fit, evaluator.spec.horizon) for fit in ensemble.final_fits)
    max_rows = max(_MIN_EXAMPLES, int(_TEACHER_TIME_FRACTION * evaluator.planned_seconds / origin_cost))
    tasks = [
        StudentTask(genome, ensemble.holdout_fits, ensemble.weights, evaluator.test_cutoff, max_rows, True),
        StudentTask(genome, ensemble.final_fits, ensemble.weights, FINAL_CUTOFF, max_rows, False),
    ]
    holdout, final = context.run_tasks(tasks, deadline)
    if holdout is None or final is None:
        return None
    holdout_fit, deviations = holdout
    final_fit = final[0]
    assert deviations is not None
    predictions = average_predictions([result.predictions for result in ensemble.results], ensemble.weights)
    predictions = predictions + deviations
    result = replace(
        ensemble.results[0],
        genome=genome,
        losses=(evaluator.scorer.compute_loss(predictions, evaluator.scorer.validation_rows),),
        description=final_fit.lag_transform.describe(final_fit.network),
        parameters=final_fit.network.parameter_count,
        hidden_units=final_fit.network.hidden_unit_count,
        distilled=True,
        predictions=predictions,
    )
    return FittedCandidate(result, final_fit, holdout_fit)


def _estimate_origin_cost(fit: FittedForecaster, horizon: int) -> float:
    lag_transform = fit.lag_transform
    term_count = lag_transform.inputs.dense_form[0].shape[1] + lag_transform.base.dense_form[0].shape[1]
    pass_cost = _TERM_COST * term_count + _PARAMETER_COST * fit.network.parameter_count
    return float(horizon // lag_transform.stride * pass_cost + _TERM_COST * lag_transform.lookback)


def _design_student(
    evaluator: SeriesEvaluator, space: SearchSpace, ensemble: ForecastEnsemble
) -> Genome | None:
    """Return an MLP with the lag genes of the heaviest member, and enough inputs to imitate the others."""
    members = [
        (result.genome, weight)
        for result, weight in zip(ensemble.results, ensemble.weights, strict=True)
        if result.genome.family != NAIVE_FAMILY
    ]
    # A recursive student would learn only the first step.
    templates = [
        genome
        for genome, _ in members
        if genome.values["strategy"] != "recursive" or evaluator.spec.horizon == 1
    ]
    if "mlp" not in space.genes or not templates or len(ensemble.results) == 1:
        return None
    template = templates[0]
    lags = evaluator.profile.lags
    is_direct = template.values["strategy"] == "direct"
    inputs = set(template.inputs)
    for genome, _ in members:  # a direct network has one feature for each step of a seasonal lag
        inputs.update(
            index
            for index in genome.inputs
            if lags[index].column == TIME_INDEX
            or (lags[index].column == TARGET_INDEX and not (is_direct and lags[index].season))
        )
    windows = [genome.values["window"] for genome, weight in members if weight >= _MIN_WINDOW_WEIGHT]
    genes = {
        **template.values,
        **_STUDENT_GENES,
        "window": max([template.values["window"], *(windows if is_direct else [])]),
        "steps": _STEPS_PER_MINUTE * (evaluator.planned_seconds / 60) ** 0.5,
    }
    return space.shrink_to_limits(
        space.make_genome("mlp", inputs, genes), max_parameters=space.max_parameters
    )
