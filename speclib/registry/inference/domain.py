"""What a model's training spectra look like, and how far other spectra lie from them.

All of it is measured on untreated spectra, since SNV and band selection can make soil look like a leaf.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from speclib.features import Features
from speclib.fitted.noise import NoiseGauge
from speclib.spectra import Floats, Ints, Mask, stretches
from speclib.validation.folds import group_folds

BIN_NM = 10.0
SLOPE_NM = 40.0
"""Slopes are taken over the width of a narrow absorption feature: noise averages out, and features do not."""
MAIN_VARIANCE = 0.99
FINE_COMPONENTS = 20
EDGE_QUANTILE = 0.99
UNLIKE_DEGREES = 45.0
"""Past this angle between two spectra's slopes, more of their variation differs than is shared."""
NEIGHBOURS = 5
MOST_SHAPES = 300
FIRST_SHAPES = 32
"""Most rows find their neighbours among so few, and need not be compared with the others."""
SIZE_FACTOR = 3.0
"""A spectrum this many times brighter or darker than any in training is on another scale."""


def _lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _unit(rows: Floats) -> Floats:
    return rows * (1 / np.maximum(_lengths(rows), 1e-30))[:, None]


def _limit(distances: Floats, quantile: float = EDGE_QUANTILE) -> Floats:
    return np.quantile(distances, quantile, axis=0, method="higher")


@dataclass(frozen=True, eq=False)
class Subspace:
    """Principal components: the `main` ones that hold nearly all of the variance, then finer ones."""

    mean: Floats
    axes: Floats
    spread: Floats
    main: int

    @classmethod
    def fit(cls, values: Floats, main: int | None = None) -> "Subspace":
        centred = values - values.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(values))
        variances, axes = np.maximum(variances[::-1], 1e-30), axes[:, ::-1]
        most = max(1, min(len(values) // 3, values.shape[1] // 2))
        main = min(main or int(np.searchsorted(np.cumsum(variances), MAIN_VARIANCE * variances.sum())) + 1, most)
        count = max(main, min(FINE_COMPONENTS, most))
        return cls(values.mean(axis=0), axes[:, :count].copy(), np.sqrt(variances[:count]), main)

    def distances(self, values: Floats) -> Floats:
        """Rows x 3: the score distance along the main components, what they leave over, and what all leave over."""
        centred = values - self.mean
        total, squares = np.einsum("ij,ij->i", centred, centred), (centred @ self.axes) ** 2
        main = squares[:, : self.main]
        found = [main @ self.spread[: self.main] ** -2.0, total - main.sum(axis=1), total - squares.sum(axis=1)]
        return np.sqrt(np.maximum(np.column_stack(found), 1e-12 * total[:, None]))


@dataclass(frozen=True, eq=False)
class Domain:
    starts: Ints
    """The first feature of each bin. Bands are averaged to about 10 nm."""
    slopes: Ints
    """2 x slopes: the bins between which each is taken. Empty where the features are no spectrum."""
    subspace: Subspace
    limits: Floats
    """Of the subspace's three distances, out of fold."""
    shapes: Floats
    """The slopes of training spectra."""
    degrees: float
    sizes: tuple[float, float]
    gauge: NoiseGauge | None = None
    shifted_limits: Floats | None = None
    """As `limits`, for rows of a campaign that was left out."""

    @classmethod
    def fit(cls, features: Features, groups: Ints, left_out: Ints | None = None) -> "Domain":
        """`left_out` numbers the campaigns, seasons or the like that the study held out in turn."""
        starts, slopes = _layout(features)
        values = _binned(features.values, starts)
        subspace = Subspace.fit(values)

        def out_of_fold(groups: Ints) -> Floats:
            folds = group_folds(groups, min(5, len(np.unique(groups))), 0)
            parts = [Subspace.fit(values[train], subspace.main).distances(values[test]) for train, test in folds]
            return _limit(np.vstack(parts))

        limits = out_of_fold(groups)
        shifted_limits = None if left_out is None else np.maximum(limits, out_of_fold(left_out))
        shapes = _shapes(values, slopes)
        kept = np.random.default_rng(0).permutation(len(values))[:MOST_SHAPES]
        cosines = np.where(groups[kept, None] == groups[kept], 0, _unit(shapes[kept]) @ _unit(shapes[kept]).T)
        # Spectra that are mostly noise are unlike even each other, and no angle tells anything of them.
        usual = np.median(np.sort(cosines, axis=1)[:, -min(NEIGHBOURS, len(kept))])
        degrees = float(max(UNLIKE_DEGREES, 2 * np.degrees(np.arccos(min(usual, 1)))))
        sizes = np.linalg.norm(values, axis=1)
        extremes = float(sizes.min()), float(sizes.max())
        gauge = NoiseGauge.fit(values) if slopes.size else None
        return cls(
            starts, slopes, subspace, limits, shapes[kept].astype(np.float32), degrees, extremes, gauge, shifted_limits
        )

    def bin(self, values: Floats) -> Floats:
        """What the other methods take."""
        return _binned(values, self.starts)

    def at_edge(self, binned: Floats, shifted: bool = False) -> Mask:
        """Rows farther from the training data than 99 of 100 held-out ones were."""
        limits = self.shifted_limits if shifted and self.shifted_limits is not None else self.limits
        return (self.subspace.distances(binned) / limits / [1, 1, 2]).max(axis=1) > 1

    def unlike(self, binned: Floats) -> Mask:
        """Rows whose absorption features are not those of any training spectra. Bins may be missing in all rows."""
        shapes = _shapes(binned, self.slopes)
        known = ~np.isnan(shapes).any(axis=0)
        if known.sum() < 3:
            return np.zeros(len(binned), bool)
        shapes = _unit(shapes if known.all() else shapes[:, known]).astype(np.float32)
        near, very_near = np.cos(np.radians([self.degrees, self.degrees / 2])).tolist()
        unlike = np.ones(len(binned), bool)
        for trained in (self.shapes[:FIRST_SHAPES], self.shapes):
            if unlike.any():
                cosines = _unit(trained[:, known]) @ (shapes if unlike.all() else shapes[unlike]).T
                # One stray spectrum in training vouches only for those that are much like it.
                few = np.count_nonzero(cosines > near, axis=0) < min(NEIGHBOURS, len(self.shapes) // 2)
                unlike[unlike] = few & (cosines.max(axis=0) < very_near)
        return unlike

    def off_scale(self, binned: Floats) -> Mask:
        if np.isnan(size := _lengths(binned)).any():
            size = _lengths(np.where(np.isnan(binned), self.subspace.mean, binned))
        return (size > SIZE_FACTOR * self.sizes[1]) | (size < self.sizes[0] / SIZE_FACTOR)

    def shifted(self, binned: Floats) -> bool:
        """Whether a batch as a whole differs from the training data, for a model of format 1, which has no signature.

        Plants' own oddities, outside the fine components, cancel in a mean. An instrument's signature is in every
        spectrum and stays, so a batch has shifted when its mean is about as odd as the oddest held-out spectra were.
        """
        if not len(binned):
            return False
        binned = binned[:: max(1, len(binned) // 500)]
        of_mean = self.subspace.distances(binned.mean(axis=0, keepdims=True))[0]
        # A few stray rows can move the mean, but not the median.
        distances = np.minimum(of_mean, np.median(self.subspace.distances(binned), axis=0)) / self.limits
        if len(binned) < 10:
            return bool(distances[2] > (2 if len(binned) < 3 else 1))
        return bool((distances > [1, 1, 2 / 3]).any())

    def moved(self, values: Floats) -> "Domain":
        """The same spread of plants, as seen by the instrument or in the season that gave these few spectra."""
        binned = self.bin(values)
        offset = binned.mean(axis=0) - self.subspace.mean
        axes = self.subspace.axes[:, : self.subspace.main]
        # Along the main components a few samples place the centre badly, so only a clear offset moves it.
        scores = offset @ axes
        noise = self.subspace.spread[: self.subspace.main] / np.sqrt(len(binned))
        offset -= axes @ np.where(np.abs(scores) < 3 * noise, scores, 0)
        subspace = replace(self.subspace, mean=self.subspace.mean + offset)
        # Each of them helped to place the centre, and there are too few to show the tail.
        limits = np.maximum(self.limits, 1.5 * _limit(subspace.distances(binned), 0.9))
        shapes = np.vstack([self.shapes, _shapes(binned[:MOST_SHAPES], self.slopes)]).astype(np.float32)
        sizes = np.r_[self.sizes, np.linalg.norm(binned, axis=1)]
        extremes = float(sizes.min()), float(sizes.max())
        gauge = self.gauge and self.gauge.moved(binned)
        return replace(self, subspace=subspace, limits=limits, shapes=shapes, sizes=extremes, gauge=gauge)


def _layout(features: Features) -> tuple[Ints, Ints]:
    """Bins and slopes, neither of which spans a gap in the axis."""
    if not features.is_band.all():
        return np.arange(features.shape[1]), np.empty((2, 0), int)
    nm, slopes = features.wavelengths, []
    starts: list[int] = []
    for run in stretches(nm):
        first = run.start + np.unique((nm[run] - nm[run.start]) // BIN_NM, return_index=True)[1]
        ahead = np.searchsorted(nm[first], nm[first] + SLOPE_NM - BIN_NM / 2)
        slopes += [(len(starts) + left, len(starts) + right) for left, right in enumerate(ahead) if right < len(first)]
        starts += first.tolist()
    return np.array(starts), np.array(slopes if len(slopes) >= 3 else [], int).reshape(-1, 2).T


def _binned(values: Floats, starts: Ints) -> Floats:
    """Held bin by bin in memory, so that whole columns are quick to take. `np.add.reduceat` is slower."""
    sizes, bands = np.diff(starts, append=values.shape[1]), np.ascontiguousarray(values.T)
    binned = np.empty((len(starts), len(values)))
    edges = [0, *(np.flatnonzero(np.diff(sizes)) + 1).tolist(), len(starts)]
    for first, stop in pairwise(edges):  # neighbouring bins of one size at once
        size, means = int(sizes[first]), binned[first:stop]
        own = bands[starts[first] : starts[stop - 1] + size]
        if size == 1:
            means[:] = own
        else:
            np.add.reduce(own.reshape(len(means), size, len(values)), axis=1, dtype=float, out=means)
            means /= size
    return binned.T


def _shapes(binned: Floats, slopes: Ints) -> Floats:
    if slopes.size:
        return binned[:, slopes[1]] - binned[:, slopes[0]]
    return binned - binned.mean(axis=1, keepdims=True)
