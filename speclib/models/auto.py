"""The default model for a numeric trait."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_consistent_length

from speclib.fitted.process import CampaignProcess, fields_or_none
from speclib.models.base import Candidate, Training, TunedRegressor
from speclib.models.process import MANY_VALUES, fit_process
from speclib.parallel import cached_unlocked
from speclib.spectra import Floats, Ints
from speclib.validation.folds import codes
from speclib.validation.inputs import read_features


def _as_frame(fields: Any, rows: int) -> pl.DataFrame:
    if fields is not None and not isinstance(fields, pl.DataFrame):
        fields = pl.DataFrame(fields)
    check_consistent_length(np.empty(rows), fields)
    return fields_or_none(fields, rows)


def _groups_within_splits(training: Training) -> Ints:
    """Where only splits say how rows belong together: rows that are tested together and share a lab value."""
    y, fold_of = training.Y[:, 0], -1 - np.arange(len(training.Y))
    if len(np.unique(y)) <= MANY_VALUES:
        return training.groups
    for number, fold in enumerate(training.folds):
        fold_of[fold.test] = number
    return codes(codes(y) * 2 * len(y) + fold_of)


class AutoRegressor(TunedRegressor):
    """The default model: a Gaussian process on many windows and pre-treatments of the spectrum.

    It needs no settings. It learns what campaigns and cultivars share and how they differ, settles whether the trait is
    better modelled on a log scale, and gives each prediction a standard deviation. Columns named in nm are treated as
    a spectrum. With up to 600 rows it is averaged with a blend of ridge and kernel ridge models.

    Parameters
    ----------
    cv : int, splitter or list of (train, test) pairs, default 5
        The folds of `cv_rmse_`. The whole model is fitted anew in each, when that attribute is first read.
    rule : {"best", "one-se"}, default "best"
        As for every model. There is only one candidate, so it changes nothing.
    random_state : int or None, default 0
        Seeds the folds, and which rows are tuned on together.

    Attributes
    ----------
    cv_rmse_ : ndarray of shape (1,)
        The cross-validated error, in the unit of the trait.

    Examples
    --------
    >>> data = library.load("nitrogen")
    >>> model = speclib.models.AutoRegressor().fit(data.X, data.y, data.groups, fields=data.samples)
    >>> model.deviations(data.X.iloc[:3], fields=data.samples[:3]).shape
    (3, 1)
    """

    uses_fields = True
    predictor_: CampaignProcess

    def __init__(self, cv: Any = 5, rule: str = "best", random_state: Any = 0) -> None:
        self.cv = cv
        self.rule = rule
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, fields: Any = None) -> Self:
        """Fit. `groups` tie the rows of one plant, and `fields` is a table of each row's dataset, season and so on."""
        training = self._training(X, y, groups)
        if groups is None and not isinstance(self.cv, int):
            training = Training(training.X, training.Y, _groups_within_splits(training), training.folds)
        training.shared["fields"] = _as_frame(fields, len(training.Y))
        for stale in ("out_of_fold_", "cv_losses_"):
            self.__dict__.pop(stale, None)
        self._rows = training
        self.candidates_, self.best_index_, self.best_params_ = self.candidates(training), 0, {}
        self.predictor_ = self.fit_candidate(training, {})
        return self

    def candidates(self, training: Training) -> list[Candidate]:
        return [{}]

    def _fit_on(self, training: Training, rows: Ints | slice) -> CampaignProcess:
        y, groups, fields = training.Y[rows, 0], codes(training.groups[rows]), training.shared["fields"][rows]
        return fit_process(training.X.rows(rows), y, groups, fields, self.random_state)

    def fit_candidate(self, training: Training, candidate: Candidate) -> CampaignProcess:
        return self._fit_on(training, slice(None))

    def out_of_fold(self, training: Training, candidates: list[Candidate]) -> Floats:
        values, fields = training.X.values, training.shared["fields"]
        parts = [
            self._fit_on(training, fold.train).means(values[fold.test], fields[fold.test]) for fold in training.folds
        ]
        return np.vstack(parts)[None]

    @cached_unlocked
    def out_of_fold_(self) -> Floats:
        return self.out_of_fold(self._rows, self.candidates_)

    @cached_unlocked
    def cv_losses_(self) -> Floats:
        return self._choose(self._rows.Y, self._rows.folds, self.out_of_fold_)[1]

    def distribution(self, X: Any, fields: Any = None) -> tuple[Floats, Floats]:
        """`outputs` and `deviations`, for the work of one."""
        values = read_features(self, X, fitting=False).values
        return self.predictor_.distribution(values, _as_frame(fields, len(values)))

    def outputs(self, X: Any, fields: Any = None) -> Floats:
        values = read_features(self, X, fitting=False).values
        return self.predictor_.means(values, _as_frame(fields, len(values)))

    def predict(self, X: Any, fields: Any = None) -> Floats:
        """The trait. Of several campaigns, a row that names none is taken to be of a new one."""
        return self.outputs(X, fields)[:, 0]

    def deviations(self, X: Any, fields: Any = None) -> Floats:
        """Rows x 1: the standard deviation that the model itself expects of each error, in the unit of the trait."""
        return self.distribution(X, fields)[1]

    def slim(self) -> Self:
        self.__dict__.pop("_rows", None)
        return super().slim()

    @property
    def needed_columns_(self) -> tuple[str, ...]:
        """The features that it reads: of a full-range spectrum, not the noisy ends."""
        return tuple(self.columns_[column] for column in self.predictor_.binning.columns)
