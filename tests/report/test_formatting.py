import numpy as np
import pytest

from evonet.data.schema import Column
from evonet.report.formatting import format_tick_labels
from evonet.report.partial_dependence import build_grid


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        ([0, 5e5, 1e6, 1.5e6], ["0", "0.5M", "1.0M", "1.5M"]),
        ([1e9, 1e9 + 2], ["1,000,000,000", "1,000,000,002"]),
        ([2010, 2015], ["2010", "2015"]),
        ([-20_000, 0, 20_000], ["-20,000", "0", "20,000"]),
        ([-0.05, 1e-18, 0.05], ["-0.05", "0", "0.05"]),
        ([1e-7, 2e-7], ["1e-07", "2e-07"]),
    ],
)
def test_ticks_are_written_in_full(ticks, expected):
    assert format_tick_labels(ticks) == expected


def test_a_binary_input_gets_points_and_not_a_curve():
    grid = build_grid(Column("flag"), np.array([0, 1, 1, np.nan]))
    assert (grid.is_discrete, grid.values.tolist()) == (True, [0, 1])
    assert not build_grid(Column("age"), np.arange(50.0)).is_discrete
