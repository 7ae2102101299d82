"""The default model pulls extreme plants toward the middle, and must not give them an interval."""

import shutil

import numpy as np
import pytest

import speclib
from speclib.registry.inference.status import Doubt
from tests.registry.leaves import add, coverage, write
from tests.registry.test_r_script import agree

NM = np.arange(450.0, 950, 5)
PEAKS = 0.02 * np.exp(-0.5 * ((NM - np.arange(490, 921, 60)[:, None]) / 22) ** 2)


def plants(amounts):
    """Simulated spectra, and a trait that is linear in two of their eight absorbers."""
    noise = np.random.default_rng(0).normal(0, 0.001, (len(amounts), len(NM)))
    values = 0.25 + 0.2 / (1 + np.exp((710 - NM) / 20)) + amounts @ PEAKS + noise
    return speclib.Spectra(values, NM), 3 + 0.2 * amounts[:, 1] + 0.1 * amounts[:, 4]


def with_extremes():
    """Two plants past the trait's range, two that are extreme within it, and ordinary ones."""
    amounts = np.random.default_rng(1).normal(size=(200, 8))
    amounts[:4] = 0
    amounts[:2, 1], amounts[2:4, 4] = (7, -7), (6, -6)
    return plants(amounts)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    library = speclib.Library(tmp_path_factory.mktemp("extreme") / "library")
    add(library, "old", *plants(np.random.default_rng(3).normal(size=(200, 8))))
    for model in ("auto", "pls"):
        speclib.run(library, target="nitrogen", model=model, register=model, folds=3, jobs=1)
    return library


def test_only_plants_that_are_held_back_lose_their_interval(library):
    spectra, truth = with_extremes()
    table = speclib.predict("auto", spectra, library=library, thresholds="low < 3 < high")
    extreme, ordinary = table[:4], table[4:]
    assert set(extreme["status"]) == {"caution"} and set(extreme["class"]) == {"cannot tell"}
    assert not extreme["lower"].count() and extreme["reason"].str.contains("further out").all()
    assert (np.abs(extreme["prediction"].to_numpy() - 3) < np.abs(truth[:4] - 3)).all()
    assert ordinary["lower"].null_count() < 4 and coverage(ordinary, truth[4:]) > 0.8
    assert speclib.predict("pls", spectra, library=library)["lower"][:4].count() == 4


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_script_in_r_withholds_the_same_intervals(library, tmp_path):
    assert not agree(library, "auto", write(tmp_path / "new.csv", with_extremes()[0]))["lower"][:4].count()


def test_a_map_can_hold_the_doubts_of_an_extreme_pixel():
    doubts = sum(Doubt) - Doubt.GAPS.value
    assert int(np.float32(doubts)) == doubts
