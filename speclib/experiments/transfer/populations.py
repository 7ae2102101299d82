"""The cultivars, seasons or scales that a transfer test compares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from speclib.errors import InputError, unknown_name
from speclib.experiments.design import check_target, classes_of
from speclib.experiments.transfer.band_sets import BandSet
from speclib.experiments.transfer.settings import Transfer
from speclib.features import Features
from speclib.library import StudyData
from speclib.preprocessing.chain import Pretreatment, learns, split_chain
from speclib.selection.filters import band_steps
from speclib.spectra import Floats, Mask, covers
from speclib.validation.folds import Fold, group_folds

MARGIN_NM = 5


@dataclass(frozen=True, eq=False)
class Population:
    """The rows with one value of the fields, on their own grid. Group numbers hold across all populations."""

    name: str
    data: StudyData
    """As measured."""
    X: Features
    """Pre-treated, and within the range in which it is compared."""
    Y: Floats
    folds: list[Fold]
    """Its folds as a target."""
    _read: dict[BandSet, Features] = field(default_factory=dict, init=False)

    def read(self, bands: BandSet) -> Features:
        """Its spectra in these bands, worked out once for all the sources that it is part of."""
        if bands not in self._read:
            self._read[bands] = bands.read(self.X)
        return self._read[bands]

    def shared_bands(self, others: Iterable["Population"]) -> Mask:
        """Its measured bands that the others cover too, and a close neighbour to interpolate their end bands from."""
        nm = self.data.wavelengths
        margin = 0.99 * np.minimum(band_steps(nm), MARGIN_NM)
        shared = np.ones(len(nm), bool)
        for axis in (other.data.wavelengths for other in others):
            if not np.array_equal(axis, nm):
                shared &= covers(axis, nm) | covers(axis, nm - margin) | covers(axis, nm + margin)
        return shared

    def within(self, bands: Mask, pretreat: str) -> "Population":
        """Cut before the pre-treatment, since SNV over another range is another thing."""
        if bands.all():
            return self
        return replace(self, X=Pretreatment(pretreat).fit_transform(self.data.features.columns(bands)))


def named(wanted: Sequence[str], known: Sequence[str], by: Sequence[str]) -> list[str]:
    """The populations that the user means, whatever the letter case: `Syrah, leaf`, or `leaf` for all that have it."""

    def parts(name: str) -> set[str]:
        return {part.strip().casefold() for part in (name.split(",") if len(by) > 1 else [name])}

    found = []
    for name in wanted:
        meant = [name] if name in known else [other for other in known if parts(name) <= parts(other)]
        if not meant:
            raise unknown_name(" and ".join(by), name, known)
        found += meant
    return list(dict.fromkeys(found))


def make_populations(settings: Transfer, parts: Mapping[str, StudyData]) -> tuple[dict[str, Population], list[str]]:
    """A population for each part that can be learnt from, and notes on the rest."""
    quantities = sorted({part.quantity for part in parts.values()})
    if len(quantities) > 1:
        raise InputError(f"These scans mix quantities: {', '.join(quantities)}. Choose one with --where.")
    if learns(settings.pretreat):
        raise InputError(
            f'The pre-treatment "{settings.pretreat}" learns from other rows, so it would differ between source and '
            "target. Use steps that treat each spectrum alone, such as snv or sg1."
        )
    if quantities == ["absorbance"] and "abs" in split_chain(settings.pretreat):
        raise InputError('These spectra are absorbance already. Leave "abs" out of the pre-treatment.')
    [target] = next(iter(parts.values())).targets
    classes = np.array(sorted({label for part in parts.values() for label in classes_of(part, target)}), object)
    populations, notes = {}, []
    for name, part in parts.items():
        try:
            notes += [f"{name}: {note}" for note in check_target(part, target)]
        except InputError as error:
            notes.append(f"Left out {name}. {error}")
            continue
        X, Y = Pretreatment(settings.pretreat).fit_transform(part.features), part.targets[target][:, None]
        if not X.is_band.all():
            raise InputError(f'A transfer test needs bands, and "{settings.pretreat}" turns them into other features.')
        if len(classes):
            Y = (classes == Y).astype(float)
        folds = group_folds(part.groups, settings.folds, settings.seed, Y.argmax(axis=1) if len(classes) else None)
        populations[name] = Population(name, part, X, Y, folds)
    return populations, notes
