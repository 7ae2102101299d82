"""PLS cross-validation against the fastest of ikpls's paths, both on one thread."""

from contextlib import redirect_stdout
from functools import partial
from io import StringIO

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastPLS
from ikpls.numpy import PLS
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, seconds
from benchmarks.tasks import load
from speclib.models import PLSCV
from speclib.validation.folds import Fold, Split, group_folds
from tests.simulate import smooth_spectra

COMPONENTS, REPEATS = 20, 10
PEER = "ikpls's fastest path"
UNSCALED = {"scale_X": False, "scale_Y": False}


def squared_errors(observed, predicted):
    return ((predicted - observed) ** 2).sum(axis=(1, 2))


def peer_errors(kind, algorithm, X, y, folds):
    """Pooled squared error by component count."""
    labels = np.empty(len(y), int)
    for number, fold in enumerate(folds):
        labels[fold.test] = number
    with redirect_stdout(StringIO()):
        model = kind(algorithm=algorithm, **UNSCALED)
        errors = model.cross_validate(X, y[:, None], COMPONENTS, labels, squared_errors, n_jobs=1, verbose=0)
    return sum(errors.values())


def peer_nested(kind, algorithm, X, y, splits):
    predictions = []
    for split in splits:
        train, test = split.outer
        best = int(np.argmin(peer_errors(kind, algorithm, X[train], y[train], split.inner_positions()))) + 1
        model = PLS(algorithm=algorithm, **UNSCALED)
        model.fit(X[train], y[train], best)
        predictions.append(model.predict(X[test], n_components=best))
    return np.vstack(predictions)


def fastest(work, bands):
    # The second algorithm forms bands x bands products, which is hopeless for wide data.
    paths = [(kind, algorithm) for kind in (PLS, FastPLS) for algorithm in ((1, 2) if bands < 500 else (1,))]
    return min(seconds(partial(work, *path), REPEATS) for path in paths)


def nested(X, y):
    rows = np.arange(len(y))
    splits = [
        Split(outer, [Fold(outer.train[a], outer.train[b]) for a, b in group_folds(outer.train)])
        for outer in group_folds(rows)
    ]
    ours = partial(PLSCV(COMPONENTS).nested, X, y, rows, splits)
    peer = partial(peer_nested, X=X.values, y=y, splits=splits)
    np.testing.assert_allclose(np.vstack([t.predictions for t in ours()]), peer(PLS, 1), atol=1e-6 * y.std())
    name = f"Nested 5 x 5 PLS, {len(y)} x {X.shape[1]:,} (a call)"
    return Comparison(name, seconds(ours, REPEATS), PEER, fastest(peer, X.shape[1]), cores=1, at_least=8)


def measure():
    with threadpool_limits(1):
        yield nested(*load("crops N"))
        X, depths = smooth_spectra(10_000, 281)
        y, folds = depths[:, 0], group_folds(np.arange(10_000))
        peer = fastest(partial(peer_errors, X=X.values, y=y, folds=folds), 281)
        ours = seconds(lambda: PLSCV(COMPONENTS, cv=folds).fit(X, y), REPEATS)
        yield Comparison("5-fold PLS, 10,000 x 281 (a call)", ours, PEER, peer, cores=1, at_least=1.5)
