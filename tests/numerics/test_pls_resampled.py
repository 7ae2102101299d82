import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from speclib.numerics.pls import pls_resampled


def test_each_resample_equals_scikit_learn_on_its_repeated_rows():
    rng = np.random.default_rng(0)
    X, y, counts = rng.normal(3, 1, (40, 25)), rng.normal(5, 1, 40), rng.poisson(1, (4, 40))
    for drawn, steps, explained in zip(counts, *pls_resampled(X, y, counts, 3), strict=True):
        peer = PLSRegression(3, scale=False).fit(X.repeat(drawn, axis=0), y.repeat(drawn))
        assert steps.sum(axis=0) == pytest.approx(peer.coef_[0])
        assert explained == pytest.approx((peer.x_scores_**2).sum(axis=0) * peer.y_loadings_[0] ** 2)
