"""Writing tables: whole or not at all, and with text that a spreadsheet will not run."""

import gzip
import io
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.tables.header import FORMULA_START
from speclib.parallel import read_ahead
from speclib.paths import check_replaceable
from speclib.spectra import Floats

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELLS = 1_048_576, 16_384, 10_000_000
CELLS_AT_ONCE = 400_000
Block = tuple[pl.DataFrame, Floats]
"""Rows of a table, with their values as rows x bands."""
_NUMBER = r"^[+-]\d+\.?\d*(?:[eE][+-]?\d+)?$"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    check_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_table_size(path: Path, rows: int, columns: int) -> None:
    """Refuse a workbook that Excel, or an import, could not open."""
    if path.suffix.lower() == ".xlsx" and (
        rows >= EXCEL_ROWS or columns > EXCEL_COLUMNS or rows * columns > EXCEL_CELLS
    ):
        raise InputError(f"{path}: {rows:,} rows x {columns:,} columns is too large for xlsx. Write .csv or .parquet.")


def _guarded(text: pl.Series) -> pl.Series:
    formula = text.str.contains(f"^{FORMULA_START}")
    if not formula.any():
        return text
    formula &= ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(formula.fill_null(False), text).alias(text.name)


def _as_text(frame: pl.DataFrame, separator: str, header: bool = False) -> bytes:
    guarded = frame.with_columns(_guarded(column) for column in frame if column.dtype == pl.String)
    if header:
        guarded.columns = _guarded(pl.Series(frame.columns, dtype=pl.String)).to_list()
    text = io.BytesIO()
    guarded.write_csv(text, separator=separator, include_header=header)
    return text.getvalue()


def _lines(block: Block, separator: str) -> bytes:
    """The bands are written as one long column, since a writer's cost for each column outweighs that of its cells."""
    frame, values = block
    if not values.size:
        return _as_text(frame, separator)
    cells = pl.Series(values.ravel(), nan_to_null=True).cast(pl.String).fill_null("")
    numbers = cells.reshape(values.shape).arr.join(separator).cast(pl.Binary)
    place = uuid.uuid4().hex  # of each row's numbers: a line break may also lie inside a cell
    fields = _as_text(frame.with_columns(pl.lit(place).alias(place)), separator).split(f"{place}\n".encode())
    return b"".join(chain.from_iterable(zip(fields[:-1], numbers.to_list(), repeat(b"\n"))))


def _beside(block: Block, bands: Sequence[str]) -> pl.DataFrame:
    frame, values = block
    if not bands:
        return frame
    columns = np.ascontiguousarray(values.T)
    return frame.hstack(pl.DataFrame(columns, bands, orient="col", nan_to_null=bool(np.isnan(columns).any())))


def _write_text(blocks: Iterator[Block], bands: Sequence[str], path: Path, separator: str, packed: bool) -> None:
    first = next(blocks)
    step = max(1, CELLS_AT_ONCE // max(1, first[0].width + len(bands)))
    pieces = (
        (frame[start : start + step], values[start : start + step])
        for frame, values in chain([first], blocks)
        for start in range(0, len(frame), step)
    )
    with gzip.open(path, "wb", compresslevel=1) if packed else path.open("wb") as file:
        file.write(_as_text(pl.DataFrame(schema=[*first[0].columns, *bands]), separator, header=True))
        file.writelines(read_ahead(lambda piece: _lines(piece, separator), pieces))


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(frames).to_arrow(compat_level=pl.CompatLevel.oldest())
    text = [field.name for field in first.schema if "string" in str(field.type)]
    with pq.ParquetWriter(path, first.schema, compression="zstd", use_dictionary=text, write_statistics=text) as writer:
        for table in chain([first], (frame.to_arrow().cast(first.schema) for frame in frames)):
            writer.write_table(table)


def _write_workbook(frames: Iterable[pl.DataFrame], path: Path, target: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(path, options | {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet, written = book.add_worksheet(), 0
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for frame in frames:
            check_table_size(target, written + frame.height, frame.width)
            if written == 0:
                sheet.write_row(0, 0, frame.columns)
            # Through text, a float32 of 0.1 becomes 0.1 and not 0.10000000149.
            for row in frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64)).iter_rows():
                written += 1
                sheet.write_row(written, 0, row)


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: Path | str) -> None:
    """Write a frame, or one or more frames of one schema, as .csv, .tsv, .txt (each also .gz), .xlsx or .parquet."""
    if isinstance(table, pl.DataFrame):
        check_table_size(Path(path), *table.shape)
    frames = [table] if isinstance(table, pl.DataFrame) else table
    write_wide_table(((frame, np.empty((len(frame), 0))) for frame in frames), (), Path(path))


def write_wide_table(blocks: Iterator[Block], bands: Sequence[str], path: Path) -> None:
    """As `write_table`, with a column for each of the bands after those of the frames. NaN becomes an empty cell."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in (".csv", ".tsv", ".txt") and not name.endswith((".xlsx", ".parquet")):
        raise InputError(f"{path}: the name must end in .csv, .csv.gz, .tsv, .xlsx or .parquet.")
    frames = (_beside(block, bands) for block in blocks)
    with replacing(path) as partial:
        if suffix == ".parquet":
            _write_parquet(frames, partial)
        elif suffix == ".xlsx":
            _write_workbook(frames, partial, path)
        else:
            _write_text(blocks, bands, partial, "," if suffix == ".csv" else "\t", name.endswith(".gz"))
