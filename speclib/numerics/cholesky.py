"""The inverse of a Cholesky factor, by matrix products. SciPy's routines would hold up every other thread."""

import numpy as np

from speclib.spectra import Floats

FEW_ROWS = 64


def inverse_factor(matrix: Floats) -> Floats:
    """The upper triangular F for which F F' is the inverse of a positive definite matrix."""
    if len(matrix) <= FEW_ROWS:
        return np.linalg.inv(np.linalg.cholesky(matrix).T)
    half, factor = len(matrix) // 2, np.zeros_like(matrix)
    factor[:half, :half] = first = inverse_factor(matrix[:half, :half])
    shared = first.T @ matrix[:half, half:]
    factor[half:, half:] = second = inverse_factor(matrix[half:, half:] - shared.T @ shared)
    factor[:half, half:] = -first @ shared @ second
    return factor
