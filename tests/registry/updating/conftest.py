import shutil

import pytest

import speclib
from tests.registry.leaves import add, leaves


@pytest.fixture(scope="session")
def seasons(tmp_path_factory):
    """Three seasons with lab biases of their own, and their default model."""
    library = speclib.Library(tmp_path_factory.mktemp("seasons") / "library")
    for seed, bias in enumerate((0, 0.2, -0.2)):
        spectra, nitrogen = leaves(35, seed)
        add(library, f"old{seed}", spectra, nitrogen + bias, season=str(2021 + seed))
    speclib.run(library, target="nitrogen", register="n", jobs=1)
    return library


@pytest.fixture
def library(seasons, tmp_path):
    return speclib.Library(shutil.copytree(seasons.path, tmp_path / "library"))
