"""The warnings that a supervised run's report adds to the run's own."""

import math
from collections.abc import Iterator

from evonet.data.diagnostics import format_count
from evonet.model.model import Model
from evonet.report.formatting import format_number, format_percent, quote_names
from evonet.report.subsets import TEST, VALIDATION, Subset, Subsets
from evonet.storage.summary import RunSummary

_MIN_TEST_ROWS = 50
_MAX_TEST_TO_VALIDATION_RATIO = 1.1
_MAX_FAILED_TRIAL_FRACTION = 0.2
# Coverage is too low if it misses its target by this much plus this many standard errors.
_COVERAGE_TOLERANCE = 0.02
_COVERAGE_STANDARD_ERRORS = 3


def find_caveats(summary: RunSummary, model: Model, subsets: Subsets) -> Iterator[str]:
    best = summary.best
    test_row_count = summary.rows["test"]
    if not test_row_count:
        yield "No rows were set aside for a test. The figures here guided the choice, so they are optimistic."
    elif test_row_count < _MIN_TEST_ROWS:
        yield f"With only {format_count(test_row_count, 'test row')}, the test figures are rough."
    if (
        best.test_loss
        and best.cv_loss
        and best.test_loss - (best.test_margin or 0) > _MAX_TEST_TO_VALIDATION_RATIO * best.cv_loss
    ):
        yield (
            f"The test loss ({format_number(best.test_loss)}) is clearly worse than in validation "
            f"({format_number(best.cv_loss)}). The test rows may differ from the others, or the search "
            "fitted noise."
        )
    if missed_classes := _find_missed_classes(subsets[VALIDATION]):
        yield f"No validation row of {quote_names(missed_classes)} was recognised. See --cost and --prior."
    if TEST in subsets and model.intervals:
        yield from _find_low_coverage(subsets[TEST], model.intervals.coverage)
    if best.stored_rows:
        yield (
            f"The network holds {format_count(best.stored_rows, 'training row')}. Its users can read them."
        )
    if summary.failed_trials > _MAX_FAILED_TRIAL_FRACTION * summary.trials:
        yield f"{summary.failed_trials:,} of the trials failed. `evonet trials` lists the reasons."


def _find_missed_classes(subset: Subset) -> list[str]:
    statistics = subset.statistics.classification
    if statistics is None:
        return []
    counts = statistics.confusion
    return [label for k, label in enumerate(statistics.classes) if counts[k].any() and not counts[k, k]]


def _find_low_coverage(test: Subset, expected: float) -> Iterator[str]:
    standard_error = math.sqrt(expected * (1 - expected) / len(test.rows))
    min_coverage = expected - _COVERAGE_TOLERANCE - _COVERAGE_STANDARD_ERRORS * standard_error
    for target, statistics in test.statistics.regression.items():
        if statistics.coverage is not None and statistics.coverage < min_coverage:
            yield (
                f"The intervals of {quote_names([target])} hold {format_percent(statistics.coverage)} of the "
                f"test rows, not {format_percent(expected)}."
            )
