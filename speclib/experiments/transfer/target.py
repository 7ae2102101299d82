"""Every source against one target's own bands and against chance, on the same held-out folds of that target."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from sklearn.base import clone

from speclib.experiments.design import cells_of
from speclib.experiments.held_out import HeldOut, errors_of, scores_of
from speclib.experiments.outcome import peer_fields, plain_baselines
from speclib.experiments.transfer.band_sets import POPULATION, BandSet
from speclib.experiments.transfer.learners import PLS, Learner, Rows
from speclib.experiments.transfer.sources import Comparison, Route, SourceFit, SourceRows
from speclib.experiments.transfer.verdicts import Pair, Score
from speclib.features import Features
from speclib.fitted.covariates import Covariates
from speclib.numerics.subsets import padded
from speclib.parallel import cached_unlocked
from speclib.preprocessing.sensors import SENSORS
from speclib.selection.auto import MOST_FILTERS
from speclib.spectra import Floats, Ints
from speclib.validation.folds import Fold, Split, group_folds
from speclib.validation.intervals import GroupBootstrap
from speclib.validation.metrics import row_losses

LEVEL = 0.9
INNER_FOLDS = 5
ERROR_RATE_FLOOR = 0.05
"""Added to both error rates of a ratio, since the target's own bands may make no mistake."""
CAMERAS = [name for name in SENSORS if not name.startswith("sentinel")]


def _with_inner_folds(outer: Fold, groups: Ints, seed: int) -> Split:
    inner = group_folds(groups[outer.train], INNER_FOLDS, seed)
    return Split(outer, [Fold(outer.train[train], outer.train[test]) for train, test in inner])


class TargetTest:
    """A target's folds, and its own scores on them, which all sources are measured against."""

    def __init__(self, comparison: Comparison, number: int) -> None:
        self.comparison, self.settings, self.target = comparison, comparison.settings, comparison.targets[number]
        self.folds, data = self.target.folds, self.target.data
        self.splits = [_with_inner_folds(fold, data.groups, self.settings.seed) for fold in self.folds]
        tested = np.concatenate([fold.test for fold in self.folds])
        self.observed, self.tested_groups = self.target.Y[tested], data.groups[tested]
        self.fields = data.samples.with_columns(pl.lit(self.target.name).alias(POPULATION))
        self._tables: dict[BandSet, tuple[Rows, HeldOut]] = {}
        self._random: dict[tuple[BandSet, tuple[int, ...]], tuple[Floats, Score]] = {}

    def _held_out(self, X: Features) -> HeldOut:
        """PLS on any of these bands, always with the covariates."""
        names, beside = self.settings.covariates, None
        if names:
            beside = (
                Covariates.fit(self.fields, names, X.columns(np.array([X.shape[1] // 2]))).encode(self.fields).values
            )
        return HeldOut(X.values, self.target.Y, self.splits, self.settings.seed, beside)

    def table(self, bands: BandSet) -> tuple[Rows, HeldOut]:
        """The target in these bands; 0 in one that it lacks."""
        if bands not in self._tables:
            read = self.target.read(bands)
            X = Features(np.nan_to_num(read.values), read.names)
            self._tables[bands] = Rows(X, self.target.Y, self.target.data.groups, self.fields), self._held_out(X)
        return self._tables[bands]

    def _refitted(self, model: str, bands: BandSet, by_fold: Sequence[Ints]) -> Floats:
        rows, held_out = self.table(bands)
        if model == PLS:
            return held_out.predict_one(by_fold)
        parts = [rows.columns(np.sort(columns)) for columns in by_fold]
        return np.vstack(
            [
                Learner.fit(model, part.take(train), self.settings).predict(part.take(test))
                for part, (train, test) in zip(parts, self.folds, strict=True)
            ]
        )

    def _on_all_of(self, X: Features) -> Floats:
        return self._held_out(X).predict_one([np.arange(X.shape[1])] * len(self.folds))

    @cached_unlocked
    def _own_candidates(self) -> BandSet:
        return BandSet.candidates(self.comparison.selector, [self.target.X], [self.target.X])

    @cached_unlocked
    def _own(self) -> Floats:
        selector, given = self.comparison.selector, self.comparison.given
        if given:
            selector = clone(selector).set_params(n_bands=min(int(given.covered(self.target.X).sum()), MOST_FILTERS))
        training = (self.table(self._own_candidates)[0].take(fold.train) for fold in self.folds)
        by_fold = [clone(selector).select(rows.X, rows.Y, rows.groups, rows.fields) for rows in training]
        return self._refitted(self.settings.models[0], self._own_candidates, by_fold)

    @cached_unlocked
    def _baseline(self) -> Floats:
        """The best that can be said without a spectrum."""
        data = self.target.data
        guesses = list(plain_baselines(self.target.Y, cells_of(data, peer_fields(data)), self.folds))
        if self.settings.covariates:
            guesses.append(self._on_all_of(Features(np.zeros((len(data), 1)), ("nothing",))))
        return min(guesses, key=lambda guess: float(errors_of(self.observed, guess)))

    @cached_unlocked
    def _bootstrap(self) -> GroupBootstrap:
        return GroupBootstrap(self.tested_groups, self.settings.seed, LEVEL)

    @cached_unlocked
    def _rivals(self) -> dict[str, Score]:
        predictions = {"own": self._own, "full": self._on_all_of(self.target.X), "baseline": self._baseline}
        return {name: self.score(predicted) for name, predicted in predictions.items()}

    def score(self, predicted: Floats) -> Score:
        observed, classes, bootstrap = self.observed, self.target.Y.shape[1] > 1, self._bootstrap
        floor = ERROR_RATE_FLOOR if classes else 1e-12 * observed.var()
        losses = [row_losses(observed, values) + floor for values in (predicted, self._own, self._baseline)]
        ours, own, baseline = bootstrap.sums(*losses)
        return Score(
            float(scores_of(observed, predicted)),
            bootstrap.intervals(observed, predicted)["kappa" if classes else "r2"],
            float(errors_of(observed, predicted)),
            float(np.sqrt(losses[0].mean())),
            bootstrap.bounds(np.sqrt(ours / own)),
            bootstrap.bounds(np.sqrt(ours / baseline)),
        )

    def against(self, routes: Sequence[Route], fits: Mapping[SourceRows, SourceFit], draws: int) -> list[Pair]:
        """The pairs of sources that have the same bands to choose from, with `draws` random sets."""
        bands = self.comparison.sources[routes[0].source].bands
        nm, covered, held_out = np.array(bands.centres), bands.covered(self.target.X), self.table(bands)[1]
        chosen = [[fits[rows].columns[covered[fits[rows].columns]] for rows in route.by_fold] for route in routes]
        by_pls = held_out.predict([padded(sets) for sets in zip(*chosen, strict=True)])
        pairs = []
        for route, by_fold, predicted in zip(routes, chosen, by_pls, strict=True):
            source, columns = self.comparison.sources[route.source], np.sort(fits[SourceRows(route.source)].columns)
            fold_fits, pls = [fits[rows] for rows in route.by_fold], self.score(predicted)
            models = {
                name: pls if name == PLS else self.score(self._refitted(name, bands, by_fold))
                for name in self.settings.models
            }
            random, median = self._chance(bands, tuple(map(len, by_fold)), draws)
            scores = self._rivals | {"refit": models[self.settings.models[0]], "random": median}
            if all(fit.learner and covered[fit.modelled].all() for fit in fold_fits):
                scores |= self._frozen(bands, fold_fits)
            pairs.append(
                Pair(
                    source=source.name,
                    target=self.target.name,
                    bands=nm[columns].tolist(),
                    widths=np.array(bands.filters.widths)[columns].tolist() if bands.filters else [],
                    outside=nm[columns[~covered[columns]]].tolist(),
                    range_nm=self.target.X.wavelengths[[0, -1]].tolist(),
                    scores=scores,
                    models=models,
                    by_pls=pls,
                    random_scores=random,
                    n_source=source.n_samples,
                    n_target=self.target.data.n_samples,
                    shared_groups=len(np.intersect1d(source.groups, self.tested_groups)),
                    pooled=source.pooled,
                    by_count=self._by_count(held_out, fold_fits),
                    cameras=self._cameras() if source.pooled else {},
                )
            )
        return pairs

    def _frozen(self, bands: BandSet, fits: Sequence[SourceFit]) -> dict[str, Score]:
        """The source's model as it is, and less its mean error on the target's training rows."""
        rows = self.table(bands)[0]
        predictions = {fit: fit.learner.predict(rows.columns(fit.modelled)) for fit in set(fits) if fit.learner}
        plain, debiased = [], []
        for (train, test), predicted in zip(self.folds, map(predictions.__getitem__, fits), strict=True):
            plain.append(predicted[test])
            debiased.append(predicted[test] - (predicted - rows.Y)[train].mean(axis=0))
        return {"frozen": self.score(np.vstack(plain)), "frozen_debiased": self.score(np.vstack(debiased))}

    def _chance(self, bands: BandSet, counts: tuple[int, ...], draws: int) -> tuple[Floats, Score]:
        """The scores of random sets of the candidates, as large as each fold's, and the median set's in full."""
        if self.comparison.given:
            bands = self._own_candidates
        if (bands, counts) not in self._random:
            held_out, nm = self.table(bands)[1], np.array(bands.centres)
            room = np.ptp(nm) / (2 * max(counts))
            spacing = min(getattr(self.comparison.selector, "spacing", 0), room)
            sets = held_out.random_subsets(nm, np.arange(len(nm)), spacing, counts, draws)
            scores = held_out.scores(sets)
            median = held_out.predict_one([each[np.argsort(scores)[draws // 2]] for each in sets])
            self._random[bands, counts] = scores, self.score(median)
        return self._random[bands, counts]

    def _by_count(self, held_out: HeldOut, fits: Sequence[SourceFit]) -> dict[str, list[Score]]:
        return {
            name: list(map(self.score, held_out.predict([padded(fit.by_count[name]) for fit in fits])))
            for name in fits[0].by_count
        }

    def _cameras(self) -> dict[str, tuple[int, Score]]:
        """Each stock camera's score, from as many of its bands as the measured spectra cover."""
        found = {}
        for name in CAMERAS:
            X = BandSet.of_sensor(name).read(self.target.data.features)
            if (covered := np.isfinite(X.values[0])).any():
                found[name] = int(covered.sum()), self.score(self._on_all_of(X.columns(covered)))
        return found


def _by_bands(comparison: Comparison, routes: Sequence[Route]) -> dict[BandSet, list[Route]]:
    alike: dict[BandSet, list[Route]] = {}
    for route in routes:
        alike.setdefault(comparison.sources[route.source].bands, []).append(route)
    return alike


def try_sources(
    comparison: Comparison, task: tuple[Sequence[Route], Mapping[SourceRows, SourceFit], int]
) -> list[Pair]:
    """One target's pairs, from its routes, their sources' fits and the number of random sets."""
    routes, fits, draws = task
    test = TargetTest(comparison, routes[0].target)
    pairs: dict[Route, Pair] = {}
    for alike in _by_bands(comparison, routes).values():
        pairs |= zip(alike, test.against(alike, fits, draws), strict=True)
    return [pairs[route] for route in routes]


def score_permuted(comparison: Comparison, task: tuple[Sequence[Route], Mapping[SourceRows, Ints]]) -> list[Floats]:
    """On one target, the scores of the bands that its sources chose on permuted responses."""
    routes, chosen = task
    test = TargetTest(comparison, routes[0].target)
    scores: dict[Route, Floats] = {}
    for bands, alike in _by_bands(comparison, routes).items():
        by_fold = zip(*(route.by_fold for route in alike), strict=True)
        sets = [padded([columns for rows in fold for columns in chosen[rows]]) for fold in by_fold]
        scores |= zip(alike, np.split(test.table(bands)[1].scores(sets), len(alike)), strict=True)
    return [scores[route] for route in routes]
