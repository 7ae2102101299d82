"""Cross-validate linear models on thousands of band subsets at once, from slices of the folds' cross-products.

Subsets are rows of column numbers, padded with -1.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from speclib.numerics.pls import pls_cross_predict, pls_fit, pls_of_products
from speclib.spectra import Floats, Ints

MOST_COMPONENTS = 30
WIDEST_BATCHED = 48
"""Subsets of more bands than this are quicker one at a time."""
WIDEST_KEPT = 400
"""Up to this many columns, the folds' whole cross-products are kept and sliced."""
VALUES_AT_ONCE = 400_000


def standardised(values: Floats) -> Floats:
    """Columns with mean 0 and variance 1; a constant column becomes 0."""
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 1e-12 * np.abs(values).max(axis=0), spread, np.inf)


def padded(subsets: Sequence[Ints]) -> Ints:
    """Subsets of any size as the rows of one array."""
    rows = np.full((len(subsets), max(1, *map(len, subsets))), -1)
    for row, subset in zip(rows, subsets, strict=True):
        row[: len(subset)] = subset
    return rows


def prefixes(order: Ints) -> Ints:
    """The subsets of the first 1, 2 ... columns."""
    return np.where(np.tri(len(order), dtype=bool), order, -1)


def spaced(scores: Floats, wavelengths: Floats, spacing: float, count: int) -> Ints:
    """For each row of scores, its best `count` columns that lie at least `spacing` nm apart, best first."""
    scores, rows = scores.astype(float), np.arange(len(scores))
    chosen = np.full((len(scores), count), -1)
    for step in range(count):
        best = scores.argmax(axis=1)
        chosen[:, step] = np.where(scores[rows, best] > -np.inf, best, -1)
        scores[rows, best] = -np.inf
        if spacing:
            scores[np.abs(wavelengths - wavelengths[best, None]) < spacing] = -np.inf
    return chosen


def random_subsets(wavelengths: Floats, spacing: float, count: int, draws: int, rng: np.random.Generator) -> Ints:
    """`draws` subsets of `count` bands at least `spacing` nm apart. The first few of each are a random subset too."""
    sizes = np.diff(np.r_[0:draws:500, draws])
    return np.vstack([spaced(rng.random((size, len(wavelengths))), wavelengths, spacing, count) for size in sizes])


def about_training_means(held_out: Floats) -> tuple[Floats, Floats]:
    """Each fold's training and held-out cross-products about its training means.

    `held_out` (..., folds, columns, columns) has the plain cross-products of folds that share out all the rows, with
    a last column of ones, which the results lack.
    """
    training = held_out.sum(axis=-3, keepdims=True) - held_out
    means = training[..., -1:, :-1] / np.maximum(training[..., -1:, -1:], 1)
    shift = (held_out[..., :-1, -1:] - held_out[..., -1:, -1:] * means.mT / 2) * means
    return training[..., :-1, :-1] - training[..., :-1, -1:] * means, held_out[..., :-1, :-1] - shift - shift.mT


def least_squares_errors(training: Floats, held_out: Floats, bands: int) -> Floats:
    """Held-out squared error of least squares, from cross-products of `bands` columns and then the responses."""
    products = training[..., :bands, :bands]
    scale = sum(np.einsum("...ii", part[..., :bands, :bands]) for part in (training, held_out))
    ridge = 1e-11 * np.where(scale > 0, scale, 1)[..., None, None]
    coefficients = np.linalg.solve(products + ridge * np.eye(bands), training[..., :bands, bands:])
    return _squared_errors(coefficients.mT, held_out).sum(axis=-1) + _total(held_out, bands)


def _total(products: Floats, bands: int) -> Floats:
    return np.trace(products[..., bands:, bands:], axis1=-2, axis2=-1)


def _squared_errors(coefficients: Floats, held_out: Floats) -> Floats:
    """What coefficients (..., models * responses, bands) add to each response's held-out sum of squares."""
    bands = coefficients.shape[-1]
    covariances = held_out[..., bands:, :bands]
    covariances = np.tile(covariances, (coefficients.shape[-2] // covariances.shape[-2], 1))
    return np.vecdot(coefficients @ held_out[..., :bands, :bands] - 2 * covariances, coefficients)


class SubsetModels:
    """Models of Y (rows x responses) on subsets of X's columns. `held_out` shares out the rows among the folds.

    An error is a pooled mean squared error over the responses' variance: 1 - R² for one response.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        held_out: Sequence[Ints],
        components: int = MOST_COMPONENTS,
        widest_kept: int = WIDEST_KEPT,
    ) -> None:
        self.held_out, self._keeps_whole = held_out, X.shape[1] <= widest_kept
        self.components = max(1, min(components, len(X) - max(map(len, held_out)) - 1))
        self._centre, self._mean, self._spread = X.mean(axis=0), Y.mean(axis=0), Y.std(axis=0)
        self.X, self.Y = X - self._centre, standardised(Y)

    @cached_property
    def _blocks(self) -> list[Floats]:
        """Columns x rows a fold: the bands, the responses, zeros and ones. A last, empty fold trains on every row."""
        columns = np.vstack([self.X.T, self.Y.T, np.zeros(len(self.X)), np.ones(len(self.X))])
        return [np.ascontiguousarray(columns[:, rows]) for rows in (*self.held_out, np.empty(0, np.intp))]

    @cached_property
    def _whole(self) -> Floats:
        return np.stack(about_training_means(np.stack([block @ block.T for block in self._blocks])))

    def _products(self, subsets: Ints) -> Iterator[tuple[Floats, Floats]]:
        """Training and held-out cross-products (subsets, folds, columns, columns), a batch of subsets at a time."""
        bands, responses = self.X.shape[1], self.Y.shape[1]
        rest = np.broadcast_to(bands + np.arange(responses), (len(subsets), responses))
        columns = np.hstack([np.where(subsets < 0, bands + responses, subsets), rest])
        size = columns.shape[1] * max(len(self._blocks) * columns.shape[1] * responses, len(self.held_out[0]))
        for batch in np.array_split(columns, min(len(columns), 1 + len(columns) * size // VALUES_AT_ONCE)):
            if self._keeps_whole:
                flat = batch[:, :, None] * self._whole.shape[-1] + batch[:, None]
                training, held_out = self._whole.reshape(*self._whole.shape[:2], -1).take(flat, axis=2).swapaxes(1, 2)
                yield training, held_out
            else:
                slices = (block[np.c_[batch, np.full(len(batch), -1)]] for block in self._blocks)
                yield about_training_means(np.stack([values @ values.mT for values in slices], axis=1))

    def least_squares_errors(self, subsets: Ints) -> Floats:
        """An error a subset."""
        errors = [least_squares_errors(a[:, :-1], b[:, :-1], subsets.shape[1]) for a, b in self._products(subsets)]
        return np.concatenate(errors).sum(axis=1) / self.Y.size

    def errors(self, subsets: Ints) -> Floats:
        """Subsets x component counts: the errors of PLS."""
        if subsets.shape[1] > WIDEST_BATCHED:
            return np.stack([self._errors_alone(subset[subset >= 0]) for subset in subsets])
        return self._batched(subsets)[0]

    def best_errors(self, subsets: Sequence[Ints]) -> Floats:
        """The error of tuned PLS on each subset. They may differ in size: those of like size go in one batch."""
        errors, octaves = np.empty(len(subsets)), np.ceil(np.log2([len(s) / WIDEST_BATCHED for s in subsets]))
        for octave in np.unique(octaves):
            batch = np.flatnonzero(octaves == octave)
            errors[batch] = self.errors(padded([subsets[number] for number in batch.tolist()])).min(axis=1)
        return errors

    def best_components(self) -> int:
        """The component count that does best with all the columns."""
        return int(self.errors(np.arange(self.X.shape[1])[None]).argmin()) + 1

    def _errors_alone(self, subset: Ints) -> Floats:
        rows = np.arange(len(self.X))
        folds = [(np.delete(rows, test), test) for test in self.held_out]
        predicted = np.concatenate(pls_cross_predict(self.X[:, subset], self.Y, folds, self.components), axis=1)
        return ((predicted - self.Y[np.concatenate(self.held_out)]) ** 2).mean(axis=(1, 2))

    def _batched(self, subsets: Ints) -> tuple[Floats, Floats]:
        """The errors, and each subset's best coefficients (subsets, responses, bands) on all the rows."""
        bands = subsets.shape[1]
        errors, best = [], []
        for training, held_out in self._products(subsets):
            products, covariances = training[..., :bands, :bands], training[..., bands:, :bands]
            coefficients = pls_of_products(products, covariances, min(self.components, bands)).mT
            added = _squared_errors(coefficients.reshape(*training.shape[:2], -1, bands), held_out)
            squares = added.reshape(coefficients.shape[:-1]).sum(axis=(1, 3))
            errors.append((squares + _total(held_out, bands).sum(axis=1, keepdims=True)) / self.Y.size)
            best.append(coefficients[np.arange(len(squares)), -1, squares.argmin(axis=1)])
        return np.concatenate(errors), np.concatenate(best)

    def predict(self, subsets: Ints, X: Floats) -> Floats:
        """Subsets x new rows x responses, by PLS with the component count that did best in the folds."""
        if subsets.shape[1] > WIDEST_BATCHED:
            best: Floats = np.zeros((len(subsets), self.Y.shape[1], subsets.shape[1]))
            for number, (subset, errors) in enumerate(zip(subsets, self.errors(subsets), strict=True)):
                fitted = pls_fit(self.X[:, subset[subset >= 0]], self.Y, int(errors.argmin()) + 1)[0]
                best[number][:, subset >= 0] = fitted[-1].T
        else:
            best = self._batched(subsets)[1]
        columns = np.vstack([(X - self._centre).T, np.zeros(len(X))])
        predicted = np.stack([weights @ columns[subset] for weights, subset in zip(best, subsets, strict=True)])
        return predicted.mT * self._spread + self._mean
