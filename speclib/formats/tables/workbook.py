"""Excel workbooks."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from speclib.errors import InputError, unknown_name
from speclib.formats.limits import MAX_CELLS, MAX_WORKBOOK_BYTES, check_limit, check_packing
from speclib.formats.tables.cell_formats import CellFormats, column_number, read_formats
from speclib.formats.tables.header import HEAD_ROWS, column_names, find_header, tidied
from speclib.formats.tables.numbers import decimal_marks
from speclib.formats.tables.table import Table, TableFile, find_column

_AS_CSV = "Save it as CSV, which is read in pieces."


def _check_size(path: Path) -> None:
    """The reader holds every cell up to the furthest one, so a far stray cell costs as much as a full sheet."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_packing(path, path.stat().st_size, unpacked)
        check_limit(path, unpacked, MAX_WORKBOOK_BYTES, "unpacked bytes in a workbook", _AS_CSV)
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', sheet.read(4096))
                if corner:
                    columns = column_number(corner[1].decode()) + 1
                    check_limit(path, columns * int(corner[2]), MAX_CELLS, "cells in a sheet", _AS_CSV)


def _cells(path: Path, sheet: str | None) -> tuple[pl.DataFrame, str, int, list[str]]:
    """A sheet's cells, its name, the count of empty columns before them, and the sheets that were not read."""
    import fastexcel

    book = fastexcel.read_excel(path.read_bytes())
    if not book.sheet_names:
        raise InputError(f"{path} is a damaged workbook, without any sheet. Copy or save it again.")
    chosen = None if sheet is None else find_column(book.sheet_names, sheet)
    if sheet is not None and chosen is None and len(book.sheet_names) > 1:
        raise InputError(f"{path}: {unknown_name('sheet', sheet, book.sheet_names)}")
    names = [chosen] if chosen else book.sheet_names
    sheets = {name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names}
    filled = [name for name in names if sheets[name].width] or names
    tables = [name for name in filled if sheets[name].width > 1 and sheets[name].visible == "visible"] or filled
    name = tables[0]
    text = sheets[name].to_polars()
    if text.width:
        # As text, the reader rounds numbers to 9 decimals.
        exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        cells, numbers = (pl.concat(frame.get_columns(), rechunk=True) for frame in (text, exact))
        rounded = (cells.cast(pl.Float64, strict=False) - numbers).abs().is_between(0, 1e-8, closed="right")
        cells = numbers.cast(pl.String).zip_with(rounded.fill_null(False), cells)
        text = pl.DataFrame({str(i): cells.slice(i * text.height, text.height) for i in range(text.width)})
    skipped = sheets[name].available_columns()[0].absolute_index if text.width else 0
    return text, name, skipped, [other for other in filled if other != name]


def _head(cells: pl.DataFrame) -> list[tuple[str, ...]]:
    return cells.head(HEAD_ROWS).fill_null("").rows()


def open_workbook(path: Path, sheet: str | None, decimal: str | None) -> TableFile:
    import fastexcel

    try:
        if is_xlsx := zipfile.is_zipfile(path):
            _check_size(path)
        cells, name, skipped, unread = _cells(path, sheet)
        formats = read_formats(path, name, skipped) if is_xlsx else CellFormats()
        header = find_header(path, _head(cells))
        cells = formats.apply(cells, header.last_row)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        NotImplementedError,
        EOFError,
        ParseError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as a workbook ({cause}). Save it again as xlsx or CSV.") from None
    index, names = header.last_row, column_names(path, header.cells)
    body = cells.slice(index + 1)
    body.columns = names
    if decimal is None:
        decimal = None if "," in decimal_marks(pl.concat(body.head(20).get_columns())) else "."
    table = tidied(Table(path, body, index + 2 + np.arange(body.height), decimal))
    others = ", ".join(f'"{other}"' for other in unread)
    return TableFile(
        path,
        names,
        lambda numeric: iter([table.with_values(numeric)]),
        lambda: enumerate(cells.fill_null("").iter_rows(), 1),
        (f'Read the sheet "{name}" and not {others}; --sheet names another.',) if others else (),
        dict(zip(names, header.units, strict=False)),
        _head(cells[: header.row]),
        header.axis_unit,
        decimal,
        name,
    )
