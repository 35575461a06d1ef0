"""A model: a schema, weighted networks, an output head and a decision rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from evonet.arrays import Floats
from evonet.data.documents import Documents
from evonet.data.schema import Schema
from evonet.errors import InputError
from evonet.model.decision import Decision
from evonet.model.intervals import IntervalModel
from evonet.model.reduction import Reduction
from evonet.model.series import SeriesPipeline
from evonet.nets.layers import Layer
from evonet.nets.network import Network, apply_layers


@dataclass(frozen=True)
class MapGrid:
    """The grid of a Kohonen map, whose single network is radial, winner-take-all, dense.

    Nodes are numbered in row-major order from 0. A row's distance is the negated output of the radial
    layer at its best matching unit. Without a target, the dense layer outputs that unit's index.
    """

    row_count: int
    column_count: int
    novelty_threshold: float  # a row farther than this from its best matching unit is novel


@dataclass(frozen=True, eq=False)
class Model:
    """outputs = head(sum of weight * network(x)): class probabilities, or targets on their original scale.

    With an exposure input, the outputs are multiplied by it.
    """

    schema: Schema
    networks: tuple[Network, ...]
    weights: tuple[float, ...] = (1.0,)
    head: tuple[Layer, ...] = ()
    decision: Decision = field(default_factory=Decision)
    grid: MapGrid | None = None
    genome: str = ""  # canonical JSON of a single network's genome, for retraining
    metric: str = ""  # the name of the selection metric
    series: SeriesPipeline | None = None  # set in a forecaster, whose networks read lag features
    intervals: IntervalModel | None = None  # set in a regression model on a table
    quantile: float | None = None  # the level that a model with the quantile metric predicts
    # Column names with +1 (increasing) or -1 (decreasing). The weights already satisfy these constraints.
    monotonic: tuple[tuple[str, int], ...] = ()
    reduction: Reduction | None = None  # set in an auto-associative model, which has no targets

    @cached_property
    def exposure_input(self) -> int | None:
        return self.schema.exposure_index

    @property
    def all_networks(self) -> tuple[Network, ...]:
        """The `networks`, followed by the intervals' spread network if there is one."""
        spread = self.intervals.spread if self.intervals else None
        return (*self.networks, spread) if spread else self.networks

    def map_networks(self, transform: Callable[[Network], Network]) -> Model:
        """Return a copy with `transform` applied to each of `all_networks`."""
        intervals = self.intervals
        if intervals and intervals.spread:
            intervals = replace(intervals, spread=transform(intervals.spread))
        return replace(self, networks=tuple(map(transform, self.networks)), intervals=intervals)

    def require_tabular(self) -> None:
        """Raise InputError if this model is a forecaster."""
        if self.series:
            raise InputError(
                "This model forecasts a time series, and does not predict the rows of a table. Use "
                "`evonet forecast MODEL [HISTORY]`; `evonet show RUN` gives its error in the back-test."
            )

    def get_series(self) -> SeriesPipeline:
        """Return the series pipeline, or raise InputError if this model is not a forecaster."""
        if self.series is None:
            raise InputError(
                "This model predicts the rows of a table, not a time series. Use `evonet predict`, "
                "or search with --horizon for a forecaster."
            )
        return self.series

    def predict(self, x: Floats, documents: Documents | None = None) -> Floats:
        """Return the outputs [rows, outputs] for float64 `x` [rows, inputs], coded as `Column` describes."""
        self.require_tabular()
        weighted_sum = self.weights[0] * self.networks[0].apply(x, documents)
        for weight, network in zip(self.weights[1:], self.networks[1:], strict=True):
            weighted_sum += weight * network.apply(x, documents)
        outputs = apply_layers(self.head, weighted_sum)
        if self.exposure_input is None:
            return outputs
        # A row without an exposure gets the rate for one unit.
        exposure = np.nan_to_num(x[:, [self.exposure_input]], nan=1.0)
        return np.asarray(outputs * np.maximum(exposure, 0))

    @property
    def parameter_count(self) -> int:
        count = sum(layer.parameter_count for layer in self.head)
        count += sum(network.parameter_count for network in self.networks)
        if len(self.weights) > 1:
            count += len(self.weights)
        return count

    @property
    def memorized_row_count(self) -> int:
        """The largest number of training rows that one network stores."""
        return max(network.memorized_row_count for network in self.networks)

    def describe(self) -> str:
        if len(self.networks) > 1:
            return f"Ensemble of {len(self.networks)} networks"
        network = self.networks[0]
        return self.series.lag_transforms[0].describe(network) if self.series else network.describe()

    def drop_unused_inputs(self) -> Model:
        """Return a copy without the inputs that no network reads, so that users need not supply them."""
        if self.series:
            return self._drop_unused_channels(self.series)
        used_inputs = get_used_inputs(self.all_networks)
        if self.exposure_input is not None:
            used_inputs = sorted({*used_inputs, self.exposure_input})
        model = self.map_networks(lambda network: network.reindex_inputs(used_inputs))
        return replace(model, schema=self.schema.select_inputs(used_inputs))

    def _drop_unused_channels(self, series: SeriesPipeline) -> Model:
        output_count = self.schema.output_count
        target_and_step_channels = np.arange(output_count + 1)
        read_channels = [transform.channels for transform in series.lag_transforms]
        channels = np.unique(np.concatenate([target_and_step_channels, *read_channels]))
        used_inputs = (channels[output_count:] - output_count).tolist()
        series = replace(
            series,
            lag_transforms=tuple(transform.reindex_channels(channels) for transform in series.lag_transforms),
            is_future_covariate=tuple(series.is_future_covariate[index] for index in used_inputs),
            initial_values=tuple(series.initial_values[index] for index in used_inputs),
            recent_values=series.recent_values[:, [0, *(index + 1 for index in used_inputs)]],
        )
        return replace(self, schema=self.schema.select_inputs(used_inputs), series=series)


def get_used_inputs(networks: Sequence[Network]) -> list[int]:
    """Return the sorted indices of the inputs that any of `networks` reads."""
    return sorted({index for network in networks for index in network.input_indices})
