"""Each kind of layer as calls of routines."""

from collections.abc import Sequence
from functools import singledispatchmethod

import numpy as np

from evonet.export.quantization import Rescale
from evonet.export.source.features import FeatureLowering
from evonet.export.source.program import clip_to_finite
from evonet.export.source.routines import layers as routines
from evonet.nets.layers import (
    Activation,
    Decode,
    Dense,
    Layer,
    PiecewiseLinearEmbedding,
    Radial,
    Softmax,
    WinnerTakeAll,
)
from evonet.nets.network import Network

_ACTIVATION_ROUTINES = {
    "logistic": routines.apply_logistic,
    "tanh": routines.apply_tanh,
    "exp": routines.apply_exp,
    "sine": routines.apply_sine,
    "relu": routines.apply_relu,
    "silu": routines.apply_silu,
    "square": routines.apply_square,
    "log": routines.apply_log,
}


class LayerLowering(FeatureLowering):
    def lower_network(self, network: Network, table_prefix: str) -> None:
        """Apply `network` to the buffer "inputs"."""
        self.table_prefix = f"{table_prefix}0_"
        self.lower_features(network)
        self.lower_layers(network.layers, table_prefix)

    def lower_layers(self, layers: Sequence[Layer], table_prefix: str) -> None:
        for index, layer in enumerate(layers, 1):
            self.table_prefix = f"{table_prefix}{index}_"
            self.lower_layer(layer)
        self.table_prefix = ""

    @singledispatchmethod
    def lower_layer(self, layer: Layer | Rescale) -> None:
        raise NotImplementedError(f"{type(layer).__name__} has no source code lowering")

    @lower_layer.register
    def _lower_embedding(self, layer: PiecewiseLinearEmbedding) -> None:
        passed_through = np.delete(np.arange(self.width), layer.source)
        embedding_size = layer.values.shape[1]
        buffers = self.swap_buffers(len(passed_through) + len(layer.source) * embedding_size)
        if len(passed_through):
            self.emit_call(routines.gather_values, *buffers, len(passed_through), others=passed_through)
        self.emit_call(
            routines.embed_piecewise,
            *buffers,
            len(passed_through),
            len(layer.source),
            embedding_size,
            source=layer.source,
            starts=layer.starts,
            knots=layer.knots,
            values=layer.values,
        )

    @lower_layer.register
    def _lower_dense(self, layer: Dense) -> None:
        buffers = self.swap_buffers(len(layer.bias))
        self.emit_call(
            routines.apply_dense, *buffers, *layer.weights.shape, weights=layer.weights, bias=layer.bias
        )

    @lower_layer.register
    def _lower_rescale(self, layer: Rescale) -> None:
        self.emit_call(routines.rescale_features, self.buffer, self.width, scale=layer.scale)

    @lower_layer.register
    def _lower_radial(self, layer: Radial) -> None:
        center_count, input_width = layer.centers.shape
        buffers = self.swap_buffers(center_count)
        tables = {"scale": layer.scale, "centers": layer.centers}
        self.emit_call(routines.measure_distances, *buffers, input_width, center_count, **tables)
        sharpness = self.add_table("sharpness", layer.sharpness)
        stride = 1 if len(layer.sharpness) > 1 else 0
        self.emit_call(routines.scale_distances, self.buffer, center_count, layer.power, sharpness, stride)
        if layer.bias.any():
            bias = np.broadcast_to(layer.bias, center_count)
            self.emit_call(routines.add_bias, self.buffer, center_count, bias=bias)

    @lower_layer.register
    def _lower_activation(self, layer: Activation) -> None:
        if layer.name != "identity":
            self.emit_call(_ACTIVATION_ROUTINES[layer.name], self.buffer, self.width)

    @lower_layer.register
    def _lower_softmax(self, layer: Softmax) -> None:
        self.emit_call(routines.apply_softmax, self.buffer, self.width)

    @lower_layer.register
    def _lower_winner_take_all(self, layer: WinnerTakeAll) -> None:
        if self.model.grid:
            unit, distance, novel = (
                f"outputs[{self.output_starts[name]}]" for name in ("unit", "distance", "novel")
            )
            threshold = float(clip_to_finite(self.model.grid.novelty_threshold))
            self.statements += [
                f"node: int = {self.format_call(routines.find_argmax, self.buffer, self.width)}",
                f"{unit} = float(node)",
                f"{distance} = 0.0 - {self.buffer}[node]",
                f"{novel} = 1.0 if {distance} > {threshold} else 0.0",
            ]
        self.emit_call(routines.apply_winner_take_all, self.buffer, self.width)

    @lower_layer.register
    def _lower_decode(self, layer: Decode) -> None:
        self.emit_call(
            routines.decode_outputs,
            self.buffer,
            self.width,
            scale=layer.scale,
            shift=layer.shift,
            low=clip_to_finite(layer.low),
            high=clip_to_finite(layer.high),
        )
