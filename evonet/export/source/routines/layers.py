"""Routines for layers. `x` is the input, `y` the output, and `n` their length."""

from math import exp, isfinite, log, sin, sqrt, tanh

from evonet.export.source.routines.types import Buffer, IntTable, Reals, RealTable, WeightTable
from evonet.nets.layers import EXP_LIMIT, LOG_FLOOR, SOFT_LIMIT, Z_LIMIT, FeatureKind

SOFT_CLIPPED = int(FeatureKind.SOFT_CLIPPED)
PERIODIC = int(FeatureKind.PERIODIC)
ONE_HOT = int(FeatureKind.ONE_HOT)
MISSING = int(FeatureKind.MISSING)
MAX_EXPONENT = 700.0  # exp overflows a double at 709.8


def clip_value(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def compute_logistic(value: float) -> float:
    return 1.0 / (1.0 + exp(clip_value(-value, -MAX_EXPONENT, MAX_EXPONENT)))


def find_argmax(x: Reals, n: int) -> int:
    """Return the index of the first maximum."""
    best: int = 0
    for i in range(1, n):
        if x[i] > x[best]:
            best = i
    return best


def copy_values(x: Reals, y: Buffer, x_start: int, y_start: int, n: int) -> None:
    for i in range(n):
        y[y_start + i] = x[x_start + i]


def gather_values(x: Reals, y: Buffer, n: int, source: IntTable) -> None:
    for i in range(n):
        y[i] = x[source[i]]


def add_scaled(x: Reals, y: Buffer, n: int, weight: float) -> None:
    for i in range(n):
        y[i] += weight * x[i]


def add_bias(x: Buffer, n: int, bias: RealTable) -> None:
    for i in range(n):
        x[i] += bias[i]


def rescale_features(x: Buffer, n: int, scale: RealTable) -> None:
    for i in range(n):
        x[i] *= scale[i]


def encode_inputs(
    x: Reals, y: Buffer, n: int, source: IntTable, kind: IntTable, shift: RealTable, scale: RealTable
) -> None:
    """Shift and scale. Kinds: 0 linear, 1 soft-clipped, 2 periodic, 3 one-hot, 4 missing indicator."""
    for i in range(n):
        value: float = x[source[i]]
        z: float = 0.0
        if kind[i] == MISSING:
            z = 0.0 if isfinite(value) else 1.0
        elif isfinite(value):
            z = clip_value((value - shift[i]) * scale[i], -Z_LIMIT, Z_LIMIT)
            if kind[i] == ONE_HOT:
                z = 1.0 if z == 0.0 else 0.0
        y[i] = z


def encode_soft_clipped(x: Buffer, n: int, kind: IntTable) -> None:
    for i in range(n):
        if kind[i] == SOFT_CLIPPED:
            x[i] /= sqrt(1.0 + x[i] * x[i] / (SOFT_LIMIT * SOFT_LIMIT))


def encode_periodic(x: Buffer, n: int, kind: IntTable) -> None:
    for i in range(n):
        if kind[i] == PERIODIC:
            x[i] = sin(x[i])


def embed_piecewise(
    x: Reals,
    y: Buffer,
    y_start: int,
    n: int,
    m: int,
    source: IntTable,
    starts: IntTable,
    knots: RealTable,
    values: WeightTable,
) -> None:
    """Compute m piecewise-linear functions of each of n features, constant beyond the outer knots."""
    for i in range(n):
        k: int = starts[i]
        count: int = starts[i + 1] - 1 - k
        z: float = clip_value(x[source[i]], knots[k], knots[k + count])
        while count > 1:
            half: int = count // 2
            k += half if knots[k + half] <= z else 0
            count -= half
        fraction: float = (z - knots[k]) / (knots[k + 1] - knots[k])
        for j in range(m):
            left: float = values[k * m + j]
            y[y_start + i * m + j] = left + fraction * (values[(k + 1) * m + j] - left)


def apply_dense(x: Reals, y: Buffer, n: int, m: int, weights: WeightTable, bias: RealTable) -> None:
    """Map n features to m. The weights are an n by m matrix in row-major order."""
    for j in range(m):
        y[j] = bias[j]
    for i in range(n):
        z: float = x[i]
        for j in range(m):
            y[j] += z * weights[i * m + j]


def measure_distances(x: Reals, y: Buffer, n: int, m: int, scale: RealTable, centers: WeightTable) -> None:
    """Compute the squared distance from n scaled features to each of m centers."""
    for j in range(m):
        total: float = 0.0
        for i in range(n):
            z: float = x[i] * scale[i] - centers[j * n + i]
            total += z * z
        y[j] = total


def scale_distances(x: Buffer, n: int, power: int, sharpness: RealTable, stride: int) -> None:
    for i in range(n):
        x[i] = -sharpness[i * stride] * (sqrt(x[i]) if power == 1 else x[i])


def apply_logistic(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] = compute_logistic(x[i])


def apply_tanh(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] = tanh(x[i])


def apply_exp(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] = exp(x[i] if x[i] < EXP_LIMIT else EXP_LIMIT)


def apply_sine(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] = sin(x[i])


def apply_relu(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] = x[i] if x[i] > 0.0 else 0.0


def apply_silu(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] *= compute_logistic(x[i])


def apply_square(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] *= x[i]


def apply_log(x: Buffer, n: int) -> None:
    for i in range(n):
        x[i] = log(x[i] if x[i] > LOG_FLOOR else LOG_FLOOR)


def apply_softmax(x: Buffer, n: int) -> None:
    maximum: float = x[find_argmax(x, n)]
    total: float = 0.0
    for i in range(n):
        x[i] = exp(x[i] - maximum)
        total += x[i]
    for i in range(n):
        x[i] /= total


def apply_winner_take_all(x: Buffer, n: int) -> None:
    best: int = find_argmax(x, n)
    for i in range(n):
        x[i] = 1.0 if i == best else 0.0


def decode_outputs(
    x: Buffer, n: int, scale: RealTable, shift: RealTable, low: RealTable, high: RealTable
) -> None:
    """Convert to the units of the targets."""
    for i in range(n):
        x[i] = clip_value(x[i] * scale[i] + shift[i], low[i], high[i])
