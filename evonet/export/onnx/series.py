"""A forecaster in ONNX. A `Loop` carries the channel buffer, [channels * periods, rows]."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from evonet.export.inputs import InputSpec, compute_buffer_indices, get_input_specs
from evonet.export.onnx.graph import wrap_tensor
from evonet.export.onnx.table import GraphOutput, TableLowering
from evonet.export.outputs import get_output_specs
from evonet.model.lag_transform import CONSTANT_TOLERANCE, MAX_LOG_FORECAST, LagTransform, LagWeights
from evonet.model.series import SeriesPipeline
from evonet.nets.network import Network


class SeriesLowering(TableLowering):
    _lag_features = ""  # the tensor that the network being lowered reads

    @cached_property
    def series(self) -> SeriesPipeline:
        return self.model.get_series()

    @cached_property
    def filled_inputs(self) -> list[str]:
        """For each input, a forward-filled tensor [rows, lookback + horizon]."""
        pairs = zip(get_input_specs(self.model), self.series.initial_values, strict=True)
        return [self._forward_fill(spec, initial_value) for spec, initial_value in pairs]

    def lower_model(self) -> list[ValueInfoProto]:
        model = self.model
        horizon = self.series.horizon
        class_count = len(model.schema.classes)
        specs = get_output_specs(model)
        forecasts = self._lower_ensemble()
        if not class_count:
            self._lower_intervals(forecasts)
            return self.declare_outputs(
                [GraphOutput(spec.name, self.float_type, [horizon], spec.descriptions[0]) for spec in specs]
            )
        by_step = wrap_tensor(self.emit("Reshape", forecasts, [-1, class_count]), class_count)
        self.lower_decision(self.gather_features(self.lower_layers(model.head, by_step)))
        outputs = [
            GraphOutput(
                "prediction", TensorProto.STRING, [horizon], "for each step ahead, the predicted class"
            ),
            GraphOutput("probabilities", self.float_type, [horizon, class_count], specs[0].descriptions[0]),
        ]
        for output in outputs:
            tensor = self.output_tensors[output.name]
            self.output_tensors[output.name] = self.emit("Reshape", tensor, [-1, *output.row_shape])
        return self.declare_outputs(outputs)

    def is_category(self, source: int) -> bool:
        return False  # a network reads lags, in which a category is its level's index

    def read_inputs(self, sources: Sequence[int]) -> str:
        return self.emit("Gather", self._lag_features, np.array(sources), axis=0)

    def emit_zero_column(self) -> str:
        first_period = self.emit("Gather", self.filled_inputs[0], [0], axis=1)
        return self.emit("Sub", first_period, first_period)

    def _lower_ensemble(self) -> str:
        """Return the weighted sum of the networks' forecasts, [rows, horizon * outputs]."""
        members = zip(self.model.networks, self.series.lag_transforms, self.model.weights, strict=True)
        size = self.series.horizon * self.model.schema.output_count
        terms = [
            self.emit("Mul", self._roll_out(network, lag_transform), np.full(size, float(weight)))
            for network, lag_transform, weight in members
        ]
        return self.emit("Sum", *terms)

    def _lower_intervals(self, forecasts: str) -> None:
        emit = self.emit
        intervals = self.series.intervals
        floor = self.to_tensor(-np.inf)
        if self.series.is_nonnegative:
            has_negative = emit("Less", emit("ReduceMin", self.filled_inputs[0], axes=[1]), 0.0)
            floor = emit("Where", has_negative, floor, 0.0)
        forecasts = emit("Max", forecasts, floor)
        level = emit("Abs", forecasts)
        if not intervals.is_level_per_step:
            level = emit("ReduceMean", level, axes=[1])
        spread = emit("Add", emit("Mul", level, float(intervals.level_weight)), float(intervals.offset))
        if intervals.volatility_length:
            periods = np.arange(self.series.lookback)[-intervals.volatility_length :]
            later, earlier = (
                emit("Gather", self.filled_inputs[0], periods - lag, axis=1)
                for lag in (0, intervals.volatility_lag)
            )
            volatility = emit("ReduceMean", emit("Abs", emit("Sub", later, earlier)), axes=[1])
            spread = emit("Add", spread, emit("Mul", volatility, float(intervals.volatility_weight)))
        spread = emit("Pow", spread, float(intervals.power))
        margin = emit("Mul", spread, np.array(intervals.widths, float))
        lower_margin = emit("Mul", spread, np.array(intervals.lower_widths or intervals.widths, float))
        lower = emit("Max", emit("Sub", forecasts, lower_margin), floor)
        upper = emit("Add", forecasts if intervals.lower_widths else emit("Add", lower, margin), margin)
        self.output_tensors = {"prediction": forecasts, "lower": lower, "upper": upper}

    def _forward_fill(self, spec: InputSpec, initial_value: float) -> str:
        emit = self.emit
        levels = spec.column.levels
        x = spec.column.name
        if levels:
            x = emit("Gather", np.append(np.arange(len(levels)), np.nan), self.emit_level_index(x, levels))
        is_missing = emit("Cast", self.emit_is_missing(x), to=TensorProto.INT64)
        # Sorting puts the indices of the observed values first. Each period takes the latest one so far.
        sort_keys = emit("Add", emit("Mul", is_missing, spec.length), np.arange(spec.length))
        sorted_keys = self.reserve_tensor_name("sorted_keys")
        order = self.reserve_tensor_name("order")
        count = self.to_tensor([spec.length])
        self.nodes.append(helper.make_node("TopK", [sort_keys, count], [sorted_keys, order], largest=0))
        latest = emit("Max", emit("Sub", emit("CumSum", emit("Sub", 1, is_missing), 1), 1), 0)
        x = emit("GatherElements", x, emit("GatherElements", order, latest, axis=1), axis=1)
        x = emit("Where", self.emit_is_missing(x), float(initial_value), x)
        periods = np.arange(self.series.lookback + self.series.horizon)
        return emit("Gather", x, np.clip(periods - spec.start, 0, spec.length - 1), axis=1)

    def _measure_scale(self, target: str, length: int) -> tuple[str, str, str]:
        """Return, over the last `length` periods: the mean, the scale, and whether `target` is constant."""
        emit = self.emit
        window = emit("Gather", target, np.arange(self.series.lookback)[-length:], axis=1)
        first = emit("Gather", window, [0], axis=1)  # relative to it, a constant window has an exact mean
        mean = emit("Add", first, emit("ReduceMean", emit("Sub", window, first), axes=[1]))
        deviation = emit("ReduceMean", emit("Abs", emit("Sub", window, mean)), axes=[1])
        is_constant = emit("LessOrEqual", deviation, emit("Mul", emit("Abs", mean), CONSTANT_TOLERANCE))
        return mean, emit("Where", is_constant, 1.0, deviation), is_constant

    def _build_channel_buffer(self, target: str) -> str:
        emit = self.emit
        covariates = self.filled_inputs[1:]
        class_indices = range(len(self.model.schema.classes))
        one_hot = [self.emit_float_cast(emit("Equal", target, float(index))) for index in class_indices]
        offsets = np.arange(1.0 - self.series.lookback, self.series.horizon + 1)
        steps_ahead = emit("Add", self.emit_zero_column(), offsets)
        return emit("Transpose", self.emit_concat([*(one_hot or [target]), steps_ahead, *covariates]))

    def _apply_lag_weights(self, lags: LagWeights, buffer: str, step: str) -> str:
        """Return [sums, rows]."""
        (channel, offset, advances), weights = lags.dense_form
        start_indices = compute_buffer_indices(self.series, channel, offset)
        indices = self.emit("Add", start_indices, self.emit("Mul", advances, step))
        return self.emit("MatMul", weights.T, self.emit("Gather", buffer, indices))

    def _roll_out(self, network: Network, lag_transform: LagTransform) -> str:
        """Return one network's forecasts [rows, horizon * outputs], in the target's units."""
        emit = self.emit
        target = self.filled_inputs[0]
        if lag_transform.transform != "none":
            target = emit(lag_transform.transform.title(), emit("Max", target, float(lag_transform.floor)))
        if lag_transform.scale_length:
            mean, scale, is_constant = self._measure_scale(target, lag_transform.scale_length)
            scaled = self._run_passes(network, lag_transform, emit("Div", target, scale))
            forecasts = emit("Where", is_constant, mean, emit("Mul", scaled, scale))
        else:
            forecasts = self._run_passes(network, lag_transform, target)
        if lag_transform.transform == "sqrt":
            roots = emit("Max", forecasts, 0.0)
            return emit("Mul", roots, roots)
        if lag_transform.transform == "log":
            return emit("Exp", emit("Min", forecasts, MAX_LOG_FORECAST))
        return forecasts

    def _run_passes(self, network: Network, lag_transform: LagTransform, target: str) -> str:
        emit = self.emit
        horizon = self.series.horizon
        initial_buffer = self._build_channel_buffer(target)
        body_start = len(self.nodes)
        step, condition, buffer = map(
            self.reserve_tensor_name, ("loop_step", "loop_condition", "loop_buffer")
        )
        if lag_transform.inputs.output_count:
            self._lag_features = self._apply_lag_weights(lag_transform.inputs, buffer, step)
        outputs = emit("Transpose", self.lower_network(network), perm=[1, 0])
        if len(lag_transform.base.weight):
            outputs = emit("Add", outputs, self._apply_lag_weights(lag_transform.base, buffer, step))
        channels = np.arange(self.model.schema.output_count)
        future = compute_buffer_indices(self.series, channels, np.arange(1, horizon + 1)[:, None]).ravel()
        write_indices = emit("Add", future[: lag_transform.base.output_count, None], step)
        next_buffer = emit("ScatterND", buffer, write_indices, outputs)
        next_condition = emit("Identity", condition)
        make_info = helper.make_tensor_value_info
        body = helper.make_graph(
            self.nodes[body_start:],
            "pass",
            [
                make_info(step, TensorProto.INT64, []),
                make_info(condition, TensorProto.BOOL, []),
                make_info(buffer, self.float_type, None),
            ],
            [make_info(next_condition, TensorProto.BOOL, []), make_info(next_buffer, self.float_type, None)],
        )
        del self.nodes[body_start:]
        final_buffer = emit(
            "Loop", horizon // lag_transform.stride, np.array(True), initial_buffer, body=body
        )
        return emit("Transpose", emit("Gather", final_buffer, future), perm=[1, 0])
