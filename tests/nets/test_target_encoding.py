import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from evonet.data.schema import Column
from evonet.nets.cancellation import no_cancel
from evonet.nets.kernels.backfitting import score_cross
from evonet.nets.preprocessing.cross_fitting import FOLD_COUNT, FULL_LANE, CrossFitting
from evonet.nets.preprocessing.key_effects import PRIOR_STRENGTHS, KeyCounts, KeyEffects, fit_additive_model
from evonet.nets.preprocessing.keys import KeyIndex, fit_key_part, list_views
from evonet.nets.preprocessing.target_encoding import encode_key
from evonet.nets.preprocessing.text_effects import TermCounts, TextEffects

ROW_COUNT = 1500


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.integers([40, 600], size=(ROW_COUNT, 2)).astype(float)
    y = rng.normal(size=40)[x[:, 0].astype(int)] + rng.normal(size=600)[x[:, 1].astype(int)]
    return x, (y + 0.5 * rng.normal(size=ROW_COUNT))[:, None]


def count_rows(x, columns, cross_fitting):
    parts = [fit_key_part(column, "value", x[:, column]) for column in columns]
    index = KeyIndex.from_codes(parts, [part.compute_codes(x[:, part.source]) for part in parts])
    return KeyCounts.from_index(index, cross_fitting)


def test_backfitting_converges_to_ridge_regression_on_one_hot_levels(table):
    x, y = table
    cross_fitting = CrossFitting.from_rows(y, np.ones(ROW_COUNT))
    keys = [count_rows(x, [column], cross_fitting) for column in (0, 1)]
    residuals = cross_fitting.create_residuals()
    terms = fit_additive_model(keys, cross_fitting, residuals, no_cancel)
    for term in terms * 150:
        term.refit(residuals)
    # Scaling a feature by 1 / sqrt(strength) turns its penalty into a unit ridge.
    one_hot = np.hstack(
        [
            np.eye(key.index.entry_count)[key.index.entries, 1:] / term.prior_strengths[0] ** 0.5
            for key, term in zip(keys, terms, strict=True)
        ]
    )
    target = cross_fitting.targets[0]
    expected = target - Ridge(1.0, fit_intercept=False).fit(one_hot, target).predict(one_hot)
    assert residuals[0, :, FULL_LANE] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("mode", ["random", "groups", "order"])
def test_a_lane_ignores_its_own_fold_and_with_an_order_all_later_rows(table, mode):
    x, y = table
    positions = np.arange(ROW_COUNT)
    groups = positions // 10 if mode == "groups" else None
    cross_fitting = CrossFitting.from_rows(
        y, np.ones(ROW_COUNT), groups, positions if mode == "order" else None
    )
    counts = count_rows(x, [0], cross_fitting)
    is_in_fold = cross_fitting.folds == 3
    is_hidden = positions >= positions[is_in_fold].min() if mode == "order" else is_in_fold
    assert counts.row_counts[1:, 3].tolist() == np.bincount(x[~is_hidden, 0].astype(int)).tolist()
    term = KeyEffects(counts, cross_fitting, cross_fitting.create_residuals())
    sums = np.bincount(x[~is_hidden, 0].astype(int), cross_fitting.targets[0, ~is_hidden])
    expected = sums / (counts.row_counts[1:, 3] + term.prior_strengths[0])
    assert term.effects[0, 1:, 3] == pytest.approx(expected, abs=1e-5)
    if mode == "groups":
        assert (np.ptp(cross_fitting.folds.reshape(-1, 10), axis=1) == 0).all()


def test_a_lookup_lists_no_key_of_one_row_and_matches_its_full_lane(table):
    x, y = table
    cross_fitting = CrossFitting.from_rows(y, np.ones(ROW_COUNT))
    counts = count_rows(x, [0, 1], cross_fitting)
    term = KeyEffects(counts, cross_fitting, cross_fitting.create_residuals())
    full_lanes = np.full(ROW_COUNT, FULL_LANE)
    encoding = encode_key(
        counts,
        term.is_retained,
        full_lanes,
        joint_effects=term.effects,
        marginal_effects=term.effects,
        with_counts=True,
        noise=1.0,
    )
    lookup = encoding.lookup
    _, inverse, pair_counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    assert ((lookup.find_entries(x) < len(lookup.keys)) == (pair_counts[inverse] > 1)).all()
    assert np.array_equal(lookup.apply(x), encoding.train_values)


def test_text_effects_converge_to_ridge_regression_in_every_lane():
    rng = np.random.default_rng(0)
    matrix = ((rng.random((300, 30)) < 0.2) / np.sqrt(rng.integers(3, 12, (300, 1)))).astype(np.float32)
    y = matrix @ rng.normal(size=(30, 1)) + 0.3 * rng.normal(size=(300, 1))
    cross_fitting = CrossFitting.from_rows(y, np.ones(300))
    residuals = cross_fitting.create_residuals()
    model = TextEffects.fit(TermCounts(sparse.csr_array(matrix), cross_fitting), cross_fitting, residuals)
    model.refit(residuals, 100)
    for lane in (0, FOLD_COUNT - 1, FULL_LANE):
        is_train = cross_fitting.folds != lane
        scaled = matrix / np.sqrt(model.counts.ridge_factors[:, lane])
        ridge = Ridge(model.ridge, fit_intercept=False).fit(
            scaled[is_train], cross_fitting.targets[0, is_train]
        )
        assert cross_fitting.targets[0] - residuals[0, :, lane] == pytest.approx(
            ridge.predict(scaled), abs=1e-3
        )


def test_the_cross_score_equals_explicit_leave_one_out():
    rng = np.random.default_rng(0)
    first = np.sort(rng.integers(1, 12, 400))
    second = rng.integers(0, 30, 400).astype(np.int32)
    residuals = (rng.normal(size=(12, 30))[first, second] + rng.normal(size=400)).astype(np.float32)
    is_peer = (first[:, None] == first) & (second[:, None] == second) & ~np.eye(400, dtype=bool)
    is_scored = (is_peer.sum(axis=1) >= 2) & (second > 0)
    predictions = is_scored * (is_peer @ residuals) / (is_peer.sum(axis=1) + PRIOR_STRENGTHS[:, None])
    expected = (residuals**2 - (residuals - predictions) ** 2).sum(axis=1).max()
    offsets = np.append(0, np.cumsum(np.bincount(first)))
    order = np.arange(400, dtype=np.int32)
    gain = score_cross(offsets, order, second, residuals, PRIOR_STRENGTHS, np.zeros((30, 3)))
    assert gain == pytest.approx(expected, rel=1e-4)


def test_ordered_rows_get_only_recurring_time_buckets():
    column = Column("time", "date")
    days = 19_000 + np.arange(24 * 60) / 24
    assert {"day", "4 hours", "hour of day"} <= set(list_views(column, days, has_time_order=False))
    assert list_views(column, days, has_time_order=True) == ["ranges", "day of week", "hour of day"]
