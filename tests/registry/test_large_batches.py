"""A large batch is judged in pieces, and most of its rows against a few training spectra only."""

import numpy as np
import polars as pl
import pytest

from speclib.features import Features
from speclib.registry.inference import domain, pieces
from speclib.registry.inference.domain import Domain
from speclib.registry.inference.scope import Scope
from speclib.registry.inference.signature import Signature
from speclib.registry.inference.status import Doubt

NM = np.arange(400, 1400, 3.7)


def spectra(rng, centres):
    return 0.5 - 0.3 * np.exp(-(((NM - centres[:, None]) / 60) ** 2)) + rng.normal(0, 0.001, (len(centres), len(NM)))


@pytest.fixture(scope="module")
def scope():
    rng, groups, fields = np.random.default_rng(0), np.arange(200), pl.DataFrame({"dataset": ["d"] * 200})
    values = spectra(rng, rng.uniform(500, 1000, 200))
    fitted = Domain.fit(Features.from_bands(values, NM), groups)
    return Scope.of(fitted, Signature.fit(fitted.bin(values), groups, fields, None), values, fields, [])


def test_bins_are_the_means_of_their_bands(scope):
    values, starts = np.random.default_rng(0).random((7, len(NM)), np.float32), scope.domain.starts
    means = [part.mean(axis=1, dtype=float) for part in np.split(values, starts[1:], axis=1)]
    np.testing.assert_allclose(scope.domain.bin(values), np.transpose(means), rtol=1e-14)


@pytest.mark.parametrize("piece", [1, 700, 9_000])
def test_pieces_and_shortcuts_change_no_finding(scope, monkeypatch, piece):
    rng = np.random.default_rng(1)
    values = spectra(rng, np.r_[rng.uniform(500, 1000, 90), np.linspace(1000, 1300, 11)])
    values[5] *= 10
    values[6] += rng.normal(0, 0.01, len(NM))
    with monkeypatch.context() as patched:
        patched.setattr(domain, "FIRST_SHAPES", domain.MOST_SHAPES)
        whole = scope.assess(values, {}, None, NM)
    assert whole.campaigns
    for doubt in (Doubt.UNLIKE, Doubt.OFF_SCALE, Doubt.EDGE):
        assert 0 < np.count_nonzero(whole.doubts & int(doubt)) < 30
    monkeypatch.setattr(pieces, "PIECE_VALUES", piece)
    found = scope.assess(values, {}, None, NM)
    np.testing.assert_array_equal(found.doubts, whole.doubts)
    np.testing.assert_allclose(found.noise, whole.noise, atol=1e-15)


def test_distances_are_those_of_the_whitened_rows(scope):
    rng, whitening = np.random.default_rng(2), scope.signature.whitening
    binned = scope.domain.bin(spectra(rng, rng.uniform(500, 1200, 20)))
    whitened = whitening.apply(binned)
    squares = np.sum((whitened[:, None] - whitened[3:6]) ** 2, axis=2)
    np.testing.assert_allclose(whitening.distances(binned, whitened[3:6]), squares, rtol=1e-8, atol=1e-6)
