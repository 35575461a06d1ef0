import numpy as np
from sklearn.kernel_ridge import KernelRidge

from evonet.nets.families.rbf import ALL_ROWS, fit_rbf
from evonet.nets.network import apply_layers
from tests.tables import make_training_data


def test_rbf_centered_on_all_rows_matches_kernel_ridge_regression(rng):
    x = rng.normal(size=(150, 3))
    new_x = rng.normal(size=(40, 3))
    y = np.sin(x).sum(axis=1)
    genes = {
        "centres": ALL_ROWS,
        "kernel": "gaussian",
        "metric": "plain",
        "width": 1.0,
        "ridge": 0.1,
        "ranks": False,
    }
    result = fit_rbf(make_training_data(x, y), genes, rng)
    reference = KernelRidge(0.1, kernel="rbf", gamma=float(result.layers[0].scale[0]) ** 2).fit(
        x, y - y.mean()
    )
    np.testing.assert_allclose(
        apply_layers(result.layers, new_x)[:, 0], reference.predict(new_x) + y.mean(), atol=2e-3
    )
    assert result.memorized_row_count == 150
