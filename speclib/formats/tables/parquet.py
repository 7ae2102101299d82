"""Parquet tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from speclib.errors import InputError
from speclib.formats.limits import MAX_FILE_BYTES, check_limit
from speclib.formats.tables.header import column_names, tidied
from speclib.formats.tables.table import UNNAMED, Row, Table, TableFile

BLOCK_CELLS = 3_000_000


def _as_frame(batch: pa.RecordBatch) -> pl.DataFrame:
    """With text in place of what Polars cannot hold: very long decimals, and times in a zone such as +05:30."""
    for place, kind in enumerate(batch.schema.types):
        if pa.types.is_decimal256(kind) or (pa.types.is_timestamp(kind) and ":" in (kind.tz or "")):
            batch = batch.set_column(place, batch.schema.names[place], batch.column(place).cast(pa.string()))
    return pl.DataFrame(batch)


def _as_text(path: Path, column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Binary | pl.BaseExtension):
        raise InputError(
            f'{path}, column "{column.name}" holds lists, bytes or objects. Save it as text, or leave it out; and '
            "give each band a column of its own."
        )
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    # Whole numbers become floats wherever pandas meets a gap: 2024.0 is the season 2024.
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def open_parquet(path: Path) -> TableFile:
    damaged = f"{path} is not a whole Parquet file. Copy or save it again."
    try:
        metadata = pq.read_metadata(path)
        names = column_names(path, metadata.schema.to_arrow_schema().names)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(damaged) from error
    if not names:
        raise InputError(f"{path} is empty. Check that it was saved or copied in full.")
    check_limit(path, 8 * metadata.num_rows * len(names), MAX_FILE_BYTES, "unpacked bytes")

    def blocks(numeric: Sequence[str]) -> Iterator[Table]:
        before = 0
        try:
            with pq.ParquetFile(
                path, metadata=metadata, pre_buffer=False, buffer_size=2**16, page_checksum_verification=True
            ) as file:
                for batch in file.iter_batches(max(BLOCK_CELLS // max(len(names), 1), 1)):
                    frame = _as_frame(batch.rename_columns(names))
                    schema, values = frame.schema, None
                    if numeric and all(schema[name].is_numeric() for name in numeric):
                        values = frame[list(numeric)].to_numpy(order="c").astype(float)
                        frame = frame.drop(numeric)
                    text = pl.DataFrame([_as_text(path, column) for column in frame])
                    table = tidied(Table(path, text, before + 1 + np.arange(len(batch)), ".", values))
                    yield table.with_values(numeric) if values is None else table
                    before += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise InputError(damaged) from error

    def rows() -> Iterator[Row]:
        yield 0, ["" if name.startswith(UNNAMED) else name for name in names]
        for block in blocks(()):
            yield from zip(block.rows.tolist(), block.frame.fill_null("").iter_rows(), strict=True)

    return TableFile(path, names, blocks, rows, decimal=".")
