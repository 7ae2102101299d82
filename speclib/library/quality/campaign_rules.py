"""A season or instrument that differs from the rest in scale or wavelength."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from speclib.library.quality.scan_rules import reliable_bands
from speclib.library.storage import frames
from speclib.library.storage.snapshot import Snapshot
from speclib.schemas.tables import FLAGS
from speclib.spectra import Floats, interpolate

SET_UP = ("quantity", "scale", "presentation", "organ")
"""Only campaigns that agree in these are compared."""
FEWEST_SCANS = 3
SCALE_LIMIT = 1.25
SPECIES_SCALE_LIMIT = 1.75
SHIFT_LIMIT_NM = 2.0


@dataclass(frozen=True, eq=False)
class Campaign:
    """A dataset's scans from one season, instrument and grid, and their median spectrum."""

    dataset: str
    name: str
    set_up: tuple[str | None, ...]
    species: str | None
    scans: int
    wavelengths: Floats
    median: Floats

    def at(self, nm: Floats) -> Floats:
        return interpolate(self.median, self.wavelengths, nm)

    @property
    def axis(self) -> str:
        return f"{len(self.wavelengths)} bands from {self.wavelengths[0]:g} to {self.wavelengths[-1]:g} nm"


def _campaign(snapshot: Snapshot, scans: pl.DataFrame) -> Campaign:
    first = scans.row(0, named=True)
    name = ", ".join(
        [first["dataset"], *(f"{field} {first[field]}" for field in ("season", "instrument") if first[field])]
    )
    some = scans.head(1000)
    spectra = snapshot.spectra(some.gather_every(1 + len(some) // 64))
    return Campaign(
        first["dataset"],
        name,
        tuple(first[field] for field in SET_UP),
        first["species"],
        len(scans),
        spectra.wavelengths,
        np.median(spectra.values, axis=0).astype(float),
    )


def _shift(one: Campaign, rest: Campaign, nm: Floats) -> float:
    """The nm by which one's features lie beyond the other's, where a shift explains most of their difference."""
    # Chlorophyll moves the red edge too; nothing but the instrument moves the water bands.
    nm = nm[nm > 950] if nm[-1] > 1500 else nm
    nm = nm[:: 1 + len(nm) // 300]
    shifts = np.arange(-20, 20.25, 0.5)
    moved = (nm + shifts[:, None]).ravel()
    slopes = (one.at(moved + 5) - one.at(moved - 5)).reshape(len(shifts), -1)
    wanted = rest.at(nm + 5) - rest.at(nm - 5)
    usable = ~np.isnan(slopes.sum(axis=0) + wanted)
    slopes, wanted = slopes[:, usable], wanted[usable]
    if usable.sum() < 20 or not wanted.any() or not slopes.any(axis=1).all():
        return 0.0
    misfit = 1 - slopes @ wanted / np.linalg.norm(slopes, axis=1) / np.linalg.norm(wanted)
    best = int(np.argmin(misfit))
    return float(shifts[best]) if misfit[best] < min(0.1, 0.3 * misfit[len(shifts) // 2]) else 0.0


def _shared_bands(one: Campaign, other: Campaign) -> Floats:
    nm = one.wavelengths[reliable_bands(one.wavelengths)]
    return nm[~np.isnan(one.at(nm) + other.at(nm))]


def _same_shape(one: Campaign, other: Campaign) -> bool:
    nm = _shared_bands(one, other)
    shapes = np.array([one.at(nm), other.at(nm)])
    return len(nm) >= 3 and shapes.std(axis=1).all() and np.corrcoef(shapes)[0, 1] > 0.98


def _pairs(campaigns: list[Campaign]) -> Iterator[tuple[Campaign, Campaign]]:
    """Each campaign with what it is held against: the rest of its dataset, else datasets of like material, else all."""
    datasets: dict[str, list[Campaign]] = {}
    for campaign in campaigns:
        datasets.setdefault(campaign.dataset, []).append(campaign)
    materials: list[list[Campaign]] = []
    for one in map(_typical, datasets.values()):
        like = next((some for some in materials[-20:] if _same_shape(one, some[0])), None)
        if like is None:
            materials.append(like := [])
        like.append(one)
    for some in filter(None, (*datasets.values(), *materials, list(map(_typical, materials)))):
        rest = _typical(some)
        yield from ((one, rest) for one in some if one is not rest)


def _compare(one: Campaign, rest: Campaign) -> Iterator[tuple[str, float, str]]:
    nm = _shared_bands(one, rest)
    ours, theirs = one.at(nm), rest.at(nm)
    comparable = len(nm) >= 3 and min(ours.std(), theirs.std()) > 0
    # Another dataset may well show another material. It is held to the same scale only where its shape is the same.
    alike = one.dataset == rest.dataset or _same_shape(one, rest)
    if alike and not np.array_equal(one.wavelengths, rest.wavelengths):
        yield "wavelengths_differ", len(one.wavelengths), f"{one.name} has {one.axis}; {rest.name} has {rest.axis}."
    if comparable:
        ratio = float(np.abs(ours).mean() / np.abs(theirs).mean())
        other_species = one.dataset != rest.dataset and one.species and rest.species and one.species != rest.species
        if max(ratio, 1 / ratio) > (8 if not alike else SPECIES_SCALE_LIMIT if other_species else SCALE_LIMIT):
            yield "scale_differs", ratio, f"The values of {one.name} are {ratio:.3g} times those of {rest.name}."
        # Without water bands to go by, another crop's red edge would pass for a shift.
        same_plants = one.dataset == rest.dataset or one.species == rest.species
        if (same_plants or nm[-1] > 1500) and abs(shift := _shift(one, rest, nm)) >= SHIFT_LIMIT_NM:
            yield "wavelength_shift", shift, f"The features of {one.name} lie {shift:+g} nm from those of {rest.name}."


def campaigns_in(snapshot: Snapshot, scans: pl.DataFrame) -> list[Campaign]:
    parts = frames.partitions(scans, "dataset", "season", "instrument", "grid_id", *SET_UP)
    return [_campaign(snapshot, part) for part in parts if len(part) >= FEWEST_SCANS]


def odd_campaigns(campaigns: list[Campaign]) -> pl.DataFrame:
    rows = [
        (one.dataset, "campaign", one.name, False, *finding)
        for set_up in dict.fromkeys(campaign.set_up for campaign in campaigns)
        for one, rest in _pairs([campaign for campaign in campaigns if campaign.set_up == set_up])
        for finding in _compare(one, rest)
    ]
    columns = ["dataset", "kind", "record", "excluded", "rule", "value", "reason"]
    return frames.conform(pl.DataFrame(rows, {name: FLAGS.columns[name] for name in columns}, orient="row"), FLAGS)


def _typical(campaigns: list[Campaign]) -> Campaign:
    """The one that stands for the rest: of those near the median level, the largest on the usual axis."""
    levels = np.array([np.abs(np.nan_to_num(one.median[reliable_bands(one.wavelengths)])).mean() for one in campaigns])
    off = np.abs(np.log(np.maximum(levels, 1e-12) / max(np.median(levels), 1e-12)))
    usual = [one for one, by in zip(campaigns, off, strict=True) if by <= off.min() + 0.1 or len(campaigns) < 3]
    return max(usual, key=lambda one: one.scans)
