"""Lowers a forecaster to a `Program`.

The buffer "history" holds each input's forward-filled periods; "channels" is one network's channel buffer.
"""

import numpy as np

from evonet.export.inputs import compute_buffer_indices, get_input_specs
from evonet.export.source.features import Target
from evonet.export.source.routines import series as routines
from evonet.export.source.routines.layers import copy_values
from evonet.export.source.table import TableLowering
from evonet.model.lag_transform import LagTransform, LagWeights
from evonet.model.model import Model
from evonet.nets.network import Network

_TRANSFORM_CODES = {
    "none": routines.NO_TRANSFORM,
    "sqrt": routines.SQRT_TRANSFORM,
    "log": routines.LOG_TRANSFORM,
}


class SeriesLowering(TableLowering):
    def __init__(self, model: Model, target: Target) -> None:
        super().__init__(model, target)
        self.series = model.get_series()
        self.output_count = model.schema.output_count
        self.period_count = self.series.lookback + self.series.horizon
        input_count = len(model.schema.inputs)
        lag_transforms = self.series.lag_transforms
        self.reserve_buffer("history", input_count * self.period_count)
        self.reserve_buffer("channels", (self.output_count + input_count) * self.period_count)
        self.reserve_buffer(
            "inputs", max(self.output_count, *(t.inputs.output_count for t in lag_transforms))
        )
        self.reserve_buffer("bases", max(t.base.output_count for t in lag_transforms))
        self.reserve_buffer("ensemble", self.series.horizon * self.output_count)
        self.input_indices = np.arange(self.buffer_sizes["inputs"])

    def lower_model(self) -> None:
        model = self.model
        series = self.series
        self._read_windows()
        members = zip(model.networks, series.lag_transforms, model.weights, strict=True)
        for number, member in enumerate(members, 1):
            self._roll_out(f"N{number}_", *member)
        if model.schema.classes:
            self._select_classes()
        else:
            self._lower_forecast_intervals()

    def _lower_forecast_intervals(self) -> None:
        series = self.series
        intervals = series.intervals
        floor = self.format_call(
            routines.find_floor, "history", series.lookback if series.is_nonnegative else 0
        )
        self.statements.append(f"minimum: float = {floor}")
        is_per_step = int(intervals.is_level_per_step)
        self.emit_call(
            routines.write_forecast_levels, "ensemble", "outputs", series.horizon, "minimum", is_per_step
        )
        offset = repr(float(intervals.offset))
        if length := intervals.volatility_length:
            arguments = ("history", series.lookback - length, length, intervals.volatility_lag)
            volatility = self.format_call(routines.measure_volatility, *arguments)
            offset += f" + {float(intervals.volatility_weight)} * {volatility}"
        self.emit_call(
            routines.write_forecast_intervals,
            "outputs",
            series.horizon,
            "minimum",
            float(intervals.level_weight),
            offset,
            float(intervals.power),
            0 if intervals.lower_widths else 1,
            lower_widths=np.array(intervals.lower_widths or intervals.widths, float),
            upper_widths=np.array(intervals.widths, float),
        )
        self.statements.append("return -1")

    def _read_windows(self) -> None:
        period_count = self.period_count
        read_offsets = {"numbers": 0, "categories": 0}
        pairs = zip(get_input_specs(self.model), self.series.initial_values, strict=True)
        for i, (spec, initial_value) in enumerate(pairs):
            start = i * period_count + spec.start
            array = "categories" if spec.is_string else "numbers"
            arguments = (array, "history", read_offsets[array], start, spec.length)
            if spec.is_string:
                levels, codes = self.sort_levels(spec.column)
                tables = {f"levels_{i}": levels, f"level_codes_{i}": codes}
                self.emit_call(routines.copy_levels, *arguments, len(levels), **tables)
            else:
                self.emit_call(copy_values, *arguments)
            fill_count = period_count - spec.start
            self.emit_call(
                routines.fill_forward, "history", start, spec.length, fill_count, float(initial_value)
            )
            read_offsets[array] += spec.length
        step_channel = self.output_count * period_count
        covariate_size = self.buffer_sizes["history"] - period_count
        self.emit_call(routines.fill_range, "channels", step_channel, period_count, 1 - self.series.lookback)
        self.emit_call(
            copy_values, "history", "channels", period_count, step_channel + period_count, covariate_size
        )

    def _roll_out(
        self, table_prefix: str, network: Network, lag_transform: LagTransform, weight: float
    ) -> None:
        series = self.series
        transform = _TRANSFORM_CODES[lag_transform.transform]
        if self.model.schema.classes:
            self.emit_call(
                routines.encode_one_hot, "history", "channels", self.period_count, self.output_count
            )
        else:
            floor = float(lag_transform.floor)
            self.emit_call(
                routines.transform_target, "history", "channels", self.period_count, transform, floor
            )
        if length := lag_transform.scale_length:
            self.reserve_buffer("scaling", 2)
            window = (series.lookback - length, length)
            self.emit_call(routines.standardize_target, "channels", *window, self.period_count, "scaling")
        shape = (self.output_count, self.period_count)
        with self.emit_loop("step_index", series.horizon // lag_transform.stride):
            self._apply_lag_weights(f"{table_prefix}INPUT_", lag_transform.inputs, "inputs")
            self._apply_lag_weights(f"{table_prefix}BASE_", lag_transform.base, "bases")
            self.lower_network(network, f"{table_prefix}L")
            start = f"{series.lookback} + step_index"
            self.emit_call(
                routines.append_forecast,
                self.buffer,
                "bases",
                "channels",
                start,
                lag_transform.stride,
                *shape,
            )
        steps = (series.lookback, series.horizon)
        if lag_transform.scale_length:
            self.emit_call(routines.unscale_forecast, "channels", *steps, "scaling")
        self.emit_call(
            routines.accumulate_forecast, "channels", "ensemble", *steps, *shape, transform, float(weight)
        )

    def _apply_lag_weights(self, table_prefix: str, lags: LagWeights, buffer: str) -> None:
        self.table_prefix = table_prefix
        self.emit_call(
            routines.apply_lag_weights,
            "channels",
            buffer,
            lags.output_count,
            len(lags.weight),
            "step_index",
            target=lags.output_index,
            source=compute_buffer_indices(self.series, lags.channel, lags.offset),
            advances=lags.advances_per_step,
            weight=lags.weight,
        )

    def _select_classes(self) -> None:
        """Write each step's probabilities, and after them all, each step's class index."""
        class_count = self.output_count
        horizon = self.series.horizon
        step_start = f"step_index * {class_count}"
        self.statements.append("first_class: int = -1")
        with self.emit_loop("step_index", horizon):
            self.emit_call(copy_values, "ensemble", "inputs", step_start, 0, class_count)
            self.select_buffer("inputs", class_count)
            self.lower_layers(self.model.head, "HEAD")
            self.emit_call(copy_values, self.buffer, "outputs", 0, step_start, class_count)
            self.emit_call(copy_values, self.buffer, "bases", 0, 0, class_count)
            class_index = self.select_class("bases")
            self.statements += [
                f"class_index: int = {class_index}",
                f"outputs[{horizon * class_count} + step_index] = float(class_index)",
                "first_class = class_index if step_index == 0 else first_class",
            ]
        self.statements.append("return first_class")
