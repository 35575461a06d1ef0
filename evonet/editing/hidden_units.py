"""Removing hidden units. A removed unit's mean output moves into the bias of the next layer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.data.diagnostics import format_count
from evonet.errors import InputError
from evonet.model.marginals import get_marginals, sample_background
from evonet.model.model import Model
from evonet.nets.layers import Activation, Dense, Radial
from evonet.nets.lookups import TextLookup
from evonet.nets.network import Network, apply_layers
from evonet.random_streams import FIXED_SEED, make_rng

_BACKGROUND_ROWS = 2000

type _Unit = tuple[int, int]  # layer and unit, numbered as in the weights table, whose layer 0 is `encode`


def remove_hidden_units(model: Model, arguments: Sequence[str], prune_count: int) -> tuple[Model, str]:
    """Remove the units that `arguments` name, and the `prune_count` weakest others. Also describe that."""
    network = model.networks[0]
    layer_numbers = _find_hidden_layers(network)
    if len(model.networks) > 1 or model.series or model.grid or not layer_numbers:
        raise InputError(
            f"Only one MLP or RBF network on a table has hidden units to remove, not {model.describe()}."
        )
    features = _sample_features(model)
    activations = {number: apply_layers(network.layers[: number + 1], features) for number in layer_numbers}
    is_retained = {number: np.ones(values.shape[1], bool) for number, values in activations.items()}
    for number, unit in (_parse_unit(argument, is_retained) for argument in arguments):
        is_retained[number][unit] = False
    for number, mask in is_retained.items():
        if not mask.any():
            raise InputError(
                f"--remove-unit would leave layer {number} empty. Keep at least one of its units."
            )
    _prune_weakest_units(network, activations, is_retained, prune_count)
    for number, mask in is_retained.items():
        network = _select_units(network, number, mask, activations[number].mean(axis=0))
    removed = [f"{number}:{unit}" for number, mask in is_retained.items() for unit in np.flatnonzero(~mask)]
    message = f"Removed {format_count(len(removed), 'hidden unit')}: {', '.join(removed)}."
    # The genome would describe the network before the removal.
    return replace(model, networks=(network,), genome=""), message


def _find_hidden_layers(network: Network) -> list[int]:
    """Return the numbers of the weighted layers that an activation and a dense layer follow."""
    if network.family not in ("mlp", "rbf"):
        return []
    layers = network.layers
    return [
        index + 1
        for index, (layer, activation, next_layer) in enumerate(
            zip(layers, layers[1:], layers[2:], strict=False)
        )
        if isinstance(layer, Dense | Radial)
        and isinstance(activation, Activation)
        and isinstance(next_layer, Dense)
    ]


def _sample_features(model: Model) -> Floats:
    """Return the first layer's inputs for rows drawn from the training distribution of `model`."""
    network = model.networks[0]
    features = network.compute_features(sample_background(get_marginals(model), _BACKGROUND_ROWS))
    rng = make_rng(FIXED_SEED)
    start = len(network.encode.source)
    for lookup in network.lookups:
        if isinstance(lookup, TextLookup):  # the background has no text, and text scores are standardized
            features[:, start : start + lookup.width] = rng.standard_normal((len(features), lookup.width))
        start += lookup.width
    return features


def _parse_unit(argument: str, is_retained: dict[int, Bools]) -> _Unit:
    layer_text, _, unit_text = argument.rpartition(":")
    layer_text = layer_text or str(min(is_retained))
    if (
        layer_text.isdecimal()
        and unit_text.isdecimal()
        and int(unit_text) < len(is_retained.get(int(layer_text), ()))
    ):
        return int(layer_text), int(unit_text)
    ranges = " and ".join(f"{number}:0 to {number}:{len(mask) - 1}" for number, mask in is_retained.items())
    raise InputError(f"--remove-unit {argument} is no hidden unit. This network has {ranges}.")


def _get_next_layer(network: Network, layer_number: int) -> Dense:
    layer = network.layers[layer_number + 1]
    assert isinstance(layer, Dense)
    return layer


def _prune_weakest_units(
    network: Network, activations: dict[int, Floats], is_retained: dict[int, Bools], count: int
) -> None:
    """Clear `is_retained` for the `count` units that contribute least to their layer's outgoing signal."""
    removable_count = sum(int(mask.sum()) - 1 for mask in is_retained.values())
    if count > removable_count:
        raise InputError(
            f"--prune-units can be at most {removable_count}, because each layer keeps one unit."
        )
    candidates: list[tuple[float, int, int]] = []
    for number, values in activations.items():
        strengths = values.std(axis=0) * np.linalg.norm(_get_next_layer(network, number).weights, axis=1)
        fractions = strengths / (np.linalg.norm(strengths) or 1)
        candidates += sorted(
            (fractions[unit], number, unit) for unit in np.flatnonzero(is_retained[number]).tolist()
        )[:-1]
    for _, number, unit in sorted(candidates)[:count]:
        is_retained[number][unit] = False


def _select_units(
    network: Network, layer_number: int, is_retained: Bools, mean_activations: Floats
) -> Network:
    layers = list(network.layers)
    layer = layers[layer_number - 1]
    if isinstance(layer, Radial):
        sharpness, bias = (
            array[is_retained] if len(array) > 1 else array for array in (layer.sharpness, layer.bias)
        )
        layers[layer_number - 1] = replace(
            layer, centers=layer.centers[is_retained], sharpness=sharpness, bias=bias
        )
        network = replace(
            network, memorized_row_count=min(network.memorized_row_count, int(is_retained.sum()))
        )
    else:
        assert isinstance(layer, Dense)
        layers[layer_number - 1] = Dense(layer.weights[:, is_retained], layer.bias[is_retained])
    next_layer = _get_next_layer(network, layer_number)
    next_bias = next_layer.bias + mean_activations[~is_retained] @ next_layer.weights[~is_retained]
    layers[layer_number + 1] = Dense(next_layer.weights[is_retained], next_bias.astype(next_layer.bias.dtype))
    return replace(network, layers=tuple(layers))
