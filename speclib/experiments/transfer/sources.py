"""A transfer test's sources, and the work on each that all of its targets share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from speclib.experiments.transfer.band_sets import POPULATION, BandSet
from speclib.experiments.transfer.learners import Learner, Rows
from speclib.experiments.transfer.populations import Population
from speclib.experiments.transfer.settings import Transfer
from speclib.features import Features
from speclib.numerics.subsets import padded
from speclib.spectra import Ints, Mask

OTHERS = "others"
CHEAP_NM = (400, 1000)
"""What silicon sees, so that a sensor is cheap."""


@dataclass(frozen=True, eq=False)
class Source:
    """One population, or all but the target, with the bands that may be chosen on it."""

    name: str
    members: tuple[Population, ...]
    bands: BandSet
    pooled: bool = False

    @cached_property
    def groups(self) -> Ints:
        return np.concatenate([member.data.groups for member in self.members])

    @property
    def n_samples(self) -> int:
        return sum(member.data.n_samples for member in self.members)

    def rows(self) -> Rows:
        tables = [member.read(self.bands) for member in self.members]
        fields = [member.data.samples.with_columns(pl.lit(member.name).alias(POPULATION)) for member in self.members]
        return Rows(
            Features(np.vstack([table.values for table in tables]), tables[0].names),
            np.vstack([member.Y for member in self.members]),
            self.groups,
            pl.concat(fields, how="diagonal_relaxed"),
        )


class SourceRows(NamedTuple):
    """A source, by its number, without the plants that a fold of the target holds out."""

    source: int
    without: tuple[int, ...] = ()


class Route(NamedTuple):
    """One source to be tried on one target, by their numbers."""

    source: int
    target: int
    by_fold: tuple[SourceRows, ...]


@dataclass(frozen=True, eq=False)
class Comparison:
    """What all the tasks of a transfer test read."""

    settings: Transfer
    selector: Any
    given: BandSet | None
    sources: list[Source]
    targets: list[Population]
    """A population is here once for each range in which it is compared."""

    def kept(self, rows: SourceRows) -> Mask:
        return ~np.isin(self.sources[rows.source].groups, rows.without)


@dataclass(frozen=True, eq=False)
class SourceFit:
    """The bands and the model that some rows of a source give."""

    columns: Ints
    modelled: Ints
    """Those of the columns that the source covers, and so its model reads."""
    learner: Learner | None
    by_count: dict[str, list[Ints]]
    """For a pooled source: the best 1, 2 ... bands from the `whole` range, and from the `cheap` part of it."""


def _by_count(selector: Any, rows: Rows, columns: Ints) -> dict[str, list[Ints]]:
    def within(pool: Ints, counts: Sequence[int]) -> list[Ints]:
        found = selector.select_counts(rows.X.columns(pool), rows.Y, rows.groups, rows.fields, counts)
        return [pool[chosen] for chosen in found]

    nm = rows.X.wavelengths
    count = min(len(nm), selector.get_params().get("n_bands") or len(columns))
    sets = {"whole": [*within(np.arange(len(nm)), range(1, count)), columns]}
    cheap = np.flatnonzero((nm >= CHEAP_NM[0]) & (nm <= CHEAP_NM[1]))
    if count <= len(cheap) < len(nm):
        sets["cheap"] = within(cheap, range(1, count + 1))
    return sets


def fit_source(comparison: Comparison, task: SourceRows) -> SourceFit:
    source, selector = comparison.sources[task.source], comparison.selector
    rows, columns, by_count = source.rows().take(comparison.kept(task)), np.arange(len(source.bands.centres)), {}
    if not comparison.given:
        columns = clone(selector).select(rows.X, rows.Y, rows.groups, rows.fields)
        if source.pooled:
            by_count = _by_count(selector, rows, columns)
    modelled = np.sort(columns[np.isfinite(rows.X.values[:, columns]).all(axis=0)])
    settings = comparison.settings
    learner = Learner.fit(settings.models[0], rows.columns(modelled), settings) if len(modelled) else None
    return SourceFit(columns, modelled, learner, by_count)


def shuffled(groups: Ints, seed: int) -> Ints:
    """A permutation of rows that hands a group's values to another group, as far as their sizes allow.

    Rows of one plant are alike in their response, and a permuted response must be too, or chance would look too weak.
    """
    rng, groups = np.random.default_rng(seed), np.unique(groups, return_inverse=True)[1]
    order = np.empty(len(groups), np.intp)
    order[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(groups)), rng.random(len(groups))[groups]))
    return order


def select_permuted(comparison: Comparison, task: tuple[SourceRows, range]) -> Ints:
    """Seeds x columns: the bands chosen once each population's response is permuted. All folds see the same."""
    which, seeds = task
    source, kept = comparison.sources[which.source], comparison.kept(which)
    rows = source.rows().take(kept)
    responses = [np.vstack([one.Y[shuffled(one.data.groups, seed)] for one in source.members])[kept] for seed in seeds]
    return padded(comparison.selector.select_each(rows.X, np.stack(responses), rows.groups, rows.fields))
