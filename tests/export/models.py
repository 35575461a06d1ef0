"""Models of every shape that the trainers yield."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from evonet.data.schema import Column, Schema
from evonet.data.tokenizer import tokenize
from evonet.model.decision import Decision
from evonet.model.intervals import IntervalModel
from evonet.model.model import MapGrid, Model
from evonet.model.reduction import Reduction, get_reconstructed_features
from evonet.nets.layers import (
    ACTIVATIONS,
    Activation,
    Decode,
    Dense,
    FeatureKind,
    PiecewiseLinearEmbedding,
    Softmax,
    WinnerTakeAll,
)
from evonet.nets.lookups import KeyPart
from tests.export.builders import (
    CLASSES,
    INPUTS,
    PRICE,
    SPECIAL_STRINGS,
    TEXTS,
    NetworkBuilder,
    make_classifier,
    make_head,
    make_regressor,
)


def make_typical_model(input_count=20):
    """Return a network like the usual best one of a search."""
    inputs = tuple(Column(f"x{i}", low=-2, high=2) for i in range(input_count))
    builder = NetworkBuilder(0, inputs).add_embedding(embedding_size=3, knot_count=24)
    return make_classifier(builder.add_dense(32).add("silu").add_dense(32).add("silu"), "mlp")


def make_large_model():
    """Return a kernel network of more than 100,000 numbers."""
    builder = NetworkBuilder(1).add_radial(9200, 2).add(Softmax())
    return replace(
        model := make_regressor(builder, "grnn"),
        networks=(replace(model.networks[0], memorized_row_count=9200),),
    )


def make_special_string_model():
    inputs = tuple(
        Column(name, "category", SPECIAL_STRINGS) if i == 2 else Column(name, low=0, high=1)
        for i, name in enumerate(SPECIAL_STRINGS)
    )
    # One class for each level, so that every label is predicted.
    builder = NetworkBuilder(2, inputs)
    levels = (builder.encode.source == 2) & (builder.encode.kind == FeatureKind.ONE_HOT)
    weights = builder.draw_normal(builder.width, len(SPECIAL_STRINGS)) / 20
    weights[levels, :-1] += 4 * np.eye(len(SPECIAL_STRINGS) - 1)
    network = builder.add(Dense(weights, np.eye(len(SPECIAL_STRINGS))[-1] * 2), Softmax()).build("linear")
    return Model(Schema(inputs, (Column("coding: */ \\u000a", "category", SPECIAL_STRINGS),)), (network,))


def _iterate_families():
    yield "linear", "linear", lambda: NetworkBuilder(1, numeric_kind=FeatureKind.LINEAR)
    yield "curved", "linear", lambda: NetworkBuilder(2).add_embedding()
    yield (
        "components",
        "mlp",
        lambda: NetworkBuilder(3).add_dense(4).add_embedding([0, 2], 3).add_dense(5).add("silu"),
    )
    yield (
        "deep",
        "mlp",
        lambda: (
            NetworkBuilder(4)
            .add_embedding()
            .add_dense(6)
            .add("silu")
            .add_dense(5)
            .add("relu")
            .add_dense(4)
            .add("tanh")
        ),
    )
    yield (
        "gauss",
        "rbf",
        lambda: NetworkBuilder(5).add_radial(9, 2, has_shared_width=False, bias_count=1).add("exp"),
    )
    yield "laplace", "rbf", lambda: NetworkBuilder(6).add_dense(4).add_radial(9, 1, bias_count=9).add("exp")
    yield (
        "gmdh",
        "gmdh",
        lambda: NetworkBuilder(7).add_dense(4).add("square").add_dense(3).add_dense(4).add("square"),
    )
    yield "constant", "linear", lambda: NetworkBuilder(8, ())


def _make_pnn_builder(seed):
    return (
        NetworkBuilder(seed)
        .add_embedding(embedding_size=1)
        .add_radial(10, 2, bias_count=10)
        .add(Softmax())
        .add_class_votes(3)
        .add("log")
    )


def _make_kohonen_model(targets):
    builder = NetworkBuilder(9).add_radial(6, 1)
    builder.layers[-1] = replace(builder.layers[-1], sharpness=np.ones(1))
    builder.add(WinnerTakeAll())
    if targets:
        builder.add_class_votes(3)
    else:
        builder.add(Dense(np.arange(6.0)[:, None], np.zeros(1)))
    return Model(Schema(INPUTS, targets), (builder.build("som"),), grid=MapGrid(2, 3, 1.5))


def _make_lookup_model():
    stores = Column("store", "category", tuple(f"s{i * 7 % 200}" for i in range(200)), is_identifier=True)
    rooms = Column("rooms", low=1000, high=1000.5)
    inputs = (*INPUTS[:2], INPUTS[4], stores, rooms, Column("odd", "category", SPECIAL_STRINGS))
    colour = KeyPart(1, "exact", np.array([0.0, 2.0, 3.0]))
    store = KeyPart(3, "exact", np.arange(1.0, 200))
    room_count = KeyPart(4, "exact", 1000 + np.array([0, 1, 3]) / 8)
    age = KeyPart(0, "range", np.linspace(20, 80, 100))
    hours = KeyPart.from_cycle(2, 3 / 24, 8, "3 hours")
    odd = KeyPart(5, "exact", np.arange(float(len(SPECIAL_STRINGS))))
    builder = NetworkBuilder(20, inputs)
    builder.encode = builder.encode.select_features(np.flatnonzero(builder.encode.source < 2))
    builder.width = len(builder.encode.source)
    builder.add_lookups([store], [room_count], [hours], [colour, odd], [store, age, hours]).add_lookups(
        [store], width=9
    )
    return make_classifier(builder.add_embedding([0, 6]).add_dense(4).add("tanh"), "mlp")


def _make_text_model():
    token_lists = list(map(tokenize, TEXTS[:-1]))
    terms = sorted({term for tokens in token_lists for term in (*tokens, *map(" ".join, pairwise(tokens)))})
    inputs = (Column("title", "text", tuple(terms[::2])), *INPUTS[:2], Column("review", "text", tuple(terms)))
    builder = (
        NetworkBuilder(21, inputs).add_text_lookup(3, 2).add_lookups([KeyPart(2, "exact", np.arange(4.0))])
    )
    return make_classifier(builder.add_text_lookup(0, 1), "linear")


def _make_claims_model():
    """Return a model with a log link, an exposure, and intervals that follow the row."""
    inputs = (*INPUTS[:2], Column("years", low=0, high=1, is_exposure=True), INPUTS[4])
    spread_range = Decode(np.ones(2), np.zeros(2), np.full(2, 0.2), np.full(2, 3.0))
    spread = NetworkBuilder(22, inputs).add_dense(2).add("exp", spread_range).build("linear")
    widths = np.array([[0.1, 0.3], [0.5, 1.0], [0.7, 4.0]])
    offsets = PiecewiseLinearEmbedding(np.array([0]), np.array([0, 3]), np.array([0.1, 0.5, 2.0]), widths)
    intervals = IntervalModel(0.9, offsets, np.zeros(1), np.full(1, np.inf), spread)
    network = NetworkBuilder(23, inputs).add_dense(1).add("exp").build("linear")
    return Model(Schema(inputs, PRICE), (network,), intervals=intervals)


def _make_autoencoder():
    builder = NetworkBuilder(24, (*INPUTS[:4], INPUTS[5]), FeatureKind.LINEAR)
    count = len(get_reconstructed_features(builder.encode))
    network = (
        builder.add_dense(9)
        .add("tanh")
        .add_dense(2)
        .add_dense(9)
        .add("tanh")
        .add_dense(count)
        .build("autoencoder")
    )
    reduction = Reduction(3, tuple(np.linspace(0.5, 2, count).tolist()), 1.0)
    return Model(Schema(builder.inputs, ()), (network,), reduction=reduction)


def _make_models():
    models = {
        "lookups": _make_lookup_model(),
        "text": _make_text_model(),
        "claims": _make_claims_model(),
        "autoencoder": _make_autoencoder(),
    }
    for name, family, builder in _iterate_families():
        models[f"{name}_value"] = make_regressor(builder(), family)
        models[f"{name}_class"] = make_classifier(builder(), family)
    for name in ACTIVATIONS:
        models[f"mlp_{name}"] = make_regressor(
            NetworkBuilder(10, numeric_kind=FeatureKind.LINEAR).add_dense(5).add(name), "mlp"
        )
    models["grnn"] = make_regressor(NetworkBuilder(11).add_radial(10, 2).add(Softmax()), "grnn")
    sharp = NetworkBuilder(12).add_radial(10, 2)
    sharp.layers[-1] = replace(sharp.layers[-1], sharpness=np.array([900.0]))
    models["sharp_grnn"] = make_regressor(sharp.add(Softmax()), "grnn")
    models["pnn"] = make_classifier(_make_pnn_builder(13), "pnn")
    kernels = (
        NetworkBuilder(19, numeric_kind=FeatureKind.LINEAR)
        .add_dense(3)
        .add_dense(10)
        .add("square")
        .add_dense(6)
        .add(Softmax())
    )
    models["mixture"] = make_classifier(kernels.add_class_votes(3).add("log"), "pnn")

    def make_ensemble(targets, names, **fields):
        networks = [models[name].networks[0] for name in names]
        return Model(Schema(INPUTS, targets), tuple(networks), (0.4, 0.3, 0.2, 0.1), **fields)

    calibration = (Activation("log"), Dense(0.8 * np.eye(3), np.array([0.1, 0, -0.1])), Softmax())
    members = ("deep_class", "pnn", "laplace_class", "constant_class")
    models["ensemble_class"] = make_ensemble(CLASSES, members, head=calibration)
    members = ("deep_value", "grnn", "laplace_value", "constant_value")
    interval = IntervalModel.from_half_widths(0.9, (7.5,))
    models["ensemble_value"] = make_ensemble(PRICE, members, head=make_head((85, 95)), intervals=interval)
    costs = ((0, 1, 4), (2, 0, 1), (1, 3, 0))
    models["costs"] = replace(models["curved_class"], decision=Decision(costs))
    models["thresholds"] = replace(models["curved_class"], decision=Decision(accept=0.55, reject=0.25))
    models["costs_and_thresholds"] = replace(models["curved_class"], decision=Decision(costs, accept=0.6))
    models["two_classes"] = make_classifier(
        NetworkBuilder(14), "linear", (Column("ok", "category", ("False", "True")),)
    )
    tie = NetworkBuilder(0, ()).add(Dense(np.zeros((0, 3)), np.zeros(3)), Softmax())
    models["tie"] = Model(Schema((), CLASSES), (tie.build("linear"),))
    models["three_targets"] = Model(
        Schema(INPUTS, (Column("a"), Column("b"), Column("c"))),
        (NetworkBuilder(15).add_dense(4).add("tanh").add_dense(3).build("mlp"),),
        head=make_head((100, np.inf), (-np.inf, 100), (-np.inf, np.inf)),
        intervals=IntervalModel.from_half_widths(0.8, (1.0, 2.0, 3.0), low=90.0),
    )
    models["no_inputs_kernel"] = make_regressor(
        NetworkBuilder(17, ()).add_radial(2, 1, bias_count=2).add("exp"), "rbf"
    )
    many = tuple(Column(name, "category", tuple(f"{name}, {i}" for i in range(1000))) for name in "abcde")
    models["many_levels"] = make_regressor(NetworkBuilder(18, many), "linear")
    models["only_categories"] = make_classifier(NetworkBuilder(16, INPUTS[1:2]), "linear")
    models |= {"map": _make_kohonen_model(()), "labelled_map": _make_kohonen_model(CLASSES)}
    return models | {
        "typical": make_typical_model(),
        "special_strings": make_special_string_model(),
        "large": make_large_model(),
    }


MODELS = _make_models()
