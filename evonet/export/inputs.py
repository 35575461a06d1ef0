"""The inputs of an export: one value for each column of a table, or a window of periods for a series."""

from dataclasses import dataclass

from evonet.arrays import Ints
from evonet.data.schema import Column
from evonet.export.descriptions import describe_column
from evonet.model.model import Model
from evonet.model.series import SeriesPipeline


@dataclass(frozen=True)
class InputSpec:
    column: Column
    start: int = 0  # the index of its first period in the channel buffer
    length: int = 1  # the number of values
    period_description: str = ""
    min_length: int = 1  # a panel's series may be shorter than the window: its first periods are missing

    @property
    def is_string(self) -> bool:
        return self.column.kind in ("category", "text")

    def describe(self) -> str:
        description = describe_column(self.column)
        return f"for {self.period_description}, {description}" if self.period_description else description


def get_input_specs(model: Model) -> list[InputSpec]:
    """Return a spec for each input column of `model`, in schema order."""
    series = model.series
    if series is None:
        return [InputSpec(column) for column in model.schema.inputs]
    past = f"the last {series.lookback} periods"
    future = f"the next {series.horizon}"
    optional_count = series.lookback - 1 if series.series_columns else 0
    specs = []
    for column, is_future_covariate in zip(model.schema.inputs, series.is_future_covariate, strict=True):
        if column == series.time_column:
            specs.append(
                InputSpec(column, series.lookback, series.horizon, f"{future} periods", series.horizon)
            )
        elif is_future_covariate:
            length = series.lookback + series.horizon
            specs.append(InputSpec(column, 0, length, f"{past} and {future}", length - optional_count))
        else:
            specs.append(InputSpec(column, 0, series.lookback, past, series.lookback - optional_count))
    return specs


def compute_buffer_indices(series: SeriesPipeline, channel: Ints, offset: Ints) -> Ints:
    """Return indices into a flattened channel buffer [channels, lookback + horizon].

    `offset` counts periods from the forecast origin.
    """
    indices: Ints = channel * (series.lookback + series.horizon) + series.lookback - 1 + offset
    return indices
