"""A fast estimate of each input's relevance, which guides the initial population and mutation."""

from dataclasses import replace

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.fitness.table import TableEvaluator
from evonet.genome.genome import Genome
from evonet.genome.space import MANY_INPUTS
from evonet.nets.cancellation import no_cancel
from evonet.nets.families import parzen
from evonet.nets.sampling import sample_indices
from evonet.nets.training.data import TrainingData
from evonet.random_streams import Stream, make_rng

_MAX_ROWS = 5000
_MAX_JOINT_FEATURES = 1000
_FINAL_ROUND_FEATURES = 64
_BIN_COUNT = 6
_MARGINAL_WEIGHT = 0.7
# The fraction of the run that the joint scores may cost.
_TIME_FRACTION = 0.01
_TIME_FRACTION_MANY_INPUTS = 0.1


def estimate_relevance(evaluator: TableEvaluator, planned_seconds: float) -> Floats:
    """Return a score from 0 to 1 for each input, computed without the test rows."""
    input_count = len(evaluator.schema.inputs)
    max_cost = planned_seconds * (_TIME_FRACTION_MANY_INPUTS if input_count > MANY_INPUTS else _TIME_FRACTION)
    rng = make_rng(evaluator.seed, Stream.RELEVANCE)
    is_small = len(evaluator.get_train_rows("train_validation")) <= _MAX_ROWS
    genome = Genome("", tuple(range(input_count)), (("encoding", "marginal"), ("scaling", "robust")))
    features = evaluator.get_features(genome, "train_validation" if is_small else 0)
    data = evaluator.get_training_data(
        features, no_cancel, stride=1 + len(features.fold.rows) // (10 * _MAX_ROWS)
    )
    rows = sample_indices(len(data.x), _MAX_ROWS, rng)
    data = replace(data, x=data.x[rows], y=data.y[rows], sample_weights=data.sample_weights[rows])
    explained = _compute_explained_variance(data)
    candidates = np.argsort(-explained, kind="stable")[:_MAX_JOINT_FEATURES]
    joint = _compute_joint_scores(data, candidates, max_cost, rng)
    # The best of d noise features explains about 2 log(d) / n of the variance.
    marginal = np.sqrt(np.maximum(explained - 2 * np.log(max(len(explained), 1)) / len(rows), 0))
    marginal /= max(marginal.max(initial=0), 0.2)
    # The two small terms break ties.
    feature_scores = (
        np.maximum(joint, _MARGINAL_WEIGHT * marginal) + 0.1 * marginal + np.maximum(explained, 0) / 10
    )
    scores = np.zeros(input_count)
    np.maximum.at(scores, features.sources, feature_scores)
    return scores / (scores.max() or 1)


def _compute_explained_variance(data: TrainingData) -> Floats:
    """Return the fraction of the target's variance that each feature explains alone.

    It is the best of a linear, a quadratic and a binned fit, each less its degrees of freedom.
    """
    row_count, feature_count = data.x.shape
    y = data.y - data.y.mean(axis=0)
    variance = float((y**2).sum()) + 1e-12
    x = data.x - data.x.mean(axis=0)
    linear, quadratic = (
        ((term.T @ y) ** 2).sum(axis=1) / ((term**2).sum(axis=0) + 1e-6) / variance
        for term in (x, x**2 - (x**2).mean(axis=0))
    )
    sorted_x = x.T.copy()
    sorted_x.sort(axis=1)
    bin_indices = np.zeros((row_count, feature_count), np.int8)
    for edges in sorted_x[:, np.arange(1, _BIN_COUNT) * row_count // _BIN_COUNT].T:
        bin_indices += x > edges
    binned = np.zeros(feature_count)
    for bin_index in range(_BIN_COUNT):
        in_bin = (bin_indices == bin_index).astype(np.float32)
        binned += ((in_bin.T @ y) ** 2).sum(axis=1) / np.maximum(in_bin.sum(axis=0), 1) / variance
    adjusted = [linear - 1 / row_count, quadratic - 2 / row_count, binned - 2 * _BIN_COUNT / row_count]
    explained: Floats = np.max(adjusted, axis=0)
    return explained


def _compute_joint_scores(
    data: TrainingData, candidates: Ints, max_cost: float, rng: np.random.Generator
) -> Floats:
    """Score the features `candidates` by learned kernel scales, which detect interactions.

    While many candidates remain, the best third is scored again in another round.
    """
    scores = np.zeros(data.x.shape[1])
    round_weight = 1.0
    while len(candidates):
        is_final_round = len(candidates) <= _FINAL_ROUND_FEATURES
        x = data.x[:, candidates]
        x = x / (x.std(axis=0) + 1e-6)
        step_cost = min(len(x), 2048) * 192 * (1.2e-9 + 6e-11 * len(candidates))
        step_count = int(np.clip(0.6 * max_cost / step_cost, 3, 20 if is_final_round else 60))
        scales = parzen.fit_scales(replace(data, x=x), step_count, rng)
        max_cost -= step_count * step_cost
        # Eliminated features rank below all those of later rounds.
        offset = (1 - round_weight) * 0.05
        scores[candidates] = scales / scales.max() * (1.0 if is_final_round else 0.02) + offset
        survivor_count = 0 if is_final_round else len(candidates) // 3
        candidates = candidates[np.argsort(-scales, kind="stable")][:survivor_count]
        round_weight /= 2
    return scores
