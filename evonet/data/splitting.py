"""Partitioning a dataset into test rows and cross-validation folds, in whole split groups."""

import numpy as np

from evonet.arrays import Bools, Ints
from evonet.config.data import SplitOptions
from evonet.data.dataset import Dataset, Split, SplitLabel
from evonet.data.diagnostics import Diagnostic, format_name_list
from evonet.data.split_groups import DEFAULT_FOLD_COUNT, SplitGroups, build_split_groups
from evonet.errors import InputError
from evonet.random_streams import Stream, make_rng

DEFAULT_TEST_FRACTION = 0.15
MAX_TEST_ROWS = 20_000
MIN_ROWS_FOR_TEST = 20
_REPEATS_BELOW_ROW_COUNT = ((300, 3), (600, 2))


def split_dataset(dataset: Dataset, options: SplitOptions, seed: int) -> Split:
    rng = make_rng(abs(seed), Stream.SPLIT)
    rows = np.arange(len(dataset.x))
    groups, diagnostics = build_split_groups(dataset)
    is_test = _select_test_rows(dataset, groups, options, rng)
    train_validation = rows[~is_test]
    validation_masks, fold_count = _select_validation_rows(dataset, groups, train_validation, options, rng)
    if not validation_masks or any(mask.all() or not mask.any() for mask in validation_masks):
        raise InputError("There are too few distinct rows or groups to both train and validate. Add more.")
    diagnostics += _describe_rare_classes(dataset, train_validation, fold_count)
    if not is_test.any():
        diagnostics.append(Diagnostic("No rows are set aside for testing, so there is no test figure."))
    return Split(
        train_validation=train_validation,
        test=rows[is_test],
        folds=tuple((train_validation[~mask], train_validation[mask]) for mask in validation_masks),
        final=rows if dataset.split_labels is None else train_validation,
        is_user_defined=bool(options.folds or options.repeats or len(validation_masks) == 1),
        diagnostics=tuple(diagnostics),
    )


def _select_test_rows(
    dataset: Dataset, groups: SplitGroups, options: SplitOptions, rng: np.random.Generator
) -> Bools:
    if dataset.split_labels is not None:
        if options.fractions:
            raise InputError("--split and --split-column both divide the rows. Give one of them.")
        return np.asarray(dataset.split_labels == SplitLabel.TEST)
    rows = np.arange(len(dataset.x))
    if options.fractions:
        fraction = options.fractions[-1]
    elif len(rows) >= MIN_ROWS_FOR_TEST:
        fraction = min(DEFAULT_TEST_FRACTION, MAX_TEST_ROWS / len(rows))
    else:
        fraction = 0.0
    min_class_groups = min(options.folds or DEFAULT_FOLD_COUNT, DEFAULT_FOLD_COUNT)
    eligible = _get_eligible_groups(dataset, groups, rows, min_class_groups)
    return _hold_out(groups, rows, eligible, fraction, rng, min_remaining=2)


def _select_validation_rows(
    dataset: Dataset, groups: SplitGroups, rows: Ints, options: SplitOptions, rng: np.random.Generator
) -> tuple[list[Bools], int]:
    """Return a mask over `rows` for each validation set, and the number of folds per repeat."""
    fold_count = options.folds or DEFAULT_FOLD_COUNT
    repeats = options.repeats or 1
    labels = dataset.split_labels
    if labels is not None and (labels == SplitLabel.VALIDATION).any():
        if options.folds or options.repeats:
            raise InputError("--split-column labels validation rows, so leave out --folds and --repeats.")
        return [labels[rows] == SplitLabel.VALIDATION], fold_count
    if groups.is_ordered and repeats > 1:
        raise InputError("Rows in time order have one set of folds. Leave out --repeats, or add --shuffle.")
    if len(options.fractions) == 3:
        eligible = _get_eligible_groups(dataset, groups, rows, 2)
        fraction = options.fractions[1] * len(dataset.x) / len(rows)
        masks = [
            _hold_out(groups, rows, eligible, fraction, rng, min_remaining=1)[rows] for _ in range(repeats)
        ]
        return masks, fold_count
    members = groups.get_groups(rows)
    if len(members) < fold_count:
        if options.folds:
            raise InputError(f"There are only {len(members)} rows or groups to fold. Lower --folds.")
        fold_count = len(members)
    if not options.repeats and not groups.is_ordered:
        repeats = next((count for limit, count in _REPEATS_BELOW_ROW_COUNT if len(rows) < limit), 1)
    assignments = [_assign_folds(groups, members, fold_count, rng)[rows] for _ in range(repeats)]
    return [folds == fold for folds in assignments for fold in range(fold_count)], fold_count


def _get_eligible_groups(dataset: Dataset, groups: SplitGroups, rows: Ints, min_class_groups: int) -> Ints:
    """Return the groups of `rows` that may be held out: those whose class has `min_class_groups` groups."""
    members = groups.get_groups(rows)
    if groups.is_ordered or not dataset.schema.classes:
        return members
    strata = groups.strata[members]
    eligible: Ints = members[np.bincount(strata)[strata] >= min_class_groups]
    if len(eligible) or min_class_groups <= 2:
        return eligible
    return _get_eligible_groups(dataset, groups, rows, 2)


def _shuffle_within_strata(groups: SplitGroups, members: Ints, rng: np.random.Generator) -> Ints:
    """Sort `members` by stratum and size and otherwise at random, for systematic sampling."""
    shuffled: Ints = rng.permutation(members)
    # Sizes count by their power of two: exact ones would leave no randomness among unequal groups.
    keys = groups.strata[shuffled] * 32 + np.log2(groups.sizes[shuffled]).astype(np.int64)
    return shuffled[np.argsort(keys.astype(np.int16), kind="stable")]


def _hold_out(
    groups: SplitGroups,
    rows: Ints,
    eligible: Ints,
    fraction: float,
    rng: np.random.Generator,
    min_remaining: int,
) -> Bools:
    """Return a mask over all rows of about `fraction` of `rows`, in whole `eligible` groups.

    At least `min_remaining` groups are not held out.
    """
    members = groups.get_groups(rows)
    target_size = fraction * groups.sizes[members].sum()
    is_held_out = np.zeros(len(groups.sizes), bool)
    max_count = min(len(members) - min_remaining, len(eligible))
    if fraction <= 0 or max_count <= 0:
        return is_held_out[groups.row_groups]
    sizes = groups.sizes[eligible]
    if groups.is_ordered:
        midpoints = sizes[::-1].cumsum() - sizes[::-1] / 2
        count = np.clip(np.searchsorted(midpoints, target_size), 1, max_count)
        is_held_out[eligible[-count:]] = True
    else:
        ordered = _shuffle_within_strata(groups, eligible[sizes <= max(target_size, np.median(sizes))], rng)
        count = np.clip(round(target_size / groups.sizes[ordered].mean()), 1, min(max_count, len(ordered)))
        is_held_out[ordered[((np.arange(count) + rng.random()) * len(ordered) / count).astype(np.int64)]] = (
            True
        )
        # However large the fraction, training keeps a group of every stratum.
        strata, first_indices = np.unique(groups.strata[ordered], return_index=True)
        remaining_counts = np.bincount(groups.strata[members], ~is_held_out[members])
        is_held_out[ordered[first_indices[remaining_counts[strata] == 0]]] = False
    return is_held_out[groups.row_groups]


def _assign_folds(groups: SplitGroups, members: Ints, fold_count: int, rng: np.random.Generator) -> Ints:
    """Return each row's fold. It is meaningful only for the rows of the groups in `members`."""
    folds = np.zeros(len(groups.sizes), np.int64)
    if groups.is_ordered:
        ends = groups.sizes[members].cumsum()
        steps = np.arange(1, fold_count)
        cuts = np.searchsorted(ends, ends[-1] * steps / fold_count, side="right")
        # However unequal the groups, no fold may be empty.
        cuts = np.clip(np.maximum.accumulate(cuts - steps), 0, len(members) - fold_count) + steps
        folds[members] = np.searchsorted(cuts, np.arange(len(members)), side="right")
    else:
        folds[_shuffle_within_strata(groups, members, rng)] = np.arange(len(members)) % fold_count
    return folds[groups.row_groups]


def _describe_rare_classes(dataset: Dataset, train_validation: Ints, fold_count: int) -> list[Diagnostic]:
    classes = dataset.schema.classes
    if not classes:
        return []
    counts = np.bincount(dataset.y[train_validation, 0].astype(np.int64), minlength=len(classes))
    if np.count_nonzero(counts) < 2:
        raise InputError(
            "The rows left for training hold only one class. Change --split-column, --group-column or "
            "--split, or add --shuffle if the rows are in date order."
        )
    rare_classes = [label for label, count in zip(classes, counts, strict=True) if count < fold_count]
    if not rare_classes:
        return []
    text = (
        f"Classes with under {fold_count} training rows keep a probability, but a poor one: "
        f"{format_name_list(rare_classes)}."
    )
    return [Diagnostic(text)]
