"""Many sets of bands, each with its own tuned PLS, scored on the same held-out rows."""

from collections.abc import Sequence

import numpy as np

from speclib.numerics.subsets import SubsetModels, random_subsets
from speclib.spectra import Floats, Ints
from speclib.validation.folds import Split
from speclib.validation.metrics import kappa, row_losses

WIDEST_KEPT = 150
"""Far fewer sets are scored here than in a search, too few to repay the cross-products of more bands than this."""
MOST_VALUES_KEPT = 1_000_000
"""A fold's models hold two copies of its rows, so those of a larger table are made anew when needed."""


def scores_of(observed: Floats, predicted: Floats) -> Floats:
    """R², or kappa where there is a column a class, of predictions (..., rows, outputs)."""
    if observed.shape[1] == 1:
        return 1 - ((predicted - observed) ** 2).mean(axis=(-2, -1)) / observed.var()
    guessed = predicted.argmax(axis=-1)[..., None] == np.arange(observed.shape[1])
    return kappa((guessed * observed).sum(axis=(-2, -1)), guessed.sum(axis=-2), observed.sum(axis=0))


def errors_of(observed: Floats, predicted: Floats) -> Floats:
    """RMSE, or the share of rows put in the wrong class, of predictions (..., rows, outputs)."""
    return row_losses(observed, predicted).mean(axis=-1) ** (0.5 if observed.shape[1] == 1 else 1)


class HeldOut:
    """Outer folds, each with inner ones that share out its training rows. Predictions run over the outer test rows.

    X is rows x bands, or a list of one such table a fold where a pre-treatment learns from the training rows.
    Every set is joined by the columns of `covariates`.
    """

    def __init__(
        self, X: Floats | list[Floats], Y: Floats, splits: Sequence[Split], seed: int, covariates: Floats | None = None
    ) -> None:
        tables, self._always = X if isinstance(X, list) else [X], np.empty(0, np.intp)
        if covariates is not None:
            self._always = tables[0].shape[1] + np.arange(covariates.shape[1])
            tables = [np.hstack([table, covariates]) for table in tables]
        self.tables = tables if isinstance(X, list) else tables * len(splits)
        self.Y, self.splits, self.seed = Y, splits, seed
        self.folds = [split.outer for split in splits]
        self.rows = np.concatenate([fold.test for fold in self.folds])
        self.observed = Y[self.rows]
        self._kept: dict[int, SubsetModels] = {}

    def _models(self, fold: int) -> SubsetModels:
        X, train = self.tables[fold], self.folds[fold].train
        if fold in self._kept:
            return self._kept[fold]
        tests = [inner.test for inner in self.splits[fold].inner_positions()]
        models = SubsetModels(X[train], self.Y[train], tests, widest_kept=WIDEST_KEPT)
        if X.size <= MOST_VALUES_KEPT:
            self._kept[fold] = models
        return models

    def predict(self, subsets: Sequence[Ints]) -> Floats:
        """Sets x rows x outputs, from each fold's own version of the sets (sets x column numbers, -1 for none)."""
        subsets = [np.hstack([sets, np.tile(self._always, (len(sets), 1))]) for sets in subsets]
        parts = enumerate(zip(subsets, self.tables, self.folds, strict=True))
        return np.concatenate([self._models(k).predict(sets, X[fold.test]) for k, (sets, X, fold) in parts], axis=1)

    def predict_one(self, subset: Sequence[Ints]) -> Floats:
        """Rows x outputs, from one set of columns a fold."""
        return self.predict([columns[None] for columns in subset])[0]

    def scores(self, subsets: Sequence[Ints]) -> Floats:
        """A score a set, with few enough predictions in memory at once."""
        count, step = len(subsets[0]), max(1, 4_000_000 // self.observed.size)
        batches = ([sets[start : start + step] for sets in subsets] for start in range(0, count, step))
        return np.concatenate([scores_of(self.observed, self.predict(batch)) for batch in batches])

    def random_subsets(
        self, wavelengths: Floats, pool: Ints, spacing: float, counts: Sequence[int], draws: int
    ) -> list[Ints]:
        """The same random sets of the pool's columns for every fold, each cut to that fold's count."""
        rng, most = np.random.default_rng(self.seed), max(counts)
        sets = np.r_[pool, -1][random_subsets(wavelengths[pool], spacing, most, draws, rng)]
        return [np.where(np.arange(most) < count, sets, -1) for count in counts]
