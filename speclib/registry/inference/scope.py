"""The conditions under which a model was trained or checked, and the doubts about input from others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from speclib.campaigns import MEASUREMENT_FIELDS, campaign_names
from speclib.registry.inference.domain import Domain
from speclib.registry.inference.pieces import by_pieces
from speclib.registry.inference.signature import KnownCampaign, Signature, comparable
from speclib.registry.inference.status import CONDITIONS, STEP_OF_FIELD, Doubt
from speclib.spectra import SAME_BAND_NM, Floats, Ints, Spectra

HARMLESS_STEP_NM = 2.0
"""No field spectrometer resolves less than 3 nm, so steps up to this lose nothing."""
NAMED_LENIENCE = 4.0
"""Scans whose fields name a campaign are of it, unless they lie this many times past its limit."""
COARSER_BY = 1.5
SMOOTHER_BY = 4.0


def _step(nm: Floats) -> float:
    return float(np.median(np.diff(nm))) if len(nm) > 1 else 0.0


def _within(nm: Floats, axis: Floats) -> bool:
    """Whether every one of these wavelengths is a band of the axis."""
    nearest = np.minimum(np.searchsorted(axis, nm - SAME_BAND_NM), len(axis) - 1)
    return bool((np.abs(axis[nearest] - nm) <= SAME_BAND_NM).all())


def _roughness(values: Floats) -> Floats:
    """The band-to-band detail of some of the rows. Resampling from a coarser instrument wipes it out."""
    some = values[:: max(1, len(values) // 100)]
    return np.median(np.abs(np.diff(some, 2)), axis=1) if values.shape[1] > 2 else np.zeros(len(some))


def names_in(samples: pl.DataFrame) -> dict[str, tuple[str, ...]]:
    """The instruments, species, seasons and so on that these samples state."""
    return {
        name: tuple(samples[name].cast(pl.String).drop_nulls().unique().sort()) if name in samples else ()
        for name in STEP_OF_FIELD
    }


@dataclass(frozen=True, eq=False)
class Assessment:
    """One batch, as one scope sees it."""

    doubts: Ints
    campaigns: dict[str, float]
    """Those that it could be of, each with the batch's distance from it."""
    noise: Floats
    """The gauge's reading of each row."""


@dataclass(frozen=True, eq=False)
class Scope:
    domain: Domain
    names: dict[str, tuple[str, ...]]
    """The instruments, scales, species, seasons and so on, as far as they were recorded."""
    axes: tuple[Floats, ...]
    width: float
    """The widest bands, in nm; 0 where unknown."""
    roughness: float
    signature: Signature | None = None
    updated: bool = False
    """Whether it is that of lab values which the model has since been updated with."""
    unmeasured: tuple[str, ...] = ()
    """The targets that such an update had no lab values of. It says nothing of them."""

    @classmethod
    def of(
        cls,
        domain: Domain,
        signature: Signature | None,
        values: Floats,
        samples: pl.DataFrame,
        grids: Sequence[Spectra],
    ) -> "Scope":
        names = names_in(samples)
        width = max((float(np.median(grid.widths)) for grid in grids if grid.widths is not None), default=0.0)
        axes = tuple(grid.wavelengths for grid in grids)
        return cls(domain, names, axes, width, float(_roughness(values).min()), signature)

    @property
    def campaigns(self) -> list[str]:
        return [campaign.label for campaign in self.signature.campaigns] if self.signature else []

    def moved(self, values: Floats, samples: pl.DataFrame, grids: Sequence[Spectra]) -> "Scope":
        """The same spread of plants, under the conditions of these samples."""
        signature = self.signature and self.signature.moved(self.domain.bin(values), samples)
        return Scope.of(self.domain.moved(values), signature, values, samples, grids)

    def assess(self, values: Floats, stated: Mapping[str, str | None], grid: Spectra | None, nm: Floats) -> Assessment:
        """One batch on the model's bands `nm`, which came on `grid`. A band is missing in all rows or in none."""
        domain, whole, noise = self.domain, self._conditions(stated), np.zeros(len(values))
        binned = domain.bin(values)
        doubts = (
            domain.off_scale(binned) * Doubt.OFF_SCALE.value | by_pieces(domain.unlike, binned) * Doubt.UNLIKE.value
        )
        plausible = slice(None) if not doubts.any() else doubts == 0
        if grid is not None:
            whole |= self._axis(grid, nm, values[plausible])
        if np.isnan(binned[0]).any():
            return Assessment(doubts | int(whole | Doubt.PARTIAL), {}, noise)
        campaigns: dict[str, float] = {}
        if self.signature is None:
            whole |= Doubt.SHIFT if domain.shifted(binned[plausible]) else 0
        elif not doubts.all():
            campaigns, own = self._recognise(self.signature, binned[plausible], stated)
            doubts[plausible] |= own
        doubts |= by_pieces(partial(domain.at_edge, shifted=not campaigns), binned) * Doubt.EDGE.value
        if domain.gauge is not None:
            noise = by_pieces(domain.gauge.excess, binned)
        return Assessment(doubts | int(whole), campaigns, noise)

    def _candidates(self, signature: Signature, stated: Mapping[str, str | None]) -> list[KnownCampaign]:
        fields = {name: comparable(value) for name, value in stated.items()}
        possible = [campaign for campaign in signature.campaigns if campaign.could_be(fields)]
        named = [campaign for campaign in possible if campaign.fields.get("dataset") == fields.get("dataset")]
        # Another dataset has its own lab errors, which no spectrum shows, so it is new wherever that was tested.
        return named if named or (fields.get("dataset") and signature.reach is not None) else possible

    def _recognise(
        self, signature: Signature, binned: Floats, stated: Mapping[str, str | None]
    ) -> tuple[dict[str, float], Ints]:
        """The campaigns that a batch could be of, and the doubts about its rows."""
        middle, found = signature.whitening.middle(binned), {}
        if candidates := self._candidates(signature, stated):
            label = campaign_names(pl.DataFrame({"_": None, **stated}), MEASUREMENT_FIELDS)[0]
            for campaign, distance in zip(candidates, signature.distances(middle, candidates), strict=True):
                limit = signature.limit(len(binned), campaign)
                if campaign.label == label and distance <= NAMED_LENIENCE * limit:
                    found[campaign.label] = 0.0
                elif distance <= limit:
                    found[campaign.label] = min(float(distance), found.get(campaign.label, np.inf))
        if found:
            return found, signature.strays(binned, candidates) * Doubt.EDGE.value
        nearest = signature.distances(middle, list(signature.campaigns)).min()
        usual = signature.limit(len(binned), signature.campaigns[0])
        is_far = signature.reach is not None and nearest > signature.reach + usual
        return {}, np.full(len(binned), int(Doubt.SHIFT | Doubt.FAR if is_far else Doubt.SHIFT))

    def _conditions(self, stated: Mapping[str, str | None]) -> Doubt:
        found = Doubt(0)
        for field, doubt in CONDITIONS.items():
            name, known = comparable(stated.get(field)), [comparable(other) for other in self.names[field]]
            # A named instrument cannot be assumed to be the unnamed one of the training data.
            if name and (known or field == "instrument") and name not in known:
                found |= doubt
        return found

    def _axis(self, grid: Spectra, nm: Floats, values: Floats) -> Doubt:
        def in_range(axis: Floats) -> Floats:
            return axis[(axis >= nm[0] - SAME_BAND_NM) & (axis <= nm[-1] + SAME_BAND_NM)]

        given = in_range(grid.wavelengths)
        known = max(_step(in_range(axis)) for axis in self.axes)
        if _step(given) > max(COARSER_BY * known, HARMLESS_STEP_NM + SAME_BAND_NM):
            return Doubt.COARSER
        if self.width and grid.widths is not None and np.median(grid.widths) > COARSER_BY * self.width:
            return Doubt.COARSER
        if any(_within(given, axis) for axis in self.axes):
            whole = len(values) and _within(nm, grid.wavelengths)
            smooth = whole and SMOOTHER_BY * np.median(_roughness(values)) < self.roughness
            return Doubt.COARSER if smooth else Doubt(0)
        # Fine, even steps are made by software and say nothing of the instrument. Others are a detector's own.
        even = len(given) > 1 and np.percentile(np.abs(np.diff(given) - _step(given)), 90) <= SAME_BAND_NM
        return Doubt(0) if even and _step(given) <= HARMLESS_STEP_NM + SAME_BAND_NM else Doubt.AXIS
