"""Lowers a tabular model to a `Program`: the weighted sum of its networks, the head and the decision."""

import numpy as np

from evonet.export.source.layers import LayerLowering
from evonet.export.source.program import Program, clip_to_finite
from evonet.export.source.routines import layers as routines
from evonet.export.source.routines import outputs as output_routines
from evonet.model.intervals import IntervalModel
from evonet.model.reduction import Reduction, get_reconstructed_features
from evonet.nets.network import Network


class TableLowering(LayerLowering):
    def lower(self) -> Program:
        self.lower_model()
        return self.build_program()

    def lower_model(self) -> None:
        model = self.model
        self.read_inputs()
        if model.reduction:
            self._lower_reduction(model.networks[0], model.reduction)
            return
        is_ensemble = model.weights != (1.0,)
        for number, (network, weight) in enumerate(zip(model.networks, model.weights, strict=True), 1):
            self.lower_network(network, f"N{number}_L" if is_ensemble else "L")
            if is_ensemble:
                self.reserve_buffer("ensemble", self.width)
                self.emit_call(routines.add_scaled, self.buffer, "ensemble", self.width, float(weight))
        if is_ensemble:
            self.select_buffer("ensemble", self.width)
        self.lower_layers(model.head, "HEAD")
        self._lower_decision()

    def _lower_decision(self) -> None:
        model = self.model
        width = self.width
        if model.exposure_input is not None:
            exposure = f"inputs[{self.input_indices[model.exposure_input]}]"
            self.emit_call(output_routines.apply_exposure, self.buffer, width, exposure)
        if model.schema.targets:
            self.emit_call(routines.copy_values, self.buffer, "outputs", 0, 0, width)
        if model.intervals:
            self._lower_intervals(model.intervals)
        if not model.schema.classes:
            self.statements.append("return -1")
            return
        class_index = self.select_class("outputs")
        if model.decision.can_abstain:
            self.statements.append(f"outputs[{width}] = outputs[best]")
        self.statements.append(f"return {class_index}")

    def _lower_intervals(self, intervals: IntervalModel) -> None:
        target_count = self.width
        self.lower_layers([intervals.offsets], "INTERVAL")
        if intervals.spread:
            self.reserve_buffer("widths", self.width)
            self.emit_call(routines.copy_values, self.buffer, "widths", 0, 0, self.width)
            self.lower_network(intervals.spread, "SPREAD")
            self.emit_call(output_routines.multiply_values, "widths", self.buffer, self.width)
        limits = {
            "interval_low": clip_to_finite(intervals.low),
            "interval_high": clip_to_finite(intervals.high),
        }
        self.emit_call(output_routines.append_intervals, self.buffer, "outputs", target_count, **limits)

    def _lower_reduction(self, network: Network, reduction: Reduction) -> None:
        features = get_reconstructed_features(network.encode)
        count = len(features)
        self.lower_features(network)
        self.reserve_buffer("features", count)
        self.emit_call(routines.gather_values, self.buffer, "features", count, reconstructed=features)
        self.lower_layers(network.layers[: reduction.encoder_layer_count], "ENCODER")
        self.emit_call(routines.copy_values, self.buffer, "outputs", 0, 0, self.width)
        self.lower_layers(network.layers[reduction.encoder_layer_count :], "DECODER")
        sources = self.input_indices[network.encode.source[features]]
        self.emit_call(
            output_routines.compute_residuals,
            "features",
            "inputs",
            self.buffer,
            count,
            residual_sources=sources,
        )
        mean_square = self.format_call(output_routines.compute_mean_square, self.buffer, count)
        self.statements.append(f"outputs[{self.output_starts['reconstruction_error']}] = {mean_square}")
        self.emit_call(
            routines.rescale_features,
            self.buffer,
            count,
            residual_scales=np.array(reduction.residual_scales, float),
        )
        threshold = float(clip_to_finite(reduction.novelty_threshold))
        self.statements.append(
            f"outputs[{self.output_starts['novel']}] = 1.0 if {mean_square} > {threshold} else 0.0"
        )
        self.statements.append("return -1")

    def select_class(self, probabilities: str) -> str:
        """Return an expression for the class index. The buffer `probabilities` copies the current one."""
        decision = self.model.decision
        width = self.width
        self.add_table("labels", np.array(self.model.schema.classes, object))
        if decision.costs:
            tables = {"negated_costs": -np.array(decision.costs, float), "zero_bias": np.zeros(width)}
            self.emit_call(routines.apply_dense, *self.swap_buffers(width), width, width, **tables)
        self.statements.append(f"best: int = {self.format_call(routines.find_argmax, self.buffer, width)}")
        if not decision.can_abstain:
            return "best"
        thresholds = (float(decision.accept), float(decision.reject))
        return self.format_call(output_routines.apply_thresholds, probabilities, width, "best", *thresholds)
