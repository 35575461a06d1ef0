import numpy as np
import pytest
from sklearn.decomposition import PCA

from evonet.nets.preprocessing.pca import fit_pca


@pytest.mark.parametrize("row_count", [8, 200])
def test_components_match_scikit_learn(row_count, rng):
    x = rng.normal(size=(row_count, 12)) * np.arange(1, 13)
    actual = fit_pca(x.astype(np.float32), 3).apply(x)
    expected = PCA(3).fit_transform(x)
    np.testing.assert_allclose(
        np.abs(actual), np.abs(expected) / np.sqrt(expected.var(axis=0).mean()), atol=1e-3
    )
