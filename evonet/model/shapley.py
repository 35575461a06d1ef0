"""Shapley attributions of a model's scores, against the training distribution of its inputs.

A score is a predicted number, or the log odds of a class against the rest. The value of a coalition is the
mean score with the other inputs drawn from their marginals (interventional Shapley values). The estimator
walks from each of a few background rows to the explained row in one random order of the inputs and in its
reverse, which is exact for pairwise interactions with that background row (Mitchell et al. 2022). A control
variate removes the background's sampling error from the main effects, so an additive model is exact.
The background and the orders are fixed, so a row's attributions do not depend on its batch.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from evonet.arrays import Bools, Floats
from evonet.data.documents import Documents
from evonet.model.marginals import Marginal, get_marginals, sample_background
from evonet.model.model import Model
from evonet.random_streams import FIXED_SEED, make_rng

# Background rows times inputs. A row costs about twice this many predictions.
_STEP_BUDGET = 512
_MIN_BACKGROUND_ROWS = 4
_MAX_BACKGROUND_ROWS = 64
_MAX_ANCHOR_ROWS = 8  # the background rows over which a main effect is averaged
_MAX_BLOCK_ELEMENTS = 2**19
_TASK_ROWS = 256
_MIN_PROBABILITY = 1e-300
_ADDITIVITY_TOLERANCE = 1e-9  # relative to the attributions
_ROUNDING_TOLERANCE = 1e-12  # relative to the scores


class ShapleyExplainer:
    """`base_scores` [outputs] plus the sum of a row's attributions equals its scores."""

    def __init__(self, model: Model) -> None:
        self._model = model
        marginals = get_marginals(model)
        input_count = len(marginals)
        row_count = int(np.clip(_STEP_BUDGET // input_count, _MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS))
        self._background = sample_background(marginals, row_count)
        self._ranks = make_rng(FIXED_SEED, 1).permuted(
            np.tile(np.arange(input_count), (row_count, 1)), axis=1
        )
        self._background_scores = self.compute_scores(self._background)
        self._offsets = np.empty((input_count, model.schema.output_count))
        # The first background row's mean scores as each input in turn follows its marginal.
        self._anchor_scores = np.empty_like(self._offsets)
        for index, marginal in enumerate(marginals):
            self._anchor_scores[index], self._offsets[index] = self._measure_main_effect(index, marginal)
        self.base_scores: Floats = self._background_scores.mean(axis=0) - self._offsets.sum(axis=0)
        attributions = self._attribute_additively(self._background, None)
        self._is_additive = bool(self._adds_up(attributions, self._background_scores).all())

    def compute_scores(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return the scores [rows, outputs] of `x` [rows, inputs]."""
        outputs = self._model.predict(x, documents)
        return _compute_log_odds(outputs) if self._model.schema.classes else outputs

    def compute_attributions(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return the Shapley values [rows, inputs, outputs] of `x` [rows, inputs], using every core."""
        if len(x) <= _TASK_ROWS:
            return self._attribute(x, documents)
        blocks = np.split(x, range(_TASK_ROWS, len(x), _TASK_ROWS))
        with threadpool_limits(1), ThreadPoolExecutor(os.process_cpu_count()) as pool:
            return np.concatenate(list(pool.map(partial(self._attribute, documents=documents), blocks)))

    def _attribute(self, x: Floats, documents: Documents | None) -> Floats:
        scores = self.compute_scores(x, documents)
        if self._is_additive:
            attributions = self._attribute_additively(x, documents)
            # A bound on the output can still make an extreme row non-additive.
            if len(rows := np.flatnonzero(~self._adds_up(attributions, scores))):
                attributions[rows] = self._attribute_by_sampling(x[rows], scores[rows], documents)
        else:
            attributions = self._attribute_by_sampling(x, scores, documents)
        attributions[np.abs(attributions) <= self._get_rounding_errors(scores)[:, None]] = 0
        return attributions

    def _measure_main_effect(self, index: int, marginal: Marginal) -> tuple[Floats, Floats]:
        """Return the first anchor's mean scores over input `index`, and the background's sampling error."""
        anchors = self._background[:_MAX_ANCHOR_ROWS]
        rows = np.repeat(anchors, len(marginal.values), axis=0)
        rows[:, index] = np.tile(marginal.values, len(anchors))
        scores = self.compute_scores(rows).reshape(len(anchors), len(marginal.values), -1)
        exact_means = marginal.probabilities @ scores
        sampled_means = scores[:, marginal.sample_indices(len(self._background))].mean(axis=1)
        return exact_means[0], (sampled_means - exact_means).mean(axis=0)

    def _attribute_additively(self, x: Floats, documents: Documents | None) -> Floats:
        single_inputs = np.eye(x.shape[1], dtype=bool)
        return self._score_coalitions(x, self._background[0], single_inputs, documents) - self._anchor_scores

    def _attribute_by_sampling(self, x: Floats, scores: Floats, documents: Documents | None) -> Floats:
        input_count = x.shape[1]
        totals = np.zeros((len(x), input_count, scores.shape[1]))
        path_scores = np.empty((len(x), input_count + 1, scores.shape[1]))
        path_scores[:, -1] = scores
        for row, row_scores, ranks in zip(
            self._background, self._background_scores, self._ranks, strict=True
        ):
            path_scores[:, 0] = row_scores
            for path_ranks in (ranks, input_count - 1 - ranks):
                coalitions = path_ranks < np.arange(1, input_count)[:, None]
                path_scores[:, 1:-1] = self._score_coalitions(x, row, coalitions, documents)
                totals += np.diff(path_scores, axis=1)[:, path_ranks]
        return totals / (2 * len(self._background)) + self._offsets

    def _score_coalitions(
        self, x: Floats, background_row: Floats, coalitions: Bools, documents: Documents | None
    ) -> Floats:
        """Return scores [rows, coalitions, outputs], with `background_row` outside each coalition."""
        input_count = x.shape[1]
        scores = np.empty((len(x), len(coalitions), self._model.schema.output_count))
        coalition_step = max(1, min(len(coalitions), _MAX_BLOCK_ELEMENTS // input_count))
        row_step = max(1, _MAX_BLOCK_ELEMENTS // (coalition_step * input_count))
        for row_start in range(0, len(x), row_step):
            rows = slice(row_start, row_start + row_step)
            for coalition_start in range(0, len(coalitions), coalition_step):
                block = slice(coalition_start, coalition_start + coalition_step)
                mixtures = np.where(coalitions[block], x[rows, None], background_row)
                block_scores = self.compute_scores(mixtures.reshape(-1, input_count), documents)
                scores[rows, block] = block_scores.reshape(*mixtures.shape[:2], -1)
        return scores

    def _adds_up(self, attributions: Floats, scores: Floats) -> Bools:
        """Return for each row whether `attributions` account for its `scores`."""
        residuals = np.abs(scores - self.base_scores - attributions.sum(axis=1))
        tolerances = _ADDITIVITY_TOLERANCE * np.abs(attributions).sum(axis=1)
        return np.asarray((residuals <= tolerances + self._get_rounding_errors(scores)).all(axis=1))

    def _get_rounding_errors(self, scores: Floats) -> Floats:
        magnitudes: Floats = np.abs(scores) + np.abs(self._background_scores).max(axis=0)
        return _ROUNDING_TOLERANCE * magnitudes


def _compute_log_odds(probabilities: Floats) -> Floats:
    """Sum the other classes directly, because 1 - p cancels where p is near 1."""
    if probabilities.shape[1] == 2:
        others = probabilities[:, ::-1]
    else:
        others = probabilities @ (1 - np.eye(probabilities.shape[1]))
    return np.log((probabilities + _MIN_PROBABILITY) / (others + _MIN_PROBABILITY))
