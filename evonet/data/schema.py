"""The column metadata of a dataset or model. `field(name=...)` gives each field's stored name.

A field that a later format added defaults to the behavior of the formats before it.
"""

from collections.abc import Sequence
from copy import replace
from typing import Literal

from msgspec import Struct, field

Task = Literal["classification", "regression"]
ColumnKind = Literal["number", "category", "date", "time", "text"]
ValueFormat = Literal["point", "comma", "dmy", "mdy", "ymd"]


class Column(Struct, frozen=True):
    """One typed column. In a matrix its values are floats, with NaN for a missing value.

    A number is stored unchanged, a category as its index in `levels`, a date as days since 1970-01-01,
    a time of day as a fraction of a day, and a text as the index of its document in `Documents`.
    """

    name: str = field(name="name")
    kind: ColumnKind = field(default="number", name="kind")
    # The labels of a category, or the vocabulary of a text in code point order.
    levels: tuple[str, ...] = field(default=(), name="levels")
    # The range of a number, date or time in the training rows.
    low: float = field(default=0.0, name="low")
    high: float = field(default=0.0, name="high")
    has_missing: bool = field(default=False, name="has_gaps")  # in the training rows

    # How the training table wrote the column. These resolve ambiguous values, such as 4.500, in later tables.
    value_format: ValueFormat | None = field(default=None, name="spelling")
    # Another column had the other decimal separator, so other columns are no evidence for this one.
    has_mixed_separators: bool = field(default=False, name="has_mixed_separators")
    is_percent: bool | None = field(default=None, name="is_percent")  # written as 7%; None if unknown
    # Times keep their local clock reading. Otherwise a time with an offset is converted to UTC.
    is_wall_clock: bool = field(default=False, name="is_wall_clock")
    utc_offset: float | None = field(default=None, name="utc_offset")  # in days, of a series' latest time

    is_identifier: bool = field(default=False, name="is_identifier")  # lists no level of a single row
    is_exposure: bool = field(default=False, name="is_exposure")  # scales the prediction; not a feature

    # The marginal distribution of the training rows. `row_count` is 0 if it is unknown.
    row_count: int = field(default=0, name="row_count")
    missing_count: int = field(default=0, name="missing_count")
    level_counts: tuple[int, ...] = field(default=(), name="level_counts")  # rows with each of `levels`
    mean: float = field(default=0.0, name="mean")  # of the values that are not missing
    quantiles: tuple[float, ...] = field(default=(), name="quantiles")  # midpoints of equally likely bins

    @property
    def missing_fraction(self) -> float:
        return self.missing_count / self.row_count if self.row_count else 0.0

    def select_levels(self, indices: Sequence[int]) -> Column:
        """Return the column with only the levels at `indices`."""
        levels = tuple(self.levels[index] for index in indices)
        level_counts = tuple(self.level_counts[index] for index in indices) if self.level_counts else ()
        return replace(self, levels=levels, level_counts=level_counts)


class Schema(Struct, frozen=True):
    """The inputs, in matrix order, and either one categorical target or any number of numeric ones."""

    inputs: tuple[Column, ...] = field(name="inputs")
    targets: tuple[Column, ...] = field(name="targets")

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].levels if self.targets else ()

    @property
    def output_count(self) -> int:
        return len(self.classes) or len(self.targets)

    @property
    def input_names(self) -> list[str]:
        return [column.name for column in self.inputs]

    @property
    def exposure_index(self) -> int | None:
        """The index of the input that --exposure-column named."""
        return next((index for index, column in enumerate(self.inputs) if column.is_exposure), None)

    def select_inputs(self, indices: list[int]) -> Schema:
        """Return the schema with only the inputs at `indices`."""
        return replace(self, inputs=tuple(self.inputs[index] for index in indices))
