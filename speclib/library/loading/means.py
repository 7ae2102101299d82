"""The one way in which scans are averaged, for a study and for a prediction."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.library.storage.signals import Pieces, as_slice
from speclib.library.storage.snapshot import Snapshot
from speclib.parallel import read_ahead
from speclib.spectra import Floats, Ints, Mask, interpolate

MAX_STUDY_VALUES = 300_000_000


def _files(snapshot: Snapshot, scans: pl.DataFrame, axis: Floats) -> Iterator[tuple[Ints, Pieces]]:
    """For each file: the study's row for each of its scans, and their values on the axis, yet to be read."""

    def resampled(pieces: Pieces, own: Floats) -> Pieces:
        return ((some, interpolate(values, own, axis)) for some, values in pieces)

    for alike in scans.partition_by("grid_id"):
        own, rows = snapshot.grid(alike["grid_id"][0]).wavelengths, alike["row"].to_numpy()
        same = np.array_equal(own, axis)
        for places, pieces in snapshot.files(alike):
            yield rows[places], pieces if same else resampled(pieces, own)


def _place(files: Iterable[tuple[Ints, Pieces]], total: Floats) -> None:
    """Put each scan in its row. No row has two, so the readers can fill their own."""

    def place(file: tuple[Ints, Pieces]) -> None:
        rows, pieces = file
        for some, values in pieces:
            total[as_slice(rows[some])] = values

    list(read_ahead(place, files))


def _average(files: Iterable[tuple[Ints, Pieces]], total: Floats, sizes: Ints) -> None:
    """Put the mean of its scans in each row, band by band over those that have the band."""

    def add_up(file: tuple[Ints, Pieces]) -> tuple[list[tuple[Ints, Floats]], list[tuple[int, Mask]]]:
        rows, pieces = file
        sums: list[tuple[Ints, Floats]] = []
        gaps = []
        for some, values in pieces:
            if np.isnan(values.min()):
                holes = np.isnan(values)
                gaps += [(row, where) for row, where in zip(rows[some], holes, strict=True) if where.any()]
                values = np.where(holes, 0, values)
            sums += _sums(rows[some], values)
        return sums, gaps

    missing: dict[int, Ints] = {}
    for sums, gaps in read_ahead(add_up, files):  # in order, so that every load rounds alike
        for rows, values in sums:
            total[as_slice(rows)] += values
        for row, holes in gaps:
            missing[row] = missing.get(row, 0) + holes.astype(np.int32)
    total /= sizes[:, None]
    for row, count in missing.items():
        total[row] *= sizes[row] / np.where(count < sizes[row], sizes[row] - count, np.nan)


def _sums(rows: Ints, values: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Distinct rows and the sum of each one's values, those with equally many at once. `np.add.reduceat` is slower."""
    order = np.argsort(rows, kind="stable")
    distinct, starts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    for count in np.unique(counts):
        scans = order[starts[counts == count, None] + np.arange(count)].ravel()
        yield distinct[counts == count], values[as_slice(scans)].reshape(-1, count, values.shape[1]).sum(1, float)


def mean_spectra(snapshot: Snapshot, scans: pl.DataFrame, row_of: Ints, axis: Floats) -> Floats:
    """The mean of each row's scans on the axis."""
    sizes = np.bincount(row_of)
    if len(sizes) * len(axis) > MAX_STUDY_VALUES:
        raise InputError(
            f"{len(sizes):,} rows x {len(axis):,} bands is over the limit of {MAX_STUDY_VALUES:,} values "
            "that are held in memory at once. Choose fewer with --where."
        )
    return row_means(_files(snapshot, scans.select("grid_id", "_part", "_row", row=row_of), axis), sizes, len(axis))


def row_means(files: Iterable[tuple[Ints, Pieces]], sizes: Ints, bands: int) -> Floats:
    """The mean of each row's scans. `files` gives the row of each scan with its values, and `sizes` counts them."""
    total = np.zeros((len(sizes), bands))
    if sizes.max() == 1:
        _place(files, total)
    else:
        _average(files, total, sizes)
    return total


def row_fields(scans: pl.DataFrame, row_of: Ints, of_first: Sequence[str] = ()) -> pl.DataFrame:
    """A row's fields are those on which its scans agree, and its first scan's id, file and columns `of_first`."""
    rows = scans
    if row_of.max() + 1 < len(scans):
        rows = scans[np.unique(row_of, return_index=True)[1]]
        for column in scans.drop("spectrum_id", "source_file", "source_sha256", "grid_id", *of_first, strict=False):
            differs = column.ne_missing(rows[column.name].gather(row_of)).to_numpy()
            if differs.any():
                rows = rows.with_columns(rows[column.name].clone().scatter(np.unique(row_of[differs]), None))
    return rows.with_columns(n_scans=np.bincount(row_of))
