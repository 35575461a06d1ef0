"""One network of a forecaster, and its training."""

from dataclasses import dataclass, replace

import numpy as np

from evonet.arrays import Bools, Floats
from evonet.genome.genome import Genome
from evonet.model.lag_transform import LagTransform
from evonet.nets.cancellation import CancelCallback
from evonet.nets.families.base import Genes
from evonet.nets.families.registry import fit_network
from evonet.nets.layers import Decode, Dense, Encode, FeatureKind
from evonet.nets.network import Network
from evonet.nets.preprocessing.encoding import Scaling, encode_features, fit_encoding
from evonet.nets.training.data import TrainingData
from evonet.nets.training.loss import ABSOLUTE_ERROR, SQUARED_ERROR, Loss
from evonet.timeseries.examples import Examples
from evonet.timeseries.layout import FeatureLayout
from evonet.timeseries.linear_skip import (
    fit_linear_skip,
    has_linear_skip,
    merge_linear_skip,
)

_WAVE_PHASES = (0.125, 0.375)  # a quarter of a wavelength apart, so a sine and a cosine
_MAX_ENCODING_ROWS = 4000  # that the feature scaling is fitted on, unless a feature is a category
_OUTLIER_QUANTILE = 0.005  # a nearly constant window scales its neighbors' values up without bound


@dataclass(frozen=True, eq=False)
class FittedForecaster:
    network: Network
    lag_transform: LagTransform


def fit_forecaster(
    genome: Genome,
    layout: FeatureLayout,
    examples: Examples,
    horizon: int,
    loss: Loss | None,
    rng: np.random.Generator,
    raise_if_cancelled: CancelCallback,
) -> FittedForecaster:
    """Train the network of `genome` on `examples`. `loss` is None for classes."""
    genes = genome.values
    x = examples.x
    y = examples.y
    encode, is_continuous = _fit_feature_encoding(layout, x, genes.get("scaling", "standard"))
    raise_if_cancelled()
    factors = examples.error_factors / examples.error_factors.max()
    squared_weights = _normalize_weights(examples.recency_weights * factors**2)
    is_least_squares = loss == SQUARED_ERROR or (loss == ABSOLUTE_ERROR and genome.family != "mlp")
    weights = squared_weights if is_least_squares else _normalize_weights(examples.recency_weights * factors)
    shift, scale = _fit_target_scaling(y, squared_weights) if loss else (0.0, 1.0)
    data = TrainingData(
        encode_features(encode, x, np.arange(len(x))),
        np.ascontiguousarray((y - shift) / (scale or 1), np.float32),
        weights,
        is_continuous,
        loss is None,
        raise_if_cancelled=raise_if_cancelled,
        regression_loss=loss or SQUARED_ERROR,
    )
    if loss and has_linear_skip(genome.family, genes):
        skip = fit_linear_skip(replace(data, sample_weights=squared_weights), rng)
        network = _fit_residual_mlp(genes, encode, data, skip, rng)
    else:
        network = fit_network(genome.family, genes, encode, data, rng)
    if loss:
        # A nonlinear network that reads its own forecasts can diverge, so its outputs are clipped.
        reads_forecasts = layout.lag_transform.stride < horizon and not layout.has_step_input
        margin = np.ptp(y) if reads_forecasts and genome.family != "linear" else np.inf
        parameters = (scale, shift, y.min() - margin, y.max() + margin)
        decode = Decode(*(np.full(y.shape[1], value) for value in parameters))
        network = replace(network, layers=(*network.layers, decode))
    return FittedForecaster(network, layout.lag_transform)


def _normalize_weights(weights: Floats) -> Floats:
    return np.asarray(weights / weights.mean(), np.float32)


def _fit_residual_mlp(
    genes: Genes, encode: Encode, data: TrainingData, skip: Dense, rng: np.random.Generator
) -> Network:
    residuals = data.y - skip.apply(data.x)
    scale = float(np.average(np.abs(residuals).mean(axis=1), weights=data.sample_weights)) or 1.0
    network = fit_network("mlp", genes, encode, replace(data, y=residuals / np.float32(scale)), rng)
    return replace(network, layers=merge_linear_skip(network.layers, skip, scale))


def _fit_target_scaling(y: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted mean and standard deviation of `y`, over all outputs."""
    mean = float(np.average(y.mean(axis=1), weights=weights))
    return mean, float(np.sqrt(np.average(np.square(y - mean).mean(axis=1), weights=weights)))


def _fit_feature_encoding(layout: FeatureLayout, x: Floats, scaling: Scaling) -> tuple[Encode, Bools]:
    """Fit the tabular encoding, and append the calendar's waves."""
    is_category = np.array([bool(column.levels) for column in layout.columns], bool)
    sample = x[:: 1 if is_category.any() else 1 + len(x) // _MAX_ENCODING_ROWS, : len(is_category)].copy()
    if layout.lag_transform.scale_length:
        inputs = layout.lag_transform.inputs
        scaled = np.unique(inputs.output_index[inputs.channel == 0])
        limits = (
            np.quantile(sample[:, scaled], (_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE))
            if len(scaled)
            else (0, 0)
        )
        sample[:, scaled] = np.clip(sample[:, scaled], *limits)
    sample[(sample < 0) & is_category] = np.nan
    encode, is_continuous = fit_encoding(sample, np.arange(len(sample)), layout.columns, scaling)
    waves = _build_wave_encoding(layout, x)
    encode = Encode(
        source=np.append(encode.source, waves.source),
        kind=np.append(encode.kind, waves.kind),
        shift=np.append(encode.shift, waves.shift),
        scale=np.append(encode.scale, waves.scale),
    )
    return encode, np.append(is_continuous, np.zeros(len(waves.source), bool))


def _build_wave_encoding(layout: FeatureLayout, x: Floats) -> Encode:
    """Return a sine and a cosine of the time, the last feature in `x`, for each wavelength."""
    wavelengths = np.repeat(layout.wavelengths, len(_WAVE_PHASES))
    latest_time = x[:, -1].max() if layout.wavelengths else 0.0
    return Encode(
        source=np.full(len(wavelengths), len(layout.columns)),
        kind=np.full(len(wavelengths), FeatureKind.PERIODIC),
        shift=latest_time + wavelengths * np.tile(_WAVE_PHASES, len(layout.wavelengths)),
        scale=2 * np.pi / wavelengths,
    )
