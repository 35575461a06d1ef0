"""Builders of networks with seeded random weights, and of test rows."""

import numpy as np

from evonet.data.schema import Column, Schema
from evonet.model.model import Model
from evonet.nets.layers import (
    Activation,
    Decode,
    Dense,
    Encode,
    FeatureKind,
    PiecewiseLinearEmbedding,
    Radial,
    Softmax,
)
from evonet.nets.lookups import Lookup, TextLookup, compute_keys
from evonet.nets.network import Network

INPUTS = (
    Column("age", low=18, high=90),
    Column("colour", "category", ("red", "green", "01", "NA")),
    Column("offset", low=1e12, high=1e12 + 5),
    Column("tiny", low=-1e-9, high=1e-9),
    Column("day", "date", low=19000, high=20000),
    Column("size", "category", ("S", "M")),
)
CLASSES = (Column("kind", "category", ("no", "1.0", "yes")),)
PRICE = (Column("price"),)
SPECIAL_STRINGS = (
    'say "hi"',
    "it's  two",
    "возраст 年齢 😀",
    "class",
    "*/ /* // end\\",
    "<a>&amp;]]>",
    "line\nbreak\r\tand\u2028more\x85",
    "\\u000a ??/ %s {0} $x",
    "“curly” _",
    "=1+1",
    "a b",
    "a_b",
    "A_B",
    "prediction",
    "unit_0",
    "constant_0",
    "coding: rot13",
    "a,b;c#",
)
TEXTS = (
    "Great fit, GREAT fit!",
    "not great; not bad",
    "greatest greats grea",
    "Отличное ПЛАТЬЕ — очень",
    "很好的衣服 good😀😀fit",
    "İyi Ünlü ĀāĂ café\u00a0naïve",
    "a",
    "fit 𝒳 great\nfit",
    "unheard-of",
)


def make_encode(inputs, numeric_kind=FeatureKind.SOFT_CLIPPED):
    features = []
    for i, column in enumerate(inputs):
        center = (column.low + column.high) / 2
        spread = column.high - column.low
        if column.kind == "text" or column.is_exposure:
            continue
        if column.kind == "category":  # the last level is known, but has no feature
            features += [(i, FeatureKind.ONE_HOT, level, 1) for level in range(len(column.levels) - 1)]
        else:
            features.append((i, numeric_kind, center, 3 / spread))
        if column.kind == "date":
            features.append((i, FeatureKind.PERIODIC, 3, 2 * np.pi / 7))
        if i < 2:
            features.append((i, FeatureKind.MISSING, 0, 1))
    source, kind, shift, scale = np.array(features, float).reshape(-1, 4).T
    return Encode(source.astype(int), kind.astype(int), shift, scale)


class NetworkBuilder:
    """Stacks random layers, each as wide as the one before it requires."""

    def __init__(self, seed, inputs=INPUTS, numeric_kind=FeatureKind.SOFT_CLIPPED):
        self.rng = np.random.default_rng(seed)
        self.inputs = inputs
        self.encode = make_encode(inputs, numeric_kind)
        self.layers = []
        self.lookups = []
        self.width = len(self.encode.source)

    def add(self, *layers):
        self.layers += [Activation(layer) if isinstance(layer, str) else layer for layer in layers]
        return self

    def draw_normal(self, *shape):
        return self.rng.normal(size=shape)

    def add_dense(self, width):
        weights = self.draw_normal(self.width, width) / np.sqrt(max(self.width, 1))
        self.width = width
        return self.add(Dense(weights, self.draw_normal(width) / 3))

    def add_lookups(self, *part_lists, width=2):
        """Add a lookup for each list of key parts, which lists every other key of the test rows."""
        for parts in part_lists:
            keys = np.unique(compute_keys(parts, make_rows(self.inputs)))[::2]
            self.lookups.append(
                Lookup(tuple(parts), keys, self.draw_normal(len(keys), width), self.draw_normal(width))
            )
            self.width += width
        return self

    def add_text_lookup(self, source, width):
        terms = np.delete(np.arange(len(self.inputs[source].levels)), np.s_[::5])
        self.lookups.append(
            TextLookup(source, terms, self.draw_normal(len(terms), width), self.draw_normal(width))
        )
        self.width += width
        return self

    def add_class_votes(self, width):
        """Add a dense layer in which each unit votes for one of `width` classes."""
        votes = np.eye(width)[np.arange(self.width) % width]
        self.width = width
        return self.add(Dense(votes, np.zeros(width)))

    def add_embedding(self, source=None, embedding_size=2, knot_count=None):
        source = (
            np.flatnonzero(self.encode.kind <= FeatureKind.SOFT_CLIPPED)
            if source is None
            else np.array(source)
        )
        counts = [knot_count or 2 + 3 * i for i in range(len(source))]
        knots = np.concatenate([np.sort(self.draw_normal(count)) for count in counts])
        self.width += len(source) * (embedding_size - 1)
        return self.add(
            PiecewiseLinearEmbedding(
                source, np.cumsum([0, *counts]), knots, self.draw_normal(len(knots), embedding_size)
            )
        )

    def add_radial(self, width, power, has_shared_width=True, bias_count=0):
        scale = self.rng.uniform(0.3, 1, self.width)
        # Centers on the rows that the tests use, where a square root magnifies rounding errors most.
        centers = self.build("").apply(make_rows(self.inputs, width)[:width]) * scale
        self.width = width
        sharpness = self.rng.uniform(0.3, 1, 1 if has_shared_width else width)
        return self.add(
            Radial(
                scale, centers, sharpness, power, self.draw_normal(bias_count) if bias_count else np.zeros(1)
            )
        )

    def build(self, family, memorized_row_count=0):
        return Network(family, self.encode, tuple(self.layers), memorized_row_count, tuple(self.lookups))


def make_rows(inputs, row_count=20):
    """Return `row_count` ordinary rows, then rows with missing values, far rows, and an all-missing row."""
    x = np.empty((row_count + 13, len(inputs)))
    for i, column in enumerate(inputs):
        rng = np.random.default_rng(i)
        if column.kind in ("category", "text"):
            x[:, i] = (np.arange(len(x)) + i) % len(column.levels if column.kind == "category" else TEXTS)
        else:
            x[:, i] = rng.uniform(column.low, column.high, len(x))
            farthest = 1e10 if column.kind == "date" or column.is_exposure else 1e200
            x[-6:-1, i] += rng.choice([-1, 1], 5) * (column.high - column.low) * [5, 50, 1e3, 1e9, farthest]
            if (
                column.low >= 1000
            ):  # few enough digits for a spreadsheet; many dates are on an hour's boundary
                x[:, i] = np.floor(x[:, i] * 8) / 8
        x[row_count + i % 6, i] = x[row_count + (i + 1) % 7, i] = x[-1, i] = np.nan
    return x


def make_head(*bounds):
    low, high = np.array(bounds or [(-np.inf, np.inf)], float).T
    return (Decode(np.full(len(low), 40.0), np.full(len(low), 100.0), low, high),)


def make_regressor(builder, family, **fields):
    return Model(
        Schema(builder.inputs, PRICE), (builder.add_dense(1).build(family),), head=make_head(), **fields
    )


def make_classifier(builder, family, targets=CLASSES, **fields):
    network = builder.add_dense(len(targets[0].levels)).add(Softmax()).build(family)
    return Model(Schema(builder.inputs, targets), (network,), **fields)
