import numpy as np
import pytest

from evonet.nets.layers import Activation, Dense
from evonet.nets.network import apply_layers
from evonet.timeseries.linear_skip import merge_linear_skip


@pytest.mark.parametrize("activation", ["silu", "relu"])
def test_the_merged_layers_add_the_skip_to_the_mlp(activation):
    rng = np.random.default_rng(0)
    skip, *dense = (
        Dense(rng.normal(size=(a, b)), rng.normal(size=b)) for a, b in ((3, 2), (3, 5), (5, 4), (4, 2))
    )
    layers = (dense[0], Activation(activation), dense[1], Activation(activation), dense[2])
    x = rng.normal(size=(50, 3))
    expected = skip.apply(x) + 0.3 * apply_layers(layers, x)
    np.testing.assert_allclose(apply_layers(merge_linear_skip(layers, skip, 0.3), x), expected, atol=1e-4)
