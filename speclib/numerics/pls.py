"""Partial least squares for many folds and every component count at once.

X is centred on each fold's training rows and not scaled. Several responses are scaled to unit variance. The results
equal NIPALS; the routes are those of Rännar et al. 1994 (rows x rows) and Dayal and MacGregor 1997 (bands x bands).
Components past the data's rank add nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from speclib.spectra import Floats, Ints

Folds = Sequence[tuple[Ints, Ints]]
Path = tuple[Floats, Floats]
"""Coefficients (components, bands, responses) and intercepts (components, responses)."""
Operator = Callable[[Floats], tuple[Floats, Floats]]
"""Residuals (folds, responses, rows) to the next scores (folds, rows), and the length below which they are noise."""

FOLDS_AT_ONCE = 64
PRODUCTS_AT_ONCE, FEWEST_AT_ONCE = 2**24, 10
"""Each fold of the bands x bands route holds a matrix of products, so fewer of them go together."""
ROWS_AT_ONCE = 1024
SQUARING_IS_SAFE_TO = 40
"""A cross-product squares the condition number, which shows beyond about this many components."""


def pls_fit(X: Floats, Y: Floats, components: int) -> Path:
    """The models with 1, 2 ... components."""
    n, p = X.shape
    centre = X.mean(axis=0)
    # Coefficients are the predictions for unit vectors, so they ride along as p rows that train nothing.
    mask = np.r_[np.ones(n), np.zeros(p)][None]
    padded = np.vstack([Y, np.zeros((p, Y.shape[1]))])
    scores, loadings, _ = _advance(_direct(X - centre, with_weights=True), padded, mask, components)
    coefficients = np.cumsum(scores[0, :, n:, None] * loadings[0, :, None], axis=0)
    return coefficients, Y.mean(axis=0) - centre @ coefficients


def pls_resampled(X: Floats, y: Floats, counts: Floats, components: int) -> tuple[Floats, Floats]:
    """What each component adds to the coefficients (resamples, components, bands), and to the explained sum of squares.

    `counts` (resamples, rows) says how often each row is drawn.
    """
    n, p = X.shape
    # As in `pls_fit`, with a row of zeros too, whose prediction is the resample's own intercept.
    operator = _direct(np.vstack([X - X.mean(axis=0), np.zeros(p)]), with_weights=True)
    masks = np.pad(counts.astype(float), ((0, 0), (0, 1 + p)))
    scores, loadings, _ = _advance(operator, np.pad(y, (0, 1 + p))[:, None], masks, components)
    return (scores[..., n + 1 :] - scores[..., n, None]) * loadings, loadings[..., 0] ** 2


def vip_of(rotations: Floats, explained: Floats) -> Floats:
    """VIP scores, from each component's rotation (components x bands) and the sum of squares that it explains."""
    weights = np.linalg.qr(rotations.T)[0]
    return np.sqrt(len(weights) * weights**2 @ explained / max(explained.sum(), 1e-300))


def pls_cross_predict(X: Floats, Y: Floats, folds: Folds, components: int) -> list[Floats]:
    """For each (train, test) fold, predictions (components, test rows, responses)."""
    return pls_cross_validate(X, Y, folds, components)[0]


def pls_cross_validate(X: Floats, Y: Floats, folds: Folds, components: int) -> tuple[list[Floats], Path | None]:
    """`pls_cross_predict` by the cheapest route, and `pls_fit` on all the rows where that route gives it for free."""
    n, p = X.shape
    masks = np.array([np.bincount(train, minlength=n) for train, _ in folds], dtype=float)
    steps = len(folds) * components
    # Rough floating-point operations; products with a few vectors run at a fraction of a full product's speed.
    shared = 8 * steps * components * n
    costs = {"direct": shared + 8 * steps * (Y.shape[1] + 1) * n * p}
    if components <= SQUARING_IS_SAFE_TO:
        costs["rows"] = shared + n * n * (p + 4 * steps * Y.shape[1])
        costs["bands"] = p * p * (max(n, len(folds) * n - masks.sum()) + 16 * steps) if masks.max() == 1 else np.inf
    route = min(costs, key=costs.__getitem__)
    operator = None if route == "bands" else (_gram if route == "rows" else _direct)(X - X.mean(axis=0))
    predictions, whole = [], None
    step = min(FOLDS_AT_ONCE, max(FEWEST_AT_ONCE, PRODUCTS_AT_ONCE // p**2)) if operator is None else FOLDS_AT_ONCE
    for start in range(0, len(folds), step):
        tests, batch = [test for _, test in folds[start : start + step]], masks[start : start + step]
        if operator is None:
            found, whole = _by_cross_products(X, Y, batch, tests, components)
            predictions += found
            continue
        scores, loadings, means = _advance(operator, Y, batch, components)
        sizes = [len(test) for test in tests]
        fold = np.repeat(np.arange(len(tests)), sizes)
        terms = scores[fold, :, np.concatenate(tests), None] * loadings[fold]
        predictions += np.split(np.cumsum(terms.swapaxes(0, 1), axis=0) + means[fold], np.cumsum(sizes)[:-1], axis=1)
    return predictions, whole


def _dominant(products: Floats) -> Floats:
    """The leading eigenvectors (folds, 1, responses) of symmetric matrices."""
    return np.linalg.eigh(products)[1][..., None, :, -1]


def _gram(X: Floats) -> Operator:
    gram = X @ X.T
    noise = 1e-14 * np.trace(gram)

    def operator(residuals: Floats) -> tuple[Floats, Floats]:
        scores = (residuals.reshape(-1, len(X)) @ gram).reshape(residuals.shape)
        if residuals.shape[1] > 1:
            scores = _dominant(scores @ residuals.mT) @ scores
        return scores[:, 0], noise * np.sqrt(np.vecdot(residuals, residuals).sum(axis=1))

    return operator


def _direct(X: Floats, with_weights: bool = False) -> Operator:
    noise = 1e-11 * np.linalg.norm(X)

    def operator(residuals: Floats) -> tuple[Floats, Floats]:
        folds, responses, _ = residuals.shape
        weights = (residuals.reshape(folds * responses, -1)[:, : len(X)] @ X).reshape(folds, responses, -1)
        weights = (_dominant(weights @ weights.mT) @ weights if responses > 1 else weights)[:, 0]
        scores = weights @ X.T
        return np.hstack([scores, weights]) if with_weights else scores, noise * np.linalg.norm(weights, axis=1)

    return operator


def _responses(Y: Floats, masks: Floats) -> tuple[Floats, Floats, Floats]:
    """Each fold's standardised responses (folds, responses, rows), zero off its training rows; means; scales."""
    counts = masks.sum(axis=1, keepdims=True)
    means = masks @ Y / counts
    deviations = Y.T - means[:, :, None]
    scales = np.sqrt((deviations**2 * masks[:, None]).sum(axis=2) / counts)
    scales[scales == 0] = 1
    return deviations * masks[:, None] / scales[:, :, None], means, scales


def _advance(operator: Operator, Y: Floats, masks: Floats, components: int) -> tuple[Floats, Floats, Floats]:
    """Scores (folds, components, rows), orthonormal on training rows; response loadings; response means.

    A mask counts how often each row trains, so a bootstrap sample is a fold like any other.
    """
    residuals, means, scales = _responses(Y, masks)
    scores = np.empty((len(masks), components + 1, len(Y)))
    scores[:, 0] = masks.sum(axis=1, keepdims=True) ** -0.5  # To be orthogonal to a constant is to be centred.
    loadings = np.empty((len(masks), components, Y.shape[1]))
    for a in range(components):
        score, noise = operator(residuals)
        # One pass of Gram-Schmidt loses orthogonality on smooth spectra. With one response a new score leans only on
        # the last, so the first pass needs no other.
        for earlier in (scores[:, a * (Y.shape[1] == 1) : a + 1], scores[:, : a + 1]):
            score -= np.einsum("fa,fan->fn", np.matvec(earlier, score * masks), earlier)
        trained = score * masks
        length = np.sqrt(np.vecdot(trained, score))
        scale = 1 / np.where(length > noise, length, np.inf)[:, None]
        np.multiply(score, scale, out=scores[:, a + 1])
        loadings[:, a] = np.matvec(residuals, score) * scale
        residuals -= (loadings[:, a] * scale)[:, :, None] * trained[:, None]
    return scores[:, 1:], loadings * scales[:, None], means


def pls_of_products(products: Floats, covariances: Floats, components: int) -> Floats:
    """Coefficients (..., components, bands, responses) from X'X (..., bands, bands) and Y'X (..., responses, bands)."""
    *batch, responses, p = covariances.shape
    covariances, floor = covariances.copy(), 1e-14 * np.trace(products, axis1=-2, axis2=-1)
    rotations, x_loadings = np.empty((2, *batch, components, p))
    y_loadings = np.empty((*batch, components, responses))
    for a in range(components):
        weight = (_dominant(covariances @ covariances.mT) @ covariances if responses > 1 else covariances)[..., 0, :]
        rotation = weight
        for _ in range(2):
            rotation = rotation - np.vecmat(np.matvec(x_loadings[..., :a, :], rotation), rotations[..., :a, :])
        loading = np.matvec(products, rotation)
        squares = np.vecdot(rotation, loading)
        noise = floor * np.maximum(np.vecdot(weight, weight), np.vecdot(rotation, rotation))
        scale = 1 / np.sqrt(np.where(squares > noise, squares, np.inf))[..., None]
        rotations[..., a, :], x_loadings[..., a, :] = rotation * scale, loading * scale
        y_loadings[..., a, :] = np.matvec(covariances, rotations[..., a, :])
        covariances -= y_loadings[..., a, :, None] * x_loadings[..., a, None, :]
    return np.cumsum(rotations[..., None] * y_loadings[..., None, :], axis=-3)


def _by_cross_products(
    X: Floats, Y: Floats, masks: Floats, tests: list[Ints], components: int
) -> tuple[list[Floats], Path]:
    """For many rows: a fold's X'X is the total minus that of the rows which it leaves out. A last fold has them all."""
    n, p = X.shape
    centre, partition = np.ones(n) @ X / n, (masks.sum(axis=0) == len(masks) - 1).all()
    masks = np.vstack([masks, np.ones(n)])
    residuals, means, scales = _responses(Y, masks)
    products, sums = np.zeros((len(masks), p, p)), np.zeros((len(masks), p))
    for f, mask in enumerate(masks):
        # Blocks stay in the processor's cache. Where the folds do not add up to the total, the last one works it out.
        rows = np.arange(n) if f == len(tests) and not partition else np.flatnonzero(mask == 0)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            block = X[rows[start : start + ROWS_AT_ONCE]]
            block -= centre
            products[f] += block.T @ block
            sums[f] += np.ones(len(block)) @ block
    total = products.sum(axis=0) if partition else products[-1].copy()
    products[-1], sums[-1] = 0, 0
    shifts = -sums / masks.sum(axis=1, keepdims=True)
    for left_out, own_sums, shift in zip(products, sums, shifts, strict=True):
        np.subtract(total, left_out, out=left_out)
        left_out += np.outer(own_sums, shift)
    flat = residuals.reshape(-1, n)
    covariances = (flat @ X - flat.sum(axis=1, keepdims=True) * centre).reshape(len(masks), -1, p)
    coefficients = pls_of_products(products, covariances, components) * scales[:, None, None]
    intercepts = means[:, None] - np.vecmat((centre + shifts)[:, None], coefficients)
    predictions = [
        np.tensordot(X[test], coefficients[f], axes=(1, 1)).swapaxes(0, 1) + intercepts[f, :, None]
        for f, test in enumerate(tests)
    ]
    return predictions, (coefficients[-1], intercepts[-1])
