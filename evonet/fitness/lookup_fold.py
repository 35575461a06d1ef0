"""The lookups of one set of training rows, fitted on demand and shared by the genomes that use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evonet.arrays import Floats, Ints
from evonet.data.schema import Column
from evonet.fitness.cache import ProcessCache
from evonet.fitness.lookup_config import LookupConfig
from evonet.genome.crosses import Cross, Key
from evonet.nets.cancellation import CancelCallback, no_cancel
from evonet.nets.lookups import MISSING_CODE, AnyLookup, KeyPart
from evonet.nets.preprocessing.cross_fitting import FULL_LANE, CrossFitting
from evonet.nets.preprocessing.encoding import distinguishes_missing
from evonet.nets.preprocessing.key_effects import KeyCounts, KeyEffects, fit_additive_model
from evonet.nets.preprocessing.keys import KeyIndex, fit_key_part, list_views
from evonet.nets.preprocessing.target_encoding import Encoding, encode_key, encode_text, stack_features
from evonet.nets.preprocessing.text_effects import TermCounts, TextEffects

if TYPE_CHECKING:
    from evonet.data.documents import Documents

MAX_CONTROL_KEYS = 16
_MAX_CONTROL_CANDIDATES = 64  # inputs
_MAX_CACHED_CROSS_ROWS = 10_000_000  # crosses times rows,
_CACHED_CROSS_RANGE = (24, 96)  # unless that gives a count outside this range
_MAX_CACHED_SETS = 3
_MAX_CACHED_TEXT_FITS = 12


@dataclass(frozen=True, eq=False)
class LookupSet:
    """The lookups of a genome, and their features for the training and the validation rows."""

    lookups: tuple[AnyLookup, ...]
    train_features: Floats  # cross-fitted
    validation_features: Floats


@dataclass(frozen=True, eq=False)
class LookupUtility:
    """What a lookup and each of its entries explain, as sums of squares in units of the error variance."""

    gain: float  # out of fold
    contributions: Floats  # [entries], ascending

    @classmethod
    def from_term(cls, term: KeyEffects | TextEffects, gain: float, variance: float) -> LookupUtility:
        contributions = term.compute_contributions()[term.is_retained[:, FULL_LANE], FULL_LANE]
        return cls(gain / variance, np.sort(contributions) / variance)

    def count_entries(self, pruning: float) -> int:
        return len(self.contributions) - int(np.searchsorted(self.contributions, np.float32(pruning)))


@dataclass(frozen=True, eq=False)
class _TextFit:
    model: TextEffects
    residuals: Floats
    variance: float


class LookupFold:
    """Fits target encodings, count encodings and text scores on `x[rows]` alone.

    A key's marginal effects are its shrunken target means. Its joint effects come from one additive model of
    the genome's keys, its best text and control keys for its other inputs, and exclude what those explain.
    """

    def __init__(
        self,
        x: Floats,
        documents: Documents | None,
        columns: Sequence[Column],
        rows: Ints,
        validation_rows: Ints,
        cross_fitting: CrossFitting,
        has_time_order: bool,
    ) -> None:
        self.cross_fitting = cross_fitting
        self._x = x
        self._documents = documents
        self.columns = columns
        self._rows = rows
        self._validation_rows = validation_rows
        self._has_time_order = has_time_order
        self._initial_residuals = cross_fitting.create_residuals()
        self._cache = ProcessCache()
        self._cross_cache = ProcessCache(
            int(np.clip(_MAX_CACHED_CROSS_ROWS // len(rows), *_CACHED_CROSS_RANGE))
        )
        self._text_cache = ProcessCache(_MAX_CACHED_TEXT_FITS)
        self._set_cache = ProcessCache(_MAX_CACHED_SETS)

    def list_keys(self, column: int) -> list[Key]:
        """Return the keys that the input `column` offers, the coarsest first."""

        def list_column_keys() -> list[Key]:
            views = list_views(self.columns[column], self._x[self._rows, column], self._has_time_order)
            return [Key(column, view) for view in views]

        return self._cache.get_or_create(("keys", column), list_column_keys)

    def get_part(self, key: Key) -> KeyPart:
        return self._cache.get_or_create(key, lambda: fit_key_part(*key, self._x[self._rows, key.column]))

    def get_marginal_effects(self, cross: Cross) -> KeyEffects:
        def fit_effects() -> KeyEffects:
            codes = [self._get_codes(key, is_cached=len(cross) > 1) for key in cross]
            index = KeyIndex.from_codes([self.get_part(key) for key in cross], codes)
            counts = KeyCounts.from_index(index, self.cross_fitting)
            return KeyEffects(counts, self.cross_fitting, self._initial_residuals)

        cache = self._cross_cache if len(cross) > 1 else self._cache
        return cache.get_or_create(("marginal", cross), fit_effects)

    def select_control_keys(self, columns: Sequence[int]) -> list[Cross]:
        """Return the coarsest key of the `columns` that explain the most alone."""
        keys: list[Cross] = []
        for column in columns[:_MAX_CONTROL_CANDIDATES]:
            keys += [(key,) for key in self.list_keys(column)[:1]]
        gains = {key: self.get_marginal_effects(key).gain for key in keys}
        return sorted((key for key in keys if gains[key] > 0), key=lambda key: -gains[key])[:MAX_CONTROL_KEYS]

    def fit_joint_effects(
        self, config: LookupConfig, raise_if_cancelled: CancelCallback = no_cancel
    ) -> tuple[list[KeyEffects], Floats]:
        """Return the unpruned terms of the control keys and then of `config.keys`, and the residuals."""
        text_fits = [self._get_text_fit(column, config.pruning) for column in config.text_inputs]
        best_text_fit = min(text_fits, key=lambda fit: fit.variance, default=None)
        residuals = (best_text_fit.residuals if best_text_fit else self._initial_residuals).copy()
        keys = [*self.select_control_keys(config.control_inputs), *config.keys]
        counts = [self.get_marginal_effects(key).counts for key in keys]
        return fit_additive_model(counts, self.cross_fitting, residuals, raise_if_cancelled), residuals

    def measure_text(self, column: int) -> LookupUtility:
        """Return what the text input `column` explains alone."""
        fit = self._get_text_fit(column, 0.0)
        return LookupUtility.from_term(fit.model, len(self._rows) * (1 - fit.variance), fit.variance)

    def get_lookup_set(
        self, config: LookupConfig, raise_if_cancelled: CancelCallback = no_cancel
    ) -> LookupSet:
        def build_set() -> LookupSet:
            encodings = [self._get_text_encoding(column, config.pruning) for column in config.text_inputs]
            encodings += self._encode_keys(config, raise_if_cancelled)
            lookups = tuple(encoding.lookup for encoding in encodings)
            validation_x = self._x[self._validation_rows]
            return LookupSet(
                lookups,
                stack_features([encoding.train_values for encoding in encodings]),
                stack_features([lookup.apply(validation_x, self._documents) for lookup in lookups]),
            )

        return self._set_cache.get_or_create(config, build_set)

    def _encode_keys(self, config: LookupConfig, raise_if_cancelled: CancelCallback) -> list[Encoding]:
        if not config.keys:
            return []
        terms, residuals = self.fit_joint_effects(config, raise_if_cancelled)
        variance = self.estimate_variance(residuals)
        key_terms = terms[-len(config.keys) :]
        if config.pruning:
            for term in key_terms:
                term.is_retained = term.is_retained & (
                    term.compute_contributions() >= config.pruning * variance
                )
        for term in terms:
            term.refit(residuals)
        return [
            encode_key(
                term.counts,
                term.is_retained,
                self.cross_fitting.folds,
                joint_effects=term.effects if config.encoding != "marginal" else None,
                marginal_effects=self.get_marginal_effects(key).effects
                if config.encoding != "joint"
                else None,
                with_counts=config.with_counts,
                noise=variance**0.5,
            )
            for key, term in zip(config.keys, key_terms, strict=True)
        ]

    def _get_text_encoding(self, column: int, pruning: float) -> Encoding:
        def build_encoding() -> Encoding:
            model = self._get_text_fit(column, pruning).model
            return encode_text(column, model, self.cross_fitting.folds)

        return self._text_cache.get_or_create(("encoding", column, pruning), build_encoding)

    def _get_text_fit(self, column: int, pruning: float) -> _TextFit:
        def fit_text() -> _TextFit:
            assert self._documents is not None
            matrix = self._documents.to_matrix(self._x[self._rows, column], len(self.columns[column].levels))
            residuals = self._initial_residuals.copy()
            model = TextEffects.fit(TermCounts(matrix, self.cross_fitting), self.cross_fitting, residuals)
            return _TextFit(model, residuals, self.estimate_variance(residuals))

        def prune_terms() -> _TextFit:
            unpruned = self._get_text_fit(column, 0.0)
            model = unpruned.model.copy()
            model.is_retained &= model.compute_contributions() >= pruning * unpruned.variance
            residuals = unpruned.residuals.copy()
            model.refit(residuals, sweep_count=2)
            return _TextFit(model, residuals, self.estimate_variance(residuals))

        if pruning:
            return self._text_cache.get_or_create((column, pruning), prune_terms)
        return self._cache.get_or_create(("text", column), fit_text)

    def _get_codes(self, key: Key, is_cached: bool) -> Ints:
        def compute_codes() -> Ints:
            part = self.get_part(key)
            codes = part.compute_codes(self._x[self._rows, key.column]).astype(np.int32)
            if not distinguishes_missing(self.columns[key.column]):
                codes[codes == MISSING_CODE] = len(part.points) + 1  # the code of unlisted values
            return codes

        return self._cache.get_or_create(("codes", key), compute_codes) if is_cached else compute_codes()

    def estimate_variance(self, residuals: Floats) -> float:
        """Return the out-of-fold error variance, as a fraction of the target's."""
        return self.cross_fitting.compute_validation_error(residuals) + 1e-12
