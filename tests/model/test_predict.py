from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from evonet.data.schema import Column, Schema
from evonet.model.decision import Decision
from evonet.model.intervals import IntervalModel
from evonet.model.model import MapGrid, Model
from evonet.model.predict import predict_columns
from evonet.nets.layers import Dense, Encode, Radial, Softmax, WinnerTakeAll
from evonet.nets.network import Network

X = np.array([[-2.0], [0.1], [9.0]])
SIGN_LAYER = Dense(np.array([[-1.0, 1.0]]), np.zeros(2))


def make_model(targets, *layers):
    encode = Encode(np.zeros(1, int), np.zeros(1, int), np.zeros(1), np.ones(1))
    return Model(Schema((Column("a", low=-5, high=5),), targets), (Network("linear", encode, layers),))


def make_classifier(*labels):
    return make_model((Column("y", "category", labels),), SIGN_LAYER, Softmax())


def test_confidence_and_unknown_come_only_with_thresholds():
    classifier = make_classifier("no", "yes")
    assert list(predict_columns(classifier, X)) == ["prediction", "probability_no", "probability_yes"]
    columns = predict_columns(replace(classifier, decision=Decision(accept=0.9)), X)
    assert columns["prediction"].tolist() == ["no", "", "yes"]
    assert columns["confidence"] == pytest.approx(softmax(X * [-1, 1], axis=1).max(axis=1))


def test_several_targets_have_intervals_on_request():
    model = replace(
        make_model((Column("u"), Column("v")), SIGN_LAYER),
        intervals=IntervalModel.from_half_widths(0.9, (1, 2)),
    )
    assert list(predict_columns(model, X)) == ["prediction_u", "prediction_v"]
    assert predict_columns(model, X, intervals=True)["upper_v"] == pytest.approx(X[:, 0] + 2)


def test_a_map_gives_unit_distance_and_novelty():
    radial = Radial(scale=np.ones(1), centers=np.array([[-1.0], [1.0]]), sharpness=np.ones(1), power=1)
    kohonen = make_model((), radial, WinnerTakeAll(), Dense(np.array([[0.0], [1.0]]), np.zeros(1)))
    columns = predict_columns(replace(kohonen, grid=MapGrid(1, 2, 3.0)), X)
    assert (columns["unit"].tolist(), columns["novel"].tolist()) == ([0, 1, 1], [False, False, True])
    assert columns["distance"] == pytest.approx([1, 0.9, 8])
