"""Variable importance in projection (Wold, Sjöström and Eriksson 2001, doi:10.1016/S0169-7439(01)00155-1)."""

from typing import Any

import numpy as np
import polars as pl

from speclib.features import Features, wavelengths_of
from speclib.numerics.pls import pls_fit, vip_of
from speclib.numerics.subsets import spaced
from speclib.selection.base import Selector, inner_models
from speclib.spectra import Floats, Ints


def vip_scores(X: Floats, Y: Floats, components: int) -> Floats:
    """A score a column of centred X; their squares average 1."""
    steps = np.diff(pls_fit(X, Y, components)[0], axis=0, prepend=0)
    explained = ((X @ steps) ** 2).sum(axis=(1, 2))
    # A component's step in the coefficients points along its rotation, and the weights are those made orthonormal.
    rotations = steps[np.arange(components), :, np.abs(steps).sum(axis=1).argmax(axis=1)]
    return vip_of(rotations, explained)


class VIP(Selector):
    """Keep the bands that weigh most in a tuned PLS model (Wold and others, 2001).

    Parameters
    ----------
    n_bands : int, optional
        How many bands to keep. By default, all that score above 1.
    spacing : float, default 10
        The least distance between `n_bands` bands in nm, since neighbours score alike.
    max_components : int, default 20
        The most PLS components to try.
    cv : int, default 5
        Inner folds, which keep groups whole.
    random_state : int, default 0
        Seeds the folds, and whatever else is drawn.

    Attributes
    ----------
    wavelengths_ : ndarray
        The chosen bands in nm, best first.
    scores_ : ndarray
        Every band's variable importance in projection.

    Examples
    --------
    >>> data = library.load(target="nitrogen")
    >>> selector = speclib.selection.VIP(n_bands=4).fit(data.X, data.y, groups=data.groups)
    >>> len(selector.wavelengths_)
    4
    """

    def __init__(
        self,
        n_bands: int | None = None,
        spacing: float = 10.0,
        max_components: int = 20,
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.n_bands = n_bands
        self.spacing = spacing
        self.max_components = max_components
        self.cv = cv
        self.random_state = random_state

    def select(self, X: Features, Y: Floats, groups: Ints, fields: pl.DataFrame | None) -> Ints:
        models = inner_models(X.values, Y, groups, self.cv, self.random_state, self.max_components)
        self.scores_ = vip_scores(models.X, models.Y, models.best_components())
        if self.n_bands is None:
            return np.argsort(-self.scores_, kind="stable")[: max(1, int(np.sum(self.scores_ > 1)))]
        chosen = spaced(self.scores_[None], wavelengths_of(X.names), self.spacing, self.n_bands)[0]
        return chosen[chosen >= 0]
