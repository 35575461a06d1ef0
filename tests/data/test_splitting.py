import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evonet.config.data import SplitOptions
from evonet.config.options import build_options
from evonet.data.splitting import split_dataset
from evonet.errors import InputError
from tests.data.tables import join_diagnostics, load_dataset_from, make_sales_frame


def split_frame(frame, split_options=None, **options):
    return split_dataset(
        load_dataset_from(frame, **options), build_options(SplitOptions, split_options or {}), 0
    )


@given(st.integers(12, 700), st.integers(0, 9), st.sampled_from([{}, {"order_column": "day"}]))
def test_each_repeat_validates_every_train_validation_row_once(row_count, seed, options):
    split = split_dataset(
        load_dataset_from(make_sales_frame(row_count), target=("price",), **options), SplitOptions(), seed
    )
    assert sorted([*split.train_validation, *split.test]) == list(range(row_count))
    for start in range(0, len(split.folds), 5):
        validated = np.concatenate([validation for _, validation in split.folds[start : start + 5]])
        assert sorted(validated) == split.train_validation.tolist()
    assert all(len(v) and sorted([*t, *v]) == split.train_validation.tolist() for t, v in split.folds)


def test_sorted_classes_are_stratified_and_a_rare_one_is_never_a_test_row():
    y = np.array(["a"] * 800 + ["b"] * 199 + ["c"])
    split = split_frame(make_sales_frame(1000).assign(y=y))
    assert (len(split.test), len(split.folds)) == (150, 5)
    assert all(abs((y[rows] == "b").mean() - 0.2) < 0.01 for rows in (split.test, *split.folds[0]))
    assert 999 in split.train_validation
    assert "'c'" in join_diagnostics(split)


def test_copies_and_groups_stay_on_one_side():
    keys = np.arange(300) % 100
    for split in (
        split_frame(pd.concat([make_sales_frame(100)] * 3)),
        split_frame(make_sales_frame(300).assign(g=keys), group_column="g"),
    ):
        for one, other in ((split.train_validation, split.test), *split.folds):
            assert len(other)
            assert not set(keys[one]) & set(keys[other])


def test_ordered_rows_are_tested_on_the_latest_with_contiguous_folds():
    day = make_sales_frame(200).day.to_numpy()
    split = split_frame(make_sales_frame(200), order_column="day")
    blocks = [day[rows] for rows in (*(validation for _, validation in split.folds), split.test)]
    assert all(blocks[i].max() < blocks[i + 1].min() for i in range(5))


def test_ratios_folds_and_split_labels_are_applied():
    split = split_frame(make_sales_frame(200), {"split": "2:1:1"})
    assert [len(rows) for rows in (*split.folds[0], split.test)] == [100, 50, 50]
    assert len(split_frame(make_sales_frame(200), {"folds": 3, "repeats": 2}).folds) == 6
    labels = ["train"] * 30 + ["Validation"] * 10 + ["test"] * 15 + ["ignore"] * 5
    split = split_frame(make_sales_frame().assign(s=labels), split_column="s")
    assert [len(rows) for rows in (*split.folds[0], split.test, split.final)] == [30, 10, 15, 40]


@pytest.mark.parametrize("split_options", [{"split": "1"}, {"split": "0:1"}, {"folds": 1}, {"folds": 99}])
def test_impossible_splits_are_rejected(split_options):
    with pytest.raises(InputError, match=f"--{next(iter(split_options))}"):
        split_frame(make_sales_frame(), split_options)
