"""What a model has made of the library's lab values, by the runs that trained and updated it."""

from collections.abc import Sequence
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

Keys = list[tuple[str, ...]]


def _keys(rows: pl.DataFrame) -> Keys:
    """The same sample, in the same campaign, has the same key."""
    key = list(dict.fromkeys([*SAMPLE, *MEASUREMENT_FIELDS]))
    return frames.with_columns(rows, key).select(key).cast(pl.String).rows()


@dataclass(frozen=True, eq=False)
class _Update:
    """What one update made of some rows' lab values. NaN where it did not."""

    parent: str
    scored: Floats
    set_aside: Floats

    @property
    def learnt(self) -> Floats:
        return np.where(np.isnan(self.set_aside), self.scored, np.nan)


def _updates(runs: Sequence[LoggedRun], keys: Keys, target: str) -> list[_Update]:
    """The earliest first."""
    updates = []
    for run in reversed(runs):
        if run.settings.get("method") == "update":
            table = run.table("predictions").filter(target=target).drop_nulls("predicted")
            values = frames.with_columns(table, [SET_ASIDE]).select("observed", SET_ASIDE).cast(pl.Float64)
            by_key = dict(zip(_keys(run.samples[table["row"]]), values.to_numpy(), strict=True))
            scored, set_aside = np.reshape([by_key.get(key, (np.nan, np.nan)) for key in keys], (-1, 2)).T
            updates.append(_Update(run.summary["recalibrated_from"], scored, set_aside))
    return updates


def _learnt(runs: Sequence[LoggedRun], keys: Keys, updates: list[_Update]) -> Mask:
    studied = {key for run in runs if "method" not in run.settings for key in _keys(run.samples)}
    trained = np.array([key in studied for key in keys], bool)
    return np.any([trained, *(~np.isnan(update.learnt) for update in updates)], axis=0)


def learnt_from(runs: Sequence[LoggedRun], fields: pl.DataFrame, target: str) -> Mask:
    """The rows that trained the model, or updated it for this target."""
    keys = _keys(fields)
    return _learnt(runs, keys, _updates(runs, keys, target))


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
    keys = _keys(new.fields)
    updates = _updates(runs, keys, target)
    observed, learnt = new.observed(target)[:, 0], _learnt(runs, keys, updates)
    set_aside, may_be_real = np.zeros((2, len(new)), bool)
    for update in updates:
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
