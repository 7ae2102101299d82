"""How alike two samples' trait values are expected to be, given their spectra, campaigns and cultivars.

    covariance = sum over levels of [same value at that level] (offset + sum over windows of weights x kernels)

The first level has one value, so it holds what all samples share. The others hold what a campaign or a cultivar adds.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from speclib.fitted.blend import Binning, Window, WindowValues
from speclib.fitted.kernels import ROUNDING, kernel_of
from speclib.spectra import Floats, Ints, Mask

NO_TERM = -1
"""The code of a row that a level adds nothing to."""
LIMIT = 4.0
"""Standard deviations, past which a band counts no further: a dead pixel or a splice then cannot run away."""
ROWS_AT_ONCE = 256
"""On each side of a tile, which then stays in the cache while every window is added to it."""


@dataclass(frozen=True, eq=False)
class WindowKernel:
    """A linear and a curved kernel on one window of the spectrum."""

    window: Window
    mean: Floats
    scale: Floats
    kernel: str
    gamma: float
    whitening: Floats | None = None

    def features(self, treated: WindowValues, covariates: int, limit: float = LIMIT) -> Floats:
        """Rows of about unit length."""
        values = treated[self.window] - self.mean
        length = np.sqrt(values.shape[1])
        values *= 1 / (self.scale * length)
        bands = values[:, : values.shape[1] - covariates]
        if self.whitening is not None:
            bands[:] = bands @ self.whitening
        bands.clip(-limit / length, limit / length, out=bands)
        return values

    @property
    def height(self) -> float:
        """Of the curved kernel, so that it varies between typical rows about as much as the linear one does."""
        return float((2 * self.gamma) ** -0.5)

    def curved(self, products: Floats, left: Floats, right: Floats, out: Floats) -> Floats:
        """The curved kernel at a height of 1, from the linear one and the squared lengths of the rows on each side."""
        np.multiply(products, -2, out=out)
        out += left - ROUNDING
        out += right
        return kernel_of(out.clip(0, np.inf, out=out), self.gamma, self.kernel, out)


@dataclass(frozen=True, eq=False)
class Points:
    """Rows as the kernels take them: their features in each window, and their codes as levels x rows."""

    features: list[Floats]
    lengths: Floats
    """Windows x rows, squared."""
    codes: Ints

    def __len__(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Ints | slice) -> "Points":
        return Points([values[rows] for values in self.features], self.lengths[:, rows], self.codes[:, rows])

    def rounded(self) -> "Points":
        """In single precision, in which their kernels are then worked out."""
        return Points([values.astype("f4") for values in self.features], self.lengths.astype("f4"), self.codes)

    def tiles(self) -> list[tuple[slice, "Points"]]:
        count = -(-len(self) // ROWS_AT_ONCE)
        parts = [slice(k * len(self) // count, (k + 1) * len(self) // count) for k in range(count)]
        return [(rows, self.take(rows)) for rows in parts]

    def same(self, other: "Points") -> Mask:
        """Levels x these rows x the other's."""
        return (self.codes[:, :, None] == other.codes[:, None]) & (self.codes != NO_TERM)[:, :, None]


@dataclass(frozen=True, eq=False)
class Covariance:
    binning: Binning
    kernels: tuple[WindowKernel, ...]
    weights: Floats
    """Levels x windows x (linear, curved)."""
    offsets: Floats
    """By level."""

    def points(self, values: Floats, codes: Ints, limit: float = LIMIT) -> Points:
        treated, covariates = WindowValues(self.binning, values), len(self.binning.covariates)
        features = [kernel.features(treated, covariates, limit) for kernel in self.kernels]
        return Points(features, np.array([np.vecdot(values, values) for values in features]), codes)

    def _tile(self, left: Points, right: Points) -> Floats:
        same = left.same(right)
        sums, levels = np.zeros(same.shape, left.lengths.dtype), np.flatnonzero(same.any(axis=(1, 2)))
        linear, curved, weighted = np.empty((3, len(left), len(right)), sums.dtype)
        for number, kernel in enumerate(self.kernels):
            np.matmul(left.features[number], right.features[number].T, out=linear)
            kernel.curved(linear, left.lengths[number, :, None], right.lengths[number], curved)
            for level in levels:
                of_linear, of_curved = self.weights[level, number].tolist()
                sums[level] += np.multiply(linear, of_linear, out=weighted)
                sums[level] += np.multiply(curved, of_curved * kernel.height, out=weighted)
        return (sums + self.offsets[:, None, None]) * same

    def by_level(self, left: Points, right: Points) -> Floats:
        """Levels x left rows x right rows."""
        result = np.empty((len(self.offsets), len(left), len(right)))
        for (rows, first), (columns, second) in product(left.tiles(), right.tiles()):
            result[:, rows, columns] = self._tile(first, second)
        return result

    def weighted(self, left: Points, right: Points, weights: Floats) -> Floats:
        """By left row: the sum of `by_level` times the right rows' weights (levels x rows), without forming it."""
        # A column for each value that the left rows have at each level.
        levels, codes = np.array([(k, code) for k, row in enumerate(left.codes) for code in np.unique(row)]).T
        columns = (weights[levels] * (right.codes[levels] == codes[:, None])).T
        sums = np.tile(self.offsets[levels] * columns.sum(axis=0), (len(left), 1))
        for number, kernel in enumerate(self.kernels):
            ours, theirs = left.features[number], right.features[number]
            sums += ours @ (theirs.T @ columns * self.weights[levels, number, 0])
            heights = columns * self.weights[levels, number, 1] * kernel.height
            # Spectra that differ only outside this window, as a report's do, share one row of its kernel.
            signatures = np.vecdot(ours, np.cos(np.arange(ours.shape[1])))
            _, distinct, places = np.unique(signatures, return_index=True, return_inverse=True)
            curved = []
            for rows in np.array_split(distinct, -(-len(distinct) // ROWS_AT_ONCE)):
                linear, lengths = ours[rows] @ theirs.T, left.lengths[number, rows, None]
                curved.append(kernel.curved(linear, lengths, right.lengths[number], out=linear) @ heights)
            sums += np.vstack(curved)[places]
        return np.sum(sums, axis=1, where=(codes == left.codes[levels].T) & (codes != NO_TERM))

    def among(self, points: Points) -> Floats:
        """`by_level` of rows with themselves, for half of the work."""
        result = np.empty((len(self.offsets), len(points), len(points)))
        for (rows, first), (columns, second) in combinations_with_replacement(points.tiles(), 2):
            result[:, rows, columns] = tile = self._tile(first, second)
            result[:, columns, rows] = tile.mT
        return result

    def variances(self, points: Points) -> Floats:
        """Each row's covariance with itself."""
        heights = self.weights[:, :, 1] @ [kernel.height for kernel in self.kernels] + self.offsets
        return np.sum((self.weights[:, :, 0] @ points.lengths + heights[:, None]) * (points.codes != NO_TERM), axis=0)
