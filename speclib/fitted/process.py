"""The default model as it predicts: a Gaussian process that knows campaigns, beside a blend where rows were few."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from speclib.campaigns import campaign_labels
from speclib.fitted.blend import Binning, Blend
from speclib.fitted.covariance import NO_TERM, Covariance, Points
from speclib.fitted.noise import WienerFilter
from speclib.fitted.power import PowerScale
from speclib.numerics.cholesky import inverse_factor
from speclib.spectra import Floats, Ints, Mask

CAMPAIGN, CULTIVAR = "campaign", "cultivar"
BLEND_SHARE = 0.5
ROWS_AT_ONCE = 1024


def labels_of(level: str, fields: pl.DataFrame) -> pl.Series:
    """Each row's campaign or cultivar; empty text where it is not stated."""
    if level == CAMPAIGN:
        return campaign_labels(fields)
    if level not in fields:
        return pl.repeat("", len(fields), eager=True)
    return fields[level].cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")


def fields_or_none(fields: pl.DataFrame | None, rows: int) -> pl.DataFrame:
    return pl.DataFrame({"row": np.arange(rows)}) if fields is None else fields


@dataclass(frozen=True)
class FieldLevel:
    """The campaigns or cultivars that the model has lab values from."""

    name: str
    labels: tuple[str, ...]
    reference: str | None = None
    """The only one in training. Others deviate from it, and a row that names none is taken to be of it."""

    def including(self, fields: pl.DataFrame) -> "FieldLevel":
        known = {*self.labels, *(() if self.reference is None else (self.reference, ""))}
        return replace(self, labels=(*self.labels, *sorted(set(labels_of(self.name, fields)) - known)))

    def codes(self, fields: pl.DataFrame) -> Ints:
        """Each row's place in `labels`, and further numbers for new ones."""
        numbers = {label: code for code, label in enumerate(self.including(fields).labels)}
        return np.array([numbers.get(label, NO_TERM) for label in labels_of(self.name, fields)], int)


def codes_of(levels: tuple[FieldLevel, ...], fields: pl.DataFrame) -> Ints:
    """Levels x rows, beginning with the level that all rows share."""
    return np.array([np.zeros(len(fields), int), *(level.codes(fields) for level in levels)])


@dataclass(frozen=True, eq=False)
class LocalUpdate:
    """What an update found of the campaigns or cultivars that it had lab values from."""

    labels: dict[str, tuple[str, ...]]
    """By level: the rows that it is about."""
    widening: float
    """Held-out errors over those that the process expected."""
    own: "CampaignProcess | None" = None
    """A model of those lab values alone."""
    own_share: float = 0.0

    def covers(self, fields: pl.DataFrame) -> Mask:
        return np.all([labels_of(level, fields).is_in(labels) for level, labels in self.labels.items()], axis=0)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Some rows on the model's scale."""

    binned: Floats
    points: Points
    to_centres: Floats
    means: Floats
    noise: Floats
    """The variance of each row's lab value round its true one."""

    def take(self, rows: Ints) -> "Posterior":
        return Posterior(
            self.binned[rows], self.points.take(rows), self.to_centres[rows], self.means[rows], self.noise[rows]
        )


@dataclass(frozen=True, eq=False)
class CampaignProcess:
    """mean = sum over levels of k(x, centres) weights;  covariance = k(x, x') - k(x, centres) F F' k(centres, x')."""

    binning: Binning
    filter: WienerFilter | None
    scale: PowerScale
    covariance: Covariance
    levels: tuple[FieldLevel, ...]
    noise: Floats
    """By campaign, then that of any other."""
    centres: Floats
    """Rows x (bins, covariates)."""
    codes: Ints
    weights: Floats
    """Levels x centres."""
    factor: Floats
    blend: Blend | None = None
    updates: tuple[LocalUpdate, ...] = ()
    blend_is_scaled: bool = False
    """Whether the blend predicts on the model's scale, and not in the trait's unit."""

    @cached_property
    def _centres(self) -> Points:
        return self.covariance.points(self.centres, self.codes)

    def with_points(self, centres: Points) -> "CampaignProcess":
        """Hand it the centres as points, where they are at hand, to save working them out."""
        vars(self)["_centres"] = centres
        return self

    def __getstate__(self) -> dict[str, object]:
        """A pickle goes without the centres' features, which are many times their size."""
        return {name: value for name, value in vars(self).items() if name != "_centres"}

    def _scaled(self, blended: Floats) -> Floats:
        if self.blend_is_scaled:
            return blended
        # Near 0 a logarithm is so steep that the blend's ordinary error would outweigh the process.
        return self.scale.apply(blended if self.scale.power == 1 else np.maximum(blended, self.scale.low))

    def _prepared(self, values: Floats, fields: pl.DataFrame) -> tuple[Floats, Points, Floats | float]:
        """The rows without their noise, binned and as points, and what the blend adds to their means."""
        binned = self.binning.apply(values)
        if self.filter is not None and (noise := self.filter.noise(binned)).any():
            binned, values = binned - noise, values.astype(float)
            values[:, self.binning.columns] -= np.repeat(noise, self.binning.sizes, axis=1)
        binned = np.hstack([binned, values[:, self.binning.covariates]])
        points = self.covariance.points(binned, codes_of(self.levels, fields))
        return binned, points, 0 if self.blend is None else BLEND_SHARE * self._scaled(self.blend.predict(values)[:, 0])

    def posterior(self, values: Floats, fields: pl.DataFrame) -> Posterior:
        binned, points, blended = self._prepared(values, fields)
        by_level = self.covariance.by_level(points, self._centres)
        means = np.matvec(by_level, self.weights).sum(axis=0) + blended
        noise = self.noise[np.minimum(points.codes[1], len(self.noise) - 1)]
        return Posterior(binned, points, by_level.sum(axis=0), means, noise)

    def joint_covariance(self, rows: Posterior) -> Floats:
        """Of the rows' lab values, on the model's scale."""
        explained = rows.to_centres @ self.factor
        return self.covariance.among(rows.points).sum(axis=0) - explained @ explained.T + np.diag(rows.noise)

    def distribution(self, values: Floats, fields: pl.DataFrame | None) -> tuple[Floats, Floats]:
        fields = fields_or_none(fields, len(values))
        means, deviations = np.empty((2, len(values)))
        for start in range(0, len(values), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            rows = self.posterior(values[part], fields[part])
            explained = rows.to_centres @ self.factor
            variances = np.maximum(self.covariance.variances(rows.points) - np.vecdot(explained, explained), 0)
            means[part] = self.scale.invert(rows.means)
            deviations[part] = np.sqrt(variances + rows.noise) * self.scale.slope(means[part])
        waiting = np.ones(len(values), bool)
        for update in reversed(self.updates):
            covered = waiting & update.covers(fields)
            waiting &= ~covered
            deviations[covered] *= update.widening
            if update.own is not None and covered.any():
                own = update.own.distribution(values[covered], fields.filter(covered))[0][:, 0]
                means[covered] += update.own_share * (own - means[covered])
        return means[:, None], deviations[:, None]

    def means(self, values: Floats, fields: pl.DataFrame) -> Floats:
        """The first part of `distribution`, for less work."""
        if self.updates:
            return self.distribution(values, fields)[0]
        means = np.empty(len(values))
        for start in range(0, len(values), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            _, points, blended = self._prepared(values[part], fields[part])
            means[part] = self.scale.invert(self.covariance.weighted(points, self._centres, self.weights) + blended)
        return means[:, None]

    def held_back(self, values: Floats, fields: pl.DataFrame) -> Floats:
        """How far the limit on each band's deviation moves each row's mean."""
        moved = np.empty(len(values))
        for start in range(0, len(values), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            binned, points, blended = self._prepared(values[part], fields[part])
            limited, free = (
                self.scale.invert(self.covariance.weighted(rows, self._centres, self.weights) + blended)
                for rows in (points, self.covariance.points(binned, points.codes, np.inf))
            )
            moved[part] = np.abs(free - limited)
        return moved

    def predict(self, values: Floats) -> Floats:
        """For rows of which nothing else is known."""
        return self.distribution(values, None)[0]

    def conditioned(self, rows: Posterior, joint: Floats, fields: pl.DataFrame, observed: Floats) -> "CampaignProcess":
        """The process once it also knows these rows' lab values. `joint` is their `joint_covariance`."""
        whitening, count = inverse_factor(joint), len(observed)
        gain = np.vstack([-self.factor @ ((rows.to_centres @ self.factor).T @ whitening), whitening])
        change = gain @ (whitening.T @ (self.scale.apply(observed) - rows.means))
        return replace(
            self,
            levels=tuple(level.including(fields) for level in self.levels),
            centres=np.vstack([self.centres, rows.binned]),
            codes=np.hstack([self.codes, codes_of(self.levels, fields)]),
            weights=np.pad(self.weights, ((0, 0), (0, count))) + change,
            factor=np.hstack([np.pad(self.factor, ((0, count), (0, 0))), gain]),
        )
