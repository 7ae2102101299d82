"""Which sources meet which targets, and within what range of the spectrum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from speclib.errors import InputError
from speclib.experiments.design import FEWEST_TRAINING_ROWS
from speclib.experiments.transfer.band_sets import BandSet
from speclib.experiments.transfer.populations import Population
from speclib.experiments.transfer.settings import Transfer
from speclib.experiments.transfer.sources import OTHERS, Comparison, Route, Source, SourceRows

NOTED_LOSS_NM = 20


def _span(population: Population) -> str:
    nm = population.data.wavelengths
    return f"{nm[0]:g} to {nm[-1]:g} nm"


@dataclass(eq=False)
class Router:
    """Builds the routes. Pairs that have a source or a target in common, in the same range, get the same one."""

    settings: Transfer
    selector: Any
    given: BandSet | None
    populations: Mapping[str, Population]
    routes: list[Route] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    ranges: dict[str, None] = field(default_factory=dict)
    _cut: dict[tuple[str, bytes], Population] = field(default_factory=dict)
    _candidates: dict[Any, BandSet] = field(default_factory=dict)
    _sources: dict[Any, tuple[int, Source]] = field(default_factory=dict)
    _targets: dict[Population, int] = field(default_factory=dict)

    def comparison(self) -> Comparison:
        sources = [source for _, source in self._sources.values()]
        return Comparison(self.settings, self.selector, self.given, sources, list(self._targets))

    def add(self, members: Sequence[str], target: str, pooled: bool = False) -> None:
        """Try these populations, as one source, on the target. A test that cannot happen is left out with a note."""
        name = OTHERS if pooled else members[0]
        cut = self._in_shared_range([*members, target])
        bands = cut and self._bands(cut[:-1], cut)
        if not cut or not bands or not bands.centres:
            spans = ", ".join(f"{each} {_span(self.populations[each])}" for each in (*members, target))
            self.left_out.append(f"Left out {name} to {target}: their spectra share no bands ({spans}).")
        elif self.given and not bands.covered(cut[-1].X).any():
            hint = " Wavelengths are given in nm." if max(bands.centres) < 100 else ""
            self.left_out.append(f"Left out {target}: its spectra, {_span(cut[-1])}, cover none of the bands.{hint}")
        elif (held_out := self._held_out_plants(cut[:-1], cut[-1])) is None:
            self.left_out.append(f"Left out {name} to {target}: too few of its plants are not held out.")
        else:
            source = self._source(name, cut[:-1], bands, pooled)
            number = self._targets.setdefault(cut[-1], len(self._targets))
            self.routes.append(Route(source, number, tuple(SourceRows(source, plants) for plants in held_out)))

    def everyone(self) -> SourceRows:
        """All the populations as one source, which chooses the bands to buy."""
        cut = self._in_shared_range(list(self.populations))
        return SourceRows(self._source("all", cut, self._bands(cut, cut), True))

    def _source(self, name: str, members: Sequence[Population], bands: BandSet, pooled: bool) -> int:
        source = Source(name, tuple(members), bands, pooled)
        return self._sources.setdefault((source.members, bands, pooled), (len(self._sources), source))[0]

    def _in_shared_range(self, names: Sequence[str]) -> list[Population]:
        """Nothing, where they share no range. Given bands are read from the whole spectra."""
        whole = [self.populations[name] for name in names]
        if self.given:
            return whole
        cut, one_a_grid = [], {population.data.features.names: population for population in whole}.values()
        for population in whole:
            bands = population.shared_bands(one_a_grid)
            if bands.sum() < min(2, len(bands)):
                return []
            key = population.name, bands.tobytes()
            if key not in self._cut:
                self._cut[key] = population.within(bands, self.settings.pretreat)
            cut.append(self._cut[key])
        if any(
            np.ptp(a.X.wavelengths) - np.ptp(b.X.wavelengths) > NOTED_LOSS_NM for a, b in zip(whole, cut, strict=True)
        ):
            nm = [population.X.wavelengths for population in cut]
            self.ranges[f"{max(axis[0] for axis in nm):.0f} to {min(axis[-1] for axis in nm):.0f} nm"] = None
        return cut

    def _bands(self, sources: Sequence[Population], everyone: Sequence[Population]) -> BandSet:
        if self.given:
            return self.given
        key = tuple(frozenset(population.X.names for population in some) for some in (sources, everyone))
        if key not in self._candidates:
            tables = [population.X for population in everyone]
            self._candidates[key] = BandSet.candidates(self.selector, tables, [source.X for source in sources])
        count = len(self._candidates[key].centres)
        if 0 < count < (self.settings.bands or 0):
            raise InputError(f"--bands {self.settings.bands} is more than the {count} bands that there are.")
        return self._candidates[key]

    @staticmethod
    def _held_out_plants(members: Sequence[Population], target: Population) -> list[tuple[int, ...]] | None:
        """For each fold of the target, the source's groups that it tests; None if too few would be left."""
        groups = np.concatenate([member.data.groups for member in members])
        shared = [np.intersect1d(groups, target.data.groups[fold.test]) for fold in target.folds]
        left = [groups[~np.isin(groups, plants)] for plants in shared]
        if any(len(rows) < FEWEST_TRAINING_ROWS or len(set(rows.tolist())) < 2 for rows in left):
            return None
        return [tuple(plants.tolist()) for plants in shared]
