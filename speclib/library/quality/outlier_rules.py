"""Scans and lab values that stand apart from their peers."""

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.library.quality.findings import found
from speclib.library.quality.scan_rules import sketch_bands
from speclib.library.queries.records import EXCLUDED, SAMPLE, Records
from speclib.library.storage import frames
from speclib.library.storage.signals import Pieces
from speclib.library.storage.snapshot import Snapshot
from speclib.parallel import read_ahead
from speclib.schemas.tables import FLAGS
from speclib.schemas.traits import VOCABULARY
from speclib.spectra import Floats, Ints
from speclib.validation.outliers import FEWEST_PEERS

MAD_LIMIT = 4.5
PEERS = ["species", "organ", "stage", "season", "treatment", "cultivar"]
SET_UP = ["dataset", "instrument", "scale", "presentation"]


def _medians(values: Floats, cells: Ints) -> Floats:
    """For each row, the median of its cell's rows. Cells of one size are done together."""
    sizes = np.bincount(cells)[cells]
    order = np.lexsort((cells, sizes))
    medians = np.empty_like(values)
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        size = sizes[rows[0]]
        ordered = values[by_cell := rows.reshape(-1, size)]
        ordered.sort(axis=1)
        middle = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
        del ordered  # it may be as large as the result
        medians[by_cell] = middle[:, None]
    return medians


def _robust_z(values: Floats, cells: Ints) -> Floats:
    """Distances from the cell's median in standard deviations, as its MAD gives them. 0 in a small cell."""
    deviations = values - _medians(values, cells)
    mad = _medians(np.abs(deviations), cells)
    judged = (mad > 0) & (np.bincount(cells)[cells] >= FEWEST_PEERS)
    return np.divide(0.6745 * deviations, mad, out=np.zeros(len(values)), where=judged)


def _peer_cells(rows: pl.DataFrame, within: list[str]) -> Ints:
    """Cells of like plants. Those with too few peers are joined across cultivars, then across treatments, then all."""
    cells = first_alike(rows, [*within, *PEERS])
    for step, fields in enumerate((PEERS[:-1], PEERS[:-2], []), start=1):
        if (few := np.bincount(cells)[cells] < FEWEST_PEERS).any():
            cells = np.where(few, step * len(rows) + first_alike(rows, [*within, *fields]), cells)
    return cells


def _sketch(snapshot: Snapshot, scans: pl.DataFrame) -> Floats:
    bands = sketch_bands(snapshot.grid(scans["grid_id"][0]).wavelengths)
    parts, rows = scans["_part"].to_numpy(), scans["_row"].to_numpy()
    values = np.empty((len(scans), len(bands)), np.float32)
    unread = ~np.isin(parts, list(snapshot.sketches))
    for part in np.unique(parts[~unread]):
        values[parts == part] = snapshot.sketches[part][rows[parts == part]]
    numbers = np.flatnonzero(unread)

    def place(file: tuple[Ints, Pieces]) -> None:
        places, pieces = file
        for some, piece in pieces:
            values[numbers[places[some]]] = piece.take(bands, axis=1)

    if len(numbers):
        list(read_ahead(place, snapshot.files(scans.select("_part", "_row").filter(unread))))
    return values


def _size(values: Floats) -> Floats:
    """Each row's root mean square, with missing bands as 0."""
    squares = np.einsum("ij,ij->i", values, values, dtype=float)
    holed = ~np.isfinite(squares)
    squares[holed] = np.square(np.nan_to_num(values[holed]), dtype=float).sum(axis=1)
    return np.sqrt(squares / values.shape[1])


def spectral_outliers(snapshot: Snapshot, scans: pl.DataFrame) -> list[pl.DataFrame]:
    """Among scans of one grid and quantity: those far from their replicates, or from their peers."""
    values = _sketch(snapshot, scans)
    level = _size(values)
    cells = _peer_cells(scans, SET_UP)
    medians = _medians(values, cells)
    distance = _size(np.subtract(values, medians, out=medians))
    del medians
    z = _robust_z(distance, cells)
    far = scans.with_columns(value=z).filter((z > MAD_LIMIT) & (distance > 0.02 * level))
    reason = pl.format("Lies {} robust SDs further from its group's median than is usual.", pl.col("value").round(1))
    findings = [found(far, "scan", "spectrum_outlier", "spectrum_id", reason)]

    replicates = first_alike(scans, [*SET_UP, "sample_id"])
    repeated = np.bincount(replicates)[replicates] > 1
    if repeated.any():
        scans, values, replicates = scans.filter(repeated), values[repeated], replicates[repeated]
        middle = _medians(values, replicates)
        share = _size(values - middle) / np.maximum(_size(middle), 1e-12)
        usual = _medians(share, first_alike(scans, SET_UP))
        odd = scans.with_columns(value=share).filter((share > 0.05) & (share > 5 * usual) | (share > 0.5))
        reason = pl.format("Differs by {}% from the median of its sample's scans.", (100 * pl.col("value")).round(1))
        findings.append(found(odd, "scan", "replicate_disagrees", "spectrum_id", reason))
    return findings


def duplicates(scans: pl.DataFrame) -> pl.DataFrame:
    first = first_alike(scans, ["_digest"])
    again = first != np.arange(len(scans))
    original = scans.select("spectrum_id", "sample_id", "dataset")[first[again]]
    reason = original.select(pl.format('Has the same values as scan {} of sample "{}" in {}.', *original.columns))
    return found(scans.filter(again), "scan", "duplicate", "spectrum_id", pl.lit(reason.to_series()))


def lab_outliers(records: Records) -> pl.DataFrame:
    usable = ~pl.col("censored") & pl.col(EXCLUDED).is_null() & pl.col("value").is_not_null()
    # A variety's index is worked out from values that are checked, and repeats on each of its plots.
    usable &= ~pl.col("trait").is_in([trait.name for trait in VOCABULARY.values() if trait.shared_by])
    values = records.measurements.filter(usable).select(
        *SAMPLE, "pool_id", "owner", "trait", "method", "replicate", "value"
    )
    values = values.hstack(frames.look_up(values, records.stored_samples.select(*SAMPLE, *PEERS), SAMPLE))
    # A pool's value counts once, however many members share it.
    values = values.filter(
        pl.col("pool_id").is_null() | pl.struct("dataset", "pool_id", "trait", "value").is_first_distinct()
    )
    if values.is_empty():
        return frames.empty(FLAGS)
    z = _robust_z(values["value"].to_numpy(), _peer_cells(values, ["dataset", "trait", "method"]))
    far = values.with_columns(z=z).filter(pl.col("z").abs() > MAD_LIMIT)
    reason = pl.format(
        "{} {}{} lies {} robust SDs from its group's median.",
        "trait",
        pl.col("value").round_sig_figs(6),
        pl.format(" (replicate {})", "replicate").fill_null(""),
        pl.col("z").abs().round(1),
    )
    return found(far, "lab_value", "lab_outlier", "owner", reason)
