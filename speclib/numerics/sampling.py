"""Which values to measure so that the others are best known, given how they vary together."""

from collections.abc import Sequence

import numpy as np

from speclib.numerics.cholesky import inverse_factor
from speclib.spectra import Floats, Ints, Mask


def _learn(covariance: Floats, rows: Ints) -> None:
    """Condition on these rows' values, in place."""
    shared = covariance[:, rows] @ inverse_factor(covariance[np.ix_(rows, rows)] + 1e-300 * np.eye(len(rows)))
    covariance -= shared @ shared.T


def most_informative(
    covariances: Sequence[Floats], weights: Sequence[Floats], samples: Ints, known: Mask, count: int
) -> tuple[Ints, Floats]:
    """Take, one at a time, the row whose value most lowers the weighted variance of the other rows.

    There is a covariance matrix and a weight a row for each target; targets count alike. Rows with one number in
    `samples` are measured together, and those `known` have been. Returns the rows, and for 0, 1, 2 ... of them the
    mean weighted variance of what is left, by target. It ends early rather than leave nothing.
    """
    covariances, left = [covariance.copy() for covariance in covariances], ~known
    chosen: list[int] = []

    def remaining() -> Floats:
        return np.array([np.mean((w * np.diag(c))[left]) for c, w in zip(covariances, weights, strict=True)])

    def measure(rows: Ints) -> None:
        for covariance in covariances:
            _learn(covariance, rows)

    measure(np.flatnonzero(known))
    variances = [remaining()]
    while len(chosen) < count and left.any():
        gains = np.zeros(len(left))
        for covariance, weight, first in zip(covariances, weights, variances[0], strict=True):
            own = np.maximum(np.diag(covariance), 1e-300)
            # A row's own variance is left out, or oddities that teach nothing of the others would be taken first.
            gains += (covariance**2 @ (weight * left) / own - weight * own) / max(first, 1e-300)
        chosen.append(int(np.argmax(np.where(left, gains, -np.inf))))
        same = samples == samples[chosen[-1]]
        measure(np.flatnonzero(same & left))
        left = left & ~same
        if left.any():
            variances.append(remaining())
    return np.array(chosen, int), np.array(variances)
