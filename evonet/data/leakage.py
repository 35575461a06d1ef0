"""Detecting inputs that alone determine the target, on a sample of rows."""

import math

import numpy as np

from evonet.arrays import Bools, Floats, Ints
from evonet.data.documents import Documents
from evonet.data.schema import Column
from evonet.random_streams import FIXED_SEED

_MIN_ROWS = 30
_MIN_SAMPLE_ROWS = 200
_MAX_SAMPLE_ROWS = 2000
_SAMPLE_ELEMENTS = 2**21
_MAX_ERROR_RATIO = 0.02  # of a leaking column's errors to those expected by chance
_MAX_RANK_ERROR_RATIO = 0.002
_MIN_LOG_ODDS = 9.0  # against a column doing so well by chance, beyond the logarithm of the column count
_MIN_CLASS_COVERAGE = 0.5  # of one class by the rows with, or the rows without, a value
_MIN_SPIKE_FRACTION = 0.2  # of the rows at a numeric target's commonest value, such as 0


def find_target_leaks(
    x: Floats, inputs: tuple[Column, ...], y: Floats, target: Column, documents: Documents | None = None
) -> list[str]:
    """Return the names of the `inputs` whose values, presence or words give `y` [rows] almost exactly."""
    if len(y) < _MIN_ROWS:
        return []
    sample_size = int(np.clip(_SAMPLE_ELEMENTS // len(inputs), _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS))
    rng = np.random.default_rng(FIXED_SEED)
    is_leak = np.zeros(len(inputs), bool)
    classes = y.astype(np.uint8) if target.kind == "category" else None
    if classes is None:
        rows: Ints = rng.choice(len(y), min(sample_size, len(y)), replace=False)
        is_leak |= _find_rank_leaks(np.ascontiguousarray(x[rows].T), inputs, y[rows])
        values, counts = np.unique(y[rows], return_counts=True)
        if counts.max() >= _MIN_SPIKE_FRACTION * len(rows):
            classes = (y != values[counts.argmax()]).astype(np.uint8)
    if classes is not None:
        rows = _sample_each_class(classes, sample_size, rng)
        is_leak |= _find_class_leaks(np.ascontiguousarray(x[rows].T), inputs, classes[rows], documents)
    return [column.name for column, leaks in zip(inputs, is_leak, strict=True) if leaks]


def _sample_each_class(classes: Ints, sample_size: int, rng: np.random.Generator) -> Ints:
    """Return rows of every class, however rare. They are shuffled, so that ties lose the file's order."""
    counts = np.bincount(classes)
    max_counts = np.maximum(counts * sample_size // len(classes), sample_size // (2 * len(counts)))
    samples = [
        rng.choice(np.flatnonzero(classes == label), min(counts[label], max_counts[label]), replace=False)
        for label in np.flatnonzero(counts)
    ]
    return rng.permutation(np.concatenate(samples))


def _find_rank_leaks(sample: Floats, inputs: tuple[Column, ...], y: Floats) -> Bools:
    """Sort the rows by each input of `sample` [inputs, rows], and predict each rank by the previous."""
    ranks = np.searchsorted(np.sort(y), y).astype(np.float32)
    order = np.argsort(sample, axis=1)
    squared_steps = np.diff(ranks[order], axis=1) ** 2
    max_error = 2 * ranks.var() * (_MAX_RANK_ERROR_RATIO + 12 / len(y) ** 2)
    is_leak: Bools = squared_steps.sum(axis=1) < len(y) * max_error
    for index, column in enumerate(inputs):
        if column.kind == "category":
            is_same_level = _is_same_level(sample[index][order[index]])
            is_leak[index] = (
                is_same_level.mean() > 0.5 and squared_steps[index][is_same_level].mean() < max_error
            )
        elif column.kind in ("date", "text"):  # any smooth series follows its date closely
            is_leak[index] = False
    return is_leak


def _find_class_leaks(
    sample: Floats, inputs: tuple[Column, ...], classes: Ints, documents: Documents | None
) -> Bools:
    """Sort the rows by each input of `sample` [inputs, rows], and predict each class by the previous."""
    row_count = len(classes)
    counts = np.bincount(classes)
    min_log_odds = _MIN_LOG_ODDS + math.log(len(inputs))
    log_arrangements = math.lgamma(row_count + 1) - sum(math.lgamma(count + 1) for count in counts.tolist())
    chance_errors = row_count - (counts**2).sum() / row_count
    order = np.argsort(sample, axis=1)
    is_error = np.diff(classes[order], axis=1) != 0
    error_counts = is_error.sum(axis=1)
    max_errors = np.count_nonzero(counts) - 1 + _MAX_ERROR_RATIO * chance_errors
    # An order of the classes with e changes is one of about row_count ** e.
    is_significant = log_arrangements - error_counts * math.log(row_count) > min_log_odds
    is_leak: Bools = (error_counts <= max_errors) & is_significant
    for index, column in enumerate(inputs):
        values = sample[index]
        if column.kind == "category":  # levels have no order, so only errors within a level count
            is_same_level = _is_same_level(values[order[index]])
            is_accurate = (is_error[index] & is_same_level).sum() <= _MAX_ERROR_RATIO * chance_errors
            log_odds = log_arrangements * is_same_level.mean() - (~is_same_level).sum() * math.log(
                len(counts)
            )
            is_leak[index] = is_same_level.mean() > 0.5 and is_accurate and log_odds > min_log_odds
        elif column.kind == "text" and documents is not None:
            rows, terms, _ = documents.gather(values)
            keys = terms.astype(np.int64) * len(counts) + classes[rows]
            term_counts = np.bincount(keys, minlength=len(column.levels) * len(counts)).reshape(
                -1, len(counts)
            )
            term_log_odds = min_log_odds + math.log(len(column.levels))
            is_leak[index] = _marks_one_class(term_counts, counts, 1 - _MAX_ERROR_RATIO, term_log_odds)
        if column.has_missing:
            missing_counts = np.bincount(classes[np.isnan(values)], minlength=len(counts))
            subset_counts = np.array([missing_counts, counts - missing_counts])
            is_leak[index] |= _marks_one_class(subset_counts, counts, _MIN_CLASS_COVERAGE, min_log_odds)
    return is_leak


def _is_same_level(sorted_codes: Floats) -> Bools:
    return np.asarray((sorted_codes[1:] == sorted_codes[:-1]) | np.isnan(sorted_codes[:-1]))


def _marks_one_class(
    subset_counts: Ints, class_counts: Ints, min_coverage: float, min_log_odds: float
) -> bool:
    """Return whether a subset of rows lies in one class and covers `min_coverage` of it.

    `subset_counts` [subsets, classes] and `class_counts` [classes] are row counts.
    """
    labels = subset_counts.argmax(axis=1)
    hit_counts = subset_counts.max(axis=1)
    class_sizes = np.maximum(class_counts[labels], 1)
    other_sizes = class_counts.sum() - class_sizes
    error_counts = subset_counts.sum(axis=1) - hit_counts
    is_pure = error_counts <= _MAX_ERROR_RATIO / 2 * np.minimum(hit_counts, other_sizes)
    log_odds = hit_counts * np.log(class_counts.sum() / class_sizes)
    return bool((is_pure & (hit_counts >= min_coverage * class_sizes) & (log_odds > min_log_odds)).any())
