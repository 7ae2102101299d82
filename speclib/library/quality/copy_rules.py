"""Scans that were saved again: rounded, resampled or rescaled."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from speclib.library.loading.copies import copied_pairs, dimensions_if_copied
from speclib.library.loading.groups import stated_groups
from speclib.library.loading.shapes import FEWEST_BANDS, Shapes, dataset_numbers, first_of_each, shape_bands
from speclib.library.quality.findings import found
from speclib.library.storage import frames
from speclib.library.storage.snapshot import Snapshot
from speclib.spectra import Floats, covers, interpolate

MOST_SCANS, SCANS_AT_FIRST, PROBES = 50_000, 2000, 400
MOST_AXES = 8


def _comparable(snapshot: Snapshot, scans: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Floats]]:
    """A copy lies within its original's range. So for each grid: its wavelengths, and all scans that cover them."""
    grids = scans["grid_id"].unique(maintain_order=True).head(1000)
    axes = dict(sorted(((name, snapshot.grid(name).wavelengths) for name in grids), key=lambda item: len(item[1])))
    done: list[list[str]] = []
    for axis in axes.values():
        nm = axis[shape_bands(axis)]
        members = [name for name, other in axes.items() if covers(other, nm.ravel()).all()]
        if len(nm) >= FEWEST_BANDS and members not in done:
            done.append(members)
            yield scans.filter(pl.col("grid_id").is_in(members)), nm
        if len(done) == MOST_AXES:
            return


def _shapes(snapshot: Snapshot, scans: pl.DataFrame, nm: Floats) -> Shapes:
    blocks = [interpolate(some.values, some.wavelengths, nm.ravel()) for _, some in snapshot.stream(scans)]
    return Shapes.fit(np.nan_to_num(np.vstack(blocks), posinf=0, neginf=0), np.arange(nm.size).reshape(nm.shape))


def _pairs(snapshot: Snapshot, scans: pl.DataFrame, nm: Floats) -> pl.DataFrame | None:
    """Each copy beside the earlier scan. A few of each dataset tell whether more are worth reading."""
    datasets = dataset_numbers(scans)
    rows = np.sort(first_of_each(datasets, max(SCANS_AT_FIRST, 20 * (datasets.max() + 1))))
    if len(rows) < 10:
        return None
    shapes, groups = _shapes(snapshot, scans[rows], nm), stated_groups(scans[rows])
    probes = max(PROBES, 5 * (datasets.max() + 1))
    if not (dimensions := dimensions_if_copied(shapes, groups, datasets[rows], len(rows), probes)):
        return None
    if len(rows) < len(scans):
        rows = np.sort(first_of_each(datasets, MOST_SCANS))
        shapes, groups = _shapes(snapshot, scans[rows], nm), stated_groups(scans[rows])
    pairs = np.sort(rows[copied_pairs(shapes, groups, datasets[rows], dimensions)], axis=1)
    earlier = scans[pairs[:, 0]].select(original="dataset", like="sample_id")
    return scans[pairs[:, 1]].select("dataset", "sample_id", "spectrum_id").hstack(earlier)


def near_duplicates(snapshot: Snapshot, scans: pl.DataFrame) -> list[pl.DataFrame]:
    """A finding for each dataset that holds copies of another's scans, or of its own."""
    tried = [
        _pairs(snapshot, some, nm)
        for alike in frames.partitions(scans, "quantity")
        for some, nm in _comparable(snapshot, alike)
    ]
    if not (pairs := [some for some in tried if some is not None]):
        return []
    counted = (
        pl.concat(pairs)
        .group_by("dataset", "original", maintain_order=True)
        .agg(pl.col("sample_id", "like").first().name.prefix("_"), value=pl.col("spectrum_id").n_unique())
    )
    reason = pl.format(
        '{} of its scans are all but equal to scans in {}, as sample "{}" to "{}".',
        "value",
        "original",
        "_sample_id",
        "_like",
    )
    return [found(counted, "dataset", "near_duplicate", "original", reason)]
