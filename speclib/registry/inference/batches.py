"""Sort a model's input into the batches that were measured together, and find the doubts about each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from speclib.campaigns import MEASUREMENT_FIELDS
from speclib.registry.inference.scope import Assessment, Scope
from speclib.registry.inference.signature import comparable
from speclib.registry.inference.status import NO_INTERVAL, SUBJECTS, Doubt
from speclib.registry.inference.steps import FEWEST_VALUES
from speclib.spectra import Floats, Ints, Mask, Spectra

FILE_BATCH = 5
"""A file with this many rows is a batch of its own."""
UNKNOWN_CAMPAIGN = "\0new"
CLEARLY_NEARER = 2.0


@dataclass(frozen=True, eq=False)
class RowFindings:
    doubts: Ints
    campaigns: pl.Series
    """The campaign that each row was recognised as."""
    noise: Floats
    untested_species: Mask
    """The rows for whose species their campaign's update cannot speak."""


def alike(masks: Mask) -> list[Ints]:
    """The numbers of the rows that have the same mask."""
    if not len(masks):
        return []
    if (masks == masks[0]).all():
        return [np.arange(len(masks))]
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    kind = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    return np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])


def _batches(values: Floats, fields: pl.DataFrame | None, wanted: Mask) -> Iterator[tuple[Ints, dict[str, str | None]]]:
    """Rows that were measured together, with what is stated of their campaign."""
    keys = pl.DataFrame({"_row": np.arange(len(values)), "_source": None})
    stated = [name for name in MEASUREMENT_FIELDS if fields is not None and name in fields]
    if fields is not None:
        keys = keys.hstack(fields.select(stated).cast(pl.String))
        if "source_file" in fields:
            large = pl.when(pl.len().over("_source") >= FILE_BATCH).then("_source")
            keys = keys.with_columns(_source=fields["source_file"]).with_columns(_source=large)
    for batch in keys.filter(wanted).partition_by(keys.columns[1:]):
        rows = batch["_row"].to_numpy()
        for same_gaps in alike(np.isnan(values if len(rows) == len(values) else values[rows])):
            yield rows[same_gaps], {name: batch[name][0] for name in stated}


def _not_among(column: pl.Series, known: set[str | None]) -> Mask:
    """The rows that state a name other than these comparable ones."""
    names = column.cast(pl.String)
    new = [name for name in names.unique() if comparable(name) is not None and comparable(name) not in known]
    return names.is_in(new).fill_null(False).to_numpy()


def _new_subjects(scopes: Sequence[Scope], fields: pl.DataFrame) -> Ints:
    """A species, cultivar, organ or season is new only where the training data recorded theirs."""
    doubts = np.zeros(len(fields), int)
    for field, doubt in SUBJECTS.items():
        if field in fields and scopes[0].names.get(field):
            known = {comparable(name) for scope in scopes for name in scope.names.get(field, ())}
            doubts |= _not_among(fields[field], known) * doubt.value
    return doubts


def _untested_species(scopes: Sequence[Scope], fields: pl.DataFrame | None, campaigns: pl.Series) -> Mask:
    """Lab values of one or two species cannot tell what is their campaign's from what is their own."""
    untested = np.zeros(len(campaigns), bool)
    if fields is None or "species" not in fields:
        return untested
    for label in set(_updated_campaigns(scopes)) - set(scopes[0].campaigns):
        known = {comparable(name) for scope in scopes if label in scope.campaigns for name in scope.names["species"]}
        if 0 < len(known) < FEWEST_VALUES:
            untested |= _not_among(fields["species"], known) & (campaigns == label).to_numpy()
    return untested


def _updated_campaigns(scopes: Sequence[Scope]) -> list[str]:
    return [label for scope in scopes if scope.updated for label in scope.campaigns]


def _campaign(scopes: Sequence[Scope], views: Sequence[Assessment]) -> tuple[str, Doubt]:
    """The campaign that a batch is of, among those that these views allow, and any doubt about that."""
    distances = {label: distance for view in views for label, distance in view.campaigns.items()}
    near = [label for label, distance in distances.items() if distance <= CLEARLY_NEARER * min(distances.values())]
    if len(near) == 1:
        return near[0], Doubt(0)
    if latest := next((label for label in reversed(_updated_campaigns(scopes)) if label in near), None):
        return latest, Doubt.AMBIGUOUS
    # Spectra that several campaigns could have given may as well be of the next one.
    tested = near and scopes[0].signature is not None and scopes[0].signature.reach is not None
    return UNKNOWN_CAMPAIGN, Doubt.SHIFT if tested else Doubt(0)


def _gravity(view: Assessment) -> tuple[int, bool]:
    return int(np.count_nonzero(view.doubts & int(NO_INTERVAL))), not view.campaigns


def assess(
    scopes: Sequence[Scope],
    values: Floats,
    fields: pl.DataFrame | None,
    complete: Mask,
    grid: Spectra | None,
    nm: Floats,
) -> RowFindings:
    """Each batch is judged by the scope that suits it best. The values are on the bands `nm`, and came on `grid`."""
    doubts, noise = np.where(complete, 0, Doubt.GAPS.value), np.zeros(len(values))
    labels, label_of = [UNKNOWN_CAMPAIGN], np.zeros(len(values), int)
    if not scopes:
        return RowFindings(
            doubts | Doubt.UNTESTED.value, pl.Series(labels).gather(label_of), noise, np.zeros(len(values), bool)
        )
    for rows, stated in _batches(values, fields, complete):
        part = values if len(rows) == len(values) else values[rows]
        views = [scope.assess(part, stated, grid, nm) for scope in scopes]
        fitting = [view for view in views if _gravity(view) == min(map(_gravity, views))]
        label, doubt = _campaign(scopes, fitting)
        own = [view for view in fitting if label in view.campaigns]
        best = min(own or fitting, key=lambda view: view.doubts.sum())
        doubts[rows], noise[rows], label_of[rows] = best.doubts | int(doubt), best.noise, len(labels)
        labels.append(label)
    if fields is not None:
        doubts |= _new_subjects(scopes, fields)
    campaigns = pl.Series(labels).gather(label_of)
    return RowFindings(doubts, campaigns, noise, _untested_species(scopes, fields, campaigns))
