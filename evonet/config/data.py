"""The options for reading a table, assigning column roles, and splitting its rows."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from evonet.config.options import declare_option
from evonet.errors import InputError

MAX_FOLDS = 100


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = declare_option(None, "The workbook's sheet, by name or from 1.", "Reading", "NAME")
    query: str | None = declare_option(None, "The SQL to run when DATA is a database URL.", "Reading", "SQL")
    encoding: str | None = declare_option(None, "The text encoding. Default: detected.", "Reading", "NAME")
    delimiter: str | None = declare_option(
        None, "The field delimiter: a character, tab or space.", "Reading", "C"
    )
    header_row: Annotated[int, Meta(ge=0)] | None = declare_option(
        None, "The row that names the columns, from 1; 0 for none.", "Reading"
    )
    decimal: Literal["point", "comma"] | None = declare_option(
        None, "The decimal separator.", "Reading", "point|comma"
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = declare_option(
        None, "The order of day, month and year in dates such as 03/04/25.", "Reading", "dmy|mdy|ymd"
    )


@dataclass(frozen=True)
class TableOptions:
    target: tuple[str, ...] = declare_option(
        (), "The column to predict. Repeat for several numbers.", "Main", "COLUMN"
    )
    task: Literal["classification", "regression"] | None = declare_option(
        None, "classification or regression. Default: inferred from the target.", "Columns", "TASK"
    )
    ignore: tuple[str, ...] = declare_option((), "Exclude this column.", "Columns", "COLUMN")
    numeric: tuple[str, ...] = declare_option((), "Use this column, as numbers.", "Columns", "COLUMN")
    categorical: tuple[str, ...] = declare_option((), "Use this column, as categories.", "Columns", "COLUMN")
    date: tuple[str, ...] = declare_option((), "Use this column, as dates.", "Columns", "COLUMN")
    text: tuple[str, ...] = declare_option((), "Use this column, as free text.", "Columns", "COLUMN")
    gaps: Literal["impute", "drop"] = declare_option(
        "impute", "Impute missing inputs, or drop their rows.", "Columns", "impute|drop"
    )
    weight_column: str | None = declare_option(None, "The weight of each row.", "Columns", "COLUMN")
    exposure_column: str | None = declare_option(
        None, "Make the prediction proportional to this column, such as years insured.", "Columns", "COLUMN"
    )
    group_column: str | None = declare_option(
        None, "Rows that share a value here stay on one side of every split.", "Validation", "COLUMN"
    )
    order_column: str | None = declare_option(
        None, "Test on the latest rows by this column, with contiguous folds.", "Validation", "COLUMN"
    )
    shuffle: bool = declare_option(
        False, "Split at random even if the rows are sorted by date.", "Validation"
    )
    split_column: str | None = declare_option(
        None, "Each row's split label: train, validation, test or ignore.", "Validation", "COLUMN"
    )

    def __post_init__(self) -> None:
        if self.shuffle and self.order_column:
            raise InputError("--shuffle and --order-column contradict each other. Give one of them.")


@dataclass(frozen=True)
class SplitOptions:
    split: str | None = declare_option(
        None,
        "Ratios: 2:1:1 for training, validation and test, or 4:1 for folds and test. Default: 85:15.",
        "Validation",
        "RATIOS",
    )
    folds: Annotated[int, Meta(ge=2, le=MAX_FOLDS)] | None = declare_option(
        None, "Folds of cross-validation. Default: 5.", "Validation"
    )
    repeats: Annotated[int, Meta(ge=1, le=MAX_FOLDS)] | None = declare_option(
        None, "How often the folds are drawn. Default: 1, or up to 3 on a small table.", "Validation"
    )

    def __post_init__(self) -> None:
        if len(self.fractions) == 3 and self.folds:
            raise InputError(
                "--split with three ratios has one validation set. With --folds, give two ratios."
            )

    @property
    def fractions(self) -> tuple[float, ...]:
        """The ratios of `split`, normalized to sum to 1. The last is the test fraction."""
        if self.split is None:
            return ()
        try:
            ratios = [float(ratio) for ratio in self.split.split(":")]
        except ValueError:
            ratios = []
        is_well_formed = len(ratios) in (2, 3) and math.isfinite(sum(ratios))
        if not is_well_formed or min(ratios[:-1]) <= 0 or ratios[-1] < 0:
            raise InputError(
                f"--split cannot be {self.split!r}. Write ratios such as 2:1:1 (training, validation, test) "
                "or 4:1 (folds, test). Only the test ratio may be 0."
            )
        return tuple(ratio / sum(ratios) for ratio in ratios)
