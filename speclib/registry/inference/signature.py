"""Which of a model's campaigns a batch of scans comes from, if any.

Plants' own oddities cancel in the middle of a batch. The mark of an instrument, a panel or a leaf clip is in every scan
and stays, and it lies along directions in which plants hardly vary. So distances are whitened by how plants vary.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from speclib.campaigns import MEASUREMENT_FIELDS, campaign_labels
from speclib.fitted.process import CULTIVAR, labels_of
from speclib.registry.inference.pieces import by_pieces
from speclib.spectra import Floats, Ints, Mask
from speclib.validation.folds import codes, group_folds

COMPONENTS = 40
LEAST_TYPICAL = 12.0
"""With few bands, a batch of unusual plants alone lies this far out."""
BATCH_SHARE = 0.6
"""Of a typical scan's squared distance. The plants of one cultivar share less of theirs than this."""
FEWEST_OF_CULTIVAR = 15
MOST_ROWS = 2000
MORE_VARIED, LONGEST_TAIL = 2.0, 3.0
REACH = 4.0
"""A new campaign is like the tested ones up to twice their distance, and distances here are squared."""


def comparable(name: object) -> str | None:
    """A field's value without its letter case and outer spaces."""
    return None if name is None else str(name).strip().casefold() or None


@dataclass(frozen=True, eq=False)
class Whitening:
    """Shrinks the main components of spectra to the spread of the last of them."""

    axes: Floats
    shrinkage: Floats
    spread: float

    @classmethod
    def fit(cls, centred: Floats) -> "Whitening":
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        count = min(COMPONENTS, len(centred) // 3, len(variances) - 1)
        variances = np.maximum(variances[::-1], 1e-12 * variances[-1] + 1e-300)
        shrinkage = 1 - np.sqrt(variances[count] / variances[:count])
        return cls(axes[:, ::-1][:, :count].copy(), shrinkage, float(np.sqrt(variances[count])))

    def including(self, centred: Floats) -> "Whitening":
        """That also shrinks the main directions in which these rows vary, to the same spread."""
        own = self.axes * np.sqrt(1 / (1 - self.shrinkage) ** 2 - 1)
        some = _some(centred) / self.spread
        axes, sizes, _ = np.linalg.svd(np.hstack([own, some.T / np.sqrt(len(some))]), full_matrices=False)
        count = len(self.shrinkage) + COMPONENTS
        return replace(self, axes=axes[:, :count].copy(), shrinkage=1 - 1 / np.hypot(1, sizes[:count]))

    def apply(self, binned: Floats) -> Floats:
        return (binned - (binned @ self.axes * self.shrinkage) @ self.axes.T) / self.spread

    def distances(self, binned: Floats, centres: Floats) -> Floats:
        """Rows x whitened centres, squared. In half the time that whitening the rows would take."""
        # Measured from one of the rows, the sums of squares are small, and their difference keeps its digits.
        moved, offsets = binned - binned[0], self.apply(binned[:1]) - centres
        scores, across = np.hsplit(moved @ np.hstack([self.axes, self.apply(offsets).T]), [len(self.shrinkage)])
        own = np.einsum("ij,ij->i", moved, moved) - scores**2 @ (self.shrinkage * (2 - self.shrinkage))
        return own[:, None] / self.spread**2 + 2 * across + np.vecdot(offsets, offsets)

    def middle(self, binned: Floats) -> Floats:
        """Of a batch, once whitened."""
        return _middle(self.apply(np.ascontiguousarray(_some(binned))))


@dataclass(frozen=True, eq=False)
class KnownCampaign:
    label: str
    fields: dict[str, str]
    """Those that are recorded, as `comparable` gives them."""
    centre: Floats
    """Whitened."""
    rows: int

    def could_be(self, stated: Mapping[str, str | None]) -> bool:
        """Whether no stated season, instrument, scale or presentation is another than its own."""
        return all(stated.get(name) in (None, own) for name, own in self.fields.items() if name != "dataset")


def _centred(binned: Floats, campaigns: Ints) -> Floats:
    """Each row less the mean of its campaign."""
    sums = np.zeros((campaigns.max() + 1, binned.shape[1]))
    np.add.at(sums, campaigns, binned)
    return binned - sums[campaigns] / np.bincount(campaigns)[campaigns, None]


def _some(rows: Floats) -> Floats:
    return rows[:: -(-len(rows) // MOST_ROWS)]


def _middle(whitened: Floats) -> Floats:
    """The median of each column. Sorting takes a quarter of the time of `np.median`."""
    ordered = np.sort(_some(whitened), axis=0)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _campaigns(whitened: Floats, fields: pl.DataFrame) -> tuple[KnownCampaign, ...]:
    """A centre for each campaign, and one for each large cultivar in it: a batch of white grapes is no stranger."""
    labels, cultivars, found = campaign_labels(fields).to_numpy(), labels_of(CULTIVAR, fields).to_numpy(), []
    for label in dict.fromkeys(labels):
        rows = np.flatnonzero(labels == label)
        stated = {name: comparable(fields[name][int(rows[0])]) for name in MEASUREMENT_FIELDS if name in fields}
        own = {name: value for name, value in stated.items() if value}
        parts = (rows[cultivars[rows] == name] for name in dict.fromkeys(cultivars[rows]))
        large = [part for part in parts if max(FEWEST_OF_CULTIVAR, len(rows) / 20) <= len(part) < len(rows)]
        found += [KnownCampaign(label, own, _middle(whitened[part]), len(part)) for part in (rows, *large)]
    return tuple(found)


def _spreads(distances: Floats) -> tuple[float, float, float]:
    typical, wide, extreme = np.quantile(distances, [0.5, 0.9, 0.99], method="higher").tolist()
    return max(typical, LEAST_TYPICAL), wide, extreme


def _reach(binned: Floats, campaigns: Ints, left_out: Ints) -> float:
    """How far the tested campaigns lay from the nearest of the others, at most."""
    distances = []
    for train, test in group_folds(left_out, min(10, left_out.max() + 1), 0):
        whitened = Whitening.fit(_centred(binned[train], campaigns[train])).apply(binned)
        centres = np.array([_middle(whitened[train][campaigns[train] == one]) for one in np.unique(campaigns[train])])
        for one in np.unique(left_out[test]):
            distances.append(np.sum((centres - _middle(whitened[left_out == one])) ** 2, axis=1).min())
    return REACH * float(max(distances))


@dataclass(frozen=True, eq=False)
class Signature:
    whitening: Whitening
    campaigns: tuple[KnownCampaign, ...]
    spreads: tuple[float, float, float]
    """The median, 90th and 99th percentile of held-out rows' squared distances from their campaign's centre."""
    reach: float | None = None
    """How far out a new campaign may lie and be like those that the model was tested on; None if it was not."""

    @classmethod
    def fit(cls, binned: Floats, groups: Ints, fields: pl.DataFrame, left_out: Ints | None) -> "Signature":
        """`left_out` numbers the campaigns, seasons or the like that the study held out in turn."""
        campaigns = codes(campaign_labels(fields).to_list())
        centred = _centred(binned, campaigns)
        whitening = Whitening.fit(centred)
        folds = group_folds(groups, min(5, len(np.unique(groups))), 0)
        held_out = np.vstack([Whitening.fit(centred[train]).apply(centred[test]) for train, test in folds])
        return cls(
            whitening,
            _campaigns(whitening.apply(binned), fields),
            _spreads(np.vecdot(held_out, held_out)),
            None if left_out is None else _reach(binned, campaigns, left_out),
        )

    def moved(self, binned: Floats, fields: pl.DataFrame) -> "Signature":
        """That of these scans' campaigns, whose plants vary at least as much as the model's own."""
        centred = _centred(binned, codes(campaign_labels(fields).to_list()))
        whitening, held_out = self.whitening, self.whitening.apply(centred)
        if _spreads(np.vecdot(held_out, held_out))[1] > MORE_VARIED * self.spreads[1]:
            # Limits wide enough for these scans' own ways of varying would let every other campaign pass for theirs.
            folds = group_folds(np.arange(len(centred)), min(5, len(centred)), 0)
            whitening = self.whitening.including(centred)
            held_out = np.vstack([self.whitening.including(centred[kept]).apply(centred[out]) for kept, out in folds])
        # Each scan helped to place its centre, and a few do not show the tail.
        distances = np.vecdot(held_out, held_out) * (1 + 5 / len(binned))
        typical, wide, extreme = _spreads(distances)
        # Some very noisy scans hardly move a batch's middle, so they must not set its limit.
        typical, wide, extreme = np.maximum(self.spreads, (typical, min(wide, LONGEST_TAIL * typical), extreme))
        return Signature(whitening, _campaigns(whitening.apply(binned), fields), (typical, wide, extreme), self.reach)

    def distances(self, middle: Floats, campaigns: list[KnownCampaign]) -> Floats:
        """The squared distance of a batch's middle from each campaign's."""
        return np.sum((np.array([campaign.centre for campaign in campaigns]) - middle) ** 2, axis=1)

    def limit(self, rows: int, campaign: KnownCampaign) -> float:
        """The distance that a batch of this many of the campaign's own scans stays within, even of one cultivar."""
        typical, wide, extreme = self.spreads
        return BATCH_SHARE * typical + 2 * wide / rows + extreme / rows**2 + 2 * wide / campaign.rows

    def strays(self, binned: Floats, campaigns: list[KnownCampaign]) -> Mask:
        """Rows that lie well beyond every held-out one, from each of these campaigns."""
        centres = np.array([campaign.centre for campaign in campaigns])
        limits = [1.5 * self.spreads[2] + self.limit(len(binned), one) for one in campaigns]
        return (by_pieces(lambda rows: self.whitening.distances(rows, centres), binned) > limits).all(axis=1)
