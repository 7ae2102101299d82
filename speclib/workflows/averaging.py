"""Average each sample's scans, wherever in the input they lie, without holding the spectra in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.library.intake.merging import IDENTITY, SET_UP
from speclib.library.loading.means import row_fields, row_means
from speclib.spectra import Floats, Ints, Spectra

Block = tuple[pl.DataFrame, Spectra]
ORDER = "_order"
ID_ORIGIN = "_id_origin"
"""The file or dataset within which a scan's id holds, where it is a row number or comes from an export."""
BLOCK_VALUES = 4_000_000
SPOOL_BYTES = 64 * 2**20


@dataclass(eq=False)
class _Spool:
    """The scans of one axis and quantity."""

    grid: Spectra
    file: IO[bytes]
    fields: list[pl.DataFrame] = field(default_factory=list)

    def read(self, scans: Ints) -> Floats:
        """These scans, given in ascending order."""
        values, done = np.empty((len(scans), len(self.grid.wavelengths)), np.float32), 0
        for run in np.split(scans, np.flatnonzero(np.diff(scans) > 1) + 1):
            self.file.seek(int(run[0]) * values[0].nbytes)
            self.file.readinto(values[done : done + len(run)])  # type: ignore[attr-defined]
            done += len(run)
        return values


def _rows_of(fields: pl.DataFrame, apart: Sequence[str]) -> Ints:
    """Each scan's row. Scans share one where an import would make them one sample, and a study would average them.

    So a missing field, or another letter case, does not part two scans. Where an import would refuse an id as that of
    two samples, they are told apart by every field of a sample's identity.
    """
    if fields["sample_id"].n_unique() == len(fields):
        return np.arange(len(fields))
    sample = [name for name in ("dataset", "sample_id") if name in fields]
    identity = [pl.col(name).cast(pl.String).str.to_lowercase() for name in (*IDENTITY, ID_ORIGIN) if name in fields]
    keys = fields.select(
        name for name in dict.fromkeys([*sample, *SET_UP, *apart]) if name in fields and name not in IDENTITY
    )
    if identity:
        two_samples = pl.any_horizontal((column.drop_nulls().n_unique() > 1).over(sample) for column in identity)
        keys = keys.hstack(fields.select(pl.when(two_samples).then(column).name.keep() for column in identity))
    return np.unique(first_alike(keys, keys.columns), return_inverse=True)[1]


def _averaged(spool: _Spool, apart: Sequence[str] | None) -> Iterator[Block]:
    fields = pl.concat(spool.fields, how="diagonal_relaxed")
    row_of = np.arange(len(fields)) if apart is None else _rows_of(fields, apart)
    sizes, by_row = np.bincount(row_of), np.argsort(row_of, kind="stable")
    # A sample has whatever any of its scans says of it.
    for name in [name for name in IDENTITY if name in fields and fields[name].has_nulls() and sizes.max() > 1]:
        fields = fields.with_columns(pl.col(name).drop_nulls().first().over(pl.Series(row_of)))
    fields = row_fields(fields.drop(ID_ORIGIN, strict=False), row_of, of_first=[ORDER, *IDENTITY])
    bands, ends = len(spool.grid.wavelengths), np.r_[0, np.cumsum(sizes)]
    for rows in np.array_split(np.arange(len(sizes)), min(len(sizes), len(sizes) * bands // BLOCK_VALUES + 1)):
        scans = np.sort(by_row[ends[rows[0]] : ends[rows[-1] + 1]])
        if len(scans) == len(rows):
            values = spool.read(scans)
        else:
            parts = np.array_split(scans, len(scans) * bands // BLOCK_VALUES + 1)
            files = ((row_of[part] - rows[0], iter([(slice(None), spool.read(part))])) for part in parts)
            values = row_means(files, sizes[rows], bands)
        yield fields[rows[0] : rows[-1] + 1], replace(spool.grid, values=values)


def by_sample(blocks: Iterable[Block], apart: Sequence[str] | None = ()) -> Iterator[Block]:
    """Blocks of one axis and quantity, a row a sample, with `n_scans` and its place in the input in `ORDER`.

    Scans are kept apart as in a study, and by the fields in `apart`; with None, all are.
    """
    spools: dict[Any, _Spool] = {}
    count = 0
    with ExitStack() as files:
        for fields, spectra in blocks:
            if not len(spectra):
                continue
            widths = None if spectra.widths is None else spectra.widths.tobytes()
            key = spectra.wavelengths.tobytes(), spectra.quantity, widths
            if key not in spools:
                # Only the first few axes may stay in memory.
                file = files.enter_context(SpooledTemporaryFile(SPOOL_BYTES if len(spools) < 4 else 2**20))
                spools[key] = _Spool(replace(spectra, values=spectra.values[:0].copy()), file)
            spools[key].file.write(np.ascontiguousarray(spectra.values, np.float32).data)
            spools[key].fields.append(fields.with_columns(pl.int_range(count, count + len(fields)).alias(ORDER)))
            count += len(fields)
        for spool in spools.values():
            yield from _averaged(spool, apart)
