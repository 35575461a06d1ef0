import numpy as np
import pytest

from evonet.nets.training.architecture import Architecture
from evonet.nets.training.driver import OPTIMIZERS, train_mlp
from evonet.nets.training.optimizer import OptimizerConfig
from evonet.nets.training.trainable_mlp import TrainableMlp
from tests.tables import make_training_data


@pytest.mark.parametrize(("input_count", "unit_count"), [(5, 40), (40, 7)])
def test_first_step_matches_a_reference_computed_by_svd(input_count, unit_count, rng):
    data = make_training_data(rng.normal(size=(64, input_count)), rng.normal(size=(64, 2)))
    mlp = TrainableMlp(data, Architecture((unit_count,), ("tanh",)), rng)
    mlp.get_weights(mlp.parameters, 1)[:] = rng.normal(size=(unit_count, 2))
    initial = mlp.get_weights(mlp.parameters, 0).copy()
    gradient = mlp.get_weights(mlp.compute_gradient()[1], 0)
    u, singular_values, vt = np.linalg.svd(gradient / np.sqrt(np.abs(gradient)), full_matrices=False)
    singular_values /= np.linalg.norm(singular_values, 8)
    for _ in range(2):
        singular_values = np.polyval([2.0315, 0, -4.775, 0, 3.4445, 0], singular_values)
    direction = u * singular_values @ vt
    # A schedule of one step has half the peak rate.
    expected = -0.1 / np.sqrt(input_count) * 0.3 * direction / np.sqrt(np.mean(direction**2))
    train_mlp(mlp, OPTIMIZERS["muon"], OptimizerConfig(1, learning_rate=0.2), rng)
    np.testing.assert_allclose(mlp.get_weights(mlp.parameters, 0) - initial, expected, atol=1e-4)
