"""GMDH (Ivakhnenko 1971): layers of pairwise quadratics, fitted on some rows and selected on the others.

Each layer pairs the neurons of the previous one and the inputs, and a linear or logistic output combines the
last layer. A quadratic in u and v is a weighted sum of (u ± 1)², (v ± 1)² and (u + v)², so a layer is: dense,
square, dense, and a clip to the training range.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.nets.families import linear
from evonet.nets.families.base import CostEstimate, Family, FitResult, Gene, Genes
from evonet.nets.layers import Activation, Decode, Dense, Layer
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import DataShape, TrainingData

_MAX_INPUTS = 24
_MAX_ROWS = 20_000
_VALIDATION_DIVISOR = 3  # one row in this many selects the neurons
_MAX_ERROR_RATIO = 0.997  # a new layer must multiply the validation error by at most this
# The powers of u and v in a neuron's six terms.
_U_POWERS = np.array([0, 1, 0, 2, 0, 1])
_V_POWERS = np.array([0, 0, 1, 0, 2, 1])


@dataclass(frozen=True, eq=False)
class _NeuronLayer:
    """Signals are indexed with the inputs first, then the previous layer's neurons."""

    pairs: Ints  # [neurons, 2]
    coefficients: Floats  # [neurons, 6]
    values: Floats  # [rows, neurons]
    validation_error: float


def fit_gmdh(data: TrainingData, genes: Genes, rng: np.random.Generator) -> FitResult:
    rows = rng.permutation(sample_indices(len(data.x), _MAX_ROWS, rng))
    data = replace(
        data, x=data.x[rows], y=data.y[rows], sample_weights=data.sample_weights[rows], knot_cache=None
    )
    if not data.x.shape[1] or len(rows) < 2 * _VALIDATION_DIVISOR:
        return linear.fit_linear(data, {"ridge": 1.0}, rng)
    # With two classes, one probability determines the other.
    y = data.y[:, 1:] if data.is_classification and data.y.shape[1] == 2 else data.y
    y = (y - y.mean(axis=0)) / (y.std(axis=0, dtype=float) + 1e-9)
    sample_weights = data.sample_weights.astype(float)
    inputs = _select_inputs(data.x, y)
    x = data.x[:, inputs].astype(float)
    width = max(genes["width"], y.shape[1])
    layers: list[_NeuronLayer] = []
    for _ in range(genes["depth"]):
        data.raise_if_cancelled()
        signals = np.hstack([x, layers[-1].values]) if layers else x
        first_new_signal = x.shape[1] if layers else 0
        layer = _fit_layer(signals, first_new_signal, y, sample_weights, width, genes["ridge"])
        if layers and layer.validation_error > _MAX_ERROR_RATIO * layers[-1].validation_error:
            break
        layers.append(layer)
    output = linear.fit_linear(
        data.replace_features(layers[-1].values.astype(np.float32)), {"ridge": 3.0}, rng
    )
    return FitResult((*_convert_to_layers(layers, inputs, data.x.shape[1]), *output.layers))


def _select_inputs(x: Floats, y: Floats) -> Ints:
    """Return the features whose linear and quadratic terms alone explain most of `y`."""
    if x.shape[1] <= _MAX_INPUTS:
        return np.arange(x.shape[1])
    scores = np.zeros(x.shape[1])
    centered = x - x.mean(axis=0)
    for term in (centered, centered**2 - (centered**2).mean(axis=0)):
        squared_covariances = (term.T @ y.astype(np.float32)) ** 2
        scores += squared_covariances.max(axis=1) / (np.einsum("ij,ij->j", term, term) + 1e-9)
    return np.sort(np.argsort(-scores, kind="stable")[:_MAX_INPUTS])


def build_normal_equations(
    signals: Floats, y: Floats, sample_weights: Floats, pairs: Ints
) -> tuple[Floats, Floats]:
    """Return the Gram matrices [pairs, 6, 6] and right sides [pairs, 6, outputs] of all `pairs`.

    Each entry is a moment Σ uᵃvᵇ, so a few matrix products give them all.
    """
    u, v = pairs.T
    signal_count = signals.shape[1]
    weighted = signals * sample_weights[:, None]
    squares = signals * signals
    moments = np.zeros((5, 5, signal_count, signal_count))
    moments[0, 0] = sample_weights.sum()
    moments[1, 1] = weighted.T @ signals
    moments[2, 1] = squares.T @ weighted
    moments[2, 2] = (weighted * signals).T @ squares
    moments[3, 1] = (squares * signals).T @ weighted
    moments[1, 0] = (sample_weights @ signals)[:, None]
    for a, b in ((1, 1), (2, 1), (2, 2)):
        moments[a + b, 0] = moments[a, b].diagonal()[:, None]
    for low, high in combinations(range(5), 2):
        moments[low, high] = moments[high, low].T
    grams = moments[:, :, u, v][np.add.outer(_U_POWERS, _U_POWERS), np.add.outer(_V_POWERS, _V_POWERS)]
    constant = np.broadcast_to(sample_weights @ y, (len(u), y.shape[1]))
    first_order = weighted.T @ y
    second_order = np.stack([(weighted * output[:, None]).T @ signals for output in y.T], axis=2)
    terms = [
        constant,
        first_order[u],
        first_order[v],
        second_order[u, u],
        second_order[v, v],
        second_order[u, v],
    ]
    return grams.transpose(2, 0, 1), np.stack(terms, axis=1)


def _fit_layer(
    signals: Floats, first_new_signal: int, y: Floats, sample_weights: Floats, width: int, ridge: float
) -> _NeuronLayer:
    """Return the best `width` neurons among those that read a signal from `first_new_signal` on."""
    pairs = np.column_stack(np.triu_indices(signals.shape[1], 1 if signals.shape[1] > 1 else 0))
    pairs = pairs[pairs[:, 1] >= first_new_signal]
    split = len(y) // _VALIDATION_DIVISOR
    penalty = ridge * np.diag([1e-6, 1, 1, 1, 1, 1])
    validation_grams, validation_sides = build_normal_equations(
        signals[:split], y[:split], sample_weights[:split], pairs
    )
    train_grams, train_sides = build_normal_equations(
        signals[split:], y[split:], sample_weights[split:], pairs
    )
    solutions = np.linalg.solve(train_grams + penalty, train_sides)
    # The validation errors, without their constant term Σ y².
    errors = (solutions * (validation_grams @ solutions - 2 * validation_sides)).sum(axis=1)
    selected, outputs = _select_neurons(errors, pairs, width)
    grams = train_grams[selected] + validation_grams[selected]
    right_sides = (train_sides + validation_sides)[selected, :, outputs]
    coefficients = np.linalg.solve(grams + penalty, right_sides[:, :, None])[:, :, 0]
    u = signals[:, pairs[selected, 0]]
    v = signals[:, pairs[selected, 1]]
    c = coefficients.T
    values = c[0] + u * (c[1] + c[3] * u + c[5] * v) + v * (c[2] + c[4] * v)
    validation_error = float((errors.min(axis=0) + sample_weights[:split] @ y[:split] ** 2).sum())
    return _NeuronLayer(pairs[selected], coefficients, values, validation_error)


def _select_neurons(errors: Floats, pairs: Ints, width: int) -> tuple[list[int], list[int]]:
    """Return pair indices and the output that each fits. A cap on each signal's uses keeps them diverse."""
    output_count = errors.shape[1]
    selected = []
    outputs = []
    for output in range(output_count):
        remaining = len(range(output, width, output_count))
        max_uses = max(2, remaining // 4)
        use_counts = [0] * (pairs.max() + 1)
        ranking = np.argsort(errors[:, output], kind="stable")
        for index, (u, v) in zip(ranking.tolist(), pairs[ranking].tolist(), strict=True):
            if max(use_counts[u], use_counts[v]) >= max_uses:
                continue
            selected.append(index)
            outputs.append(output)
            for signal in {u, v}:
                use_counts[signal] += 1
            remaining -= 1
            if not remaining:
                break
    return selected, outputs


def _convert_to_layers(
    neuron_layers: Sequence[_NeuronLayer], inputs: Ints, feature_count: int
) -> list[Layer]:
    """Convert from the output backwards, keeping only the neurons that it depends on.

    An input that a later layer reads is forwarded through the earlier ones.
    """
    layers: list[Layer] = []
    input_count = len(inputs)
    required = list(range(input_count, input_count + len(neuron_layers[-1].pairs)))
    for depth, layer in reversed(list(enumerate(neuron_layers))):
        forwarded = [signal for signal in required if signal < input_count]
        neurons = [signal - input_count for signal in required if signal >= input_count]
        sources = sorted({*forwarded, *layer.pairs[neurons].ravel().tolist()})
        k = len(sources)
        u, v = np.searchsorted(sources, layer.pairs[neurons]).T
        identity = np.eye(k)
        sum_weights = np.hstack([identity, identity, identity[:, u] + identity[:, v]])
        # In terms of the squares, u = line[u] and u² = square[u] - 1.
        basis = np.eye(sum_weights.shape[1])
        line = (basis[:k] - basis[k : 2 * k]) / 4
        square = (basis[:k] + basis[k : 2 * k]) / 2
        c = layer.coefficients[neurons].T[:, :, None]
        weights = (
            c[1] * line[u] + c[2] * line[v] + (c[3] - c[5] / 2) * square[u] + (c[4] - c[5] / 2) * square[v]
        )
        weights = np.vstack([line[np.searchsorted(sources, forwarded)], weights + c[5] / 2 * basis[2 * k :]])
        bias = np.append(np.zeros(len(forwarded)), c[0] - c[3] - c[4] + c[5])
        if depth == 0:
            sum_weights = np.equal.outer(np.arange(feature_count), inputs[sources]) @ sum_weights
        unbounded = np.full(len(forwarded), np.inf)
        low = np.append(-unbounded, layer.values[:, neurons].min(axis=0))
        high = np.append(unbounded, layer.values[:, neurons].max(axis=0))
        layers[:0] = [
            Dense(sum_weights, np.repeat([1.0, -1.0, 0.0], [k, k, len(neurons)])),
            Activation("square"),
            Dense(weights.T.copy(), bias),
            Decode(np.ones(len(weights)), np.zeros(len(weights)), low, high),
        ]
        required = sources
    return layers


def get_genes(shape: DataShape) -> Sequence[Gene]:
    return [
        Gene("scaling", ("robust",), "robust", ordered=False),  # it bounds the inputs, and so their powers
        Gene("depth", (1, 2, 3, 4, 6, 8), 4, cost_direction=-1, size_direction=-1),
        Gene("width", (1, 2, 3, 4, 6, 8, 12, 16, 24), 8, cost_direction=-1, size_direction=-1),
        Gene("ridge", (1e-4, 0.01, 0.3, 3.0, 30.0), 0.3),
    ]


def estimate_cost(shape: DataShape, genes: Genes) -> CostEstimate:
    n = min(shape.row_count, _MAX_ROWS)
    d = min(shape.feature_count, _MAX_INPUTS)
    depth = genes["depth"]
    target_count = 1 if shape.is_classification and shape.output_count == 2 else shape.output_count
    width = max(genes["width"], target_count)
    k = d + width if depth > 1 else d
    signal_cost = 6e-9 + 1e-9 * target_count + 3e-11 * k * (4 + target_count)
    layer_cost = 4e-4 + n * (k * signal_cost + 1e-8 * width) + 1e-6 * k * k
    output = linear.estimate_cost(replace(shape, row_count=n, feature_count=width), {})
    parameter_count = output.parameter_count
    source_count = 0
    for level in range(depth, 0, -1):
        output_count = source_count or width
        source_count = min(k if level > 1 else d, round(1.1 * width) + 1)
        input_count = source_count if level > 1 else shape.feature_count
        square_count = 2 * source_count + min(width, output_count)
        parameter_count += square_count * (input_count + 1 + output_count) + 5 * output_count
    cost = depth * layer_cost + output.cost + 4e-9 * n * shape.feature_count
    return CostEstimate(cost, parameter_count, 3e-11 * parameter_count + 4e-9 * depth * k)


def get_initial_configs(shape: DataShape) -> Sequence[Genes]:
    return [{"depth": 3, "width": 6}]


GMDH = Family(
    "gmdh",
    ("classification", "regression"),
    get_genes,
    fit_gmdh,
    estimate_cost,
    get_initial_configs,
    sampling_weight=0.25,
)
