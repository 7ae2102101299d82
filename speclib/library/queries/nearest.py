"""The stored samples whose spectra lie nearest to given ones, found in one pass over the library."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.library.loading.matrix import shared_bands
from speclib.library.quality.scan_rules import reliable_bands
from speclib.library.queries.records import SAMPLE, for_users
from speclib.library.storage.signals import Pieces
from speclib.library.storage.snapshot import Snapshot
from speclib.parallel import read_ahead
from speclib.spectra import Floats, Ints, Spectra, interpolate

MOST_BANDS = 256
"""Neighbouring bands say much the same, so more would change no ranking that matters."""
FEWEST_BANDS = 3
MOST_DISTANCES = 4_000_000
AVERAGED_WITHIN = [*SAMPLE, "instrument", "scale", "presentation"]
OF_ONE_SCAN = ("spectrum_id", "replicate", "grid_id", "cube_id", "source_file", "source_sha256")


def compared_bands(one: Floats, other: Floats) -> Floats:
    """The reliable bands that two axes share; none unless they span half of the narrower axis."""
    nm = shared_bands([one, other])
    if len(nm) < FEWEST_BANDS or np.ptp(nm) < min(np.ptp(one), np.ptp(other)) / 2:
        return nm[:0]
    nm = nm[reliable_bands(nm)]
    return nm[np.linspace(0, len(nm) - 1, min(len(nm), MOST_BANDS)).round().astype(int)]


def rms_distances(queries: Floats, stored: Floats) -> Floats:
    """Queries x stored: the root mean square difference over the bands that both have, if that is half of them."""
    if not np.isnan(queries.sum() + stored.sum()):
        squares = np.einsum("ij,ij->i", stored, stored) - 2 * queries @ stored.T
        squares += np.einsum("ij,ij->i", queries, queries)[:, None]
        return np.sqrt(squares.clip(0) / queries.shape[1])
    has, holds = (np.isfinite(values).astype(float) for values in (queries, stored))
    queries, stored = np.where(has, queries, 0), np.where(holds, stored, 0)
    squares, counts = queries**2 @ holds.T + has @ (stored**2).T - 2 * queries @ stored.T, has @ holds.T
    return np.where(counts >= queries.shape[1] / 2, np.sqrt(squares.clip(0) / counts.clip(1)), np.inf)


def _means(snapshot: Snapshot, scans: pl.DataFrame, nm: Floats) -> Iterator[tuple[Ints, Floats]]:
    """File by file, the first rows of the samples that are now complete, and their mean spectra at these bands."""
    own = snapshot.grid(scans["grid_id"][0]).wavelengths
    leaders = first_alike(scans, AVERAGED_WITHIN)
    unread = np.bincount(leaders)
    repeated = unread.max() > 1

    def read(file: tuple[Ints, Pieces]) -> tuple[Ints, Floats]:
        places, pieces = file
        return leaders[places], np.vstack([interpolate(values, own, nm) for _, values in pieces], dtype=float)

    waiting, held = np.empty(0, np.int64), np.empty((0, len(nm)))
    for rows, values in read_ahead(read, snapshot.files(scans)):
        if repeated:  # a sample's scans may lie in several files
            np.subtract.at(unread, rows, 1)
            rows, values = np.concatenate([waiting, rows]), np.vstack([held, values])
            complete = unread[rows] == 0
            waiting, held = rows[~complete], values[~complete]
            order = np.flatnonzero(complete)[np.argsort(rows[complete], kind="stable")]
            rows, starts = np.unique(rows[order], return_index=True)
            known = np.isfinite(values[order])
            counts = np.add.reduceat(known, starts, dtype=float)
            values = np.add.reduceat(np.where(known, values[order], 0), starts) / np.where(counts, counts, np.nan)
        if len(rows):
            yield rows, values


def _nearest_on_grid(snapshot: Snapshot, scans: pl.DataFrame, queries: Spectra, nm: Floats, top: int) -> pl.DataFrame:
    """For each query its `top` samples among scans of one grid: `_query`, `distance`, and their fields."""
    wanted = interpolate(queries.values.astype(float), queries.wavelengths, nm)
    best, whose = np.full((len(wanted), top), np.inf), np.zeros((len(wanted), top), np.int64)
    for rows, values in _means(snapshot, scans, nm):
        step = max(1, MOST_DISTANCES // (len(rows) + top))
        for some in (slice(start, start + step) for start in range(0, len(wanted), step)):
            distances = np.hstack([best[some], rms_distances(wanted[some], values)])
            candidates = np.hstack([whose[some], np.broadcast_to(rows, (len(distances), len(rows)))])
            kept = np.argpartition(distances, top - 1, axis=1)[:, :top]
            best[some], whose[some] = (np.take_along_axis(both, kept, axis=1) for both in (distances, candidates))
    query, place = np.nonzero(np.isfinite(best))
    # The sums of squares leave a rounding error where the distance is 0.
    distance = np.where(best > 1e-7 * np.nan_to_num(np.abs(wanted)).max(), best, 0)[query, place]
    about = for_users(scans[whose[query, place]]).drop(OF_ONE_SCAN)
    about = about.rename(
        {name: f"{name}_field" for name in ("query", "rank", "distance", "compared_nm") if name in about}
    )
    return about.with_columns(_query=query, distance=distance, compared_nm=pl.lit(f"{nm[0]:g}-{nm[-1]:g}"))


def nearest_samples(
    snapshot: Snapshot, portions: Iterable[pl.DataFrame], queries: Sequence[Spectra], top: int
) -> pl.DataFrame | None:
    """The `top` samples of these scans for each query, nearest first; None if none can be compared with any.

    `_query` numbers the queries through all blocks. A sample that was scanned in several ways counts by the nearest.
    """
    starts = np.cumsum([0, *map(len, queries)])
    found: list[pl.DataFrame] = []
    for scans in portions:
        alike = scans.select("grid_id", "quantity")
        for grid_id, quantity in alike.unique(maintain_order=True).rows():
            some = scans.filter(grid_id=grid_id, quantity=quantity)
            for start, block in zip(starts, queries, strict=False):
                nm = compared_bands(snapshot.grid(grid_id).wavelengths, block.wavelengths)
                if block.quantity == quantity and len(nm):
                    # Room for each way of scanning, since all of one sample's may come before another's.
                    room = min(top * some.n_unique(AVERAGED_WITHIN[2:]), len(some))
                    rows = _nearest_on_grid(snapshot, some, block, nm, room)
                    found = [_best([*found, rows.with_columns(pl.col("_query") + start)], top)]
    return found[0] if found and len(found[0]) else None


def _best(parts: list[pl.DataFrame], top: int) -> pl.DataFrame:
    rows = pl.concat(parts, how="diagonal_relaxed").sort("_query", "distance", *SAMPLE)
    rows = rows.unique(["_query", *SAMPLE], keep="first", maintain_order=True)
    return rows.filter(pl.int_range(pl.len()).over("_query") < top)
