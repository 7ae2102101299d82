import numpy as np
import polars as pl
import pytest

from speclib.features import Features
from speclib.models import AutoRegressor
from tests.registry.leaves import leaves


@pytest.mark.parametrize(("datasets", "cultivars"), [("a", "x"), ("abc", "x"), ("ab", "xyz")])
def test_predictions_alone_equal_those_that_come_with_deviations(datasets, cultivars):
    spectra, nitrogen = leaves(260, 0, np.arange(500.0, 2401, 50))
    spectra.values[200:, :30] = spectra.values[199, :30]  # Rows that agree in some windows.
    X, rng = Features.from_bands(spectra.values, spectra.wavelengths), np.random.default_rng(0)
    known = pl.DataFrame({"dataset": rng.choice(list(datasets), 60), "cultivar": rng.choice(list(cultivars), 60)})
    model = AutoRegressor().fit(X.rows(slice(60)), nitrogen[:60], fields=known)
    mixed = pl.DataFrame({"dataset": rng.choice(list("abd"), 200), "cultivar": rng.choice(["x", "w", ""], 200)})
    for fields in (mixed, None):
        new = X.rows(slice(60, None))
        assert model.outputs(new, fields) == pytest.approx(model.distribution(new, fields)[0], rel=1e-9)
