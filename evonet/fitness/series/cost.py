"""The cost model of one fit and backtest of a forecaster, in seconds on one core."""

from dataclasses import replace
from itertools import pairwise

from evonet.genome.genome import Genome
from evonet.nets.families.base import CostEstimate
from evonet.nets.families.registry import estimate_cost
from evonet.nets.preprocessing.encoding import MAX_LEVELS
from evonet.nets.training.data import DataShape
from evonet.timeseries.layout import FeatureLayout
from evonet.timeseries.linear_skip import has_linear_skip

TRIAL_COST = 1e-3
_FOLD_COST = 7e-4
_PANEL_ROW_COST = 4e-8  # of sampling the examples
_PASS_COST = 8e-5
_LAG_TERM_COST = 5e-9
_FEATURE_COST = 4e-8
_DECODE_PARAMETERS_PER_OUTPUT = 4


def estimate_fit_cost(
    genome: Genome,
    layout: FeatureLayout,
    example_count: int,
    panel_row_count: int,
    origin_count: int,
    horizon: int,
    is_classification: bool,
) -> CostEstimate:
    """Estimate training on `example_count` examples and forecasting from `origin_count` origins."""
    lag_transform = layout.lag_transform
    inputs = lag_transform.inputs
    output_count = lag_transform.base.output_count
    numeric_count = sum(not column.levels for column in layout.columns)
    level_count = sum(min(len(column.levels), MAX_LEVELS) for column in layout.columns)
    feature_count = numeric_count + level_count + 2 * len(layout.wavelengths)
    shape = DataShape(example_count, feature_count, numeric_count, output_count, is_classification)
    fit = estimate_cost(genome.family, genome.values, shape)
    if has_linear_skip(genome.family, genome.values):
        skip_cost = estimate_cost("linear", {"ridge": 1.0}, shape).cost
        sizes = [
            genome.values[f"units{layer}"] + output_count for layer in range(1, genome.values["depth"] + 1)
        ]
        weight_count = sum(
            (fan_in + 1) * fan_out for fan_in, fan_out in pairwise([feature_count, *sizes, output_count])
        )
        fit = replace(fit, cost=fit.cost + skip_cost, parameter_count=2 * feature_count + weight_count)
    term_count = min(len(inputs.weight), lag_transform.lookback + 2 * inputs.output_count)
    term_count += output_count + lag_transform.scale_length
    row_cost = _LAG_TERM_COST * term_count + _FEATURE_COST * feature_count
    pass_cost = _PASS_COST + origin_count * (row_cost + fit.row_cost)
    cost = fit.cost + example_count * row_cost + horizon // lag_transform.stride * pass_cost
    cost += _FOLD_COST + _PANEL_ROW_COST * panel_row_count
    decode_count = 0 if is_classification else _DECODE_PARAMETERS_PER_OUTPUT * output_count
    return CostEstimate(cost, fit.parameter_count + decode_count, fit.row_cost)
