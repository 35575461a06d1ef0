"""Turns fitted effects into lookups, together with their cross-fitted values for the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.nets.kernels.backfitting import LANE_COUNT
from evonet.nets.lookups import AnyLookup, TextLookup
from evonet.nets.preprocessing.cross_fitting import FOLD_COUNT, FULL_LANE
from evonet.nets.preprocessing.key_effects import KeyCounts
from evonet.nets.preprocessing.text_effects import TextEffects

MAX_KEY_DIRECTIONS = 4  # features for one kind of effect of one key
_MIN_VARIANCE_RATIO = 0.03  # of a direction that becomes a feature, to the first
_MIN_DEVIATION = 1e-6  # a feature that is constant out of fold must stay constant in prediction
_SOFT_LIMIT = 2.0  # standard deviations, for marginal effects
# Values are rounded so that model files compress. The step is at most this fraction of a feature's
# standard deviation, and of the additive model's error.
_ROUNDING_FRACTION = 1 / 16
_MIN_ROUNDING_STEP = 2.0**-16


@dataclass(frozen=True, eq=False)
class Encoding:
    lookup: AnyLookup  # fitted on every training row
    train_values: Floats  # [training rows, width], each from the lane that excludes its row's fold


def encode_key(
    counts: KeyCounts,
    is_retained: Bools,
    folds: Ints,
    *,
    joint_effects: Floats | None,
    marginal_effects: Floats | None,
    with_counts: bool,
    noise: float,
) -> Encoding:
    """Build standardized features from effects [directions, entries, lanes] and from the log counts.

    `noise` is the additive model's root mean squared error.
    """
    frequencies = counts.validation_weights / counts.validation_weights.sum()
    channels = []
    if joint_effects is not None:
        for effects in _reduce_directions(joint_effects * is_retained, counts.train_weights):
            channels.append(_round_values(*_standardize(effects, frequencies), noise))
    if marginal_effects is not None:
        for effects in _reduce_directions(marginal_effects * is_retained, counts.train_weights):
            values, deviation = _standardize(effects, frequencies)
            channels.append(_round_values(values / np.hypot(1, values / _SOFT_LIMIT), deviation, noise))
    if with_counts:
        log_counts = np.log1p(counts.row_counts * is_retained)
        channels.append(_round_values(*_standardize(log_counts, frequencies), np.inf))
    values = np.stack(channels, axis=2).astype(np.float32)
    lookup = counts.index.build_lookup(values[:, FULL_LANE]).select_entries(is_retained[1:, FULL_LANE])
    train_values = values.reshape(-1, len(channels)).take(counts.index.entries * LANE_COUNT + folds, axis=0)
    return Encoding(lookup, train_values)


def encode_text(source: int, model: TextEffects, folds: Ints) -> Encoding:
    """Build standardized scores of the text input `source`."""
    directions = _reduce_directions(model.effects, model.counts.curvatures, max_count=len(model.effects))
    values = np.stack(directions, axis=2)  # [terms, lanes, width]
    scores = np.empty((len(folds), len(directions)), np.float32)
    for fold in range(FOLD_COUNT):
        rows = np.flatnonzero(folds == fold)
        scores[rows] = model.counts.matrix[rows] @ values[:, fold]
    deviations = scores.std(axis=0)
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > _MIN_DEVIATION)
    bias = -scores.mean(axis=0) * scales
    terms = np.flatnonzero(model.is_retained[:, FULL_LANE])
    lookup = TextLookup(source, terms, _round_mantissas(values[terms, FULL_LANE] * scales), bias)
    return Encoding(lookup, scores * scales + bias)


def stack_features(blocks: Sequence[Floats]) -> Floats:
    """Join `blocks` [rows, width] into a C-contiguous float32 matrix."""
    features = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)), np.float32)
    return np.concatenate(blocks, axis=1, out=features)


def _reduce_directions(effects: Floats, weights: Floats, max_count: int = MAX_KEY_DIRECTIONS) -> list[Floats]:
    """Return the principal components [entries, lanes] of `effects` [directions, entries, lanes]."""
    if len(effects) == 1:
        return [effects[0]]
    full_effects = effects[:, :, FULL_LANE].astype(float)
    variances, vectors = np.linalg.eigh((full_effects * weights[:, FULL_LANE]) @ full_effects.T)
    count = int(np.clip((variances > _MIN_VARIANCE_RATIO * variances[-1]).sum(), 1, max_count))
    return list(np.tensordot(vectors[:, ::-1][:, :count].T.astype(np.float32), effects, 1))


def _standardize(values: Floats, frequencies: Floats) -> tuple[Floats, float]:
    """Scale `values` [entries, lanes] to mean 0 and variance 1 out of fold. Also return their deviation."""
    centered = values - np.vdot(frequencies, values)
    deviation = float(np.sqrt(np.vdot(frequencies, centered**2)))
    return (centered / deviation if deviation > _MIN_DEVIATION else np.zeros_like(values)), deviation


def _round_values(values: Floats, deviation: float, noise: float) -> Floats:
    """Round standardized `values`, whose unit is `deviation`, to a power of two."""
    max_step = _ROUNDING_FRACTION * min(1.0, noise / (deviation + 1e-12))
    step = np.float32(2 ** np.floor(np.log2(max(max_step, _MIN_ROUNDING_STEP))))
    return np.asarray(np.rint(values / step) * step)


def _round_mantissas(values: Floats) -> Floats:
    """Round `values` to five significant bits."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(mantissas * 32) / 32, exponents), np.float32)
