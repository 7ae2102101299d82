"""From stored scans to a study's matrix: one grid, scans averaged, no gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.errors import InputError
from speclib.features import Features
from speclib.library.intake.merging import SET_UP
from speclib.library.loading.cohort import Cohort, allow_mix
from speclib.library.loading.groups import Names, as_list, field_in
from speclib.library.loading.means import mean_spectra, row_fields
from speclib.library.loading.study_data import StudyData
from speclib.library.queries.records import SAMPLE, for_users
from speclib.library.storage.snapshot import Snapshot
from speclib.shell import where_option
from speclib.spectra import Floats, Mask, Spectra, covers

SHORT_GAP_NM = 25
"""A gap up to this wide is bridged by a straight line within its own spectrum."""


def shared_bands(axes: Sequence[Floats]) -> Floats:
    """The bands that all axes cover, on the coarsest of them: resampling must not invent detail."""
    return min((nm[np.all([covers(other, nm) for other in axes], axis=0)] for nm in axes), key=len)


def common_axis(grids: Sequence[Spectra]) -> tuple[Floats, list[str]]:
    """The bands that these grids share, and a note if they differ."""
    axes = [grid.wavelengths for grid in grids]
    if all(np.array_equal(nm, axes[0]) for nm in axes):
        return axes[0], []
    ranges = "; ".join(dict.fromkeys(f"{nm[0]:g}-{nm[-1]:g} nm, {len(nm)} bands" for nm in axes))
    axis = shared_bands(axes)
    if len(axis) < 2:
        raise InputError(f"These scans have no range of wavelengths in common ({ranges}). Choose some with --where.")
    return axis, [
        f"Scans on {len(axes)} grids ({ranges}) were resampled to their common range, "
        f"{axis[0]:g}-{axis[-1]:g} nm in {len(axis)} bands."
    ]


def _bridge_short_gaps(values: Floats, axis: Floats) -> bool:
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < 2:
        return False
    gaps = np.setdiff1d(np.arange(known[0], known[-1]), known)
    right = np.searchsorted(known, gaps)
    gaps = gaps[axis[known[right]] - axis[known[right - 1]] <= SHORT_GAP_NM]
    values[gaps] = np.interp(axis[gaps], axis[known], values[known])
    return len(gaps) > 0


def close_gaps(values: Floats, axis: Floats, any_gaps: bool = True) -> tuple[Mask, Mask, list[str]]:
    """Fill short gaps in place. Returns the rows and bands to keep so that no gap is left, and notes."""
    rows, bands = np.ones(len(values), dtype=bool), np.ones(len(axis), dtype=bool)
    if not any_gaps or not len(holed := np.flatnonzero(np.isnan(values.min(axis=1)))):
        return rows, bands, []
    bands = np.isnan(values[holed]).mean(axis=0) * len(holed) <= len(values) / 2
    bridged = sum(_bridge_short_gaps(values[row], axis) for row in holed if np.isnan(values[row, bands]).any())
    gaps = np.isnan(values[holed]) & bands
    # Drop the rows with the most gaps and the bands that the others lack, where that keeps the most values.
    order = np.argsort(gaps.sum(axis=1), kind="stable")
    lost = np.logical_or.accumulate(np.vstack([np.zeros(len(axis), bool), gaps[order]]), axis=0)
    kept_rows = len(values) - len(holed) + np.arange(len(lost))
    best = int(np.argmax(kept_rows**2.0 * (bands.sum() - lost.sum(axis=1))))  # a sample is dearer than a band
    rows[holed[order[best:]]] = False
    bands &= ~lost[best]
    if not rows.any() or not bands.any():
        raise InputError("These scans have no band without missing values in common. Choose some with --where.")
    notes = [f"Short gaps in {bridged:,} spectra were filled from the bands beside them."] if bridged else []
    if not bands.all():
        gone = axis[~bands]
        notes.append(f"Left out {len(gone):,} band(s) with missing values, from {gone[0]:g} to {gone[-1]:g} nm.")
    if not rows.all():
        notes.append(f"Left out {(~rows).sum():,} spectra with wide gaps of missing values.")
    return rows, bands, notes


def assemble(snapshot: Snapshot, chosen: Cohort, mix: Sequence[str], apart: Names = None) -> StudyData:
    """A cohort's scans as a study's rows. Groups keep the cohort's numbers."""
    scans, notes = chosen.rows, list(chosen.notes)
    quantities = sorted(scans["quantity"].unique())
    if len(quantities) > 1:
        raise InputError(
            f"These scans mix quantities: {', '.join(quantities)}. A study needs one, "
            f"as in {where_option('quantity', quantities[0])}."
        )
    notes += allow_mix("scale", scans["scale"], mix) + allow_mix("presentation", scans["presentation"], mix)
    key = [*SAMPLE, *SET_UP, *chosen.units, *(field_in(scans, f) for f in as_list(apart))]
    leaders, row_of = np.unique(first_alike(scans, as_list(key)), return_inverse=True)
    if len(leaders) < len(scans):
        notes.append(f"{len(scans):,} scans were averaged into {len(leaders):,} rows.")

    grids = [snapshot.grid(grid_id) for grid_id in scans["grid_id"].unique(maintain_order=True)]
    axis, resampled = common_axis(grids)
    values = mean_spectra(snapshot, scans, row_of, axis)
    rows, bands, closed = close_gaps(values, axis, snapshot.may_have_gaps(scans))
    samples = row_fields(for_users(scans), row_of).filter(rows)
    return StudyData(
        features=Features.from_bands(
            values if rows.all() and bands.all() else values[np.ix_(rows, bands)], axis[bands]
        ),
        targets=chosen.targets(samples),
        units=chosen.units,
        samples=samples,
        groups=chosen.groups[leaders][rows],
        quantity=quantities[0],
        library_id=snapshot.catalog.id,
        library_version=snapshot.version,
        notes=(*notes, *resampled, *closed),
        splices=tuple(sorted({nm for grid in grids for nm in grid.splices})),
    )


def assemble_by(snapshot: Snapshot, chosen: Cohort, mix: Sequence[str], by: Names) -> dict[str, StudyData]:
    """The rows of each value of these fields, each on its own axis."""
    fields = [field_in(chosen.rows, name) for name in as_list(by)]
    values = chosen.rows.select(pl.concat_str(fields, separator=", ")).to_series()
    if not values.count():
        raise InputError(f"None of these scans has a value of {' and '.join(fields)}.")
    notes = list(chosen.notes)
    if values.has_nulls():
        notes.append(f"Left out {values.null_count():,} scan(s) without {' or '.join(fields)}.")
    parts = {}
    for value in values.drop_nulls().unique().sort():
        rows = values.eq_missing(value).to_numpy()
        part = replace(chosen, rows=chosen.rows.filter(rows), groups=chosen.groups[rows], notes=notes)
        parts[value] = assemble(snapshot, part, mix)
    return parts
