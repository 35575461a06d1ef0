"""A cheap screen that proposes crosses, and finds the identifiers and texts that carry no signal."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.fitness.lookup_config import LookupConfig, has_own_lookup
from evonet.fitness.lookup_fold import LookupFold, LookupUtility
from evonet.genome.crosses import Cross, Key, join_keys
from evonet.genome.genome import Genome
from evonet.nets.kernels.backfitting import score_cross
from evonet.nets.lookups import MAX_KEY_COUNT, count_keys
from evonet.nets.preprocessing.cross_fitting import FULL_LANE
from evonet.nets.preprocessing.encoding import is_high_cardinality
from evonet.nets.preprocessing.key_effects import PRIOR_STRENGTHS, KeyEffects
from evonet.nets.preprocessing.keys import BINS_VIEW

_MIN_ROWS = 2000  # a smaller table gets no crosses
_MAX_COLUMNS = 30
_MAX_KEYS = 48
_MAX_CROSSES = 24
_MAX_REDUNDANT_CROSSES = 28
_MAX_DIRECTIONS = 2
_TIME_FRACTION = 0.06  # of the planned seconds
_SCORE_COST_PER_ROW = 4e-9
_RESIDUAL_LIMIT = 5.0  # standard deviations; outliers would make noise look significant
# Gains are out-of-fold sums of squares in units of the error variance. Noise reaches about 2 z**2.
_MIN_INPUT_GAIN = 4.0
_MIN_CROSS_GAIN = 14.0
_MIN_CROSS_GAIN_PER_ROW = 1.5e-4
_MIN_REDUNDANT_GAIN_PER_ROW = 0.01
_MIN_COUNT_Z_SCORE = 3.5
_MIN_REFINEMENT = 1.15  # a redundant cross has this many times the entries of each of its keys
_KEY_COUNT_MARGIN = 16  # the final fit has more rows, and so more possible keys


@dataclass(frozen=True, eq=False)
class Screening:
    crosses: tuple[Cross, ...]  # each explains what the inputs and the crosses before it do not
    # Pairs that predict the target alone. They add little to an additive model, but can to a network.
    redundant_crosses: tuple[Cross, ...]
    uninformative_inputs: frozenset[int]
    utilities: dict[Cross, LookupUtility]


def screen_lookups(
    fold: LookupFold, ranked_inputs: Sequence[int], unkeyed_inputs: Collection[int], planned_seconds: float
) -> Screening:
    """Screen the training rows of `fold`. No cross has a key on one of `unkeyed_inputs`."""
    columns = fold.columns
    row_count = len(fold.cross_fitting.folds)
    inputs = sorted(
        {*ranked_inputs[:_MAX_COLUMNS], *(i for i in ranked_inputs if has_own_lookup(columns[i]))}
    )
    config = LookupConfig.from_genome(Genome("", tuple(inputs), ()), columns) or LookupConfig(
        (), (), tuple(inputs)
    )
    if row_count < _MIN_ROWS and not config.keys and not config.text_inputs:
        return Screening((), (), frozenset(), {})
    terms, residuals = fold.fit_joint_effects(config)
    single_key_terms = dict(zip(config.keys, terms[len(terms) - len(config.keys) :], strict=True))
    variance = fold.estimate_variance(residuals)
    uninformative = {
        cross[0].column
        for cross, term in single_key_terms.items()
        if not _is_informative(fold, cross, term, variance)
    }
    uninformative |= {
        index for index in config.text_inputs if fold.measure_text(index).gain < _MIN_INPUT_GAIN
    }
    cross_terms: dict[Cross, KeyEffects] = {}
    redundant_crosses: list[Cross] = []
    if row_count >= _MIN_ROWS:
        max_scores = _TIME_FRACTION * planned_seconds / (_SCORE_COST_PER_ROW * row_count)
        keyed_inputs = [index for index in ranked_inputs[:_MAX_COLUMNS] if index not in unkeyed_inputs]
        keys = [key for index in keyed_inputs for key in fold.list_keys(index)]
        keys = keys[: int(np.clip(math.sqrt(max_scores), 8, _MAX_KEYS))]
        cross_terms = _select_crosses(fold, keys, single_key_terms, residuals, max_scores)
        uninformative -= {key.column for cross in cross_terms for key in cross}
        categories = [
            k for k in keys if columns[k.column].kind == "category" and k.column not in uninformative
        ]
        redundant_crosses = _select_redundant_crosses(fold, categories, cross_terms)
    for term in (*terms, *cross_terms.values()):
        term.refit(residuals)
    variance = fold.estimate_variance(residuals)
    all_terms = single_key_terms | cross_terms
    for cross in redundant_crosses:
        all_terms[cross] = KeyEffects(fold.get_marginal_effects(cross).counts, fold.cross_fitting, residuals)
    utilities = {
        cross: LookupUtility.from_term(term, term.gain, variance) for cross, term in all_terms.items()
    }
    return Screening(tuple(cross_terms), tuple(redundant_crosses), frozenset(uninformative), utilities)


def _is_informative(fold: LookupFold, cross: Cross, joint_term: KeyEffects, variance: float) -> bool:
    """Return whether the levels of a category, or their frequencies, predict the target."""
    marginal_term = fold.get_marginal_effects(cross)
    if max(marginal_term.gain, joint_term.gain / variance) >= _MIN_INPUT_GAIN:
        return True
    counts = marginal_term.counts
    log_counts = np.log1p(counts.row_counts[:, FULL_LANE], dtype=float)[counts.index.entries]
    log_counts -= log_counts.mean()
    covariances = fold.cross_fitting.targets @ log_counts
    return bool(covariances @ covariances > _MIN_COUNT_Z_SCORE**2 * (log_counts @ log_counts) + 1e-9)


def _select_crosses(
    fold: LookupFold,
    keys: Sequence[Key],
    existing_crosses: Collection[Cross],
    residuals: Floats,
    max_scores: float,
) -> dict[Cross, KeyEffects]:
    """Add crosses greedily, subtracting each from `residuals` and proposing its extensions."""
    scorer = _CrossScorer(fold, residuals)
    min_gain = max(_MIN_CROSS_GAIN, _MIN_CROSS_GAIN_PER_ROW * residuals.shape[1])
    seen = set(existing_crosses)
    queue: list[tuple[float, Cross, Cross, Key | None, int]] = []
    selected: dict[Cross, KeyEffects] = {}

    def propose(anchor: Cross, partners: Iterable[Key | None]) -> None:
        for partner in partners:
            cross = join_keys(*anchor, partner) if partner else anchor
            # A network learns interactions of continuous inputs better than bins do.
            if cross and cross not in seen and any(key.view != BINS_VIEW for key in cross):
                seen.add(cross)
                if count_keys([fold.get_part(key) for key in cross]) * _KEY_COUNT_MARGIN <= MAX_KEY_COUNT:
                    enqueue(cross, anchor, partner)

    def enqueue(cross: Cross, anchor: Cross, partner: Key | None) -> None:
        if (gain := scorer.score(anchor, partner)) >= min_gain:
            heapq.heappush(queue, (-gain, cross, anchor, partner, len(selected)))

    for index, key in enumerate(keys):
        propose((key,), [None, *keys[:index]])
    # Gains mostly fall as crosses are added, so only the top of the queue needs scoring again.
    while queue and len(selected) < _MAX_CROSSES:
        _, cross, anchor, partner, selected_count = heapq.heappop(queue)
        if selected_count < len(selected):
            if scorer.score_count > 2 * max_scores:
                break
            enqueue(cross, anchor, partner)
            continue
        # Unlike leave-one-out, the inner folds respect groups and time order.
        term = KeyEffects(fold.get_marginal_effects(cross).counts, fold.cross_fitting, residuals)
        if term.gain >= min_gain / 2 * scorer.variance:
            selected[cross] = term
            term.subtract_from(residuals)
            scorer.set_residuals(residuals)
            if scorer.score_count < max_scores:
                propose(cross, keys)
    return selected


def _select_redundant_crosses(
    fold: LookupFold, categories: Sequence[Key], existing_crosses: Collection[Cross]
) -> list[Cross]:
    """Return the pairs of `categories`, one of them high-cardinality, that best predict the target alone."""
    pairs = [
        (first, second)
        for first, second in combinations(sorted(categories), 2)
        if any(is_high_cardinality(fold.columns[key.column]) for key in (first, second))
        and (first, second) not in existing_crosses
    ]
    if not pairs:
        return []
    scorer = _CrossScorer(fold, fold.cross_fitting.create_residuals())
    min_gain = _MIN_REDUNDANT_GAIN_PER_ROW * len(fold.cross_fitting.folds)
    gains = {pair: scorer.score(pair[:1], pair[1]) for pair in pairs}
    selected: list[Cross] = []
    for pair in sorted(pairs, key=lambda pair: -gains[pair]):
        if gains[pair] < min_gain or len(selected) == _MAX_REDUNDANT_CROSSES:
            break
        # If one key determines the other, the pair is the same partition under another name.
        if _count_groups(fold, pair) >= _MIN_REFINEMENT * max(_count_groups(fold, (key,)) for key in pair):
            selected.append(pair)
    return selected


def _count_groups(fold: LookupFold, cross: Cross) -> int:
    """Return the number of distinct keys in the training rows: the entries, and the rows in no entry."""
    index = fold.get_marginal_effects(cross).counts.index
    return len(index.keys) + len(index.entries) - int(np.count_nonzero(index.entries))


class _CrossScorer:
    """Scores the cross of an anchor and a partner key by its leave-one-out means of the residuals."""

    def __init__(self, fold: LookupFold, residuals: Floats) -> None:
        self.score_count = 0
        self._fold = fold
        self._groupings: dict[Cross, tuple[Ints, Ints]] = {}
        self._constant_entries: Ints = np.ones(residuals.shape[1], np.int32)
        self.set_residuals(residuals)

    def set_residuals(self, residuals: Floats) -> None:
        weighted = residuals[:_MAX_DIRECTIONS, :, FULL_LANE] * np.sqrt(self._fold.cross_fitting.weights)
        self.variance = float((weighted**2).mean(dtype=float)) + 1e-12
        clipped = np.clip(weighted / np.float32(self.variance**0.5), -_RESIDUAL_LIMIT, _RESIDUAL_LIMIT)
        self._residuals = clipped - clipped.mean(axis=1, keepdims=True)
        self._sorted_anchor: Cross | None = None

    def score(self, anchor: Cross, partner: Key | None) -> float:
        self.score_count += 1
        if anchor not in self._groupings:
            index = self._fold.get_marginal_effects(anchor).counts.index
            offsets = np.append(0, np.cumsum(np.bincount(index.entries, minlength=index.entry_count)))
            # NumPy's stable sort is a radix sort for types of up to 16 bits.
            entries = index.entries.astype(np.min_scalar_type(index.entry_count))
            self._groupings[anchor] = offsets, np.argsort(entries, kind="stable").astype(np.int32)
        offsets, order = self._groupings[anchor]
        if anchor != self._sorted_anchor:
            self._sorted_anchor = anchor
            self._sorted_residuals = self._residuals.take(order, axis=1)
        partner_entries = self._constant_entries
        partner_count = 2
        if partner:
            index = self._fold.get_marginal_effects((partner,)).counts.index
            partner_entries = index.entries
            partner_count = index.entry_count
        scratch = np.zeros((partner_count, 3))
        return sum(
            score_cross(offsets, order, partner_entries, residuals, PRIOR_STRENGTHS, scratch)
            for residuals in self._sorted_residuals
        )
