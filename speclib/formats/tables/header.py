"""Finding a table's header below its titles, and tidying the cells under it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.limits import MAX_COLUMNS, check_limit
from speclib.formats.tables.bands import band_number, unit_of
from speclib.formats.tables.table import REPEAT, UNNAMED, Table

HEAD_ROWS = 120
COMMENT_MARKS = ("#", ";", "%", "//")
"""What NumPy, IDL and others put before a header, with a space."""
FORMULA_START = r"'*[=+\-@\t\r]"
_NUMBER = re.compile(r"[+-]?[\d.,]+")
_UNIT = re.compile(
    r"(?i)[\[(][^\d\]][^\])]*[\])]|%.{0,3}|°\w*|[mkµu]?[gtl] ?/ ?(?:[mk]?g|ha|m?l|c?m[2²])|nm|ppm|units?"
)


_TYPE = re.compile(
    r"(?i)u?int(?:eger|\d*)|float\d*|double|numeric|unicode|str(?:ing)?|text|bool|date(?:time)?|nonetype"
)
_ANY_NUMBER = re.compile(r"(?i)[+-]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)?|nan|inf(?:inity)?)")


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is a comment. `#1,2.1` is a sample and its value."""
    first, *others = (cell.strip() for cell in cells)
    is_id = re.fullmatch(r"#\S+", first) and any(others) and (first[-1].isdigit() or any(map(is_number, others)))
    return first.startswith(("#", "```")) and not is_id


def is_row_of_units(row: Sequence[str | None]) -> bool:
    """Whether a row below the header holds no values, but units such as `(mg/g)`."""
    cells = [cell.strip() for cell in row if cell and cell.strip()]
    units = [cell for cell in cells if cell == "-" or _UNIT.fullmatch(cell)]
    names_no_sample = not (row and row[0]) or set(units) != {"-"}
    return len(units) > len(cells) / 2 and names_no_sample and not any(_NUMBER.fullmatch(cell) for cell in cells)


def _header_index(path: Path, head: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as the table, and is no title or comment."""
    cells = [[cell for cell in row if cell and cell.strip()] for row in head]
    if not any(cells):
        raise InputError(f"{path} is empty. Check that it was saved or copied in full.")
    width = max(len(row) for row in cells)
    full = [i for i, row in enumerate(cells) if len(row) > width / 2] or [0]
    for this, following in pairwise(full):
        wordy = not any(_NUMBER.fullmatch(cell.strip()) for cell in cells[following])
        row = head[this]
        stops_short = len(row) < len(head[following]) or not (row[-1] or "").strip()
        title = stops_short and wordy and len(cells[following]) > len(cells[this])
        comment = is_remark(cells[this]) and cells[this][0] != "#" and (wordy or is_remark(cells[following]))
        if not title and not comment:
            return this
    return full[-1]


def _other_axis(header: Sequence[str], row: Sequence[str]) -> str | None:
    """If a row gives the header's bands in another unit, the header's own unit."""
    middle = slice(len(header) // 2, len(header) // 2 + 10)
    numbers = np.array([[band_number(cell) for cell in cells[middle]] for cells in (header, row[: len(header)])], float)
    if numbers.shape[1] < 3 or not np.allclose(numbers[0] * numbers[1], 1e7, rtol=2e-3):
        return None
    said = unit_of(header[0]) or {"nm": "cm-1", "cm-1": "nm"}.get(unit_of(row[0]) or "")
    return said or ("nm" if numbers[0, 0] < numbers[1, 0] else "cm-1")


@dataclass(frozen=True)
class Header:
    row: int
    last_row: int
    """Rows of units or types, and a second axis, belong to the header."""
    cells: list[str]
    units: Sequence[str]
    axis_unit: str | None


def find_header(path: Path, head: Sequence[Sequence[str]]) -> Header:
    """The header among the first rows of a file."""
    row = last = _header_index(path, head)
    cells = list(head[row])
    units: Sequence[str] = ()
    axis_unit = None
    for at, below in enumerate(head[row + 1 : row + 8], row + 1):
        filled = [cell.strip() for cell in below if cell.strip()]
        if not filled:
            continue
        if not units and at + 1 < len(head) and is_row_of_units(below):
            units = below
        elif len(below) >= len(cells) and (unit := _other_axis(cells, below)):
            axis_unit = unit
        elif len(filled) < 3 or sum(bool(_TYPE.fullmatch(cell)) for cell in filled) < 0.9 * len(filled):
            break
        last = at
    if cells and (corner := re.fullmatch(r"(.+?) ?[/\\] ?(nm|[uµμ]m|cm.?-1)", cells[0].strip())):  # Sample ID/nm
        is_axis = re.match(r"(?i)w(?:ave|l|v)|lambda|λ", corner[1])
        cells[0], axis_unit = cells[0] if is_axis else corner[1], unit_of(corner[2])
    return Header(row, last, cells, units, axis_unit)


def column_names(path: Path, header: Sequence[str | None]) -> list[str]:
    """Trimmed names, with one made up for each column that has none or repeats another's."""
    check_limit(path, len(header), MAX_COLUMNS, "columns")
    names = [" ".join(unicodedata.normalize("NFC", cell or "").replace("\u200b", "").split()) for cell in header]
    names = [re.sub(rf"^'({FORMULA_START})|^(?:Unnamed: \d+|__index_level_0__)$", r"\1", name) for name in names]
    # Polars takes these for patterns of names.
    names = [f"{name}_" if name == "*" or re.fullmatch(r"\^.*\$", name) else name for name in names]
    seen: Counter[str] = Counter()
    for number, name in enumerate(names):
        seen[name] += 1
        names[number] = f"{name}{REPEAT}{seen[name]}" if name and seen[name] > 1 else name or f"{UNNAMED}{number + 1}"
    if len(set(names)) < len(names):
        raise InputError(f"{path}: several columns have the same name. Rename them.")
    return names


def tidied(table: Table, guarded: bool = False) -> Table:
    """The table with trimmed cells and no empty rows; if `guarded`, without the apostrophes before formulas."""
    if not table.frame.width:
        return table if table.values is None else table.take(np.asarray(~np.isnan(table.values).all(axis=1)))
    cell = pl.all()
    # Most blocks are plain ASCII with nothing to trim, which is ten times as quick to see as to bring about.
    if pl.concat(table.frame.get_columns()).str.contains(r"[^ -~]|^[ ']| $").any():
        cell = cell.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars(" \t\r\n\u200b\ufeff")
        if guarded:
            cell = cell.str.replace(rf"^'({FORMULA_START})", "${1}")
    frame = table.frame.select(cell.replace("", None))
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy().copy()
    if table.values is not None:
        filled[~filled] = ~np.isnan(table.values[~filled]).all(axis=1)
    return replace(table, frame=frame).take(filled)
