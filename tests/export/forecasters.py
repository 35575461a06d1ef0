"""Forecasters of every strategy, with seeded random weights."""

from dataclasses import replace

import numpy as np

from evonet.data.schema import Column, Schema
from evonet.data.series.frequency import Frequency
from evonet.model.decision import Decision
from evonet.model.lag_transform import LagTransform, LagWeights
from evonet.model.model import Model
from evonet.model.series import PredictionIntervals, SeriesPipeline
from evonet.nets.layers import Activation, Dense, Softmax
from evonet.nets.lookups import KeyPart
from tests.export.builders import NetworkBuilder

HORIZON = 4
SALES = Column("sales", low=5, high=50)
DATE = Column("date", "date", low=19000, high=19100)
PRICE = Column("price", low=1, high=3)
OFFER = Column("offer", "category", ("none", "small", "large"))
VISITS = Column("visits", low=0, high=100)
MOVE = Column("move", "category", ("falling", "flat", "rising"))
DIFFERENCE = Column("difference", low=-20, high=20)
STEP = Column("step", low=1, high=HORIZON)


def make_lag_weights(sums):
    """Build from a list with, for each output, {(channel, offset, advances_per_step): weight}."""
    terms = [
        (index, *element, weight) for index, terms in enumerate(sums) for element, weight in terms.items()
    ]
    *indices, weights = np.array(terms, float).reshape(-1, 5).T
    return LagWeights(len(sums), *(column.astype(np.int64) for column in indices), weights)


def make_forecaster(inputs, members, future_covariates=(), intervals=None, **fields):
    """Build from `members`, a list of (network, lag transform). The first of `inputs` is the target."""
    networks, lag_transforms = zip(*members, strict=True)
    lookback = max(transform.lookback for transform in lag_transforms)
    series = SeriesPipeline(
        horizon=HORIZON,
        frequency=Frequency("second", 86400),
        time_column=DATE,
        lag_transforms=lag_transforms,
        is_future_covariate=tuple(column in future_covariates for column in inputs),
        initial_values=(1.0,) * len(inputs),
        is_nonnegative=not inputs[0].levels,
        intervals=intervals or PredictionIntervals(0.9, (1.0, 2.0, 3.0, 4.0)),
        recent_values=np.ones((lookback + HORIZON, 1 + len(inputs))),
    )
    weights = (1 / len(networks),) * len(networks)
    return Model(Schema(inputs, inputs[:1]), networks, weights, series=series, **fields)


def make_history(model, seed):
    """Return random values [lookback + horizon, inputs]."""
    rng = np.random.default_rng(seed)
    length = model.series.lookback + model.series.horizon
    columns = [
        rng.integers(len(column.levels), size=length)
        if column.levels
        else rng.uniform(column.low, column.high, length)
        for column in model.schema.inputs
    ]
    return np.column_stack(columns).astype(float)


def _make_numeric_ensemble():
    # Channels: 0 sales, 1 steps ahead, 2 date, 3 price, 4 offer, 5 visits.
    def make_member(builder, family, inputs, base, transform="none"):
        stride = len(base)
        floor = 0.5 if transform == "log" else 0.0
        lag_transform = LagTransform(
            make_lag_weights(inputs), make_lag_weights(base), stride, transform, floor
        )
        return builder.add_dense(stride).build(family), lag_transform

    latest = {(0, 0, 1): 1.0}
    mean = {(0, -lag, 0): 1 / 3 for lag in range(3)}
    change = {(0, 0, 1): 1.0, (0, -7, 1): -1.0}
    covariates = [{(2, 1, 1): 1.0}, {(3, 1, 1): 1.0}, {(4, 1, 1): 1.0}, {(5, -1, 1): 1.0}]
    recursive = NetworkBuilder(0, (DIFFERENCE, DATE, PRICE, OFFER, VISITS))
    direct = NetworkBuilder(1, (DIFFERENCE, PRICE)).add_embedding().add_dense(3).add("silu")
    stepwise = NetworkBuilder(2, (STEP, SALES)).add_radial(4, 1).add("exp")
    kernel = NetworkBuilder(3, (SALES,)).add_radial(4, 2).add(Softmax())
    members = [
        make_member(recursive, "linear", [change, *covariates], [latest], "log"),
        make_member(direct, "mlp", [change, {(3, 4, 1): 1.0}], [mean] * HORIZON, "sqrt"),
        make_member(stepwise, "rbf", [{(1, 1, 1): 1.0}, mean], [{(0, -6, 1): 1.0}]),
        make_member(kernel, "grnn", [latest], [{}]),
    ]
    intervals = PredictionIntervals(0.9, (1.0, 2.0, 9.0, 30.0), power=0.5, offset=1.0)
    return make_forecaster((SALES, DATE, PRICE, OFFER, VISITS), members, (DATE, PRICE, OFFER), intervals)


def _make_baseline(base):
    network = NetworkBuilder(4, ()).add_dense(1).build("naive")
    lag_transform = LagTransform(make_lag_weights([]), make_lag_weights([base]), 1, description="Naive")
    return make_forecaster((SALES,), [(network, lag_transform)])


def _make_class_ensemble():
    indicators = tuple(Column(f"class {i}", low=0, high=1) for i in range(3))
    members = []
    for seed, advances in enumerate((1, 0)):
        network = (
            NetworkBuilder(seed, indicators).add_dense(3).add("tanh").add_dense(3).add(Softmax()).build("mlp")
        )
        inputs = make_lag_weights([{(channel, -seed, advances): 1.0} for channel in range(3)])
        members.append((network, LagTransform(inputs, make_lag_weights([{}] * 3), 1)))
    calibration = (Activation("log"), Dense(2 * np.eye(3), np.zeros(3)), Softmax())
    decision = Decision(((0, 1, 1), (1, 0, 3), (1, 1, 0)), accept=0.45)
    return make_forecaster((MOVE,), members, head=calibration, decision=decision)


def _make_panel_forecaster():
    builder = NetworkBuilder(5, (DIFFERENCE, OFFER)).add_lookups([KeyPart(1, "exact", np.array([0.0, 2.0]))])
    inputs = make_lag_weights([{(0, 0, 1): 1.0, (0, -2, 1): -1.0}, {(2, 0, 0): 1.0}])
    lag_transform = LagTransform(inputs, make_lag_weights([{(0, 0, 1): 1.0}]), 1, "sqrt", scale_length=5)
    intervals = PredictionIntervals(
        coverage=0.9,
        widths=(1.0, 2.0, 3.0, 4.0),
        power=1.0,
        offset=0.1,
        lower_widths=(0.1, 0.5, 2.0, 9.0),
        level_weight=0.3,
        volatility_weight=0.7,
        volatility_length=4,
        volatility_lag=2,
        is_level_per_step=True,
    )
    model = make_forecaster(
        (SALES, OFFER), [(builder.add_dense(1).build("linear"), lag_transform)], (), intervals
    )
    return replace(model, series=replace(model.series, series_columns=("store",)))


FORECASTERS = {
    "panel": _make_panel_forecaster(),
    "ensemble": _make_numeric_ensemble(),
    "mean": _make_baseline({}),
    "naive": _make_baseline({(0, 0, 0): 1.0}),
    "seasonal_naive": _make_baseline({(0, -2, 1): 1.0}),
    "classes": _make_class_ensemble(),
}
