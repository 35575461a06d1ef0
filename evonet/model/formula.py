"""Linear and GMDH networks as formulas over the original columns."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Floats
from evonet.data.schema import Column
from evonet.model.model import Model
from evonet.nets.layers import SOFT_LIMIT, Activation, Decode, Dense, Encode, FeatureKind, Softmax
from evonet.nets.network import Network

# A column whose mean is more standard deviations than this from 0 stays centered, or its digits would cancel.
_MAX_UNCENTERED_MEAN = 1000
_ROUNDING_TOLERANCE = 1e-9  # a term this small, relative to its features' weights, has cancelled
_MAX_SHORT_CONSTANT = 1e4  # a larger constant is printed with all its digits


@dataclass(frozen=True, eq=False)
class Formula:
    """scores = terms @ coefficients + intercepts. `output_templates` turn each score into an output."""

    definitions: dict[str, str]  # the expression of each intermediate name, in dependency order
    terms: list[str]
    coefficients: Floats  # [terms, outputs]
    intercepts: Floats  # [outputs]
    output_names: list[str]
    output_templates: list[tuple[str, str]]  # the text before and after the score
    legend: list[str]


def format_formula(model: Model) -> list[str]:
    """Return lines such as `y = 1.5 + 0.2*x`, in dependency order; none for another kind of model."""
    formula = build_formula(model)
    if formula is None:
        return []
    lines = [f"{name} = {expression}" for name, expression in formula.definitions.items()]
    for index, (prefix, suffix) in enumerate(formula.output_templates):
        terms = zip(formula.coefficients[:, index], formula.terms, strict=True)
        score = _format_sum(formula.intercepts[index], terms)
        lines.append(f"{formula.output_names[index]} = {prefix}{score}{suffix}")
    if model.schema.classes:
        lines.append("Each class's probability is proportional to exp(score).")
    return lines + formula.legend


def build_formula(model: Model) -> Formula | None:
    """Express a single linear or GMDH network in the original columns and units."""
    network = model.networks[0]
    schema = model.schema
    is_single_predictor = len(model.networks) == 1 and bool(schema.targets) and not model.series
    if not is_single_predictor or network.family not in ("linear", "gmdh"):
        return None
    layers = [layer for layer in (*network.layers, *model.head) if not isinstance(layer, Softmax)]
    reserved_names = {column.name for column in (*schema.inputs, *schema.targets)}
    hidden_names = _generate_names("h", reserved_names)
    definitions: dict[str, str] = {}
    # Invariant: the current layer's input is names @ weights + bias.
    names, scales, bias = _define_features(
        network.encode, schema.inputs, _generate_names("z", reserved_names), definitions
    )
    lookup_names = _name_lookup_outputs(network, schema.input_names)
    names += lookup_names
    weights = np.diag(np.append(scales, np.ones(len(lookup_names))))
    bias = np.append(bias, np.zeros(len(lookup_names)))
    templates = [("", "")] * schema.output_count
    while layers:
        match layers:
            case [Dense() as dense, *layers]:
                weights = weights @ dense.weights
                bias = bias @ dense.weights + dense.bias
            case [Decode() as decode, *layers]:
                weights = weights * decode.scale
                bias = bias * decode.scale + decode.shift
                if not layers:
                    templates = [_get_clip_template(decode, index) for index in range(len(bias))]
            case [Activation("square"), Dense() as mixture, Decode() as bounds, *layers]:
                names = _define_quadratic_units(
                    names, weights, bias, mixture, bounds, hidden_names, definitions
                )
                weights = np.eye(len(names))
                bias = np.zeros(len(names))
            case [Activation("exp"), Decode() as decode]:  # a log link
                bias = bias + np.log(decode.scale)
                templates = [_get_link_template(decode, index) for index in range(len(bias))]
                break
            case _:
                return None
    if model.exposure_input is not None:
        exposure_name = _format_name(schema.inputs[model.exposure_input].name)
        templates = [(f"{exposure_name}*({prefix}", f"{suffix})") for prefix, suffix in templates]
    if schema.classes:
        output_names = [f"score({_quote_text(label)})" for label in schema.classes]
    else:
        output_names = [_format_name(column.name) for column in schema.targets]
    legend = _format_legend(network, schema.inputs)
    return Formula(definitions, names, weights, bias, output_names, templates, legend)


def _name_lookup_outputs(network: Network, input_names: Sequence[str]) -> list[str]:
    keys = [lookup.describe(input_names) for lookup in network.lookups for _ in range(lookup.width)]
    return [f"lookup{number}({key})" for number, key in enumerate(keys, 1)]


def _generate_names(prefix: str, reserved_names: set[str]) -> Iterator[str]:
    names = (f"{prefix}{number}" for number in itertools.count(1))
    return (name for name in names if name not in reserved_names)


def _quote_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _format_name(name: str) -> str:
    return name if name.isidentifier() else _quote_text(name)


def _format_sum(constant: float, terms: Iterable[tuple[float, str]]) -> str:
    digits = 6 if abs(constant) < _MAX_SHORT_CONSTANT else 15
    products = (
        f" {'-' if coefficient < 0 else '+'} {abs(coefficient):.6g}*{name}"
        for coefficient, name in terms
        if coefficient
    )
    return f"{constant:.{digits}g}" + "".join(products)


def _get_clip_template(bounds: Decode, index: int) -> tuple[str, str]:
    prefix = ""
    suffix = ""
    for function, limit in (("max", bounds.low[index]), ("min", bounds.high[index])):
        if np.isfinite(limit):
            prefix = f"{function}({prefix}"
            suffix += f", {limit:.6g})"
    return prefix, suffix


def _get_link_template(decode: Decode, index: int) -> tuple[str, str]:
    shift = decode.shift[index]
    if not shift and decode.low[index] <= 0 and np.isinf(decode.high[index]):
        return "exp(", ")"
    prefix, suffix = _get_clip_template(decode, index)
    return f"{prefix}exp(", f") {'-' if shift < 0 else '+'} {abs(shift):.6g}{suffix}"


def _define_features(
    encode: Encode, columns: Sequence[Column], new_names: Iterator[str], definitions: dict[str, str]
) -> tuple[list[str], Floats, Floats]:
    """Return names, scales and shifts with feature = name * scale + shift. Add to `definitions`."""
    names = []
    scales = np.ones(len(encode.source))
    shifts = np.zeros(len(encode.source))
    features = zip(encode.source, encode.kind, encode.shift, encode.scale, strict=True)
    for index, (source, kind, shift, scale) in enumerate(features):
        name = _format_name(columns[source].name)
        stays_centered = abs(shift * scale) > _MAX_UNCENTERED_MEAN
        centered = f"({name} {'+' if shift < 0 else '-'} {abs(shift):.{15 if stays_centered else 7}g})"
        if kind == FeatureKind.ONE_HOT:
            names.append(f"[{name} = {_quote_text(columns[source].levels[int(shift)])}]")
        elif kind == FeatureKind.MISSING:
            names.append(f"[{name} is missing]")
        elif kind == FeatureKind.LINEAR:
            names.append(centered if stays_centered else name)
            scales[index] = scale
            shifts[index] = 0 if stays_centered else -shift * scale
        else:
            names.append(next(new_names))
            function = "soft" if kind == FeatureKind.SOFT_CLIPPED else "sin"
            definitions[names[-1]] = f"{function}({scale:.7g}*{centered})"
    return names, scales, shifts


def _define_quadratic_units(
    names: list[str],
    weights: Floats,
    bias: Floats,
    mixture: Dense,
    bounds: Decode,
    new_names: Iterator[str],
    definitions: dict[str, str],
) -> list[str]:
    """Add each output of mixture((names @ weights + bias)²) to `definitions`, and return their names."""
    unit_names = []
    for index, coefficients in enumerate(mixture.weights.T):
        terms = _expand_squares(names, weights, bias, coefficients)
        constant = float(coefficients @ bias**2 + mixture.bias[index])
        is_unbounded = np.isinf(bounds.low[index])
        if len(terms) == 1 and is_unbounded and np.allclose([terms[0][0], constant], [1, 0]):
            unit_names.append(terms[0][1])  # the unit passes one input through
        else:
            unit_names.append(next(new_names))
            prefix, suffix = _get_clip_template(bounds, index)
            definitions[unit_names[-1]] = f"{prefix}{_format_sum(constant, terms)}{suffix}"
    return unit_names


def _expand_squares(
    names: list[str], weights: Floats, bias: Floats, coefficients: Floats
) -> list[tuple[float, str]]:
    """Return the non-constant terms of (names @ weights + bias)² @ coefficients."""
    used = np.flatnonzero((weights[:, coefficients != 0] != 0).any(axis=1))
    linear = 2 * weights[used] @ (coefficients * bias)
    quadratic = weights[used] * coefficients @ weights[used].T
    terms = [(linear[position], names[feature]) for position, feature in enumerate(used)]
    upper_triangle = np.triu_indices(len(used))
    for row, column in zip(*upper_triangle, strict=True):
        if row == column:
            terms.append((quadratic[row, row], f"{names[used[row]]}^2"))
        else:
            terms.append((2 * quadratic[row, column], f"{names[used[row]]}*{names[used[column]]}"))
    # Terms are comparable only on the scale of their features.
    magnitudes = np.abs(weights[used]).max(axis=1)
    magnitudes = np.append(magnitudes, np.outer(magnitudes, magnitudes)[upper_triangle])
    return [
        term
        for term, magnitude in zip(terms, magnitudes, strict=True)
        if abs(term[0]) > _ROUNDING_TOLERANCE * magnitude
    ]


def _format_legend(network: Network, columns: Sequence[Column]) -> list[str]:
    encode = network.encode
    lines = []
    if network.lookups:
        lines.append(
            "A lookup gives a learned number for each key. `evonet export --format weights` lists them."
        )
    if (encode.kind == FeatureKind.SOFT_CLIPPED).any():
        lines.append(f"soft(z) is z / sqrt(1 + z^2/{SOFT_LIMIT**2:g}).")
    if (encode.kind >= FeatureKind.ONE_HOT).any():
        lines.append("[...] is 1 where it holds, and otherwise 0.")
    if any(column.kind == "date" for column in columns):
        lines.append("Dates count in days since 1970-01-01.")
    if any(column.kind == "time" for column in columns):
        lines.append("A time of day counts as a fraction of the day.")
    for source, kind, shift in zip(encode.source, encode.kind, encode.shift, strict=True):
        if columns[source].has_missing and kind <= FeatureKind.SOFT_CLIPPED:
            lines.append(f"A missing value in {_format_name(columns[source].name)} counts as {shift:.10g}.")
    return lines
