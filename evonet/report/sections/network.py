"""The network's diagram and training curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba

from evonet.arrays import Floats
from evonet.data.diagnostics import format_count
from evonet.model.model import Model
from evonet.nets.layers import Activation, Dense, PiecewiseLinearEmbedding, Radial, Softmax
from evonet.nets.network import Network
from evonet.report.blocks import Block, Chart, Section, Text
from evonet.report.charts import create_axes, render_chart, set_log_scale
from evonet.report.colors import COLORS, TEXT_COLOR
from evonet.report.formatting import capitalize_first, truncate_text
from evonet.report.model_description import build_coefficient_table, build_lookup_table
from evonet.report.sampling import subsample_indices
from evonet.report.stored_run import StoredRun
from evonet.report.subsets import SUBSET_COLORS, TEST, TRAINING, VALIDATION
from evonet.storage.details import TrainDetails
from evonet.storage.file_names import BEST_MODEL_FILE

_MAX_LAYER_NODES = 12
_MAX_COEFFICIENTS = 100
_NODE_SPACING = 26  # points
_LABEL_OFFSET = 0.022  # of the distance from the inputs to the outputs
_MIN_LOG_SCALE_RATIO = 20

_Position = tuple[float, float]


@dataclass
class _DiagramLayer:
    weights: Floats  # [nodes of the previous layer, nodes of this layer]
    labels: list[str]


def build_network_section(run: StoredRun, model: Model, input_ranking: Sequence[int] = ()) -> Section:
    """Build the section. `input_ranking` lists the model's inputs, the most important first."""
    blocks: list[Block] = [_build_diagram(model, list(input_ranking or range(len(model.schema.inputs))))]
    saved_model = run.load_model(BEST_MODEL_FILE)  # readers will take these numbers for the saved model's
    coefficients = build_coefficient_table(saved_model, _MAX_COEFFICIENTS)
    if coefficients and not _has_identifier_terms(saved_model):  # the page is meant to be passed on
        blocks.append(replace(coefficients, width="half" if len(coefficients.headings) <= 3 else "full"))
    if saved_model.networks[0].lookups:
        blocks.append(replace(build_lookup_table(saved_model), width="half"))
    if len(run.summary.curve) > 1:
        blocks.append(_build_training_curves(run))
    else:
        blocks.append(Text("This network was not fitted step by step, so it has no training curve."))
    return Section("The network", blocks)


def _has_identifier_terms(model: Model) -> bool:
    return any(model.schema.inputs[index].is_identifier for index in model.networks[0].encode.source)


def _build_diagram_layers(network: Network, input_count: int) -> list[_DiagramLayer]:
    """Convert the weighted layers. An input with several features gets the strongest of their weights."""
    # A lookup on several inputs is drawn from its first.
    lookup_nodes = [lookup.input_indices[0] for lookup in network.lookups for _ in range(lookup.width)]
    feature_nodes = np.append(network.encode.source, lookup_nodes).astype(int)
    node_count = input_count
    diagram_layers = []
    for layer in network.layers:
        if isinstance(layer, PiecewiseLinearEmbedding):
            embedded_nodes = feature_nodes[layer.source].repeat(layer.values.shape[1])
            feature_nodes = np.concatenate([np.delete(feature_nodes, layer.source), embedded_nodes])
        elif isinstance(layer, Dense | Radial):
            if isinstance(layer, Radial):  # centers are not drawn, because they may be training rows
                weights = np.abs(layer.scale)[:, None].repeat(len(layer.centers), axis=1)
            else:
                weights = layer.weights
            maxima, minima = np.zeros((2, node_count, weights.shape[1]))
            np.maximum.at(maxima, feature_nodes, weights)
            np.minimum.at(minima, feature_nodes, weights)
            labels = ["radial"] if isinstance(layer, Radial) else []
            diagram_layers.append(_DiagramLayer(np.where(maxima > -minima, maxima, minima), labels))
            node_count = weights.shape[1]
            feature_nodes = np.arange(node_count)
        elif diagram_layers and isinstance(layer, Activation | Softmax):
            diagram_layers[-1].labels.append(layer.name if isinstance(layer, Activation) else "softmax")
    return diagram_layers


def _select_hidden_nodes(layer: _DiagramLayer) -> list[int]:
    strengths = np.abs(layer.weights).sum(axis=0)
    if np.ptp(strengths):
        return sorted(np.argsort(-strengths)[:_MAX_LAYER_NODES].tolist())
    return list(subsample_indices(len(strengths), _MAX_LAYER_NODES))


def _build_diagram(model: Model, input_ranking: list[int]) -> Chart:
    schema = model.schema
    network = model.networks[0]
    layers = _build_diagram_layers(network, len(schema.inputs))
    output_names = list(schema.classes) or [target.name for target in schema.targets]
    drawn_nodes = [
        input_ranking[:_MAX_LAYER_NODES],
        *map(_select_hidden_nodes, layers[:-1]),
        list(range(min(len(output_names), _MAX_LAYER_NODES))),
    ]
    height = max(3, *map(len, drawn_nodes))
    axes = create_axes("", "", "full", _NODE_SPACING * height + 60)
    axes.set(xlim=(-0.32, 1.32), ylim=(height / 2 + 1.6, -height / 2 - 0.2))
    axes.set_axis_off()
    positions = [
        [(float(x), y - (len(nodes) - 1) / 2) for y in range(len(nodes))]
        for x, nodes in zip(np.linspace(0, 1, len(drawn_nodes)), drawn_nodes, strict=True)
    ]
    for index, layer in enumerate(layers):
        weights = layer.weights[np.ix_(drawn_nodes[index], drawn_nodes[index + 1])]
        _draw_edges(axes, positions[index], positions[index + 1], weights)
    axes.plot(*np.concatenate(positions).T, "o", color="white", markersize=14, mec=TEXT_COLOR, mew=1.2)
    for node, (x, y) in zip(drawn_nodes[0], positions[0], strict=True):
        axes.text(x - _LABEL_OFFSET, y, truncate_text(schema.inputs[node].name, 26), ha="right", va="center")
    for node, (x, y) in zip(drawn_nodes[-1], positions[-1], strict=True):
        axes.text(x + _LABEL_OFFSET, y, truncate_text(output_names[node], 26), ha="left", va="center")
    titles = [format_count(len(schema.inputs), "input")]
    titles += [", ".join([format_count(layer.weights.shape[1], "unit"), *layer.labels]) for layer in layers]
    for title, layer_positions in zip(titles, positions, strict=True):
        axes.text(layer_positions[0][0], height / 2 + 0.9, title, ha="center", va="center", weight="bold")
    caption = "Blue links are positive weights and orange ones negative; the stronger, the darker."
    if any(isinstance(layer, Radial) for layer in network.layers):
        caption += " A link into a radial unit shows how much the input counts in distances."
    if any(isinstance(layer, PiecewiseLinearEmbedding) for layer in network.layers):
        caption += " Numeric inputs first pass through learned curves."
    if network.lookups:
        caption += " Some inputs first pass through lookup tables."
    if max(len(schema.inputs), *(layer.weights.shape[1] for layer in layers)) > _MAX_LAYER_NODES:
        caption += f" At most {_MAX_LAYER_NODES} nodes of a layer are drawn."
    return render_chart(axes, model.describe(), caption)


def _draw_edges(axes: Axes, starts: list[_Position], ends: list[_Position], weights: Floats) -> None:
    """Draw `weights` [starts, ends], colored by sign and emphasized by magnitude."""
    magnitudes = np.abs(weights).ravel() / (np.abs(weights).max() or 1)
    colors = [
        to_rgba(COLORS[1] if weight < 0 else COLORS[0], 0.1 + 0.7 * magnitude)
        for weight, magnitude in zip(weights.ravel(), magnitudes, strict=True)
    ]
    segments = [(start, end) for start in starts for end in ends]
    axes.add_collection(LineCollection(segments, colors=colors, linewidths=0.4 + 1.8 * magnitudes), False)


def _build_training_curves(run: StoredRun) -> Chart:
    summary = run.summary
    steps, *losses = np.array(summary.curve, float).T
    # `train` counts epochs, and stops by the validation rows.
    details = summary.get_details(TrainDetails) if summary.kind == "train" and summary.details else None
    default_metric = "log loss" if summary.task == "classification" else "RMSE"
    metric_label = capitalize_first(details.curve_metric if details else default_metric)
    axes = create_axes("Epoch" if details else "Step", metric_label, "full", 260)
    for name, values in zip((TRAINING, VALIDATION if details else TEST), losses, strict=True):
        if np.isfinite(values).any():
            axes.plot(steps, values, color=SUBSET_COLORS[name], label=f"{name} rows")
    if np.nanmax(losses) > _MIN_LOG_SCALE_RATIO * np.nanmin(losses) > 0:
        set_log_scale(axes, axes.yaxis)
    caption = "A loss that rises on the held-out rows while it falls on the training rows means overfitting."
    if details:
        axes.axvline(details.best_epoch, color=TEXT_COLOR, linewidth=1, linestyle="--")
        caption += " The dashed line marks the best epoch."
    else:
        caption += " The test rows were only monitored: they decided nothing."
    return render_chart(axes, "Training curves", caption)
