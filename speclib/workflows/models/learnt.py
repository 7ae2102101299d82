"""What a model has made of the library's lab values, by the runs that trained and updated it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from speclib.campaigns import MEASUREMENT_FIELDS
from speclib.errors import InputError
from speclib.library.queries.records import SAMPLE
from speclib.library.storage import frames
from speclib.registry.runs import LoggedRun
from speclib.spectra import Floats, Mask
from speclib.workflows.models.evidence import SET_ASIDE, Evidence
from speclib.workflows.models.slips import named_values


def _keys(rows: pl.DataFrame) -> list[tuple[str, ...]]:
    """The same sample, in the same campaign, has the same key."""
    key = list(dict.fromkeys([*SAMPLE, *MEASUREMENT_FIELDS]))
    return frames.with_columns(rows, key).select(key).cast(pl.String).rows()


def _trained_on(runs: Sequence[LoggedRun], fields: pl.DataFrame) -> Mask:
    used = {key for run in runs if "method" not in run.settings for key in _keys(run.samples)}
    return np.array([key in used for key in _keys(fields)], bool)


@dataclass(frozen=True, eq=False)
class _Update:
    """What one update made of some rows' lab values. NaN where it did not."""

    parent: str
    scored: Floats
    set_aside: Floats

    @property
    def learnt(self) -> Floats:
        return np.where(np.isnan(self.set_aside), self.scored, np.nan)


def _updates(runs: Sequence[LoggedRun], fields: pl.DataFrame, target: str) -> Iterator[_Update]:
    """The earliest first."""
    for run in reversed(runs):
        if run.settings.get("method") == "update":
            table = run.table("predictions").filter(target=target).drop_nulls("predicted")
            values = frames.with_columns(table, [SET_ASIDE]).select("observed", SET_ASIDE).cast(pl.Float64)
            by_key = dict(zip(_keys(run.samples[table["row"]]), values.to_numpy(), strict=True))
            scored, set_aside = np.reshape([by_key.get(key, (np.nan, np.nan)) for key in _keys(fields)], (-1, 2)).T
            yield _Update(run.summary["recalibrated_from"], scored, set_aside)


def learnt_from(runs: Sequence[LoggedRun], fields: pl.DataFrame, target: str) -> Mask:
    """The rows that trained the model, or updated it for this target."""
    updated = [~np.isnan(update.learnt) for update in _updates(runs, fields, target)]
    return np.any([_trained_on(runs, fields), *updated], axis=0)


@dataclass(frozen=True, eq=False)
class Standing:
    """Which rows' lab values of one target are new to a model, and which it has judged to be slips."""

    fresh: Mask
    set_aside: Mask
    """By an earlier update, and not corrected since."""
    may_be_real: Mask
    """Those of them that stayed in its scores."""

    def take(self, rows: Mask) -> "Standing":
        return Standing(self.fresh[rows], self.set_aside[rows], self.may_be_real[rows])


def standing(runs: Sequence[LoggedRun], new: Evidence, target: str) -> Standing:
    """Refused if a value has changed since an update learnt it, as no later update can take that back."""
    observed, learnt = new.observed(target)[:, 0], learnt_from(runs, new.fields, target)
    set_aside, may_be_real = np.zeros((2, len(new)), bool)
    for update in _updates(runs, new.fields, target):
        changed = ~np.isnan(update.learnt) & ~np.isclose(update.learnt, observed, atol=0)
        if changed.any():
            raise InputError(
                f"Lab values have changed since the update of {update.parent} learnt them. It took "
                f"{named_values(new, target, np.flatnonzero(changed), update.learnt)}. Recalibrate {update.parent} "
                "again, with all of the values."
            )
        unchanged = np.isclose(update.set_aside, observed, atol=0) & ~learnt
        set_aside |= unchanged
        may_be_real |= unchanged & ~np.isnan(update.scored)
    return Standing(new.measured(target) & ~learnt & ~set_aside, set_aside, may_be_real)
