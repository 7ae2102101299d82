"""The weights of a sum of kernels that make the observed values most likely, by MacKay's fixed-point updates.

Each weight is multiplied by the ratio of what its kernel explains to what it was expected to. The likelihood is summed
over blocks of rows, so the work grows with the rows and not with their cube.
"""

from dataclasses import dataclass

import numpy as np

from speclib.numerics.cholesky import inverse_factor
from speclib.spectra import Floats, Ints, Mask

STEPS = 12
"""Short of convergence on purpose: with a hundred weights and few rows, the last steps fit noise."""
LARGEST_STEP = 10.0
LEVEL_SHARE = 0.3
"""Of the shared weights: where a level's own start, and stay if the rows have only one value of it."""
SHARED_OFFSET, LEVEL_OFFSET, GROUP_VARIANCE, NOISE, LEAST_NOISE = 10.0, 0.2, 0.02, 0.05, 1e-6
NOISE_POOLING = 2.0
"""A campaign's noise is drawn toward the others' with the weight of this many rows."""
PAIRS_AT_ONCE = 1024
ROUNDINGS_IN_NOISE = 1000
"""The noise must be this many times what rounding takes from a covariance."""


class TooCoarseError(ArithmeticError):
    """The values have so little noise that their kernels need double precision."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every pair of some rows, once. The pairs of a tile have the same levels in common, and so share their weights."""

    cells: Ints
    """Tiles x pairs: where each lies in the flat rows x rows matrix."""
    counts: Floats
    """How often each stands in that matrix: 0 for one that only fills up its tile."""
    same: Mask
    """Tiles x levels."""
    places: Ints
    """Rows x rows: where each cell's pair lies in the flat tiles."""

    @classmethod
    def of(cls, same: Mask) -> "Pairs":
        """From levels x rows x rows: whether two rows have that level in common."""
        levels, rows, _ = same.shape
        kinds, lower = np.tensordot(2 ** np.arange(levels), same, axes=1), np.tri(rows, dtype=bool)
        size = min(PAIRS_AT_ONCE, rows * (rows + 1) // 2)
        runs = [np.flatnonzero(lower & (kinds == kind)) for kind in range(2**levels)]
        cells = np.concatenate([np.r_[run, np.full(-len(run) % size, -1)] for run in runs])
        real = np.flatnonzero(cells >= 0)
        first, second = np.divmod(cells[real], rows)
        counts, places = np.zeros(len(cells)), np.empty((rows, rows), int)
        counts[real], places[first, second], places[second, first] = 2 - (first == second), real, real
        tiles = cells.clip(0).reshape(-1, size)
        return cls(tiles, counts.reshape(-1, size), same.reshape(levels, -1)[:, tiles[:, 0]].T, places)


@dataclass(frozen=True, eq=False)
class KernelBlock:
    """Some rows, with every kernel among them."""

    pairs: Pairs
    kernels: Floats
    """Tiles x kernels x pairs, in single or double precision."""
    same_group: Mask
    """Rows x rows."""
    campaigns: Ints
    responses: Floats
    """Rows x scales, standardised."""

    def covariance(self, weights: Floats, offsets: Floats) -> Floats:
        """Rows x rows, from weights as levels x kernels and an offset for each level."""
        by_tile = (self.pairs.same @ weights).astype(self.kernels.dtype)
        return (np.vecmat(by_tile, self.kernels) + (self.pairs.same @ offsets)[:, None]).take(self.pairs.places)

    def by_level(self, weights: Floats, offsets: Floats) -> Floats:
        """Levels x rows x rows: each level's part of the covariance."""
        return np.array([self.covariance(weights * only[:, None], offsets * only) for only in np.eye(len(offsets))])


@dataclass(frozen=True, eq=False)
class KernelWeights:
    weights: Floats
    """Levels x kernels."""
    offsets: Floats
    group: float
    """The variance that the rows of a group share."""
    noise: Floats
    """By campaign."""
    scale: int
    """The likeliest column of the responses."""
    importance: Floats
    """By kernel: about how many parameters it stands for."""


def _step(weights: Floats, terms: Floats, usual: Floats | float = 0, trust: float = 0) -> Floats:
    """With `trust`, as if that many more observations had shown the `usual` weight."""
    explained, expected = terms
    ratio = (weights * explained + trust * usual / weights) / np.maximum(weights * expected + trust, 1e-300)
    return weights * np.clip(ratio, 1 / LARGEST_STEP, LARGEST_STEP)


def likeliest_weights(blocks: list[KernelBlock], campaigns: int, log_slopes: Floats) -> KernelWeights:
    """`log_slopes` has, for each scale of the response, the mean log of the trait's units to one of that scale."""
    levels, count = blocks[0].pairs.same.shape[1], blocks[0].kernels.shape[1]
    shares = np.r_[1, np.full(levels - 1, LEVEL_SHARE)][:, None]
    weights, offsets = shares * np.full(count, 1 / count), np.r_[SHARED_OFFSET, np.full(levels - 1, LEVEL_OFFSET)]
    grouped = any(block.same_group.sum() > len(block.same_group) for block in blocks)
    noise = np.full(campaigns, NOISE)
    group, scale = np.array(GROUP_VARIANCE if grouped else 0.0), len(log_slopes) // 2
    seen = np.any([block.pairs.same.any(axis=0) for block in blocks], axis=0)
    for _ in range(STEPS):
        # Each holds what was explained, then what was expected.
        of_weights, of_offsets = np.zeros((2, levels, count)), np.zeros((2, levels))
        of_group, of_noise, misfit = np.zeros(2), np.zeros((2, campaigns)), np.zeros(len(log_slopes))
        for block in blocks:
            pairs, matrix = block.pairs, block.covariance(weights, offsets)
            rounding = np.finfo(block.kernels.dtype).eps * (matrix.diagonal().mean() - offsets[0])
            if block.kernels.dtype == np.float32 and noise.min() < ROUNDINGS_IN_NOISE * rounding:
                raise TooCoarseError
            matrix[block.same_group] += group
            matrix[np.diag_indices_from(matrix)] += noise[block.campaigns]
            factor = inverse_factor(matrix)
            inverse = factor @ factor.T
            solved = inverse @ block.responses
            misfit += np.vecdot(solved.T, block.responses.T)
            both = np.outer(solved[:, scale], solved[:, scale]), inverse
            terms = np.stack([term.take(pairs.cells) * pairs.counts for term in both], axis=1)
            # A tile is still in the cache for its second term, and reading the kernels is most of the work.
            by_tile = np.matvec(block.kernels[:, None], terms.astype(block.kernels.dtype))
            of_weights += pairs.same.T @ by_tile.swapaxes(0, 1)
            of_offsets += terms.sum(axis=2).T @ pairs.same
            of_group += [term[block.same_group].sum() for term in both]
            of_noise += [np.bincount(block.campaigns, term.diagonal(), campaigns) for term in both]
        scale = int(np.argmin(np.log(np.maximum(misfit, 1e-300)) / 2 + log_slopes))
        weights = np.where(seen[:, None], _step(weights, of_weights), 0)
        weights[~seen] = LEVEL_SHARE * weights[0]
        offsets[1:] = _step(offsets, of_offsets, LEVEL_OFFSET, 1)[1:]
        group = _step(group, of_group) if grouped else group
        usual = np.exp(np.log(noise[of_noise[1] > 0]).mean())
        noise = np.maximum(_step(noise, of_noise, usual, NOISE_POOLING if campaigns > 1 else 0), LEAST_NOISE)
    return KernelWeights(weights, offsets, float(group), noise, scale, (weights * of_weights[1]).sum(axis=0))
