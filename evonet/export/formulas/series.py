"""Lowers a forecaster to formulas. Each period of each input is a column, and the passes are unrolled."""

from collections.abc import Sequence
from copy import replace
from itertools import batched

from evonet.data.schema import Column
from evonet.export.formulas.expressions import Expression, Variable, call
from evonet.export.formulas.lowering import FormulaLowering
from evonet.export.inputs import compute_buffer_indices, get_input_specs
from evonet.export.outputs import get_output_specs
from evonet.model.decision import UNKNOWN_CLASS
from evonet.model.lag_transform import CONSTANT_TOLERANCE, MAX_LOG_FORECAST, LagTransform, LagWeights
from evonet.model.model import Model
from evonet.nets.network import Network


def get_period_columns(model: Model) -> list[Column]:
    """Return a column for each period of each input, such as `sales t-2`. The forecast origin is t+0."""
    origin = model.get_series().lookback - 1
    return [
        replace(spec.column, name=f"{spec.column.name} t{period - origin:+d}")
        for spec in get_input_specs(model)
        for period in range(spec.start, spec.start + spec.length)
    ]


class SeriesFormulaLowering(FormulaLowering):
    def __init__(self, model: Model) -> None:
        super().__init__(model, columns=get_period_columns(model))
        self.series = model.get_series()
        self.history = self._fill_inputs()  # [inputs][lookback + horizon]

    def lower_model(self) -> dict[str, Expression]:
        model = self.model
        members = zip(model.networks, self.series.lag_transforms, model.weights, strict=True)
        weighted = [
            [call("multiply", value, float(weight)) for value in self._roll_out(network, lag_transform)]
            for network, lag_transform, weight in members
        ]
        forecasts = [self.reduce("add", terms) for terms in zip(*weighted, strict=True)]
        columns = self._lower_classes(forecasts) if model.schema.classes else self._lower_bounds(forecasts)
        names = [name for spec in get_output_specs(model) for name in spec.columns]
        if model.schema.classes:
            names.insert(0, "prediction")
        return dict(zip(names, columns, strict=True))

    def _fill_inputs(self) -> list[list[Variable]]:
        history = []
        start = 0
        for spec, initial_value in zip(get_input_specs(self.model), self.series.initial_values, strict=True):
            periods = [
                (self.build_missing_test(i), self.inputs[i]) for i in range(start, start + spec.length)
            ]
            start += spec.length
            latest = self.define("first value", float(initial_value))
            for is_missing, value in reversed(periods):
                latest = self.define("first value", call("if", is_missing, latest, value))
            filled = [latest] * spec.start
            for is_missing, value in periods:
                latest = self.define("filled", call("if", is_missing, latest, value))
                filled.append(latest)
            history.append(filled + [latest] * (self.series.lookback + self.series.horizon - len(filled)))
        return history

    def _roll_out(self, network: Network, lag_transform: LagTransform) -> list[Expression]:
        """Return one network's forecasts in the target's units, by step and then by output."""
        transform = lag_transform.transform
        target = self.history[0]
        if transform != "none":
            clipped = [call("max", value, float(lag_transform.floor)) for value in target]
            target = self.define_all("target", [call(transform, value) for value in clipped])
        if length := lag_transform.scale_length:
            window = target[: self.series.lookback][-length:]
            mean = self._average(window)
            deviation = self._average([call("abs", value - mean) for value in window])
            is_constant = call("at_most", deviation, call("abs", mean) * CONSTANT_TOLERANCE)
            scale = self.define("scale", call("if", is_constant, 1.0, deviation))
            scaled = self._run_passes(
                network, lag_transform, self.define_all("target", [v / scale for v in target])
            )
            forecasts: list[Expression] = [call("if", is_constant, mean, value * scale) for value in scaled]
        else:
            forecasts = list(self._run_passes(network, lag_transform, target))
        if transform == "sqrt":
            return [root * root for root in self.define_all("root", [call("max", v, 0.0) for v in forecasts])]
        if transform == "log":
            return [call("exp", call("min", value, MAX_LOG_FORECAST)) for value in forecasts]
        return forecasts

    def _run_passes(
        self, network: Network, lag_transform: LagTransform, target: list[Variable]
    ) -> list[Variable]:
        series = self.series
        output_count = self.model.schema.output_count
        class_indices = range(len(self.model.schema.classes))
        one_hot = [
            call("if", call("equal", value, float(k)), 1.0, 0.0) for k in class_indices for value in target
        ]
        steps = map(float, range(1 - series.lookback, series.horizon + 1))
        covariates = (value for periods in self.history[1:] for value in periods)
        buffer: list[Expression] = [*(one_hot or target), *steps, *covariates]
        forecasts: list[Variable] = []
        for step in range(series.horizon // lag_transform.stride):
            self.inputs = self._apply_lag_weights(lag_transform.inputs, buffer, step)
            self.columns = [Column("")] * len(self.inputs)  # a category's lag is its level's index
            bases = self._apply_lag_weights(lag_transform.base, buffer, step)
            for base, output in zip(bases, self.lower_network(network), strict=True):
                period, channel = divmod(len(forecasts), output_count)
                forecasts.append(self.define("forecast", base + output))
                buffer[channel * len(target) + series.lookback + period] = forecasts[-1]
        return forecasts

    def _apply_lag_weights(self, lags: LagWeights, buffer: list[Expression], step: int) -> list[Variable]:
        indices = compute_buffer_indices(
            self.series, lags.channel, lags.offset + step * lags.advances_per_step
        )
        sums: list[list[Expression]] = [[] for _ in range(lags.output_count)]
        for output_index, index, weight in zip(lags.output_index, indices, lags.weight.tolist(), strict=True):
            sums[output_index].append(
                buffer[index] if weight == 1 else call("multiply", buffer[index], weight)
            )
        return [self.reduce("add", terms or [0.0]) for terms in sums]

    def _average(self, values: Sequence[Expression]) -> Variable:
        return self.define("mean", self.reduce("add", values) / float(len(values)))

    def _lower_bounds(self, forecasts: list[Variable]) -> list[Expression]:
        """Return the predictions, then the lower bounds, then the upper bounds."""
        intervals = self.series.intervals
        past = self.history[0][: self.series.lookback]
        has_floor = call("at_most", 0.0, self.reduce("min", past))

        def apply_floor(value: Variable) -> Variable:
            floored = call("if", has_floor, call("max", value, 0.0), value)
            return self.define("floored", floored) if self.series.is_nonnegative else value

        predictions = list(map(apply_floor, forecasts))
        levels: Sequence[Expression] = [call("abs", prediction) for prediction in predictions]
        if not intervals.is_level_per_step:
            levels = [self._average(levels)] * len(levels)
        offset: Expression = float(intervals.offset)
        if intervals.volatility_length:
            periods = range(len(past) - intervals.volatility_length, len(past))
            changes = [call("abs", past[t] - past[t - intervals.volatility_lag]) for t in periods]
            offset = self._average(changes) * float(intervals.volatility_weight) + offset
        lower_bounds: list[Expression] = []
        upper_bounds: list[Expression] = []
        lower_widths = intervals.lower_widths or intervals.widths
        for prediction, level, below, above in zip(
            predictions, levels, lower_widths, intervals.widths, strict=True
        ):
            base = call("multiply", level, float(intervals.level_weight)) + offset
            powers: dict[float, Expression] = {0: 1.0, 0.5: call("sqrt", base), 1: base}
            spread = self.define("spread", powers[intervals.power])
            lower = apply_floor(self.define("lower", prediction - spread * float(below)))
            lower_bounds.append(lower)
            margin = spread * float(above)
            upper_bounds.append(prediction + margin if intervals.lower_widths else lower + margin * 2.0)
        return [*predictions, *lower_bounds, *upper_bounds]

    def _lower_classes(self, forecasts: list[Variable]) -> list[Expression]:
        """Return the first step's label, each step's probabilities, then each step's class index."""
        class_count = len(self.model.schema.classes)
        steps = batched(forecasts, class_count, strict=True)
        by_step = [
            self.define_all("output", self.lower_layers(self.model.head, list(step))) for step in steps
        ]
        labels = list(map(self.lower_decision, by_step))
        choices = [
            call("if", call("equal", label.index, float(class_count)), float(UNKNOWN_CLASS), label.index)
            for label in labels
        ]
        return [labels[0], *(probability for step in by_step for probability in step), *choices]
