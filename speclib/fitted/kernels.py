"""Kernel expansions as plain arrays: what support-vector machines and Gaussian processes predict with."""

import math
from dataclasses import dataclass

import numpy as np

from speclib.spectra import Floats

KERNELS = ("rbf", "matern", "exponential")
ENTRIES_AT_ONCE = 2**20
ROUNDING = 1e-12
"""Taken off squared distances, so that a training row lies at 0 from itself: a root magnifies what rounding leaves."""


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    """Rows x centres, as a mean over the features, so that one `gamma` suits any count of them."""
    squares = rows @ centres.T
    squares *= -2
    squares += np.vecdot(rows, rows)[:, None] - ROUNDING * rows.shape[1]
    squares += np.vecdot(centres, centres)
    squares /= rows.shape[1]
    return squares.clip(0, np.inf, out=squares)


def kernel_of(squares: Floats, gamma: float, kernel: str = "rbf", out: Floats | None = None) -> Floats:
    """The Gaussian, Matérn 3/2 or exponential kernel of one length scale, from `squared_distances`."""
    if kernel == "rbf":
        return np.exp(-gamma * squares, out=out)
    if kernel == "exponential":
        distances = np.sqrt(squares, out=out)
        distances *= -math.sqrt(2 * gamma)
        return np.exp(distances, out=distances)
    distances = np.sqrt(6 * gamma * squares)
    return np.multiply(1 + distances, np.exp(-distances), out=out)


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """A weighted sum of kernels round some rows. Weights are centres x outputs."""

    centres: Floats
    weights: Floats
    intercept: Floats
    gamma: float
    kernel: str = "rbf"

    def predict(self, values: Floats) -> Floats:
        outputs = np.empty((len(values), self.weights.shape[1]))
        step = ENTRIES_AT_ONCE // max(len(self.centres), 1)
        for start in range(0, len(values), step):
            squares = squared_distances(values[start : start + step], self.centres)
            outputs[start : start + step] = kernel_of(squares, self.gamma, self.kernel) @ self.weights
        return outputs + self.intercept
