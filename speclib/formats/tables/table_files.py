"""Opening a table in whichever format it was saved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError, unknown_name
from speclib.formats.limits import MAX_CELLS, MAX_FILE_BYTES, check_limit
from speclib.formats.tables.delimited import open_delimited
from speclib.formats.tables.dittos import without_dittos
from speclib.formats.tables.parquet import open_parquet
from speclib.formats.tables.table import UNNAMED, Table, TableFile, find_column
from speclib.formats.tables.workbook import open_workbook


def open_table(path: Path, sheet: str | None = None, decimal: str | None = None) -> TableFile:
    """Read the header of a text, gzip, Excel or Parquet table. The format is known by content, not by name.

    A workbook's only sheet is read whatever `sheet` says, since that may be meant for another file.
    """
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
    check_limit(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        table, decimal = open_parquet(path), None
    elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        table = open_workbook(path, sheet, decimal)
    else:
        table = open_delimited(path, decimal)

    def blocks(numeric: Sequence[str]) -> Iterator[Table]:
        return (replace(rows, decimal_stated=decimal is not None) for rows in without_dittos(table.blocks(numeric)))

    return replace(table, blocks=blocks)


def whole(file: TableFile) -> Table:
    """Every row as text, without the columns that have neither a name nor a value."""
    blocks, cells = [], 0
    for block in file.blocks(()):
        cells += len(block) * len(file.columns)
        check_limit(file.path, cells, MAX_CELLS, "cells in a table that does not have a scan a row")
        blocks.append(block)
    if not cells:
        raise InputError(f"{file.path} has a header but no rows. Check that it was saved or copied in full.")
    frame = pl.concat([block.frame for block in blocks])
    void = [name for name in frame.columns if name.startswith(UNNAMED) and frame[name].null_count() == len(frame)]
    return replace(blocks[0], frame=frame.drop(void), rows=np.concatenate([block.rows for block in blocks]))


def read_table(path: Path | str, sheet: str | None = None, decimal: str | None = None) -> Table:
    """A table as people save it: any separator and encoding, with titles, padding and empty rows left out."""
    file = open_table(Path(path), sheet, decimal)
    if sheet and file.sheet and not find_column([file.sheet], sheet):
        raise InputError(f"{path}: {unknown_name('sheet', sheet, [file.sheet])}")
    return whole(file)
