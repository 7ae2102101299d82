"""The default selector: the few filters that together predict best."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from speclib.errors import InputError, unknown_name
from speclib.features import Features, wavelengths_of
from speclib.numerics.denoising import denoised
from speclib.numerics.exchange import CrossProducts, exchanged, forward
from speclib.numerics.subsets import random_subsets, standardised
from speclib.selection.base import MOST_BANDS, Selector, are_classes, inner_models
from speclib.selection.filters import WIDTH_NM, Filters, band_steps, filters_on
from speclib.spectra import Floats, Ints, Mask
from speclib.validation.folds import codes, group_folds
from speclib.validation.inputs import like, read_features

MOST_FILTERS = 100
NOISE_SHARE = 0.0025
"""The noise that is always allowed for, as a share of the spread between spectra: 0.0001 for leaf reflectance."""
HALF_WEIGHT_ROWS = 20
"""A value of `across` with this many rows has half the say of a large one."""
AS_GOOD = 1.02
"""A squared error within this factor of another is as good."""
PATIENCE = 5
"""The search for a count ends once this many more bands have brought nothing."""
FEWEST_GROUPS_TO_TEST = 5
MOST_ROWS_DENOISED = 400
"""With more rows than this, the search no longer fits their noise."""


class Regression(NamedTuple):
    """Rows that share coefficients, and the responses that all of them have."""

    rows: Ints
    responses: Ints

    def of(self, Y: Floats) -> Floats:
        return Y[np.ix_(self.rows, self.responses)]

    def only(self, rows: Ints) -> "Regression":
        return Regression(np.intersect1d(self.rows, rows), self.responses)


class AutoSelector(Selector):
    """Choose the few band-pass filters that together predict best.

    The candidates are filters `width` nm wide, every 5 nm. From several starts, one filter at a time is exchanged for
    the one that most lowers the error of least squares. That error includes what sensor noise and misplaced centres
    would add, so a set does not rest on a faint difference between neighbours. Filters do not overlap while there is
    room. With few rows, it aims at what a model of the whole spectrum predicts, so as not to fit the lab's noise.
    Several targets share one set, and a row may lack some of them (NaN).

    Bands that are `width` nm apart already, and columns that are no wavelengths, are taken as they are.

    Parameters
    ----------
    n_bands : int, optional
        How many filters. By default, the fewest that cross-validate as well as PLS on the whole spectrum.
    width : float, default 10
        Each filter's full width at half maximum, in nm. It is never less than the step between the measured bands.
    across : str, optional
        A column of the `fields` given to `fit`. One set serves all its values, each with coefficients of its own.
    noise : float, default 0
        The standard deviation of the planned sensor's noise in one band, in the spectra's own unit.
    centre_error : float, default 1
        The standard deviation of a filter's true centre about the one ordered, in nm.
    starts : int, default 12
        How many starting sets the search improves.
    cv : int, default 5
        Inner folds, which settle the count.
    random_state : int, default 0
        Seeds the starts and the folds.

    Attributes
    ----------
    wavelengths_ : ndarray
        The centres in nm, best first.
    widths_ : ndarray
        Their widths in nm.
    sensor_ : Sensor or None
        The filters as a fitted pre-treatment. None where the measured bands were taken as they are.

    Examples
    --------
    >>> data = library.load(target="nitrogen")
    >>> selector = speclib.selection.AutoSelector(n_bands=4, width=20).fit(data.X, data.y, groups=data.groups)
    >>> selector.widths_.tolist(), selector.transform(data.X).shape[1]
    ([20.0, 20.0, 20.0, 20.0], 4)
    """

    masks_gaps = True

    def __init__(
        self,
        n_bands: int | None = None,
        width: float = WIDTH_NM,
        across: str | None = None,
        noise: float = 0.0,
        centre_error: float = 1.0,
        starts: int = 12,
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.n_bands = n_bands
        self.width = width
        self.across = across
        self.noise = noise
        self.centre_error = centre_error
        self.starts = starts
        self.cv = cv
        self.random_state = random_state

    def check(self) -> None:
        super().check()
        if not 1 <= self.width <= 500:
            raise InputError(f"A filter's width must be from 1 to 500 nm, and is {self.width:g}.")
        if (self.n_bands or 0) > MOST_FILTERS:
            raise InputError(f"auto chooses at most {MOST_FILTERS} bands. For {self.n_bands}, use --select cars.")

    @property
    def spacing(self) -> float:
        """How far apart random filters must lie to be a fair rival, in nm."""
        return self.width

    def filters(self, X: Features) -> Filters | None:
        """The filters to choose from; None where X's own columns are the candidates."""
        return filters_on(tuple(X.wavelengths.tolist()), float(self.width)) if X.is_band.all() else None

    def candidates(self, X: Features) -> Features:
        filters = self.filters(X)
        return X if filters is None else filters.read(X)

    def learn(self, X: Features, Y: Floats, groups: Ints, fields: pl.DataFrame | None) -> None:
        candidates, filters = self.candidates(X), self.filters(X)
        self.selected_ = self.select(candidates, Y, groups, fields, whole=X)
        self.candidates_ = candidates.names
        if filters is None:
            self.sensor_ = None
            self.widths_ = band_steps(wavelengths_of(X.names))[self.selected_]
        else:
            self.sensor_ = filters.only(np.sort(self.selected_)).sensor().fit(X.rows(slice(1)))
            self.widths_ = np.array(filters.widths)[self.selected_]

    def select(
        self, X: Features, Y: Floats, groups: Ints, fields: pl.DataFrame | None, whole: Features | None = None
    ) -> Ints:
        """`whole` is the spectra that the candidates were read from, which the fewest bands must equal."""
        count = self.n_bands or self._fewest(X, Y, groups, self._regressions(Y, fields), X if whole is None else whole)
        return self.select_counts(X, Y, groups, fields, [count])[0]

    def select_counts(
        self, X: Features, Y: Floats, groups: Ints, fields: pl.DataFrame | None, counts: Sequence[int]
    ) -> list[Ints]:
        products = self._products(X, Y[None], self._regressions(Y, fields))
        found = [self._search(products, X, count, self.starts) for count in counts]
        return [forward(products, len(columns), among=columns)[0] for columns in found]

    def select_each(self, X: Features, responses: Floats, groups: Ints, fields: pl.DataFrame | None) -> list[Ints]:
        """Each response gets the search's first start alone: on a shuffled one, no set is truly better than another."""
        if self.n_bands is None:
            return super().select_each(X, responses, groups, fields)
        products = self._products(X, responses, self._regressions(responses[0], fields), denoise=False)
        count = min(self.n_bands, X.shape[1])
        reach = self._reach(X, count)
        return list(exchanged(products, forward(products, count, reach), reach))

    def _regressions(self, Y: Floats, fields: pl.DataFrame | None) -> list[Regression]:
        """One for each value of `across`, or more where its targets are known on different rows."""
        values: Ints = np.zeros(len(Y), np.intp)
        if self.across is not None:
            if fields is None or self.across not in fields.columns:
                raise unknown_name("field", self.across, () if fields is None else fields.columns)
            values = codes(fields[self.across].to_numpy().astype(str))
        regressions = []
        for value in range(values.max() + 1):
            known = ~np.isnan(Y.T) & (values == value)
            patterns = [rows.tobytes() for rows in known]
            for pattern in sorted(set(patterns)):
                responses = np.flatnonzero([each == pattern for each in patterns])
                regressions.append(Regression(np.flatnonzero(known[responses[0]]), responses))
        return [regression for regression in regressions if len(regression.rows)]

    def _products(
        self, X: Features, responses: Floats, regressions: Sequence[Regression], denoise: bool = True
    ) -> CrossProducts:
        """Noise, and a centre's error times the spectrum's slope, add to each band's variance."""
        nm, correlations, covariances = wavelengths_of(X.names), [], []
        sloped = len(nm) > 1 and bool((np.diff(nm) > 0).all())
        classes = are_classes(responses[0])
        denoise &= len(np.unique(np.concatenate([one.rows for one in regressions]))) <= MOST_ROWS_DENOISED
        for rows, known in regressions:
            values = X.values[rows] - X.values[rows].mean(axis=0)
            variances = values.var(axis=0)
            # Columns that are no bands may each have a unit of their own.
            added = self.noise**2 + NOISE_SHARE**2 * (np.median(variances) if sloped else variances)
            if sloped:
                added = added + self.centre_error**2 * np.gradient(values, nm, axis=1).var(axis=0)
            spread = np.sqrt(len(rows) * (variances + added + 1e-9 * variances))
            values = values / np.where(spread > 0, spread, np.inf)
            correlations.append(values.T @ values)
            np.fill_diagonal(correlations[-1], 1)
            covariances.append(np.zeros((len(responses), responses.shape[2], X.shape[1])))
            Y = _less_skewed(np.hstack(list(responses[:, rows][:, :, known])))
            if denoise:
                Y = denoised(X.values[rows], Y)
            covariances[-1][:, known] = (Y.T @ values).reshape(len(responses), len(known), -1) / np.sqrt(len(rows))
        weights = np.array([len(rows) / (len(rows) + HALF_WEIGHT_ROWS) for rows, _ in regressions])
        return CrossProducts(np.array(correlations), np.array(covariances), weights / weights.sum(), classes)

    def _reach(self, X: Features, count: int) -> int:
        """How many neighbours on each side a chosen filter overlaps, as far as `count` of them leave room."""
        nm = wavelengths_of(X.names)
        if len(nm) < 2 or not (np.diff(nm) > 0).all():
            return 0
        return max(0, min(int(np.ceil(self.width / np.median(np.diff(nm)) - 1e-6)) - 1, (len(nm) // count - 1) // 2))

    def _search(self, products: CrossProducts, X: Features, count: int, starts: int) -> Ints:
        """The best of the sets reached from forward selection and from random starts."""
        count = min(count, X.shape[1])
        reach, rng = self._reach(X, count), np.random.default_rng(self.random_state)
        random = random_subsets(np.arange(X.shape[1], dtype=float), reach + 1, count, starts, rng)
        each = products.searches(np.zeros(starts, np.intp))
        found = exchanged(each, np.vstack([forward(products, count, reach), random[1:]]), reach)
        return found[each.losses(found).argmin()]

    def _fewest(self, X: Features, Y: Floats, groups: Ints, regressions: list[Regression], whole: Features) -> int:
        """The fewest filters that, chosen afresh in each fold, equal the whole spectrum for every target.

        Where no count does, the fewest that are as good as the best count.
        """
        tested = [one for one in regressions if len(set(groups[one.rows])) >= FEWEST_GROUPS_TO_TEST]
        if not tested:
            return 1
        strata = np.zeros(len(Y), np.intp)
        for number, one in enumerate(regressions):
            strata[one.rows] = number
        folds = group_folds(groups, self.cv, self.random_state, strata)
        training = ([one.only(fold.train) for one in regressions] for fold in folds)
        products = [self._products(X, Y[None], [one for one in some if len(one.rows)]) for some in training]
        if not are_classes(Y):
            tested = [Regression(one.rows, response) for one in tested for response in one.responses[:, None]]
        targets = codes([one.responses[0] for one in tested])
        rivals = np.array([self._whole_error(whole.values[one.rows], one.of(Y), groups[one.rows]) for one in tested])
        ratios: list[float] = []
        for count in range(1, min(MOST_BANDS, X.shape[1]) + 1):
            errors = np.zeros(len(tested))
            for fold, learnt in zip(folds, products, strict=True):
                values = X.values[:, self._search(learnt, X, count, -(-self.starts // 3))]
                errors += [_held_out_share(values[one.rows], one.of(Y), np.isin(one.rows, fold.test)) for one in tested]
            logs = np.log((errors + 1e-9) / (rivals + 1e-9))
            ratios.append(float(np.exp((np.bincount(targets, logs) / np.bincount(targets)).max())))
            if ratios[-1] <= 1 or count - int(np.argmin(ratios)) > PATIENCE:
                break
        return int(np.argmax(np.array(ratios) <= max(1, AS_GOOD * min(ratios)))) + 1

    def _whole_error(self, X: Floats, Y: Floats, groups: Ints) -> float:
        models = inner_models(X, Y, groups, self.cv, self.random_state)
        return float(models.errors(np.arange(X.shape[1])[None]).min())

    @property
    def names_(self) -> tuple[str, ...]:
        return tuple(self.candidates_[column] for column in self.selected_)

    def _get_support_mask(self) -> Mask:
        """The measured bands that the filters read."""
        check_is_fitted(self)
        return super()._get_support_mask() if self.sensor_ is None else np.asarray(self.sensor_.weights_.any(axis=1))

    def transform(self, X: Any) -> Any:
        """The filters' values, in the spectra's own quantity and named by their centres."""
        check_is_fitted(self)
        if self.sensor_ is None:
            return super().transform(X)
        return like(X, self.sensor_.apply(read_features(self, X, fitting=False)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        if self.sensor_ is None:
            return super().get_feature_names_out(input_features)
        return np.array(self.candidates_, dtype=object)[np.sort(self.selected_)]


def _less_skewed(Y: Floats) -> Floats:
    """Standardised; halfway to the logarithm where that is less skewed, so that a few high values do not decide."""
    plain, logs = standardised(Y), standardised(np.log(np.where(Y > 0, Y, 1)))
    skewed = (Y > 0).all(axis=0) & (np.abs((logs**3).mean(axis=0)) < (plain**3).mean(axis=0))
    return np.where(skewed, standardised(plain + logs), plain)


def _held_out_share(X: Floats, Y: Floats, test: Mask) -> float:
    """The test rows' squared errors by least squares on the others, as a share of all the rows' variation."""
    X, Y = np.c_[X, np.ones(len(X))], standardised(Y)
    return float(((X[test] @ np.linalg.lstsq(X[~test], Y[~test])[0] - Y[test]) ** 2).sum() / Y.size)
