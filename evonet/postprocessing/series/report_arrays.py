"""The test forecasts that the report of a forecast run plots."""

import numpy as np

from evonet.arrays import Floats
from evonet.data.series.layout import TARGET_INDEX, TIME_INDEX
from evonet.fitness.series.evaluator import SeriesEvaluator
from evonet.model.model import Model
from evonet.model.rollout import compute_forecasts

# One series shows consecutive forecasts of the test window: at least this many, and this many periods.
_PLOTTED_FORECASTS = 12
_PLOTTED_PERIODS = 120


def compute_series_arrays(evaluator: SeriesEvaluator, holdout_model: Model) -> dict[str, Floats]:
    horizon = evaluator.spec.horizon
    train_length = int(evaluator.get_train_lengths(evaluator.test_cutoff)[0])
    origins = np.arange(train_length - 1, int(evaluator.get_train_lengths(np.inf)[0]) - 1, horizon)
    origins = origins[-max(_PLOTTED_FORECASTS, _PLOTTED_PERIODS // horizon) :]
    if not len(origins):
        return {}
    forecasts = compute_forecasts(holdout_model, evaluator.dataset.x, origins)
    arrays = {
        "back_test_origins": origins.astype(float),
        "back_test_outputs": forecasts.outputs,
        "back_test_lower": forecasts.lower,
        "back_test_upper": forecasts.upper,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def compute_panel_arrays(
    evaluator: SeriesEvaluator, holdout_model: Model, baseline: Model
) -> dict[str, Floats]:
    """Forecast each series once, from the start of the test, with `holdout_model` and with `baseline`.

    Return each series' scaled error, the totals, and the best, the median and the worst series.
    """
    panel = evaluator.panel
    scorer = evaluator.scorer
    x = evaluator.dataset.x
    lengths = evaluator.get_train_lengths(evaluator.test_cutoff)
    is_tested = (lengths > 0) & (evaluator.get_train_lengths(np.inf) > lengths)
    series = np.flatnonzero(is_tested)
    if scorer.is_classification or not len(series):
        return {}
    origins = panel.offsets[series] + lengths[series] - 1
    rows = origins[:, None] + np.arange(1, evaluator.spec.horizon + 1)
    is_observed = (rows < panel.offsets[series + 1, None]) & panel.is_observed.take(rows, mode="clip")
    actual = np.where(is_observed, x[:, TARGET_INDEX].take(rows, mode="clip"), np.nan)
    forecasts = compute_forecasts(holdout_model, x, origins, panel.offsets)
    assert forecasts.lower is not None and forecasts.upper is not None
    predicted = forecasts.outputs[..., 0]

    def compute_losses(values: Floats) -> Floats:
        errors = (values - actual)[is_observed]
        return scorer.series_metric.compute_series_losses(
            errors, np.nonzero(is_observed)[0], scorer.naive_errors[series]
        )

    losses = compute_losses(predicted)
    ranking = np.argsort(losses)[: np.count_nonzero(~np.isnan(losses))]
    if not len(ranking):
        return {}
    examples = ranking[[0, len(ranking) // 2, -1]]
    key_indices = [
        evaluator.schema.input_names.index(name, TIME_INDEX + 1) for name in evaluator.spec.series_columns
    ]
    times, time_indices = np.unique(panel.times[rows[is_observed]], return_inverse=True)
    return {
        "series_losses": losses,
        "series_baseline_losses": compute_losses(
            compute_forecasts(baseline, x, origins, panel.offsets).outputs[..., 0]
        ),
        "total_times": times,
        "total_actual": np.bincount(time_indices, actual[is_observed]).astype(float),
        "total_forecast": np.bincount(time_indices, predicted[is_observed]).astype(float),
        "example_keys": x[origins[examples]][:, key_indices],
        "example_lengths": lengths[series[examples]].astype(float),
        "example_losses": losses[examples],
        "example_forecasts": np.stack([predicted, forecasts.lower, forecasts.upper], axis=1)[examples],
    }
