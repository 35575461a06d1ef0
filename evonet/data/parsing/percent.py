"""Reconciling the two ways to write a percentage: as the text 30%, which is 30, and as the number 0.3."""

import numpy as np

from evonet.arrays import Floats
from evonet.data.diagnostics import quote
from evonet.data.parsing.results import ParsedValues
from evonet.data.schema import Column
from evonet.errors import InputError

_MAX_EXTRAPOLATION = 10  # times the training magnitude; a reading beyond it is implausible


def convert_percentages(parsed: ParsedValues, training: Column) -> ParsedValues:
    """Convert the values that are not written as in `training` to its scale, judged by its range.

    Raise InputError if both scales are plausible.
    """
    if training.is_percent is None or (not training.is_percent and parsed.percent_mask is None):
        return parsed
    has_sign = np.zeros(len(parsed.values), bool) if parsed.percent_mask is None else parsed.percent_mask
    mask = (has_sign != training.is_percent) & np.isfinite(parsed.values) & (parsed.values != 0)
    if not mask.any():
        return parsed
    values = parsed.values[mask]
    low, high = (
        (training.quantiles[0], training.quantiles[-1])
        if training.quantiles
        else (training.low, training.high)
    )
    if low == high:
        low, high = training.low, training.high
    magnitude = max(abs(low), abs(high))
    converted = values * 100 if training.is_percent else values / 100
    is_plausible_as_written = _is_mostly_within(values, low, high)
    if training.is_percent:
        typical = float(np.median(np.abs(values)))
        may_need_conversion = _is_mostly_within(converted, low, high) or (
            typical <= 1 and 100 * typical <= _MAX_EXTRAPOLATION * magnitude
        )
    else:
        may_need_conversion = magnitude <= 1 or (
            not is_plausible_as_written and _is_mostly_within(converted, low, high)
        )
    if not may_need_conversion:
        return parsed
    if is_plausible_as_written:
        raise InputError(_describe_ambiguity(training, float(values[0])))
    result = parsed.values.copy()
    result[mask] = converted
    return parsed._replace(values=result)


def _is_mostly_within(values: Floats, low: float, high: float) -> bool:
    margin = high / 2 - low / 2
    return bool(((values >= low - margin) & (values <= high + margin)).mean() > 0.5)


def _describe_ambiguity(training: Column, value: float) -> str:
    name = quote(training.name)
    if training.is_percent:
        return (
            f"Column {name} had percent signs in training, and {value:g} could mean {value:g}% or "
            f"{100 * value:g}%. Write its values as text with a percent sign, as a sheet saved as CSV does."
        )
    return (
        f"Column {name} had no percent signs in training, and {value:g}% could mean {value:g} or "
        f"{value / 100:g}. Write its values without a percent sign, on the scale of the training table."
    )
