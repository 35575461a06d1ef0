"""A table encoded as matrices, and the partition of its rows."""

from dataclasses import dataclass
from enum import IntEnum

from evonet.arrays import Floats, Ints
from evonet.data.diagnostics import Diagnostic
from evonet.data.documents import Documents
from evonet.data.schema import Schema


class SplitLabel(IntEnum):
    """A value of --split-column. The numbers are stored in run directories."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    IGNORE = 3  # such rows are not in a dataset


@dataclass(frozen=True, eq=False)
class Dataset:
    """The usable rows of a table, in file order."""

    schema: Schema
    x: Floats  # [rows, inputs], encoded as `Column` describes; float64, or float32 in a very large table
    y: Floats  # [rows, targets], float64 without NaN; a class is its index
    weights: Floats | None = None  # [rows], positive
    groups: Ints | None = None  # [rows]; rows of one group stay on one side of every split
    order: Floats | None = None  # [rows]; when present, the test rows are the latest
    split_labels: Ints | None = None  # [rows] of SplitLabel
    diagnostics: tuple[Diagnostic, ...] = ()
    documents: Documents | None = None  # what the text columns of `x` refer to


@dataclass(frozen=True, eq=False)
class Split:
    """Row indices of a dataset. The validation sets of one repeat are disjoint."""

    train_validation: Ints  # every row that model selection may depend on
    test: Ints  # may be empty on a tiny table
    folds: tuple[tuple[Ints, Ints], ...]  # (train, validation) within `train_validation`, repeat by repeat
    final: Ints  # the rows of the final fit: all except those that the user labelled as test
    is_user_defined: bool = False  # then every fold is scored, however large the table
    diagnostics: tuple[Diagnostic, ...] = ()
