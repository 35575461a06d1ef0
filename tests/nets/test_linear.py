import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from evonet.nets.families.linear import fit_linear
from evonet.nets.network import apply_layers
from tests.tables import make_training_data


@pytest.mark.parametrize("shape", [(200, 4), (10, 30)])
def test_linear_regression_matches_scikit_learn_ridge(shape, rng):
    x = rng.normal(size=shape)
    y = rng.normal(size=len(x))
    data = make_training_data(x, y, weights=rng.uniform(1, 3, len(x)))
    actual = apply_layers(fit_linear(data, {"ridge": 3.0}, rng).layers, x)[:, 0]
    np.testing.assert_allclose(actual, Ridge(3.0).fit(x, y, data.sample_weights).predict(x), atol=1e-4)


def test_logistic_regression_matches_scikit_learn(rng):
    x = rng.normal(size=(300, 4))
    y = (x[:, :3] + rng.normal(size=(300, 3))).argmax(axis=1)
    data = make_training_data(x, np.eye(3)[y], is_classification=True)
    actual = apply_layers(fit_linear(data, {"ridge": 2.0}, rng).layers, x)
    expected = LogisticRegression(alpha=2.0, tol=1e-8).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(actual, expected, atol=3e-3)
